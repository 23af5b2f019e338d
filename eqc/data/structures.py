"""Which atom of a structure fills which entry of a spec's position inputs."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import groupby
from math import prod
from typing import Any

import numpy as np

from eqc.data.elements import declared_elements, element_feature, element_in, formula, symbols
from eqc.data.names import position_features, position_inputs
from eqc.data.records import Invalid
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.ir.program import Input, shape_of
from eqc.ir.sets import Labels, Set
from eqc.ir.tensor import Array

_FREE = -1


class AtomLayout:
    """A slot is one entry of a position input; they are numbered input by input, row by row.

    Atoms of a slot's element fill it in the file's order, unless the slot is attached to another. Then the
    nearest ones do, which keeps each hydrogen of a dimer with its own oxygen.
    """

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.declared = {given.name: given for given in position_inputs(spec.program)}
        self.slots: dict[str, Array] = {}
        self.size = 0
        for name, given in self.declared.items():
            shape = shape_of(given.dims)
            self.slots[name] = self.size + np.arange(prod(shape)).reshape(shape)
            self.size += prod(shape)
        self.elements = np.array([z for given in self.declared.values() for z in _elements(spec, given)], int)
        self._anchors = np.full(self.size, _FREE)
        for given in self.declared.values():
            self._attach(given)
        self._rounds = self._rounds_of_attachment()
        self._by_element: dict[bytes, Array] = {}

    def order(self, numbers: Array, positions: Array) -> Array:
        """For each slot, the atom that fills it."""
        numbers = np.asarray(numbers, int)
        if (known := numbers.tobytes()) not in self._by_element:
            self._by_element[known] = self._in_file_order(numbers)
        order = self._by_element[known].copy()
        for slots, later in self._rounds:
            self._fill_with_nearest(order, slots, later, positions)
        return order

    def inputs(self, ordered: Array) -> dict[str, Array]:
        """Values in slot order, such as positions or forces, split among the position inputs."""
        return {name: ordered[slots] for name, slots in self.slots.items()}

    def per_atom(self, vectors: Mapping[str, Any], order: Array) -> Array:
        """The inverse: one sample's vector for each slot or node, in the file's order of atoms."""
        if not self.size:
            graph = next(graph for graph in self.spec.program.graphs.values() if position_features(graph))
            return np.asarray(vectors[graph.name]["nodes"][position_features(graph)[0].name])[: len(order)]
        result = np.zeros((self.size, 3))
        for name, slots in self.slots.items():
            result[order[slots]] = vectors[name]
        return result

    def slots_over(self, dims: tuple[Set, ...]) -> Array | None:
        """The slots that an array over these sets has an entry for, if it is one of atoms."""
        owners = [name for name, given in self.declared.items() if dims and given.dims == dims]
        return self.slots[owners[0]] if len(owners) == 1 else None

    def interchangeable(self) -> list[tuple[str, ...]]:
        """For each group of slots that only the file's order tells apart, the inputs that they are in."""
        groups = defaultdict(list)
        for name, slots in self.slots.items():
            for slot in slots.flat:
                groups[self.elements[slot], self._anchors[slot]].append(name)
        return sorted({tuple(dict.fromkeys(names)) for names in groups.values() if len(names) > 1})

    def _in_file_order(self, numbers: Array) -> Array:
        wanted = Counter(self.elements[self.elements > 0].tolist())
        if len(numbers) != self.size or wanted - Counter(numbers.tolist()):
            expected = formula(self.elements) if self.elements.all() else f"{self.size} atoms"
            expected += (
                f" that include {formula(wanted.elements())}" if wanted and not self.elements.all() else ""
            )
            raise Invalid(f"its formula is {formula(numbers)}, but the model is for {expected}")
        order = np.full(self.size, _FREE)
        for element, count in wanted.items():
            order[self.elements == element] = np.flatnonzero(numbers == element)[:count]
        order[self.elements == 0] = rest = np.setdiff1d(np.arange(self.size), order)
        if len(set(numbers[rest])) > 1:
            self._require_elements(numbers[order])
        return order

    def _require_elements(self, found: Array) -> None:
        """Atoms of several elements may only be mixed up if the model is told which is which."""
        inputs = [given for given in self.spec.program.inputs.values() if isinstance(given, Input)]
        for name, slots in self.slots.items():
            told = any(element_feature(given) and given.dims == self.declared[name].dims for given in inputs)
            if not self.elements[slots].all() and not told and name not in self.spec.data.elements:
                listed = ", ".join(symbols()[number] for number in found[slots.ravel()])
                raise EqcError(
                    f"eqc cannot tell which atoms of {formula(found)} belong in '{name}'",
                    self.declared[name].span,
                    help=f"list them in the data section, as in `elements: {{{name}: [{listed}]}}`",
                )

    def _attach(self, given: Input) -> None:
        slots = self.slots[given.name]
        if anchor := self._anchor_input(given):
            index = np.indices(slots.shape)
            own = tuple(index[given.dims.index(dim)] for dim in anchor.dims)
            self._anchors[slots] = self.slots[anchor.name][own]
        elif slots.ndim > 1 and given.dims[0].name:
            # Each row of position[molecule, site] gathers round its heaviest atom.
            for row in slots.reshape(len(slots), -1):
                if len(set(self.elements[row])) > 1 and self.elements[row].all():
                    heaviest = row[np.argmax(self.elements[row])]
                    self._anchors[row[row != heaviest]] = heaviest

    def _anchor_input(self, given: Input) -> Input | None:
        if name := self.spec.data.attached.get(given.name):
            span = self.spec.locate("data", "attached", given.name)
            if name not in self.declared:
                raise EqcError(
                    f"'{name}' is not a position input", span, help=did_you_mean(name, self.declared)
                )
            if not set(self.declared[name].dims) <= set(given.dims):
                raise EqcError(f"'{given.name}' must be declared over every set that '{name}' is", span)
            return self.declared[name]
        # Sharing a named set, as hydrogen[molecule, H] does with oxygen[molecule], puts atoms in one group.
        grouped = [
            other
            for other in self.declared.values()
            if other.dims and all(dim.name for dim in other.dims) and set(other.dims) <= set(given.dims)
            if self.elements[self.slots[other.name]].all()
        ]
        first = min(
            grouped,
            key=lambda other: (len(other.dims), -self.elements[self.slots[other.name]].max()),
            default=given,
        )
        return None if first is given or not self.elements[self.slots[given.name]].all() else first

    def _rounds_of_attachment(self) -> list[tuple[Array, Array]]:
        """Attached slots of one element whose anchors are settled, each with the slots still open to them."""
        depth = np.zeros(self.size, int)
        for _ in range(len(self.declared) + 2):
            depth = np.where(self._anchors == _FREE, 0, depth[self._anchors] + 1)
        if depth.max(initial=0) > len(self.declared) + 1:
            raise EqcError("these inputs are attached in a circle", self.spec.locate("data", "attached"))
        anchoring = np.isin(np.arange(self.size), self._anchors)
        rounds = []
        for level, element in sorted(set(zip(depth[depth > 0], self.elements[depth > 0], strict=True))):
            alike = self.elements == element
            later = (depth > level) | ((depth == 0) & ~anchoring)
            rounds.append((np.flatnonzero(alike & (depth == level)), np.flatnonzero(alike & later)))
        return rounds

    def _fill_with_nearest(self, order: Array, slots: Array, later: Array, positions: Array) -> None:
        from scipy.optimize import linear_sum_assignment

        atoms = np.sort(order[np.concatenate([slots, later])])
        distances = np.linalg.norm(positions[order[self._anchors[slots]], None] - positions[atoms], axis=-1)
        chosen = atoms[linear_sum_assignment(distances)[1]]
        # Slots that share an anchor tie, and take their atoms in the file's order.
        for _, tied in groupby(
            np.argsort(self._anchors[slots], kind="stable"), lambda k: self._anchors[slots[k]]
        ):
            places = list(tied)
            order[slots[places]] = np.sort(chosen[places])
        order[later] = np.setdiff1d(atoms, chosen)


def _elements(spec: Spec, given: Input) -> list[int]:
    """The atomic number of each slot, or zero for any: as declared, or as the input or its sets are named."""
    shape = shape_of(given.dims)
    if declared := declared_elements(spec, given.name):
        if len(declared) not in (1, prod(shape), *shape[-1:]):
            span = spec.locate("data", "elements", given.name)
            raise EqcError(
                f"'{given.name}' has {prod(shape)} atoms, but {len(declared)} elements are listed", span
            )
        return declared * (prod(shape) // len(declared))
    for axis, dim in enumerate(given.dims):
        if isinstance(dim, Labels) and all(named := [element_in(label) or 0 for label in dim.labels]):
            return [named[index[axis]] for index in np.ndindex(shape)]
    names = [given.name, *(dim.name or "" for dim in reversed(given.dims))]
    return [next(filter(None, map(element_in, names)), 0)] * prod(shape)
