"""Picking, from thousands of samples at once, those at which a symmetry may fail. It decides nothing.

Each gate is replaced by its mean field: what it does to each of its wires while the others are held in a
fixed product state. That costs one spinor per wire. It keeps the order of the gates, and it is equivariant
wherever the real circuit is so gate by gate. A sample at which it is not gets a real trial.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from eqc.check.costs import evaluation_cost, value_sizes
from eqc.check.equivalence.segments import Segmenter
from eqc.check.equivalence.symmetry_unitary import symmetry_unitary
from eqc.check.findings import TooLargeError
from eqc.check.inputs.cases import NamedElements
from eqc.check.inputs.coverage import SAMPLES_PER_GOAL
from eqc.check.measuring import Mixture, bounded_call
from eqc.check.residue import magnifies_rounding, residue_clearer
from eqc.circuit.operations import at, unrolled_length
from eqc.circuit.ops import WIDEST_GATE
from eqc.circuit.states import kron
from eqc.diagnostics import EqcError
from eqc.interpret.scope import Observer, Scope
from eqc.interpret.tensor import Axis, Tensor, combine
from eqc.interpret.unfold import EduStep, EvolveStep, GateStep, GroupStep, LoopStep, Step
from eqc.ir import statements as st
from eqc.ir.claims import Symmetry
from eqc.ir.gates import GATES
from eqc.ir.nodes import walk
from eqc.ir.program import Program
from eqc.limits import TOLERANCE
from eqc.pauli.bloch import spinors
from eqc.portable.arrays import Array
from eqc.samples.batches import length
from eqc.samples.domains import has_states
from eqc.samples.dry_run import dry_run
from eqc.samples.encode import Batch, select
from eqc.samples.trees import Nested
from eqc.samples.weights import Weights
from eqc.symmetry import elements as el
from eqc.symmetry.actions import act

_MOST_GATES, _MOST_GENERATORS = 2_000, 6
_GATE_WORK, _SAMPLE_WORK = 4e4, 400
WHOLE = 0

Points = dict[Axis, Array]
"""For the sample axis and each enclosing loop, every sample's current position on it."""


class _Mismatch(NamedTuple):
    symmetry: str
    place: Hashable
    """An output, a statement or the whole circuit."""
    element: el.GroupElement
    rows: Array
    """For each sample, whether the element seems to break the symmetry there."""


class _Signature(NamedTuple):
    circuit: dict[Hashable, Array]
    outputs: dict[str, Array]


class Screen:
    def __init__(self, program: Program, weights: Weights, rng: np.random.Generator, budget: float) -> None:
        self.program, self.weights, self.rng, self.budget = program, weights, rng, budget
        self.work = 0.0
        prepares = any(isinstance(node, st.Prepare) for node in walk(*program.main.state))
        self.is_incomplete = prepares or has_states(program)
        """Whether the model has something that the screen cannot follow."""
        self._picked: Counter[Hashable] = Counter()

    def suspects(self, batch: Batch) -> dict[int, NamedElements]:
        """A few rows for each place at which a symmetry seems to fail, the rarest first.

        The batch's graphs are not padded.
        """
        if self.work >= self.budget or has_states(self.program):
            return {}
        with np.errstate(all="ignore"):
            mismatches = sorted(self._mismatches(batch), key=lambda mismatch: mismatch.rows.sum())
        picked: dict[int, NamedElements] = {}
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
                self.is_incomplete = True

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
    def _segmenters(self) -> dict[str, Segmenter]:
        return {name: Segmenter(self.program, symmetry) for name, symmetry in self.program.symmetries.items()}

    @cached_property
    def _observer(self) -> Observer | None:
        return residue_clearer() if magnifies_rounding(self.program) else None

    def _run(self, symmetry: str, batch: Nested, rows: Axis, reference: Mixture) -> _Signature:
        scope = Scope(
            self.program, self.weights, batch, rows, reference, observer=self._observer, calls=bounded_call
        )
        if self.program.called:
            self.work += evaluation_cost(value_sizes(self.program, select(batch, 0)), rows.size)
        state, body, outputs = dry_run(scope)
        gates = sum(map(unrolled_length, state + body))
        if gates > _MOST_GATES:
            raise TooLargeError
        self.work += (gates + 20) * (_GATE_WORK + _SAMPLE_WORK * rows.size)
        circuit = _MeanField(reference, rows, symmetry, self._segmenters[symmetry])
        circuit.run(state + body, {rows: np.arange(rows.size)})
        return _Signature(
            circuit.fingerprints, {name: value.spread([rows]) for name, value in outputs.items()}
        )


def _differ(expected: Array, actual: Array) -> Array:
    apart = np.abs(expected - actual) > TOLERANCE * np.maximum(1, np.abs(expected))
    return apart.reshape(len(apart), -1).any(axis=1)


@dataclass(eq=False)
class _MeanField:
    """One spinor for each sample and wire, under the whole circuit and under each statement alone."""

    reference: Mixture
    rows: Axis
    symmetry: str
    cut: Segmenter
    spinors: dict[int, Array] = field(default_factory=dict)
    """By the id of the statement, or WHOLE."""
    _fields: dict[int, Tensor] = field(default_factory=dict)

    @cached_property
    def _held(self) -> Array:
        """Three product states, (3, wires, 2): of a gate's other wires, at the start, and to project on."""
        return spinors(self.reference.blochs.transpose(2, 0, 1))

    @cached_property
    def fingerprints(self) -> dict[Hashable, Array]:
        """For each place, a number for each sample and wire that no phase or length of the spinor changes."""
        return {
            place: np.abs((own * self._held[2].conj()).sum(axis=-1)) ** 2 / (np.abs(own) ** 2).sum(axis=-1)
            for place, own in self.spinors.items()
        }

    def run(self, steps: Sequence[Step], points: Points, place: int = WHOLE, undo: bool = False) -> None:
        for step in reversed(steps) if undo else steps:
            is_unit = isinstance(step, GateStep | EvolveStep) or id(step.statement) in self.cut.whole
            here = id(step.statement) if place == WHOLE and is_unit else place
            match step:
                case LoopStep(axis=axis):
                    for positions in self._order(step, points)[:: -1 if undo else 1]:
                        self.run(step.body, {**points, axis: positions}, here, undo)
                case GroupStep() if self.symmetry not in getattr(step.statement, "symmetries", ()):
                    self.run(step.body, points, here, undo)
                case EduStep():
                    self.run(step.basis, points, here)
                    self.run(step.diagonal, points, here, undo)
                    self.run(step.basis, points, here, undo=True)
                case GateStep() | EvolveStep():
                    self._apply(step, points, here, undo)

    def _order(self, loop: LoopStep, points: Points) -> Array:
        if not loop.keys:
            return np.arange(loop.axis.size)
        shape = self.rows.size, loop.axis.size
        keys = [np.broadcast_to(at(key.pack([loop.axis]), points), shape) for key in reversed(loop.keys)]
        return np.lexsort(keys).T

    def _apply(self, step: GateStep | EvolveStep, points: Points, place: int, undo: bool) -> None:
        if step.active and not at(step.active, points).any():
            return
        rows = points[self.rows][:, None]
        if isinstance(step, EvolveStep):
            value, where = self._evolution(step, points), (rows, np.arange(len(self._held[0])))
        else:
            if id(step) not in self._fields:
                self._fields[id(step)] = self._field(step)
            value, where = at(self._fields[id(step)], points), (rows, at(step.wires, points))
        matrices = value.conj().swapaxes(-1, -2) if undo else value
        for key in (place, WHOLE):
            if key not in self.spinors:
                self.spinors[key] = np.repeat(self._held[1][None], self.rows.size, axis=0)
            own = self.spinors[key][where]
            self.spinors[key][where] = matrices[..., 0] * own[..., :1] + matrices[..., 1] * own[..., 1:]

    def _evolution(self, step: EvolveStep, points: Points) -> Array:
        """Each wire rotates about the field that the other factors of its terms make."""
        operator, blochs = step.operator.masked(step.active), self.reference.blochs[..., 0]
        wires, letters = np.broadcast_arrays(at(operator.wires, points), at(operator.letters, points))
        wires = np.clip(wires, 0, len(blochs) - 1)
        factors = np.concatenate([np.ones((len(blochs), 1)), blochs], axis=1)[wires, letters]
        terms = at(operator.coefficients, points).real * factors.prod(axis=-1)
        fields = np.zeros((self.rows.size, len(blochs), 4))
        np.add.at(fields, (points[self.rows][:, None, None], wires, letters), terms[..., None] / factors)
        return GATES["rv"].matrix(2 * fields[..., 1:])

    def _field(self, step: GateStep) -> Tensor:
        """For each wire of the gate U, the 2 by 2 matrix ⟨others| U |others⟩."""
        if (count := step.gate.wires) > WIDEST_GATE:
            raise TooLargeError

        def one_wire_matrices(_: object, angles: Array, wires: Array) -> Array:
            matrix, held = step.gate.matrix(angles), self._held[0][np.clip(wires, 0, len(self._held[0]) - 1)]
            found = []
            for k in range(count):
                factors = (np.eye(2) if j == k else held[..., j, :, None] for j in range(count))
                basis = reduce(kron, factors)
                found.append(basis.conj().swapaxes(-1, -2) @ matrix @ basis if count > 1 else matrix)
            return np.stack(np.broadcast_arrays(*found), axis=-3) * np.ones((*wires.shape, 1, 1))

        matrices = combine(one_wire_matrices, step.angles, step.wires)
        if step.active is None:
            return matrices
        return combine(lambda _, active, m: np.where(active, m, np.eye(2)), step.active, matrices)
