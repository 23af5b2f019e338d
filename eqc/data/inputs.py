"""From a record to a sample of the spec's inputs."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import prod
from typing import Any

import numpy as np

from eqc.chem.elements import element_feature
from eqc.chem.forces import position_features, position_inputs
from eqc.chem.molecules import MoleculeGraphs, is_molecule
from eqc.chem.units import size_of
from eqc.data.columns import Columns
from eqc.data.fields import Field, axes_of, find_field, finite, label_position, reshaped
from eqc.data.frames import NO_ATOMS, FrameGraphs, Frames, Structure
from eqc.data.names import ELEMENT_NAMES, SYNONYMS, key
from eqc.data.records import POSITIONS
from eqc.ir.program import CELL, PBC, SPATIAL, Graph, Input
from eqc.ir.sets import Labels
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid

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
        with_elements = any(name.lower() in ELEMENT_NAMES for name in columns.records.names)
        by_atom = {name for name in positions if with_elements and name not in columns.spec.data.columns}
        self.fields = {
            name: field
            for name, given in program.inputs.items()
            if name not in by_atom and (field := self._field(given))
        }
        graphs = [graph for name, graph in program.graphs.items() if name not in self.fields]
        needs_atoms = graphs or any(name not in self.fields for name in positions)
        atoms = find_field(columns, POSITIONS, synonyms=SYNONYMS[POSITIONS]) if needs_atoms else None
        self.frames = Frames(columns, atoms, graphs) if atoms else None
        if self.frames is None:
            self.fields |= {name: field for name in by_atom if (field := self._field(program.inputs[name]))}
        self.graphs: dict[str, ColumnGraphs] = {}
        self._getters = {name: self._getter(given) for name, given in program.inputs.items()}

    @property
    def disconnected(self) -> int:
        """Of the molecules that this process has read."""
        return sum(graphs.disconnected for graphs in self.graphs.values())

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
        # Positions need not be those of atoms, so a unit such as the metre is left as it is.
        converted = given.quantity == "position" and not self.columns.spec.data.loose_columns
        if converted and size_of(self.columns.stated_unit(field.name, "length_unit")):
            scale = self.columns.length_scale(field.name)
            return lambda reading: field.array(reading.row, shape) * scale
        return lambda reading: field.array(reading.row, shape, kind)

    def _missing(self, given: Input | Graph) -> Exception:
        help = ""
        if isinstance(given, Input) and given.quantity == "position":
            help = "give structures as extxyz, or as arrays 'positions' and 'Z', or give the input a column"
        elif isinstance(given, Graph) and "smiles" in map(str.casefold, self.columns.spec.headings.values()):
            help = "--target names the column to predict, not that of the molecules"
        elif isinstance(given, Graph) and given.name not in self.columns.spec.data.columns:
            help = f"head the column 'smiles', or name it with --set data.columns.{given.name}=COLUMN"
        return self.columns.missing(given.name, help)


def _labels(field: Field, row: int, labels: tuple[str, ...], shape: tuple[int, ...]) -> Any:
    texts = field.texts(row)
    if not texts.ndim and prod(shape) > 1:
        # A sequence such as GATTACA, or words between spaces or commas.
        text = str(texts).strip()
        letters = max(map(len, labels)) == 1
        texts = np.array(re.findall(r"[^\s,]" if letters else r"[^\s,]+", text), object)
    positions = [label_position(field.name, text, labels) for text in reshaped(field.name, texts, shape).flat]
    return np.reshape([labels[k] for k in positions], shape).tolist()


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
        self._beside = cache(partial(find_field, columns))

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
        graph = _node_link(self._graph, value)
        nodes = graph["nodes"]
        for feature in self._graph.nodes:
            if nodes and feature.name not in nodes[0] and (field := self._beside(feature.name)):
                labelled = isinstance(feature.values, Labels)
                values = field.texts(reading.row) if labelled else field.numbers(reading.row)
                values = reshaped(field.name, values, (len(nodes), *feature.shape))
                for node, entry in zip(nodes, values, strict=True):
                    node[feature.name] = entry
        return graph


def _node_link(declared: Graph, value: Any) -> dict[str, Any]:
    """A graph from NetworkX, node-link JSON or a matrix, in the one form that samples use."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise Invalid(f"'{declared.name}' is not a graph in JSON") from None
    if hasattr(value, "is_multigraph"):
        value = {
            "directed": value.is_directed(),
            "nodes": [{**features, "id": node} for node, features in value.nodes(data=True)],
            "edges": [{**features, "source": a, "target": b} for a, b, features in value.edges(data=True)],
        }
    if not isinstance(value, Mapping):
        return _from_matrix(declared, value)
    if bool(value.get("directed", declared.directed)) != declared.directed:
        kinds = ("undirected", "directed") if declared.directed else ("directed", "undirected")
        raise Invalid(f"the graph is {kinds[0]}, but the spec declares '{declared.name}' {kinds[1]}")
    # NetworkX wrote "links" before version 3.6.
    nodes, edges = value.get("nodes"), value.get("edges", value.get("links", () if declared.cutoff else None))
    if not isinstance(nodes, list | tuple) or not isinstance(edges, list | tuple):
        raise Invalid(f"'{declared.name}' needs a list of 'nodes' and a list of 'edges'")
    box = {name: value[name] for name in (CELL, PBC) if name in value}
    return {"nodes": [_node(node) for node in nodes], "edges": [_edge(declared, e) for e in edges], **box}


def _node(node: Any) -> dict[str, Any]:
    features = dict(node) if isinstance(node, Mapping) else {"id": node}
    return features | {"id": _identity(features["id"])} if "id" in features else features


def _edge(declared: Graph, edge: Any) -> dict[str, Any]:
    if not isinstance(edge, Mapping):
        names = ("source", "target", *(feature.name for feature in declared.edges))
        if not isinstance(edge, list | tuple | np.ndarray) or len(edge) != len(names):
            raise Invalid(f"each edge must be a dict, or a list of {', '.join(names)}")
        edge = dict(zip(names, edge, strict=True))
    return {**edge, **{end: _identity(edge[end]) for end in ("source", "target") if end in edge}}


def _identity(node: Any) -> Any:
    # JSON turns a grid's (0, 1) into a list, which cannot be a key.
    return repr(node) if isinstance(node, list | dict) else node


def _from_matrix(declared: Graph, value: Any) -> dict[str, Any]:
    """Each entry that is not zero is an edge, and the value of the edge's one feature."""
    matrix = finite(declared.name, value)
    if matrix.ndim != 2 or len(matrix) != len(matrix.T):
        raise Invalid(f"'{declared.name}' is neither a graph nor a square matrix")
    if len(declared.edges) > 1:
        raise Invalid(f"a matrix gives one edge feature, but '{declared.name}' has {len(declared.edges)}")
    if not declared.directed and not np.allclose(matrix, matrix.T, rtol=1e-9, atol=1e-12):
        raise Invalid(f"the matrix is not symmetric, but the spec declares '{declared.name}' undirected")
    ends = np.argwhere(matrix if declared.directed else np.triu(matrix)).tolist()
    edges = [{"source": a, "target": b} | {f.name: matrix[a, b] for f in declared.edges} for a, b in ends]
    return {"nodes": [{} for _ in matrix], "edges": edges}
