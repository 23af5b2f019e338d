"""From samples as users write them to the arrays that the evaluator reads.

An encoded sample maps each input to an array, with labels as positions. A graph is
`{"nodes": {feature: array}, "edges": {"source": ..., "target": ..., feature: array}}`, each part with a
PRESENT mask. A batch is the same with a leading sample axis, graphs padded, and the entry SAMPLES.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError, did_you_mean
from eqc.ir.program import PRESENT, Graph, Input, Program
from eqc.ir.sets import Labels
from eqc.portable.arrays import Array
from eqc.samples.trees import tree_map

SAMPLES = "_samples"

Sample = Mapping[str, Any]
Batch = dict[str, Any]

_ROUNDING = 1e-6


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
    """A batch. Graphs are padded to the largest, with features in their domains."""
    return {**_encode(program, samples, least=1), SAMPLES: np.zeros(len(samples))}


def select(batch: Mapping[str, Any], rows: Any) -> Batch:
    """Index every array of a batch along its sample axis."""
    return tree_map(lambda array: array[rows], batch)


def as_batch(sample: Mapping[str, Any]) -> Batch:
    """A batch of one encoded sample."""
    return select(sample, np.newaxis) | {SAMPLES: np.zeros(1)}


def _encode(program: Program, samples: Sequence[Sample], least: int) -> Batch:
    batch: Batch = {}
    for name, declared in program.inputs.items():
        values = [_entry(sample, name, row, "the input") for row, sample in enumerate(samples)]
        if isinstance(declared, Graph):
            batch[name] = _graphs(declared, values, least)
        else:
            batch[name] = _column(declared, values, range(len(values)))
    return batch


def _is_record(value: Any) -> bool:
    # The abstract check alone takes a fifth of the time of reading molecules.
    return type(value) is dict or isinstance(value, Mapping)


def _entry(record: Any, key: str, row: int, what: str) -> Any:
    if not _is_record(record):
        raise SampleError(row, f"expected a dict with {what} '{key}', not {type(record).__name__}")
    if key not in record:
        near = did_you_mean(key, map(str, record)).replace("did you mean", "is it spelt")
        raise SampleError(row, f"{what} '{key}' is missing", near)
    return record[key]


def _graphs(declared: Graph, graphs: Sequence[Any], least: int) -> Batch:
    nodes = [list(_entry(graph, "nodes", row, "the list")) for row, graph in enumerate(graphs)]
    edges = [list(_entry(graph, "edges", row, "the list")) for row, graph in enumerate(graphs)]
    encoded = {
        "nodes": _features(declared.nodes, nodes, least, "the node feature"),
        "edges": _features(declared.edges, edges, least, "the edge feature"),
    }
    ends = [end for row in range(len(graphs)) for end in _ends(declared, nodes[row], edges[row], row)]
    for key, column in zip(("source", "target"), np.array(ends, int).reshape(-1, 2).T, strict=True):
        encoded["edges"][key] = _padded(column, encoded["edges"][PRESENT], 0)
    return encoded


def _ends(declared: Graph, nodes: list[Any], edges: list[Any], row: int) -> list[tuple[int, int]]:
    if not nodes:
        raise SampleError(row, f"the graph '{declared.name}' has no nodes")
    # NetworkX's node-link form names nodes by `id`; without one, a node is its position.
    position = {node.get("id", k) if _is_record(node) else k: k for k, node in enumerate(nodes)}
    if len(position) < len(nodes):
        raise SampleError(row, "two nodes have the same id")
    ends: dict[tuple[int, int], tuple[int, int]] = {}
    for edge in edges:
        named = _entry(edge, "source", row, "the end"), _entry(edge, "target", row, "the end")
        try:
            a, b = position[named[0]], position[named[1]]
        except (KeyError, TypeError):
            raise SampleError(row, f"the edge {named} ends at a node that is not in the graph") from None
        key = (a, b) if declared.directed or a < b else (b, a)
        if a == b or key in ends:
            raise SampleError(
                row, f"the edge {named} {'joins a node to itself' if a == b else 'is listed twice'}"
            )
        ends[key] = a, b
    return list(ends.values())


def _features(declared: Sequence[Input], records: Sequence[list[Any]], least: int, what: str) -> Batch:
    counts = np.array([len(items) for items in records], int)
    present = np.arange(counts.max(initial=least)) < counts[:, None]
    encoded = {PRESENT: present}
    for feature in declared:
        values = [
            _entry(item, feature.name, row, what) for row, items in enumerate(records) for item in items
        ]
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


def _column(declared: Input, values: Sequence[Any], rows: Any) -> Array:
    """The values as one checked array. `rows` has the sample that each came from."""
    try:
        column = _array(declared, values)
    except (ValueError, TypeError, OverflowError):
        for row, value in zip(rows, values, strict=True):
            try:
                _array(declared, [value])
            except (ValueError, TypeError, OverflowError) as error:
                raise SampleError(int(row), f"'{declared.name}' {error}") from None
        raise
    for fault, bad in _faults(declared, column):
        if bad.any():
            first = np.argwhere(bad)[0]
            value = column[tuple(first)] if bad.shape == column.shape else None
            raise SampleError(int(rows[first[0]]), f"'{declared.name}' {fault.format(value)}")
    return column.astype(int) if declared.values else column


def _array(declared: Input, values: Sequence[Any]) -> Array:
    shape = (len(values), *declared.shape)
    if isinstance(declared.values, Labels):
        positions = {label: k for k, label in enumerate(declared.values.labels)}
        written = np.array(values, object)
        unknown = next((label for label in written.flat if label not in positions), positions)
        if unknown is not positions:
            raise ValueError(f"is {unknown!r}, which is not one of {', '.join(positions)}")
        column = np.array([positions[label] for label in written.flat], int).reshape(written.shape)
    else:
        try:
            column = np.array(values).astype(complex if declared.register else float, casting="same_kind")
        except (ValueError, TypeError):
            raise ValueError(
                f"must be {'complex' if declared.register else 'real'} numbers of shape {shape[1:]}"
            ) from None
    if len(values) and column.shape != shape:
        raise ValueError(f"has shape {column.shape[1:]}, but the spec declares {shape[1:]}")
    return column.reshape(shape)


def _faults(declared: Input, column: Array) -> list[tuple[str, Array]]:
    faults = [("is {}, which is not a finite number", ~np.isfinite(column))]
    if faults[0][1].any():
        return faults
    if declared.values:
        faults.append(
            (f"is {{:g}}, which is not in {declared.values}", ~np.isin(column, declared.values.elements))
        )
    elif declared.register:
        faults.append(("is not a normalised state", np.abs(np.linalg.norm(column, axis=-1) - 1) > _ROUNDING))
    else:
        low, high = declared.bounds
        faults.append((f"is {{:g}}, outside its range {low:g} to {high:g}", (column < low) | (column > high)))
    if declared.positive:
        faults.append(("is {:g}, but must be positive", column <= 0))
    if declared.quantity == "amplitude":
        faults.append(("has only zero amplitudes", ~column.any(axis=tuple(range(1, column.ndim)))))
    if declared.symmetric:
        faults.append(("is not symmetric", ~np.isclose(column, column.swapaxes(1, 2), rtol=1e-9, atol=1e-12)))
    return faults
