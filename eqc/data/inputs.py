"""From a record to a sample of the spec's inputs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from eqc.chem.elements import element_feature
from eqc.chem.features import MoleculeGraphs
from eqc.chem.forces import position_features, position_inputs
from eqc.chem.molecules import is_molecule
from eqc.data.columns import Columns
from eqc.data.fields import Field, axes_of, find_field, label_position, reshaped
from eqc.data.frames import NO_ATOMS, FrameGraphs, Frames, Structure, find_frames
from eqc.data.graphs import node_link
from eqc.data.names import SYNONYMS, key
from eqc.data.records import POSITIONS
from eqc.ir.program import SPATIAL, Graph, Input
from eqc.ir.sets import Labels
from eqc.portable.arrays import Array

_GRAPH_NAMES = ("smiles", *SYNONYMS["smiles"], "graph", "adjacency")


@dataclass
class Reading:
    """A record and its sample. For a structure, `order` has the atom in each slot or node of the model."""

    row: int
    sample: dict[str, Any]
    frame: Structure
    order: Array


Getter = Callable[[Reading], Any]


class FileInputs:
    """Each input comes from a column of its own or, in a file of structures, from the atoms."""

    def __init__(self, columns: Columns) -> None:
        self.columns, program = columns, columns.spec.program
        positions = [given.name for given in position_inputs(program)]
        # Atoms are matched by element even if an input happens to be called `positions`.
        with_elements = any(map(_names_elements, columns.records.names))
        by_atom = {name for name in positions if with_elements and name not in columns.spec.data.columns}
        self.fields = {
            name: field
            for name, given in program.inputs.items()
            if name not in by_atom and (field := self._field(given))
        }
        graphs = [graph for name, graph in program.graphs.items() if name not in self.fields]
        needs_atoms = graphs or any(name not in self.fields for name in positions)
        self.frames = find_frames(columns, graphs) if needs_atoms else None
        if self.frames is None:
            self.fields |= {name: field for name in by_atom if (field := self._field(program.inputs[name]))}
        self.graphs: dict[str, ColumnGraphs] = {}
        self._getters = {name: self._getter(given) for name, given in program.inputs.items()}

    def read(self, row: int) -> Reading:
        frame = self.frames.read(row) if self.frames else NO_ATOMS
        reading = Reading(row, {}, frame, self.frames.order(frame) if self.frames else NO_ATOMS.numbers)
        reading.sample = {name: get(reading) for name, get in self._getters.items()}
        return reading

    def _field(self, given: Input | Graph) -> Field | None:
        if isinstance(given, Graph):
            alone = len(self.columns.spec.program.graphs) == 1
            lengths = any(key(feature.name) in ("distance", "length") for feature in given.edges)
            # A SMILES beside the atoms cannot give a graph its geometry.
            placed = (lengths or position_features(given)) and POSITIONS in self.columns.records.columns
            return find_field(self.columns, given.name, synonyms=_GRAPH_NAMES if alone and not placed else ())
        axes = axes_of(given.dims, given.quantity in SPATIAL)
        amplitudes = [[str(k) for k in range(given.shape[-1])]] if given.register else []
        return find_field(self.columns, given.name, axes + amplitudes)

    def _getter(self, given: Input | Graph) -> Getter:
        field = self.fields.get(given.name)
        if self.frames and (getter := _from_atoms(self.columns, self.frames, given, field)):
            return getter
        if field is None:
            raise self._missing(given)
        if isinstance(given, Graph):
            self.graphs[given.name] = ColumnGraphs(self.columns, given, field)
            return self.graphs[given.name]
        if isinstance(given.values, Labels):
            labels = given.values.labels
            return lambda reading: _labels(field, reading.row, labels, given.shape)
        if not given.shape:
            return lambda reading: field.number(reading.row)
        shape, kind = given.shape, complex if given.register else float
        return lambda reading: field.array(reading.row, shape, kind)

    def _missing(self, given: Input | Graph) -> Exception:
        if isinstance(given, Input) and given.quantity == "position":
            help = (
                f"give structures as extxyz, or as arrays '{POSITIONS}' and 'Z', or give the input a column"
            )
            return self.columns.missing(given.name, help)
        if isinstance(given, Graph) and given.name not in self.columns.spec.data.columns:
            help = f"head the column 'smiles', or name it with --set data.columns.{given.name}=COLUMN"
            return self.columns.missing(given.name, help)
        return self.columns.missing(given.name)


def _names_elements(column: str) -> bool:
    return column.lower() in ("numbers", *SYNONYMS["numbers"])


def _labels(field: Field, row: int, labels: tuple[str, ...], shape: tuple[int, ...]) -> Any:
    texts = field.texts(row)
    if not texts.ndim and prod(shape) > 1:
        # A sequence such as GATTACA, or words between spaces or commas.
        text = str(texts).strip()
        letters = max(map(len, labels)) == 1
        texts = np.array(re.findall(r"[^\s,]" if letters else r"[^\s,]+", text), object)
    texts = reshaped(field.name, texts, shape)
    return np.reshape(
        [labels[label_position(field.name, text, labels)] for text in texts.flat], shape
    ).tolist()


def _by_slot(values: Any, atoms: Array) -> Any:
    """Reorders `values`, which are for just these atoms in the file's order, as `atoms` is ordered."""
    listed = np.reshape(values, (atoms.size, -1))
    return listed[atoms.ravel().argsort().argsort()].reshape(np.shape(values)).tolist()


def _from_atoms(columns: Columns, frames: Frames, given: Input | Graph, field: Field | None) -> Getter | None:
    if isinstance(given, Graph):
        graphs = None if field else FrameGraphs(columns, frames, given)
        return (lambda reading: graphs(reading.frame)) if graphs else None
    if given.quantity == "position":
        own = frames.layout.slots[given.name]
        return lambda reading: reading.frame.positions[reading.order[own]]
    if (slots := frames.layout.slots_over(given.dims)) is None:
        return None
    if feature := element_feature(given):
        return lambda reading: np.vectorize(feature)(reading.frame.numbers[reading.order[slots]]).tolist()
    if field is None:
        return None
    if isinstance(given.values, Labels):
        if columns.spec.data.atom_order == "file":
            return None
        labels, shape = given.values.labels, given.shape
        return lambda reading: _by_slot(_labels(field, reading.row, labels, shape), reading.order[slots])
    each = given.shape[len(given.dims) :]
    return lambda reading: reading.frame.values(field, each)[reading.order[slots]]


class ColumnGraphs:
    """A column of molecules or general graphs. Node features may stand in columns of their own."""

    def __init__(self, columns: Columns, graph: Graph, field: Field) -> None:
        self._columns, self._graph, self.field = columns, graph, field
        self._beside: dict[str, Field | None] = {}

    @property
    def disconnected(self) -> int:
        return self.molecules.disconnected if "molecules" in vars(self) else 0

    @cached_property
    def molecules(self) -> MoleculeGraphs:
        return MoleculeGraphs(self._columns.spec, self._graph)

    def __call__(self, reading: Reading) -> dict[str, Any]:
        value = self.field.raw(reading.row)
        if is_molecule(value):
            return self.molecules(value)
        graph = node_link(self._graph, value)
        nodes = graph["nodes"]
        for feature in self._graph.nodes:
            if nodes and feature.name not in nodes[0] and (field := self._column_for(feature)):
                labelled = isinstance(feature.values, Labels)
                values = field.texts(reading.row) if labelled else field.numbers(reading.row)
                for node, entry in zip(
                    nodes, reshaped(field.name, values, (len(nodes), *feature.shape)), strict=True
                ):
                    node[feature.name] = entry
        return graph

    def _column_for(self, feature: Input) -> Field | None:
        if feature.name not in self._beside:
            self._beside[feature.name] = find_field(self._columns, feature.name)
        return self._beside[feature.name]
