"""The method `pauli`: the expectations of a closed set of Pauli words, carried through the circuit.

The set has the words that the reads turn into on their way back to the initial state. The vector of their
expectations starts from that product state, and each gate rotates pairs of its entries. A last entry holds
the expectation of the identity, so that a read is a quadratic form.
"""

from dataclasses import replace
from math import pi
from typing import Any

import numpy as np

from eqc.engine.host_maps import real_type
from eqc.engine.method import Inapplicable, Workload, require_expectations
from eqc.engine.plan.stages import CircuitPlan, PlanResults
from eqc.engine.subspace.launch import outputs_of
from eqc.engine.subspace.method import CompiledMethod
from eqc.engine.subspace.pairs.circuit import TERM_PASSES, PairCircuit, pair_cost, pair_seconds
from eqc.engine.subspace.pairs.tiles import ORIGIN, PairList, Tables, tile_of
from eqc.engine.subspace.preparation import Preparation
from eqc.engine.subspace.products import ProductExpectations, require_narrow_blocks, sure_letters
from eqc.engine.subspace.rotations import Rotations
from eqc.limits import CLOSED_WORDS, ROUNDING
from eqc.pauli.clifford import CliffordFrame
from eqc.pauli.closure import Closure, Watch, closed_words, closure, may_be_free
from eqc.pauli.tapering import Parities
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliWord, word_of

_ANY_CIRCUIT_WORDS = 50_000
"""A search goes this far past the quadratic number of free fermions before it asks whether it can end."""
_WORD_WORK, _BLOCK_WORK, _MOST_WORK = 2_000, 40, 2e10
"""Of planning, in units of one word tried with one generator."""
_MOST_WORK_WITHOUT_FERMIONS = 1.5e9
_WORK_PER_SECOND_SAVED = 2e11
"""Planning may take a few hundred times as long as the best other method takes for a sample."""
_NEEDED_SHARE = 0.6
"""The initial state's zeros may leave only this share of the pairs to rotate."""

_Ranges = dict[int, tuple[int, int]]
"""For each rotation that does anything, the range of the closure's pairs that it needs."""


class _TooManyWords(Inapplicable):
    def __init__(self, words: int) -> None:
        super().__init__(f"its gates turn what is measured into more than {words:,} Pauli words")


class ClosedSet:
    def __init__(self, workload: Workload, plan: CircuitPlan) -> None:
        require_expectations(plan)
        self._rotations = Rotations(plan, workload.budget)
        self._qubits, self._samples = plan.qubits, plan.sample.size
        self._preparation = Preparation(self._rotations, takes_phases=True)
        require_narrow_blocks(self._preparation)
        self._varying = sum(not self._preparation.is_constant(block) for block in self._preparation.blocks)
        self._rename()
        exponents = self._rotations.exponents[self._rows]
        self._ends = np.searchsorted(exponents, exponents, "right")
        self._times = len(exponents) - self._ends
        """Counted from the end of the circuit."""
        self._closure, is_polynomial = self._closed(workload.budget)
        self._starts = np.searchsorted(self._closure.generators, np.arange(len(self._generators) + 1))
        since = self._closure.generators.astype(np.int64) * (len(exponents) + 1) + self._closure.since
        self._stops = np.searchsorted(since, self._numbers * (len(exponents) + 1) + self._times, "right")
        """Each rotation needs its generator's pairs up to here."""
        words, is_term = len(self._closure.words), self._rotations.is_summand[self._rows]
        turns = (self._stops - self._starts[self._numbers]) * np.where(is_term, TERM_PASSES, 1)
        reason = f"its gates keep what is measured among {words:,} Pauli words"
        cost = pair_cost(words, int(turns.sum()), len(turns), self._samples, 4, reason)
        each = words if self._varying else 0
        self.cost = replace(
            cost,
            seconds=cost.seconds + self._preparation.seconds + 2e-8 * each,
            bytes_per_sample=cost.bytes_per_sample + 100 * each,
            polynomial=is_polynomial,
        )

    def _rename(self) -> None:
        """Constant quarter turns and conserved parities would each double the words for nothing."""
        rotations, rest, frame = self._rotations, self._preparation.rest, CliffordFrame()
        quarters = rotations.values[rest] / (pi / 4)
        is_clifford = rotations.is_constant[rest] & (abs(quarters - np.rint(quarters)) < ROUNDING)
        is_clifford &= ~rotations.is_summand[rest] & (abs(quarters) < 64)
        words, images = [word_of(string) for string in rotations.strings], []
        for number, turns, moves in zip(rotations.numbers[rest].tolist(), quarters, is_clifford, strict=True):
            if moves:
                frame.rotate(words[number], round(turns))
            else:
                images.append(frame.image(words[number]))
        reads = [frame.image(word_of(string)) for string in rotations.reads]
        parities = Parities(sure_letters(self._preparation), {word for _, word in (*images, *reads)})
        images, self._reads = ([parities.reduced(*each) for each in own] for own in (images, reads))
        numbers: dict[PauliWord, int] = {}
        self._rows, self._signs = rest[~is_clifford], np.array([sign for sign, _ in images], int)
        self._numbers = np.array([numbers.setdefault(word, len(numbers)) for _, word in images], int)
        self._generators = list(numbers)

    def _closed(self, budget: float) -> tuple[Closure, bool]:
        """Most circuits keep doubling their words, so only a small Lie algebra earns a long search."""
        reads, quadratic = [word for _, word in self._reads], 8 * self._qubits**2
        uses, first = (self._numbers, self._times), len(reads) + quadratic + _ANY_CIRCUIT_WORDS
        # Each word is tried with every generator, and is a product over the blocks that vary.
        each = _WORD_WORK + len(self._generators) + _BLOCK_WORK * self._varying
        work = _MOST_WORK if may_be_free(self._generators) else _MOST_WORK_WITHOUT_FERMIONS
        affordable = int(min(CLOSED_WORDS, work / each, budget * _WORK_PER_SECOND_SAVED / each))

        def up_to(most: int) -> Watch:
            most = min(most, affordable)

            def watch(words: int, turns: int) -> None:
                if words > most:
                    raise _TooManyWords(most)
                if pair_seconds(words, int(_NEEDED_SHARE * turns) + words, self._samples) > budget:
                    raise Inapplicable(f"its {words:,} or more Pauli words would be slower")

            return watch

        try:
            found = closure(reads, self._generators, uses, up_to(first))
        except _TooManyWords as too_many:
            if affordable <= first:
                raise
            try:
                closed_words(self._generators, up_to(quadratic))
            except _TooManyWords:
                raise too_many from None
            return closure(reads, self._generators, uses, up_to(CLOSED_WORDS)), True
        return found, len(found.words) <= min(len(reads) + quadratic, 2**self._qubits)

    def results(self, dtype: np.dtype[Any]) -> PlanResults:
        products = ProductExpectations(self._preparation, self._closure.words)
        ranges = self._needed_pairs(products.nonzero)
        used = np.array(list(ranges), int)
        angles = self._rotations.angles(self._rows[used], real_type()) * (2 * self._signs[used])
        circuit = self._circuit(products.nonzero, ranges)
        values = outputs_of(circuit, self._qubits, angles, products.values(real_type()))
        return PlanResults((values * np.array([sign for sign, _ in self._reads])).astype(dtype))

    def _needed_pairs(self, nonzero: Array) -> _Ranges:
        """The pairs at either end are left out while both their entries are still zero."""
        found, ranges = self._closure, _Ranges()
        reached, is_term = np.zeros(len(found.words), bool), self._rotations.is_summand[self._rows].tolist()
        reached[nonzero] = True
        first, second = found.first.astype(np.intp), found.second.astype(np.intp)
        starts, stops = self._starts[self._numbers].tolist(), self._stops.tolist()
        for k, (start, stop) in enumerate(zip(starts, stops, strict=True)):
            a, b = first[start:stop], second[start:stop]
            live = np.arange(len(a)) if is_term[k] else (reached[a] | reached[b]).nonzero()[0]
            if len(live):
                reached[a[live]] = reached[b[live]] = True
                ranges[k] = start + int(live[0]), start + int(live[-1]) + 1
        return ranges

    def _circuit(self, nonzero: Array, ranges: _Ranges) -> PairCircuit:
        found, tables, one, used = self._closure, Tables(), len(self._closure.words), list(ranges)
        offset = tables.pair_list(found.first, found.second).start
        spans = [tables.span([tile_of(ORIGIN, PairList(offset + a, offset + b))]) for a, b in ranges.values()]
        spans += [tables.span([tile_of(ORIGIN, ORIGIN, seed, one)]) for seed in found.seeds.tolist()]
        ends = np.searchsorted(used, self._ends[used])
        return PairCircuit.of(one + 1, np.append(nonzero, one), tables, spans, ends)


class PauliMethod(CompiledMethod):
    def analyse(self, workload: Workload, plan: CircuitPlan) -> ClosedSet:
        return ClosedSet(workload, plan)
