"""From samples as users write them to the arrays that the evaluator reads.

An encoded sample maps each input to an array, with labels as positions. A graph is
`{"nodes": {feature: array}, "edges": {"source": ..., "target": ..., feature: array}}`, each part with a
PRESENT mask. One with a cutoff lists no edges, and also has the entries CELL and PBC.
A batch is the same with a leading sample axis, graphs padded, and the entry SAMPLES.
What makes a value valid is stated in `eqc.portable.inputs`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError, closest
from eqc.ir.program import CELL, PBC, PRESENT, Graph, Input, Program
from eqc.ir.sets import Labels, Range, Set
from eqc.portable.arrays import Array, namespace
from eqc.portable.inputs import MissingEntryError, OneOf, QuantumState, Reals, graph_structure, required_entry
from eqc.portable.neighbours import periodic_cell, without_edges
from eqc.samples.tables import ItemTable, joined_column
from eqc.samples.trees import tree_map

SAMPLES = "_samples"

Sample = Mapping[str, Any]
Batch = dict[str, Any]


class SampleError(EqcError):
    """A sample that does not fit the declared inputs. `row` is its position in the list given."""

    def __init__(self, row: int, cause: str, help: str = "") -> None:
        super().__init__(f"sample {row}: {cause}", help=help)
        self.row, self.cause = row, cause


def encode(program: Program, sample: Sample) -> Batch:
    """One sample, without a sample axis or padding."""
    return select(_encode(program, [sample], least=0), 0)


def stack(program: Program, samples: Sequence[Sample]) -> Batch:
    """A batch. Graphs are padded to the largest, with features in their domains.

    >>> import eqc
    >>> program = eqc.loads("{eqc: 1, inputs: {bond: [single, double]}}").program
    >>> stack(program, [{"bond": "double"}, {"bond": "single"}])["bond"]
    array([1, 0])
    """
    return {**_encode(program, samples, least=1), SAMPLES: np.zeros(len(samples))}


def select(batch: Mapping[str, Any], rows: Any) -> Batch:
    """Index every array of a batch along its sample axis."""
    return tree_map(lambda array: array[rows], batch)


def as_batch(sample: Mapping[str, Any]) -> Batch:
    """A batch of one encoded sample."""
    return select(sample, np.newaxis) | {SAMPLES: np.zeros(1)}


def _encode(program: Program, samples: Sequence[Sample], least: int) -> Batch:
    """Graphs are padded to at least `least` nodes and edges."""
    batch: Batch = {}
    rows = range(len(samples))
    for name, declared in program.inputs.items():
        values = _entries(samples, name, "the input", rows)
        if isinstance(declared, Graph):
            batch[name] = _graphs(declared, values, least)
        else:
            batch[name] = _column(declared, values, rows)
    return batch


def _sample_error(row: int, error: ValueError) -> SampleError:
    near = closest(error.key, map(str, error.record)) if isinstance(error, MissingEntryError) else None
    return SampleError(int(row), str(error), f"is it spelt '{near}'?" if near else "")


def _entries(records: Sequence[Any], key: str, what: str, rows: Any) -> list[Any]:
    """One entry of each record. `rows` has the sample that each record came from."""
    if set(map(type, records)) == {dict}:
        with suppress(KeyError):
            return list(map(itemgetter(key), records))
    values: list[Any] = []
    try:
        for record in records:
            values.append(required_entry(record, key, what))
    except ValueError as error:
        raise _sample_error(rows[len(values)], error) from None
    return values


def _graphs(declared: Graph, graphs: Sequence[Any], least: int) -> Batch:
    parts = []
    cells, pbc = np.zeros((len(graphs), 3, 3)), np.zeros((len(graphs), 3), bool)
    for row, graph in enumerate(graphs):
        try:
            if declared.cutoff:
                graph = without_edges(declared.name, graph)
                cells[row], pbc[row] = periodic_cell(declared.name, graph)
            parts.append(_structure(declared, graph))
        except ValueError as error:
            raise _sample_error(row, error) from None
    nodes = _features(declared.nodes, [part[0] for part in parts], least, "the node feature")
    edges = _features(declared.edges, [part[1] for part in parts], least, "the edge feature")
    for k, end in enumerate(("source", "target"), start=2):
        edges[end] = _padded(np.fromiter(chain.from_iterable(p[k] for p in parts), int), edges[PRESENT], 0)
    return {"nodes": nodes, "edges": edges} | ({CELL: cells, PBC: pbc} if declared.cutoff else {})


def _structure(declared: Graph, graph: Any) -> tuple[Sequence[Any], ...]:
    """A graph's nodes and edges, and the positions of the edges' sources and targets."""
    if type(graph) is dict and type(nodes := graph.get("nodes")) is ItemTable and nodes:
        edges = graph["edges"]
        return nodes, edges, *(edges.columns[end] if edges else () for end in ("source", "target"))
    records, links, ends = graph_structure(declared.name, graph, declared.directed)
    return records, links, [a for a, _ in ends], [b for _, b in ends]


def _features(declared: Sequence[Input], records: Sequence[Any], least: int, what: str) -> Batch:
    counts = np.array([len(items) for items in records], int)
    present = np.arange(counts.max(initial=least)) < counts[:, None]
    by_column = set(map(type, records)) == {ItemTable}
    flat, rows = [] if by_column else list(chain.from_iterable(records)), np.nonzero(present)[0]
    encoded = {PRESENT: present}
    for feature in declared:
        name = feature.name
        values = joined_column(records, name) if by_column else _entries(flat, name, what, rows)
        encoded[name] = _padded(_column(feature, values, rows), present, typical_value(feature))
    return encoded


def _padded(column: Array, present: Array, filler: Any) -> Array:
    padded = np.full(present.shape + column.shape[1:], filler, column.dtype)
    padded[present] = column
    return padded


def typical_value(declared: Input) -> Any:
    """An encoded entry inside the declared domain."""
    if declared.values:
        return declared.values.elements[0]
    low, high = declared.bounds
    return (low + high) / 2 if np.isfinite(high - low) else np.clip(1.0, low, high)


def rules_of(declared: Input) -> OneOf | QuantumState | Reals:
    match declared.values:
        case Labels(labels=among) | Range(fixed=range() as among):
            return OneOf(among, declared.shape)
        case Set(elements=elements):
            return OneOf(elements, declared.shape)
    if declared.register:
        return QuantumState(declared.shape)
    is_amplitude = declared.quantity == "amplitude"
    return Reals(declared.shape, *declared.bounds, declared.positive, declared.symmetric, is_amplitude)


def _column(declared: Input, values: Any, rows: Any) -> Array:
    """The values as one checked array. `rows` has the sample that each came from."""
    rules, name = rules_of(declared), declared.name

    def read(value: Any, *leading: int) -> Array:
        array = rules.read(name, value, leading)
        if namespace(array) is not np:
            raise ValueError(f"'{name}' must be real numbers that are known, not traced")
        return array

    try:
        return read(values if len(values) else np.zeros((0, *declared.shape)), len(values))
    except ValueError:
        # Bisection finds the first bad value in about the time of reading all.
        low, high = 0, len(values)
        while high - low > 1:
            middle = (low + high) // 2
            try:
                read(values[low:middle], middle - low)
                low = middle
            except ValueError:
                high = middle
        try:
            read(values[low])
        except ValueError as error:
            raise _sample_error(rows[low], error) from None
        raise
