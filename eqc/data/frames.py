"""The atoms of each record: their elements, their positions, and their values in other columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eqc.chem.elements import atomic_numbers, element_check, element_feature, symbols
from eqc.chem.forces import position_features
from eqc.chem.geometry import by_geometry, neighbour_pairs, numbering_matters, pair_distances, without_cell
from eqc.chem.layout import AtomLayout
from eqc.chem.molecules import MOST_ATOMS
from eqc.data.columns import Columns
from eqc.data.fields import Field, field_of, find_field, finite, reshaped
from eqc.data.names import ELEMENT_NAMES, key
from eqc.diagnostics import EqcError
from eqc.ir.program import CELL, PBC, Graph
from eqc.ir.sets import GraphSet, Set
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid
from eqc.samples.tables import ItemTable


@dataclass(frozen=True)
class Structure:
    """The atoms of record `row`, in the file's order."""

    row: int
    numbers: Array
    """Zeros, if neither the file nor the spec names the elements."""
    positions: Array
    real: Array
    """Which of the file's entries are atoms rather than padding."""
    nodes: Array
    """For each node of a graph that is made of this structure, its atom."""
    cell: Array = field(default_factory=lambda: np.zeros((3, 3)))
    pbc: Array = field(default_factory=lambda: np.zeros(3, bool))
    """Along which rows of the cell it repeats. Only a spec whose graphs have a cutoff is given a cell."""

    def values(self, field: Field, shape: tuple[int, ...]) -> Array:
        """A column that has a value of this shape for each atom."""
        return reshaped(field.name, field.numbers(self.row), (len(self.real), *shape))[self.real]


NO_ATOMS = Structure(0, np.zeros(0, int), np.zeros((0, 3)), np.zeros(0, bool), np.zeros(0, int))


class Frames:
    """A file of structures. `graphs` are the inputs that are made of its atoms."""

    def __init__(self, columns: Columns, positions: Field, graphs: Sequence[Graph]) -> None:
        self._positions = positions
        self._spec, self.layout = columns.spec, AtomLayout(columns.spec)
        self._graphs = {graph.name: graph for graph in graphs}
        self._lists_pairs = not all(graph.cutoff for graph in graphs)
        self._is_periodic = bool(graphs) and not (self._lists_pairs or self.layout.size)
        self.ranks_nodes = self._spec.data.atom_order == "geometry" and any(
            numbering_matters(self._spec.program, graph) and not graph.cutoff for graph in graphs
        )
        """Whether nodes are in the canonical order of their geometry, rather than in the file's."""
        self._numbers = elements_field(columns)
        self._pbc, self._cell = (_named(columns, *names) for names in (["pbc"], ["lattice", "cell", "cells"]))
        self._scale = columns.length_scale(positions.name)
        self.stated_unit = columns.stated_length
        if self._numbers is None and len(set(self.layout.elements)) > 1:
            listed = ", ".join(symbols()[number] for number in self.layout.elements)
            help = "to have them matched by element, add their atomic numbers as an array 'Z'"
            columns.warn(f"no elements are given, so the atoms are taken to be {listed}, in that order", help)

    def read(self, row: int) -> Structure:
        positions = self._positions.numbers(row) * self._scale
        positions = reshaped(self._positions.name, positions, (max(1, positions.size // 3), 3))
        real, numbers = np.ones(len(positions), bool), None
        if self._numbers is not None:
            numbers = atomic_numbers(self._numbers.texts(row))
            if len(numbers) != len(positions):
                raise Invalid(f"it has {len(positions)} positions, but {len(numbers)} elements")
            real = numbers > 0
            numbers, positions = numbers[real], positions[real]
        cell, pbc = self._box(row)
        if pbc.any() and (self._spec.data.ignore_cell or not self._is_periodic):
            positions, cell, pbc = without_cell(self._spec, positions, cell, pbc), NO_ATOMS.cell, NO_ATOMS.pbc
        numbers = self._assumed_elements(positions) if numbers is None else numbers
        if self._lists_pairs and len(numbers) > MOST_ATOMS:
            raise Invalid(f"the structure has {len(numbers):,} atoms, and the limit is {MOST_ATOMS:,}")
        ranked = self.ranks_nodes and len(numbers) > 1
        nodes = by_geometry(numbers, positions) if ranked else np.arange(len(numbers))
        return Structure(row, numbers, positions, real, nodes, cell, pbc)

    def order(self, frame: Structure) -> Array:
        """For each of the model's slots or nodes, its atom."""
        assumed = self._spec.data.atom_order == "geometry" and frame.numbers.all()
        if self.layout.size and (self._numbers is not None or assumed):
            return self.layout.order(frame.numbers, frame.positions)
        return np.arange(len(frame.numbers)) if self.layout.size else frame.nodes

    def edges(self, frame: Structure, graph: Graph) -> Array:
        """The two nodes of each edge."""
        return neighbour_pairs(frame.positions[frame.nodes], self._spec.data.cutoff or np.inf, graph.directed)

    def file_indices(self, frame: Structure, items: Set) -> Array | None:
        """For each node or edge of the model, its index if atoms are numbered as in the file.

        None if the two orders cannot differ.
        """
        if not (self.ranks_nodes and isinstance(items, GraphSet) and items.graph in self._graphs):
            return None
        if items.part == "nodes":
            return frame.nodes
        graph = self._graphs[items.graph]
        atoms = frame.nodes[self.edges(frame, graph)]
        listed = atoms if graph.directed else np.sort(atoms)
        return np.lexsort(listed.T[::-1]).argsort()

    def _box(self, row: int) -> tuple[Array, Array]:
        """The cell and its periodic directions, which by default are those of all its vectors."""
        pbc, cell = (None if cells is None else cells[row] for cells in (self._pbc, self._cell))
        flags = np.ravel(np.array(cell if pbc is None else pbc, object))
        words = [word for flag in flags for word in key(str(flag)).split("_")]
        periodic = [word not in ("none", "false", "f", "0") for word in words]
        if not any(periodic):
            return NO_ATOMS.cell, NO_ATOMS.pbc
        is_used = self._is_periodic or self._spec.data.ignore_cell
        axes = finite("cell", cell) if is_used and cell is not None else np.zeros(3)
        axes = np.diag(axes) if axes.shape == (3,) else reshaped("cell", axes, (3, 3))
        if pbc is None and is_used:
            return axes * self._scale, axes.any(axis=1)
        return axes * self._scale, np.array(periodic) if len(periodic) == 3 else np.ones(3, bool)

    def _assumed_elements(self, positions: Array) -> Array:
        """Those of the inputs, in order. Only misplaced hydrogens show in a geometry of unknown unit."""
        if not self.layout.size:
            return np.zeros(len(positions), int)
        if len(positions) != self.layout.size:
            raise Invalid(f"it has {len(positions)} atoms, but the model is for {self.layout.size}")
        hydrogen = self.layout.elements == 1
        if hydrogen.any() and not hydrogen.all():
            distances = np.linalg.norm(positions[hydrogen, None] - positions, axis=-1)
            if hydrogen[np.argsort(distances, axis=1)[:, 1]].any():
                raise Invalid(
                    "the atoms seem not to be in the spec's order: a hydrogen's nearest atom is a hydrogen",
                    "add the atomic numbers, in the file's order, as an array 'Z'",
                )
        return self.layout.elements


def elements_field(columns: Columns) -> Field | None:
    """Files often give both symbols and numbers, and either will do."""
    if "numbers" in columns.spec.data.columns:
        return find_field(columns, "numbers")
    names = [name for name in columns.records.names if key(name) in ELEMENT_NAMES]
    return field_of(columns, "numbers", names[:1]) if names else None


def elements_among(columns: Columns) -> list[str]:
    """The symbols of all atoms in a file, by atomic number. A faulty record is for its reader to report."""
    if (field := elements_field(columns)) is None:
        raise columns.error("it names no elements", "give structures as extxyz, or as arrays 'R' and 'Z'")
    found: set[int] = set()
    for row in range(columns.records.count):
        with suppress(Invalid):
            found.update(atomic_numbers(field.texts(row)).tolist())
    return [symbols()[number] for number in sorted(found - {0})]


def _named(columns: Columns, *names: str) -> Any:
    return next((columns.values(column) for column in columns.records.columns if key(column) in names), None)


class FrameGraphs:
    """Turns structures into values of one graph input: a node for each atom, an edge for each near pair."""

    def __init__(self, columns: Columns, frames: Frames, graph: Graph) -> None:
        self._frames, self._graph = frames, graph
        self._position = [feature.name for feature in position_features(graph)[:1]]
        self._check_elements = element_check(columns.spec, graph.name, graph.nodes)
        self._by_element = {f.name: get for f in graph.nodes if (get := element_feature(f))}
        self._by_column: dict[str, tuple[Field, tuple[int, ...]]] = {}
        for feature in graph.nodes:
            if feature.name not in (*self._position, *self._by_element):
                if (field := find_field(columns, feature.name)) is None:
                    raise columns.missing(feature.name, "features that depend on bonds need SMILES or SDF")
                self._by_column[feature.name] = field, feature.shape
        for feature in graph.edges:
            # A length that was worked out here would not follow the positions when forces are taken.
            if self._position or key(feature.name) not in ("distance", "length"):
                title = f"holds structures, which have no '{feature.name}' on their edges"
                uses = (f"use norm(e.source.{name} - e.target.{name})" for name in self._position)
                help = next(uses, "bonds need SMILES or SDF")
                raise EqcError(f"{columns.records.name} {title}", feature.span, help=help)

    def __call__(self, frame: Structure) -> dict[str, Any]:
        if self._by_element:
            self._check_elements(frame.numbers.tolist())
        atoms, elements = frame.nodes, frame.numbers[frame.nodes].tolist()
        features: dict[str, Any] = dict.fromkeys(self._position, frame.positions[atoms])
        features |= {name: list(map(get, elements)) for name, get in self._by_element.items()}
        features |= {name: frame.values(*column)[atoms] for name, column in self._by_column.items()}
        nodes = ItemTable(len(atoms), features)
        if self._graph.cutoff:
            return {"nodes": nodes, CELL: frame.cell, PBC: frame.pbc}
        pairs = self._frames.edges(frame, self._graph)
        lengths = pair_distances(frame.positions[atoms], pairs)
        edges = {feature.name: lengths for feature in self._graph.edges}
        ends = dict(zip(("source", "target"), pairs.T.tolist(), strict=True))
        return {"nodes": nodes, "edges": ItemTable(len(pairs), edges | ends)}
