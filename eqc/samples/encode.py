"""From samples as users write them to the arrays that the evaluator reads.

An encoded sample maps each input to an array, with labels as positions. A graph is
`{"nodes": {feature: array}, "edges": {"source": ..., "target": ..., feature: array}}`, each part with a
PRESENT mask. A batch is the same with a leading sample axis, graphs padded, and the entry SAMPLES.
What makes a value valid is stated in `eqc.portable.inputs`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError, closest
from eqc.ir.program import PRESENT, Graph, Input, Program
from eqc.ir.sets import Labels, Range, Set
from eqc.portable.arrays import Array, namespace
from eqc.portable.inputs import MissingEntryError, OneOf, QuantumState, Reals, graph_structure, required_entry
from eqc.samples.trees import tree_map

SAMPLES = "_samples"

Sample = Mapping[str, Any]
Batch = dict[str, Any]


class SampleError(EqcError):
    """A sample that does not fit the declared inputs. `row` is its position in the list given."""

    def __init__(self, row: int, cause: str, help: str = "") -> None:
        super().__init__(f"sample {row}: {cause}", help=help)
        self.args = (row, cause, help)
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
    for name, declared in program.inputs.items():
        values = _by_row(partial(required_entry, key=name, what="the input"), samples)
        if isinstance(declared, Graph):
            batch[name] = _graphs(declared, values, least)
        else:
            batch[name] = _column(declared, values, range(len(values)))
    return batch


def _by_row(read: Callable[[Any], Any], samples: Sequence[Any]) -> list[Any]:
    results: list[Any] = []
    try:
        for sample in samples:
            results.append(read(sample))
    except MissingEntryError as error:
        near = closest(error.key, map(str, error.record))
        raise SampleError(len(results), str(error), f"is it spelt '{near}'?" if near else "") from None
    except ValueError as error:
        raise SampleError(len(results), str(error)) from None
    return results


def _graphs(declared: Graph, values: Sequence[Any], least: int) -> Batch:
    graphs = _by_row(partial(graph_structure, declared.name, directed=declared.directed), values)
    nodes = _features(declared.nodes, [nodes for nodes, _, _ in graphs], least, "the node feature")
    edges = _features(declared.edges, [edges for _, edges, _ in graphs], least, "the edge feature")
    sources, targets = np.array([pair for _, _, ends in graphs for pair in ends], int).reshape(-1, 2).T
    edges["source"], edges["target"] = (_padded(ends, edges[PRESENT], 0) for ends in (sources, targets))
    return {"nodes": nodes, "edges": edges}


def _features(declared: Sequence[Input], records: Sequence[list[Any]], least: int, what: str) -> Batch:
    def values_of(name: str, items: list[Any]) -> list[Any]:
        return [required_entry(item, name, what) for item in items]

    counts = np.array([len(items) for items in records], int)
    present = np.arange(counts.max(initial=least)) < counts[:, None]
    encoded = {PRESENT: present}
    for feature in declared:
        values = list(chain.from_iterable(_by_row(partial(values_of, feature.name), records)))
        column = _column(feature, values, np.nonzero(present)[0])
        encoded[feature.name] = _padded(column, present, typical_value(feature))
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


def _rules(declared: Input) -> OneOf | QuantumState | Reals:
    match declared.values:
        case Labels(labels=among) | Range(fixed=range() as among):
            return OneOf(among, declared.shape)
        case Set(elements=elements):
            return OneOf(elements, declared.shape)
    if declared.register:
        return QuantumState(declared.shape)
    is_amplitude = declared.quantity == "amplitude"
    return Reals(declared.shape, *declared.bounds, declared.positive, declared.symmetric, is_amplitude)


def _column(declared: Input, values: list[Any], rows: Any) -> Array:
    """The values as one checked array. `rows` has the sample that each came from."""
    rules, name = _rules(declared), declared.name

    def read(value: Any, *leading: int) -> Array:
        array = rules.read(name, value, leading)
        if namespace(array) is not np:
            raise ValueError(f"'{name}' must be real numbers that are known, not traced")
        return array

    try:
        return read(values or np.zeros((0, *declared.shape)), len(values))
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
            raise SampleError(int(rows[low]), str(error)) from None
        raise
