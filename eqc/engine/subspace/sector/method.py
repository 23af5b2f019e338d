"""Finding a circuit's sector, what it costs, and running the circuit in it."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from operator import add
from typing import Any

import jax.numpy as jnp
import numpy as np

from eqc.engine.host_maps import real_type
from eqc.engine.method import Cost, Inapplicable, Workload
from eqc.engine.plan.angles import reduced
from eqc.engine.plan.readout import totals_by
from eqc.engine.plan.stages import CircuitPlan, PlanResults
from eqc.engine.subspace.launch import outputs_of
from eqc.engine.subspace.method import CompiledMethod
from eqc.engine.subspace.pairs.circuit import TERM_PASSES, PairCircuit, pair_cost
from eqc.engine.subspace.preparation import Preparation
from eqc.engine.subspace.rotations import Rotations
from eqc.engine.subspace.sector.basis import Charges, SectorBasis
from eqc.engine.subspace.sector.charges import conserved_charges
from eqc.engine.subspace.sector.outcomes import Levels
from eqc.engine.subspace.sector.tiling import Tiling
from eqc.engine.subspace.sector.transitions import Transition, change, expanded, exponentials
from eqc.portable.arrays import Array, namespace
from eqc.portable.paulis import PauliString

_MOST_TOTALS = 1_000
_POLYNOMIAL_DEGREE = 4
_BYTES_TO_SORT = 48
"""For each basis state, to list those of each eigenvalue of an operator."""
_NO_CHARGE = "its gates conserve neither the Hamming weight nor a like charge"


class Sector:
    def __init__(self, workload: Workload, plan: CircuitPlan) -> None:
        self._levels = [Levels(request, plan.sample) for request in plan.probabilities]
        self._rotations, self._qubits = Rotations(plan, workload.budget), plan.qubits
        self._preparation = Preparation(self._rotations, takes_phases=False)
        self._refuse_free_flips()
        self._exponentials = list(exponentials(self._rotations, self._preparation.rest))
        self._moves = [move for moves in self._exponentials for move in moves]
        transitions = dict.fromkeys(move.transition for move in self._moves if move.transition.flips)
        charges = conserved_charges(transitions, plan.qubits)
        if transitions and not (np.count_nonzero(charges, axis=0) > 1).any():
            raise Inapplicable(_NO_CHARGE)
        self._supports = {
            block: np.flatnonzero(amplitudes)
            for width, blocks in self._preparation.by_width.items()
            for block, amplitudes in zip(blocks, self._preparation.generic(width), strict=True)
        }
        self._totals = self._initial_charges(charges)
        self._basis = SectorBasis(charges, self._totals)
        if self._basis.size == 2**plan.qubits:
            raise Inapplicable("its initial state has every value of the conserved charges")
        self._steps = {
            tuple(a - b for a, b in zip(x, y, strict=True)) for x in self._totals for y in self._totals
        }
        self._reads = [self._read_terms(string) for string in self._rotations.reads]
        self.cost = self._cost(plan.sample.size)

    def _refuse_free_flips(self) -> None:
        """Most circuits turn every wire on its own, which is quick to see."""
        rotations = self._rotations
        rest = self._preparation.rest[~rotations.is_evolution[self._preparation.rest]]
        strings = [rotations.strings[number] for number in np.unique(rotations.numbers[rest]).tolist()]
        free = {string[0][0] for string in strings if len(string) == 1 and string[0][1] != "Z"}
        if len(free) >= self._qubits - 1:
            raise Inapplicable(_NO_CHARGE)

    def _initial_charges(self, charges: Array) -> list[Charges]:
        totals = {(0,) * charges.shape[1]}
        for block, support in self._supports.items():
            sums = _bits(support, len(block.wires)).T @ charges[block.wires]
            totals = {
                tuple(map(add, total, own)) for own in set(map(tuple, sums.tolist())) for total in totals
            }
            if len(totals) > _MOST_TOTALS:
                raise Inapplicable(f"its initial state has more than {_MOST_TOTALS:,} values of the charges")
        return sorted(totals)

    def _read_terms(self, string: PauliString) -> list[tuple[Transition, int]]:
        """The forms that add up to its expectation, with 1 more if it has no flips."""
        terms = [(each, factor * (2 if each.flips else 1)) for each, factor in expanded(string)]
        return [term for term in terms if tuple(change(term[0], self._basis.charges).tolist()) in self._steps]

    def _cost(self, samples: int) -> Cost:
        """Wires are taken to be 1 independently, as often as in the initial state."""
        size, supports = self._basis.size, self._supports.items()
        ones = sum(_bits(support, len(block.wires)).sum() / len(support) for block, support in supports)
        filling = min(max(ones, 1), self._qubits - 1) / self._qubits

        def share(transition: Transition) -> float:
            if not transition.flips:
                return float(1 - (1 - 2 * filling) ** len(transition.signs)) / 2
            return 2 * prod(filling if bit else 1 - filling for bit in transition.pattern)

        passes = sum(
            share(m.transition) * (TERM_PASSES if len(e) > 1 else 1) for e in self._exponentials for m in e
        )
        passes += sum(map(share, {transition for terms in self._reads for transition, _ in terms}))
        operators = sum(levels.count for levels in self._levels)
        passes += 2 * operators
        vectors = 4 if any(len(moves) > 1 for moves in self._exponentials) else 2
        count = self._basis.charges.shape[1]
        kept = (
            "the Hamming weight"
            if count == 1 and (self._basis.charges == 1).all()
            else f"{count} charge{'s' * (count > 1)}"
        )
        reason = f"its gates conserve {kept}, which keeps the state among {size:,} basis states"
        cost = pair_cost(
            2 * size, size * int(1000 * passes) // 1000, len(self._moves), samples, vectors, reason
        )
        initial = prod(map(len, self._supports.values()))
        tables = self._basis.table_bytes + initial * (self._qubits + 64) + _BYTES_TO_SORT * size * operators
        return replace(
            cost,
            seconds=cost.seconds + self._preparation.seconds,
            fixed_bytes=cost.fixed_bytes + tables,
            bytes_per_sample=cost.bytes_per_sample + 100 * initial,
            polynomial=size <= self._qubits**_POLYNOMIAL_DEGREE and size**2 < 2**self._qubits,
        )

    def results(self, dtype: np.dtype[Any]) -> PlanResults:
        tiling, forms = Tiling(self._basis), dict[Transition, int]()
        reads = [
            [(forms.setdefault(each, len(forms)), factor) for each, factor in terms] for terms in self._reads
        ]
        form_spans = list(map(tiling.form, forms))
        for levels in self._levels:
            levels.add_forms(self._basis, tiling, form_spans)
        spans = [*(tiling.rotation(move.transition) for move in self._moves), *form_spans]
        lengths = list(map(len, self._exponentials))
        positions, initial = self._initial_state()
        ends = np.repeat(np.cumsum(lengths), lengths)
        circuit = PairCircuit.of(2 * self._basis.size, positions, tiling.tables, spans, ends)
        angles = self._rotations.angles(np.arange(len(self._rotations)), real_type())
        angles = jnp.where(self._rotations.is_summand, angles, reduced(angles))
        angles = _combined(angles, [move.terms for move in self._moves])
        is_diagonal = [all(letter == "Z" for _, letter in string) for string in self._rotations.reads]
        outputs, asked = outputs_of(circuit, self._qubits, angles, initial), iter(self._levels)
        values = (_combined(outputs, reads) + np.array(is_diagonal)).astype(dtype)
        return PlanResults(values, lambda request: next(asked).probability(request, outputs.astype(dtype)))

    def _initial_state(self) -> tuple[Array, Array]:
        """The positions and the values of its entries that may not be zero."""
        count, bits = prod(map(len, self._supports.values())), dict[int, Array]()
        values, stride = np.ones((1, count)), 1
        for width, blocks in self._preparation.by_width.items():
            amplitudes = self._preparation.amplitudes(width, real_type())
            for k, block in enumerate(blocks):
                support = self._supports[block]
                entries = support[np.arange(count) // stride % len(support)]
                bits.update(zip(block.wires, _bits(entries, width).astype(bool), strict=True))
                # A block in one basis state gives only a global phase.
                values = values * amplitudes[:, k, entries] if len(support) > 1 else values
                stride *= len(support)
        positions = self._basis.positions(bits, count)
        parts = namespace(values).concatenate([values.real, values.imag], axis=1)
        return np.append(positions, self._basis.size + positions), parts


def _bits(entries: Array, width: int) -> Array:
    """Shaped (wires, entries), the most significant first."""
    return entries >> np.arange(width)[::-1, None] & 1


def _combined(table: Array, sums: Sequence[Sequence[tuple[int, int]]]) -> Array:
    """For each list of (column, factor), that sum of the table's columns."""
    entries = [(k, column, factor) for k, terms in enumerate(sums) for column, factor in terms]
    targets, columns, factors = np.array(entries, int).reshape(-1, 3).T
    terms = table[:, columns] * factors.astype(table.dtype)
    return terms if np.array_equal(targets, np.arange(len(sums))) else totals_by(terms, targets, len(sums))


class SectorMethod(CompiledMethod):
    def analyse(self, workload: Workload, plan: CircuitPlan) -> Sector:
        return Sector(workload, plan)
