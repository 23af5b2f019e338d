"""Picking, from thousands of samples at once, those at which a symmetry may fail. It decides nothing.

The circuit is replaced by its mean field, and the outputs are read on a fixed mixture of product states.
A sample at which these are not equivariant gets a real trial.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eqc.check.equivalence.segments import Cutter
from eqc.check.equivalence.symmetry_unitary import symmetry_unitary
from eqc.check.findings import TooLargeError
from eqc.check.inputs.cases import Elements
from eqc.check.inputs.coverage import SAMPLES_PER_GOAL
from eqc.check.inputs.mean_field import MeanField
from eqc.check.readouts.product_states import Mixture
from eqc.check.residue import magnifies_rounding, residue_clearer
from eqc.circuit.operations import unrolled_length
from eqc.diagnostics import EqcError
from eqc.interpret.scope import Observer, Scope
from eqc.interpret.tensor import Axis
from eqc.ir import statements as st
from eqc.ir.claims import Symmetry
from eqc.ir.nodes import walk
from eqc.ir.program import Program
from eqc.limits import TOLERANCE
from eqc.portable.arrays import Array
from eqc.samples.batches import length
from eqc.samples.domains import has_states
from eqc.samples.dry_run import dry_run
from eqc.samples.encode import Batch, select
from eqc.samples.weights import Weights
from eqc.symmetry import elements as el
from eqc.symmetry.actions import act

_MOST_GATES, _MOST_GENERATORS = 2_000, 6
_GATE_WORK, _SAMPLE_WORK = 4e4, 400


class _Mismatch(NamedTuple):
    symmetry: str
    place: Hashable
    """An output, a statement or the whole circuit."""
    element: el.GroupElement
    rows: Array
    """For each sample, whether the element seems to break the symmetry there."""


class _Result(NamedTuple):
    circuit: dict[Hashable, Array]
    outputs: dict[str, Array]


class Screen:
    def __init__(self, program: Program, weights: Weights, rng: np.random.Generator, budget: float) -> None:
        self.program, self.weights, self.rng, self.budget = program, weights, rng, budget
        self.work = 0.0
        prepares = any(isinstance(node, st.Prepare) for node in walk(*program.main.state))
        self.is_blind = prepares or has_states(program)
        """Whether the model has something that the screen cannot follow."""
        self._picked: Counter[Hashable] = Counter()

    def suspects(self, batch: Batch) -> dict[int, Elements]:
        """A few rows for each place at which a symmetry seems to fail, the rarest first.

        The batch's graphs are not padded.
        """
        if self.work >= self.budget or has_states(self.program):
            return {}
        with np.errstate(all="ignore"):
            mismatches = sorted(self._mismatches(batch), key=lambda mismatch: mismatch.rows.sum())
        picked: dict[int, Elements] = {}
        for symmetry, place, element, rows in mismatches:
            if self._picked[symmetry, place] < SAMPLES_PER_GOAL:
                self._picked[symmetry, place] += 1
                row = next((row for row in picked if rows[row]), int(rows.argmax()))
                picked[row] = tuple(dict.fromkeys((*picked.get(row, ()), (symmetry, element))))
        return picked

    def _mismatches(self, batch: Batch) -> Iterator[_Mismatch]:
        rows, first = Axis("sample", length(batch)), select(batch, (0, ...))
        reference = Mixture.random(Scope(self.program, {}, first).qubits, self.rng)
        for name, symmetry in self.program.symmetries.items():
            try:
                before = self._run(name, batch, rows, reference)
                for element in self._elements(symmetry, first):
                    action = act(element, self.program, batch, rows)
                    unitary = symmetry_unitary(action.qubits, len(reference.blochs))
                    after = self._run(name, action.inputs, rows, reference.transformed(unitary))
                    moved = {place: wires[:, list(unitary.images)] for place, wires in after.circuit.items()}
                    expected = before.circuit | dict(action.outputs(before.outputs))
                    for place, actual in (moved | after.outputs).items():
                        if place in expected and (apart := _differ(expected[place], actual)).any():
                            yield _Mismatch(name, place, element, apart)
            except (EqcError, TooLargeError):
                self.is_blind = True

    def _elements(self, symmetry: Symmetry, sample: Batch) -> list[el.GroupElement]:
        exact = [g for g in el.generators(symmetry, sample) if g.moves and el.is_exact(g)]
        if self.program.graphs:
            # One shuffle does for the nodes; only the edges have generators that it may miss.
            chosen = [g for g in exact[:2] if isinstance(g.moves[0], el.Relabel)]
        else:
            chosen = [exact[k] for k in self.rng.permutation(len(exact))[:_MOST_GENERATORS]]
        drawn = el.random_element(symmetry, self.program, sample, self.rng, self.rng.random() < 0.5, True)
        return [*chosen, drawn] if drawn.moves else chosen

    @cached_property
    def _cutters(self) -> dict[str, Cutter]:
        return {name: Cutter(self.program, symmetry) for name, symmetry in self.program.symmetries.items()}

    @cached_property
    def _observer(self) -> Observer | None:
        return residue_clearer() if magnifies_rounding(self.program) else None

    def _run(self, symmetry: str, batch: el.Encoded, rows: Axis, reference: Mixture) -> _Result:
        scope = Scope(self.program, self.weights, batch, rows, reference, observer=self._observer)
        state, body, outputs = dry_run(scope)
        gates = sum(map(unrolled_length, state + body))
        if gates > _MOST_GATES:
            raise TooLargeError
        self.work += (gates + 20) * (_GATE_WORK + _SAMPLE_WORK * rows.size)
        circuit = MeanField(reference, rows, symmetry, self._cutters[symmetry])
        circuit.run(state + body, {rows: np.arange(rows.size)})
        return _Result(circuit.fingerprints, {name: value.spread([rows]) for name, value in outputs.items()})


def _differ(expected: Array, actual: Array) -> Array:
    apart = np.abs(expected - actual) > TOLERANCE * np.maximum(1, np.abs(expected))
    return apart.reshape(len(apart), -1).any(axis=1)
