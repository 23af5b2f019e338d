"""Which atom of a structure fills which entry of a spec's position inputs."""

from collections import Counter
from collections.abc import Mapping
from math import prod
from typing import Any, Literal

import numpy as np

from eqc.chem.attachments import FREE, Attachments
from eqc.chem.elements import declared_elements, element_feature, element_in, formula, symbols
from eqc.chem.forces import atom_vectors, position_inputs
from eqc.chem.geometry import by_geometry, distance_steps, round_the_ring
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.ir.program import Input, shape_of
from eqc.ir.sets import Labels, Set
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid
from eqc.samples.trees import tree_map

Claimed = Literal["any order", "ring", "nothing"]
"""What the spec's permutation claims say of a group of like slots."""

_ALL_ORDERS_UP_TO = {"C": 2, "D": 3}
"""On so few elements, the cyclic and dihedral groups are the symmetric group."""


class AtomLayout:
    """A slot is one entry of a position input; they are numbered input by input, row by row.

    Atoms go to slots of their element such that attachments are shortest, which keeps each hydrogen of a
    dimer with its own oxygen. What that leaves open is decided by the geometry, or by the file's order where
    a permutation claim makes it irrelevant or `data.atom_order` asks for it.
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
        self._anchors = np.full(self.size, FREE)
        for given in self.declared.values():
            self._attach(given)
        self._attachments = Attachments(self.elements, self._anchors, self._depths())
        self._groups = [(group, self._claimed(group)) for group in self._attachments.groups if len(group) > 1]
        self._unclaimed = [group for group, claimed in self._groups if claimed != "any order"]
        self._by_element: dict[bytes, tuple[Array, bool]] = {}

    def order(self, numbers: Array, positions: Array) -> Array:
        """For each slot, the atom that fills it."""
        numbers = np.asarray(numbers, int)
        if (known := numbers.tobytes()) not in self._by_element:
            order = self._in_file_order(numbers)
            self._by_element[known] = order, self._is_settled(numbers[order])
        order, settled = self._by_element[known]
        if settled:
            return order.copy()
        if self.spec.data.atom_order == "file":
            return self._attachments.nearest(order, positions)
        return self._by_geometry(numbers, positions)

    def inputs(self, ordered: Array) -> dict[str, Array]:
        """Values in slot order, such as positions or forces, split among the position inputs."""
        return {name: ordered[slots] for name, slots in self.slots.items()}

    def per_atom(self, vectors: Mapping[str, Any], order: Array) -> Array:
        """The inverse: one sample's vector for each slot or node, in the file's order of atoms."""
        batch = tree_map(lambda array: np.asarray(array, float)[None], vectors)
        return atom_vectors(self.spec.program, batch)[0, order.argsort()]

    def slots_over(self, dims: tuple[Set, ...]) -> Array | None:
        """The slots that an array over these sets has an entry for, if it is one of atoms."""
        owners = [name for name, given in self.declared.items() if dims and given.dims == dims]
        return self.slots[owners[0]] if len(owners) == 1 else None

    def interchangeable(self) -> list[tuple[str, ...]]:
        """For each group of slots that only the geometry tells apart, the inputs that they are in."""
        groups = self._unclaimed if self.spec.data.atom_order == "geometry" else []
        return sorted({self._owners(group[:, 0]) for group in groups})

    def _owners(self, slots: Array) -> tuple[str, ...]:
        return tuple(name for name, own in self.slots.items() if np.isin(own, slots).any())

    def _claimed(self, group: Array) -> Claimed:
        """A claim only counts if it can move this group while all other atoms stay."""
        claims = self.spec.program.symmetries.values()
        name, *others = self._owners(group[:, 0])
        dims, entries = self.declared[name].dims, np.argwhere(np.isin(self.slots[name], group[:, 0]))
        along = [dim for dim, index in zip(dims, entries.T, strict=True) if len(set(index)) > 1]
        families = {
            moves.family
            for claim in claims
            for moves in claim.permutations
            if not others and along == [moves.set] and len(group) == moves.set.size
            if group.size * moves.copies
            == sum(self.slots[other].size for other in self.slots if moves.set in self.declared[other].dims)
        }
        if "S" in families or any(len(group) <= _ALL_ORDERS_UP_TO.get(family, 0) for family in families):
            return "any order"
        return "ring" if families & {"C", "D"} else "nothing"

    def _is_settled(self, found: Array) -> bool:
        """Whether the elements, as `found` in each slot, leave no choice that matters."""
        if self.spec.data.atom_order == "file":
            return bool((self._anchors == FREE).all())
        self._refuse_arrays_left_behind()
        held = [element for group in self._attachments.groups for element in set(found[group[:, 0]])]
        return not self._unclaimed and len(held) == len(set(held))

    def _refuse_arrays_left_behind(self) -> None:
        """An array over the atoms' sets that is not one value for each atom cannot be sorted with them."""
        program = self.spec.program
        arrays = [given for given in program.inputs.values() if isinstance(given, Input)]
        dims = {given.name: given.dims for given in arrays if given.name not in self.declared}
        dims |= {name: output.dims for name, output in program.outputs.items()}
        for owner in (owner for owners in self.interchangeable() for owner in owners):
            for name, own in dims.items():
                shared = any(dim.name and dim in own for dim in self.declared[owner].dims)
                if shared and self.slots_over(own) is None:
                    raise EqcError(
                        f"eqc cannot tell which atom of '{owner}' each entry of '{name}' belongs to",
                        self.declared[owner].span,
                        help="if the entries follow the file's order of atoms, set data.atom_order: file",
                    )

    def _by_geometry(self, numbers: Array, positions: Array) -> Array:
        ranked = by_geometry(numbers, positions)
        distances = distance_steps(positions[ranked])
        ranks = self._attachments.shortest(numbers[ranked], distances)
        for group, claimed in self._groups:
            own = ranks[group[:, 0]]
            if claimed == "ring":
                ranks[group] = ranks[group[round_the_ring(own, distances)]]
            else:
                ranks[group] = ranks[group[np.argsort(ranked[own] if claimed == "any order" else own)]]
        return ranked[ranks]

    def _in_file_order(self, numbers: Array) -> Array:
        wanted = Counter(self.elements[self.elements > 0].tolist())
        if len(numbers) != self.size or wanted - Counter(numbers.tolist()):
            expected = formula(self.elements) if self.elements.all() else f"{self.size} atoms"
            if wanted and not self.elements.all():
                expected += f" that include {formula(wanted.elements())}"
            raise Invalid(f"its formula is {formula(numbers)}, but the model is for {expected}")
        order = np.full(self.size, FREE)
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
                mixed = len(set(self.elements[row])) > 1
                if self.elements[row].all() and (mixed or self.spec.data.atom_order == "geometry"):
                    heaviest = row[np.argmax(self.elements[row])]
                    self._anchors[row[row != heaviest]] = heaviest

    def _anchor_input(self, given: Input) -> Input | None:
        if name := self.spec.data.attached.get(given.name):
            span = self.spec.locate("data", "attached", given.name)
            if name not in self.declared:
                help = did_you_mean(name, self.declared)
                raise EqcError(f"'{name}' is not a position input", span, help=help)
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

    def _depths(self) -> Array:
        """How many attachments lead from each slot to a free one."""
        depth = np.zeros(self.size, int)
        for _ in range(len(self.declared) + 2):
            depth = np.where(self._anchors == FREE, 0, depth[self._anchors] + 1)
        if depth.max(initial=0) > len(self.declared) + 1:
            raise EqcError("these inputs are attached in a circle", self.spec.locate("data", "attached"))
        return depth


def _elements(spec: Spec, given: Input) -> list[int]:
    """The atomic number of each slot, or zero for any: as declared, or as the input or its sets are named."""
    shape = shape_of(given.dims)
    if declared := declared_elements(spec, given.name):
        if len(declared) not in (1, prod(shape), *shape[-1:]):
            title = f"'{given.name}' has {prod(shape)} atoms, but {len(declared)} elements are listed"
            raise EqcError(title, spec.locate("data", "elements", given.name))
        return declared * (prod(shape) // len(declared))
    for axis, dim in enumerate(given.dims):
        if isinstance(dim, Labels) and all(named := [element_in(label) or 0 for label in dim.labels]):
            return [named[index[axis]] for index in np.ndindex(shape)]
    names = [given.name, *(dim.name or "" for dim in reversed(given.dims))]
    return [next(filter(None, map(element_in, names)), 0)] * prod(shape)
