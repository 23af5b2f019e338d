"""A plan whose gates and reads are the same for every sample, as plain lists."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from eqc.engine.method import LEAST_SECONDS_PER_ROTATION, Inapplicable
from eqc.engine.plan.generic import GenericValues
from eqc.engine.plan.stages import (
    CircuitPlan,
    EvolutionStage,
    LeafStage,
    RotationStage,
    string_tensors,
    unrolled_count,
)
from eqc.engine.plan.unrolled import UnrolledPlan, distinct_rows, is_shared, sorted_factors
from eqc.interpret.operators import LETTERS, pauli_strings
from eqc.interpret.tensor import Tensor
from eqc.limits import GATES
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliString


def require_fixed_circuit(plan: CircuitPlan) -> None:
    """Tables are made once, for all samples."""
    loading = (tensor for site, _ in plan.initial for tensor in (site.wires, site.active))
    if not is_shared(plan.sample, *string_tensors(plan.stages), *loading):
        raise Inapplicable("the sample or the weights decide which wires its gates act on")
    if len(plan.reads) > 1:
        raise Inapplicable("the sample or the weights decide which wires are measured")


def of_strings(leaf: LeafStage, angles: Tensor) -> Tensor:
    """From a tensor like the leaf's angles, the entry for each of its Pauli strings."""
    return Tensor(angles.data[..., leaf.column], angles.axes) if isinstance(leaf, RotationStage) else angles


class Rotations:
    """A row for each Pauli string that some gate turns about, in running order, without global phases."""

    def __init__(self, plan: CircuitPlan, budget: float) -> None:
        require_fixed_circuit(plan)
        count = unrolled_count(plan.stages)
        if count > GATES or count * LEAST_SECONDS_PER_ROTATION > budget:
            raise Inapplicable(f"its {count:,} rotations are too many")
        self.plan, self._all = plan, UnrolledPlan(plan)
        self.generic = GenericValues(plan)
        wires, letters = self._all.wires[0], self._all.letters[0]
        angles = [of_strings(leaf, self.generic.angles(leaf)) for leaf, _ in self._all.leaves]
        values = self._all.column(angles, float)[0]
        self._kept = np.flatnonzero((values != 0) & letters.any(axis=1))
        self.values: Array = values[self._kept]
        """Each row's generic angle, which is its angle if it is constant."""
        factors = sorted_factors(wires, letters)[self._kept]
        first, self.numbers = distinct_rows(factors)
        self.strings: list[PauliString] = [
            tuple((factor >> 2, LETTERS[factor & 3]) for factor in row if factor)
            for row in factors[first].tolist()
        ]
        """The distinct strings. Each row has its position among them in `numbers`."""

    def __len__(self) -> int:
        return len(self._kept)

    def string(self, row: int) -> PauliString:
        return self.strings[int(self.numbers[row])]

    @cached_property
    def reads(self) -> list[PauliString]:
        return pauli_strings(*self.plan.reads[0])

    @cached_property
    def is_constant(self) -> Array:
        known = [is_shared(self.plan.sample, leaf.angles, leaf.site.active) for leaf, _ in self._all.leaves]
        return np.array(known, bool)[self._all.leaf_numbers[self._kept]]

    @cached_property
    def is_evolution(self) -> Array:
        kinds = [isinstance(leaf, EvolutionStage) for leaf, _ in self._all.leaves]
        return np.array(kinds, bool)[self._all.leaf_numbers[self._kept]]

    @cached_property
    def exponents(self) -> Array:
        """Neighbouring rows with one number here are the terms of one exp(-iH)."""
        return self._all.exponents[self._kept]

    @cached_property
    def is_summand(self) -> Array:
        """Whether a row shares its H with others."""
        return np.bincount(self.exponents)[self.exponents] > 1

    @cached_property
    def gates(self) -> Array:
        """Likewise for the rows of one gate."""
        return self._all.gates[self._kept]

    def angles(self, rows: Array, dtype: type) -> Array:
        """In JAX, shaped (samples, rows)."""
        kept = self._kept[rows]
        table, signs = self._all.angles.joined(dtype), self._all.signs[kept]
        return table[:, self._all.slots[kept]] * signs.astype(dtype)


def runs_of(rows: Array, numbers: Array) -> list[list[int]]:
    """The rows, split wherever their entry of `numbers` changes."""
    ends = [0, *(np.flatnonzero(np.diff(numbers[rows])) + 1).tolist(), len(rows)]
    listed = rows.tolist()
    return [listed[start:stop] for start, stop in pairwise(ends) if start < stop]
