"""A batch from whole arrays, in which each input has a leading sample axis. JAX may be tracing any of them.

A graph is `{"nodes": {feature: array}, "edges": {"source": ..., "target": ..., feature: array}}`, where
nodes and edges lie along the second axis. Beside those it may have `node_counts` and `edge_counts`, past
which the entries are padding, and with a cutoff, `cell` and `pbc`.
"""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError, closest, did_you_mean
from eqc.ir.program import CELL, PBC, PRESENT, Graph, Input, Program
from eqc.ir.sets import Labels
from eqc.portable.arrays import Array, array, namespace
from eqc.portable.inputs import OneOf, finite
from eqc.samples.encode import SAMPLES, Batch, SampleError, rules_of, typical_value

_ENDS = ("source", "target")
_COUNTS = {"nodes": "node_counts", "edges": "edge_counts"}
_FOR_ONE = "whole arrays have the samples along their first axis; for one sample, write model.batch([sample])"


def from_arrays(program: Program, arrays: Mapping[str, Any]) -> Batch:
    """Values are checked as those of samples are, unless they are traced. A label may be its position.

    >>> import eqc
    >>> program = eqc.loads("{eqc: 1, inputs: {x: real, bond: [single, double]}}").program
    >>> from_arrays(program, {"x": [0.5, 2], "bond": ["double", "single"]})["bond"]
    array([1, 0])
    """
    batch: Batch = {}
    rows = None if program.inputs else 1
    for name, declared in program.inputs.items():
        if isinstance(declared, Graph):
            batch[name] = _graph(declared, _entry(arrays, name, "the input"), rows)
            rows = len(batch[name]["nodes"][PRESENT])
        else:
            given = _shaped(name, _entry(arrays, name, "the input"), (rows, *declared.shape))
            batch[name], rows = _values(declared, given), len(given)
    return batch | {SAMPLES: np.zeros(rows or 0)}


def with_one_sample_axis(program: Program, arrays: Mapping[str, Any]) -> tuple[tuple[int, ...] | None, Batch]:
    """The leading axes of inputs of fixed size, unless there is just one, and the arrays with one."""
    if program.graphs or not program.inputs:
        return None, dict(arrays)
    declared = [given for given in program.inputs.values() if isinstance(given, Input)]
    given = {x.name: _as_array(x.name, _entry(arrays, x.name, "the input")) for x in declared}
    first = given[declared[0].name].shape
    leading = first[: max(0, len(first) - len(declared[0].shape))]
    if len(leading) == 1:
        return None, given
    flat = (prod(leading),)
    return leading, {
        x.name: _shaped(x.name, given[x.name], leading + x.shape, "").reshape(flat + x.shape)
        for x in declared
    }


def _entry(record: Any, key: str, what: str) -> Any:
    if not isinstance(record, Mapping):
        raise EqcError(f"expected a dict of arrays with {what} '{key}'", help=_FOR_ONE)
    if key not in record:
        near = closest(key, map(str, record))
        raise EqcError(f"{what} '{key}' is missing", help=f"is it spelt '{near}'?" if near else "")
    return record[key]


def _as_array(name: str, value: Any) -> Array:
    try:
        return np.asarray(value) if namespace(value) is np else _untraced(array(value))
    except ValueError:
        help = "pad them to one length, or give a list of samples"
        raise EqcError(f"the rows of '{name}' differ in length", help=help) from None


def _untraced(value: Array) -> Array:
    """As NumPy's array, if JAX knows its entries."""
    try:
        return np.asarray(value)
    except TypeError:
        return value


def _shaped(name: str, value: Any, shape: tuple[int | None, ...], help: str = _FOR_ONE) -> Array:
    """An array of the shape, in which None stands for any length."""
    read = _as_array(name, value)
    if read.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, read.shape, strict=True)):
        wanted = str(shape).replace("None", "any")
        raise EqcError(f"'{name}' has shape {read.shape}, but should have {wanted}", help=help)
    return read


def _values(declared: Input, given: Array) -> Array:
    """Checked, and in full precision: what a network hands on is often float32."""
    if namespace(given) is not np:
        wanted = int if declared.values else complex if declared.register else float
        if not np.can_cast(given.dtype, complex if declared.register else float, "same_kind"):
            raise EqcError(f"'{declared.name}' is complex, but the spec declares it real")
        return given.astype(wanted)
    rules = rules_of(declared)
    if isinstance(declared.values, Labels) and given.dtype.kind in "biuf":
        rules = OneOf(range(len(declared.values.labels)), declared.shape)
    return _by_row(lambda rows: rules.read(declared.name, rows, _leading(declared, rows)), given)


def _leading(declared: Input, given: Array) -> tuple[int, ...]:
    return tuple(given.shape[: given.ndim - len(declared.shape)])


def _by_row(read: Any, given: Array) -> Array:
    """`read(given)`, whose ValueError is reported for the first sample that raises it."""
    try:
        return read(given)
    except ValueError as whole:
        for row in range(len(given)):
            try:
                read(given[row : row + 1])
            except ValueError as error:
                raise SampleError(row, str(error)) from None
        raise EqcError(str(whole)) from None


def _graph(declared: Graph, given: Any, rows: int | None) -> Batch:
    name = declared.name
    if not isinstance(given, Mapping) or isinstance(given.get("nodes"), list | tuple):
        raise EqcError(f"the graph '{name}' must be a dict whose 'nodes' are a dict of arrays", help=_FOR_ONE)
    known = ["nodes", "node_counts", *((CELL, PBC) if declared.cutoff else ("edges", "edge_counts"))]
    for key in given.keys() - known:
        help = did_you_mean(str(key), known) or f"it may have: {', '.join(known)}"
        raise EqcError(f"the graph '{name}' takes no '{key}'", help=help)
    nodes = _part(given, "nodes", declared.nodes, rows)
    rows = len(nodes[PRESENT])
    _refuse(~nodes[PRESENT].any(axis=1), f"the graph '{name}' has no nodes")
    ends = tuple(Input(end, "real") for end in _ENDS)
    none = {"edges": dict.fromkeys(_ENDS, np.zeros((rows, 0)))}
    edges = _part(none if declared.cutoff else given, "edges", (*declared.edges, *ends), rows)
    edges |= _ends(edges, nodes[PRESENT].sum(axis=1), declared.directed)
    return {"nodes": nodes, "edges": edges} | (_cell(name, given, rows) if declared.cutoff else {})


def _part(graph: Mapping[str, Any], part: str, features: tuple[Input, ...], rows: int | None) -> Batch:
    """The features of the nodes or the edges, whose padding gets values inside their domains."""
    leading: tuple[int | None, ...] = rows, None
    arrays = {}
    for feature in features:
        value = _entry(_entry(graph, part, "the part"), feature.name, f"the {part[:-1]} feature")
        arrays[feature.name] = _shaped(feature.name, value, leading + feature.shape)
        leading = arrays[feature.name].shape[:2]
    present = _present(graph, _COUNTS[part], *leading)
    encoded = {PRESENT: present}
    for feature in features:
        encoded[feature.name] = _values(feature, _filled(feature, arrays[feature.name], present))
    return encoded


def _present(graph: Mapping[str, Any], key: str, rows: int | None, most: int | None) -> Array:
    """It has at least one column, as every batch has."""
    if key not in graph and rows is not None and most is not None:
        return np.broadcast_to(np.arange(max(most, 1)) < most, (rows, max(most, 1))).copy()
    counts = _shaped(key, _entry(graph, key, "the array"), (rows,))
    if namespace(counts) is np:
        counts = _by_row(lambda some: finite(key, some, None), counts)
        most = int(counts.max(initial=1)) if most is None else most
        _refuse((counts < 0) | (counts > most) | (counts % 1 != 0), f"'{key}' must be in 0..{most}")
    elif most is None:
        raise EqcError(f"'{key}' cannot be traced, because no feature says how large the graphs may be")
    return np.arange(max(most, 1)) < counts[:, None]


def _filled(feature: Input, given: Array, present: Array) -> Array:
    filler = typical_value(feature)
    if not given.shape[1]:
        return np.full(present.shape + feature.shape, filler)
    if isinstance(feature.values, Labels) and given.dtype.kind in "OU":
        filler = feature.values.labels[0]
    mask = present.reshape(present.shape + (1,) * len(feature.shape))
    return namespace(given, mask).where(mask, given, filler)


def _ends(edges: Batch, nodes: Array, directed: bool) -> Batch:
    present = edges[PRESENT]
    source, target = ((edges[end] * present) for end in _ENDS)
    if namespace(source, target, nodes) is np:
        low, high = np.minimum(source, target), np.maximum(source, target)
        is_outside = (low < 0) | (high >= nodes[:, None]) | (source % 1 != 0) | (target % 1 != 0)
        _refuse(is_outside.any(axis=1), "an edge ends at a node that is not in the graph")
        _refuse((present & (low == high)).any(axis=1), "an edge joins a node to itself")
        first, second = (source, target) if directed else (low, high)
        pairs = np.sort(np.where(present, first * nodes[:, None] + second, np.nan), axis=1)
        help = "" if directed else "list each edge of an undirected graph in one direction only"
        _refuse((np.diff(pairs, axis=1) == 0).any(axis=1), "an edge is listed twice", help)
    return {"source": source.astype(int), "target": target.astype(int)}


def _cell(name: str, graph: Mapping[str, Any], rows: int) -> Batch:
    cell = np.zeros((rows, 3, 3)) if graph.get(CELL) is None else graph[CELL]
    cell = _values(Input(f"{name}.{CELL}", "real"), _shaped(CELL, cell, (rows, 3, 3)))
    pbc = (cell != 0).any(axis=2) if graph.get(PBC) is None else _as_array(PBC, graph[PBC])
    if pbc.shape in ((), (3,)):
        pbc = namespace(pbc).broadcast_to(pbc, (rows, 3))
    if namespace(pbc) is np and not np.isin(pbc, (0, 1)).all():
        raise EqcError(f"'{name}.{PBC}' must be true or false")
    return {CELL: cell, PBC: _shaped(PBC, pbc, (rows, 3)).astype(bool)}


def _refuse(bad: Array, cause: str, help: str = "") -> None:
    """`bad` has an entry for each sample."""
    if namespace(bad) is np and bad.any():
        raise SampleError(int(bad.argmax()), cause, help)
