"""The atoms of each record: their elements, their positions, and their values in other columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eqc.chem.boxes import without_cell
from eqc.chem.elements import atomic_numbers, element_check, element_feature, symbols
from eqc.chem.molecules import MOST_ATOMS
from eqc.chem.ranking import by_geometry
from eqc.chem.structures import AtomLayout
from eqc.data.columns import Columns
from eqc.data.fields import Field, field_of, find_field, finite, reshaped
from eqc.data.names import SYNONYMS, key, position_features
from eqc.data.records import POSITIONS, Invalid
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.ir.claims import Permutations
from eqc.ir.program import Graph
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array


@dataclass(frozen=True)
class Structure:
    numbers: Array
    """Zeros, if neither the file nor the spec names the elements."""
    positions: Array
    real: Array
    """Which of the file's entries are atoms rather than padding."""

    def values(self, field: Field, row: int, shape: tuple[int, ...]) -> Array:
        """A column that has a value of this shape for each atom."""
        return reshaped(field.name, field.numbers(row), (len(self.real), *shape))[self.real]


NO_ATOMS = Structure(np.zeros(0, int), np.zeros((0, 3)), np.zeros(0, bool))


class Frames:
    """A file of structures. `find_frames` says whether it is one."""

    def __init__(self, columns: Columns, positions: Field) -> None:
        self._positions = positions
        self._spec, self.layout = columns.spec, AtomLayout(columns.spec)
        self._numbers = _elements_field(columns)
        self._pbc, self._cell = (_named(columns, *names) for names in (["pbc"], ["lattice", "cell", "cells"]))
        self.stated_unit = columns.stated_unit(positions.name, "r_unit", "length_unit", "length_units")
        self._scale = columns.conversion(positions.name, self.stated_unit, columns.units.get("length", "Å"))
        if self.stated_unit:
            columns.units.setdefault("length", "Å")
        if self._numbers is None and len(set(self.layout.elements)) > 1:
            listed = ", ".join(symbols()[number] for number in self.layout.elements)
            help = "to have them matched by element, add their atomic numbers as an array 'Z'"
            columns.warn(f"no elements are given, so the atoms are taken to be {listed}, in that order", help)

    def read(self, row: int) -> Structure:
        positions = self._positions.numbers(row) * self._scale
        positions = reshaped(self._positions.name, positions, (max(1, positions.size // 3), 3))
        if self._numbers is None:
            positions = self._unboxed(row, positions)
            return Structure(self._assumed_elements(positions), positions, np.ones(len(positions), bool))
        numbers = atomic_numbers(self._numbers.texts(row))
        if len(numbers) != len(positions):
            raise Invalid(f"it has {len(positions)} positions, but {len(numbers)} elements")
        return Structure(numbers[numbers > 0], self._unboxed(row, positions[numbers > 0]), numbers > 0)

    def order(self, frame: Structure) -> Array:
        """For each of the model's slots or nodes, its atom."""
        assumed = self._spec.data.atom_order == "geometry" and frame.numbers.all()
        if self.layout.size and (self._numbers is not None or assumed):
            return self.layout.order(frame.numbers, frame.positions)
        return np.arange(len(frame.numbers))

    def _unboxed(self, row: int, positions: Array) -> Array:
        pbc, cell = (None if cells is None else cells[row] for cells in (self._pbc, self._cell))
        flags = np.ravel(np.array(cell if pbc is None else pbc, object))
        periodic = [
            word not in ("none", "false", "f", "0") for flag in flags for word in key(str(flag)).split("_")
        ]
        if not any(periodic):
            return positions
        axes = np.zeros(3) if cell is None or not self._spec.data.ignore_cell else finite("cell", cell)
        axes = np.diag(axes) if axes.shape == (3,) else reshaped("cell", axes, (3, 3))
        each_axis = periodic if pbc is not None and len(periodic) == 3 else True
        return without_cell(self._spec, positions, axes * self._scale, each_axis)

    def _assumed_elements(self, positions: Array) -> Array:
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


def find_frames(columns: Columns) -> Frames | None:
    positions = find_field(columns, POSITIONS, synonyms=SYNONYMS[POSITIONS])
    return Frames(columns, positions) if positions else None


def _elements_field(columns: Columns) -> Field | None:
    """Files often give both symbols and numbers, and either will do."""
    if "numbers" in columns.spec.data.columns:
        return find_field(columns, "numbers")
    names = [name for name in columns.records.names if key(name) in ("numbers", *SYNONYMS["numbers"])]
    return field_of(columns, "numbers", names[:1]) if names else None


def _named(columns: Columns, *names: str) -> Any:
    return next((columns.values(column) for column in columns.records.columns if key(column) in names), None)


def _edge_order_may_matter(spec: Spec, graph: Graph) -> bool:
    """Gates on edges need not commute. Nodes keep the file's order, in which their results come back."""
    program = spec.program
    factors = [factor for claim in program.symmetries.values() for factor in claim.factors]
    claimed = any(isinstance(f, Permutations) and f.set == GraphSet(graph.name, "nodes") for f in factors)
    dims = [dim for output in program.outputs.values() for dim in output.dims]
    per_edge = any(isinstance(dim, GraphSet) and dim.part != "nodes" for dim in dims)
    return spec.data.atom_order == "geometry" and not claimed and not per_edge


class FrameGraphs:
    """Turns structures into values of one graph input: a node for each atom, an edge for each near pair."""

    def __init__(self, columns: Columns, graph: Graph) -> None:
        self._graph, self._cutoff = graph, columns.spec.data.cutoff or np.inf
        self._position = [feature.name for feature in position_features(graph)[:1]]
        self._rank_edges = _edge_order_may_matter(columns.spec, graph)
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
                help = (
                    f"use norm(e.source.{self._position[0]} - e.target.{self._position[0]})"
                    if self._position
                    else ""
                )
                title = (
                    f"{columns.records.name} holds structures, which have no '{feature.name}' on their edges"
                )
                raise EqcError(title, feature.span, help=help or "bonds need SMILES or SDF")

    def __call__(self, frame: Structure, row: int) -> dict[str, Any]:
        numbers = frame.numbers.tolist()
        if self._by_element:
            self._check_elements(numbers)
        features: dict[str, Any] = dict.fromkeys(self._position, frame.positions)
        features |= {name: list(map(get, numbers)) for name, get in self._by_element.items()}
        features |= {
            name: frame.values(field, row, shape) for name, (field, shape) in self._by_column.items()
        }
        nodes = [{name: values[k] for name, values in features.items()} for k in range(len(numbers))]
        return {"nodes": nodes, "edges": self._edges(frame)}

    def _edges(self, frame: Structure) -> list[dict[str, Any]]:
        positions = frame.positions
        if len(positions) > MOST_ATOMS:
            raise Invalid(f"the structure has {len(positions):,} atoms, and the limit is {MOST_ATOMS:,}")
        atoms = np.arange(len(positions))
        if self._rank_edges and len(atoms) > 1:
            atoms = by_geometry(frame.numbers, positions)
        distances = np.linalg.norm(positions[:, None] - positions, axis=-1)
        near = (distances[atoms][:, atoms] <= self._cutoff) & ~np.eye(len(positions), dtype=bool)
        return [
            {"source": a, "target": b} | {feature.name: distances[a, b] for feature in self._graph.edges}
            for a, b in atoms[np.argwhere(near if self._graph.directed else np.triu(near))].tolist()
        ]
