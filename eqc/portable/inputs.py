"""The rules for weights and inputs, which eqc and emitted modules both apply"""

from collections.abc import Mapping, Sequence
from keyword import iskeyword
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from eqc.portable.arrays import Array, array, namespace
from eqc.portable.scaling import OFFSET, SCALING

Params = Mapping[str, Array]


def finite(name: str, value: Any, shape: tuple[int, ...] | None, kind: type = float) -> Array:
    """A finite array, of that shape if one is given. Of a traced value, only the type can be checked."""
    try:
        read: Array = np.asarray(value)
        # A row of a table with mixed columns holds objects, as does a list with an integer past 64 bits.
        has_reals = read.dtype == object and all(isinstance(entry, Real) for entry in read.flat)
        read = read.astype(kind, casting="unsafe" if has_reals else "same_kind")
    except (TypeError, ValueError, OverflowError):
        if namespace(value) is np or not np.can_cast((read := array(value)).dtype, kind, "same_kind"):
            wanted = "real" if kind is float else "complex"
            raise ValueError(f"'{name}' must be {wanted} numbers of shape {shape}") from None
    if shape is not None and read.shape != shape:
        raise ValueError(f"'{name}' has shape {read.shape}, but the model declares {shape}")
    if namespace(read) is not np:
        return read
    refuse_entries(name, read, ~np.isfinite(read), "is not finite: it holds {}")
    return read[()]


def refuse_entries(name: str, read: Array, bad: Array, fault: str) -> None:
    """Raise ValueError if any entry is bad. The first of them fills the braces in `fault`."""
    if bad.any():
        raise ValueError(f"'{name}' {fault.format(np.asarray(read)[bad][0])}")


def in_double_precision(name: str, read: Array) -> Array:
    if read.dtype in (np.float32, np.complex64):
        raise ValueError(f"'{name}' has single precision: set JAX's 'jax_enable_x64' option")
    return read


def numbers(name: str, value: Any, shape: tuple[int, ...], kind: type = float) -> Array:
    return in_double_precision(name, finite(name, value, shape, kind))


def valid_weights(params: Params, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """The declared weights and their scaling.

    Other entries that start with an underscore are the caller's own, and are left out.
    """
    if not hasattr(params, "keys"):  # Autograd's traced dict is no Mapping
        raise ValueError(f"the weights must be a dict of arrays, not {type(params).__name__}")
    faults = []
    if missing := [name for name in shapes if name not in params]:
        faults.append(f"the weights lack {', '.join(missing)}")
    others = [str(name) for name in params if name not in shapes]
    if unknown := [name for name in others if not name.startswith("_")]:
        faults.append(f"the model declares no weights {', '.join(map(repr, unknown))}")
    if faults:
        raise ValueError(", and ".join(faults))
    scaling = {name: None if name.startswith(OFFSET) else () for name in others if name.startswith(SCALING)}
    return {name: finite(name, params[name], shape) for name, shape in {**shapes, **scaling}.items()}


def read_weights(params: Params, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    return {name: in_double_precision(name, read) for name, read in valid_weights(params, shapes).items()}


def read_npz(path: str | Path) -> dict[str, Array]:
    file = Path(path) / "params.npz" if Path(path).is_dir() else path
    with np.load(file, allow_pickle=False) as stored:
        return dict(stored)


class InputType(Protocol):
    def read(self, name: str, value: Any) -> Any: ...

    def example(self, name: str) -> Any: ...


class Reals(NamedTuple):
    shape: tuple[int, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    positive: bool = False
    symmetric: bool = False
    amplitudes: bool = False

    def read(self, name: str, value: Any, leading: tuple[int, ...] = ()) -> Array:
        """One value or, with `leading` axes, many at once."""
        read, axis = numbers(name, value, leading + self.shape), len(leading)
        if namespace(read) is not np:
            return read
        outside = (read < self.low) | (read > self.high)
        refuse_entries(name, read, outside, f"is {{:g}}, outside its range {self.low:g} to {self.high:g}")
        if self.positive:
            refuse_entries(name, read, read <= 0, "is {:g}, but must be positive")
        if self.symmetric and not np.allclose(read, read.swapaxes(axis, axis + 1), rtol=1e-9, atol=1e-12):
            raise ValueError(f"'{name}' is not symmetric")
        if self.amplitudes and not np.any(read, axis=tuple(range(axis, read.ndim))).all():
            raise ValueError(f"'{name}' has only zero amplitudes")
        return read

    def example(self, name: str) -> Array:
        low = self.low if np.isfinite(self.low) else min(self.high, 1.0) - 1
        drawn = np.random.default_rng(list(name.encode())).uniform(low, min(self.high, low + 1), self.shape)
        return (drawn + drawn.swapaxes(0, 1)) / 2 if self.symmetric else drawn


class QuantumState(NamedTuple):
    shape: tuple[int, ...]

    def read(self, name: str, value: Any, leading: tuple[int, ...] = ()) -> Array:
        read = numbers(name, value, leading + self.shape, complex)
        if namespace(read) is np and np.any(np.abs(np.linalg.norm(read, axis=-1) - 1) > 1e-6):
            raise ValueError(f"'{name}' is not a normalised state")
        return read

    def example(self, name: str) -> Array:
        return np.full(self.shape, self.shape[-1] ** -0.5)


class OneOf(NamedTuple):
    """Elements of a set. A label is read as its position."""

    among: Sequence[Any]
    shape: tuple[int, ...] = ()

    def read(self, name: str, value: Any, leading: tuple[int, ...] = ()) -> Array:
        shape = leading + self.shape
        if not shape and type(value) is int and value in self.among:  # the usual feature of a node
            return value
        if isinstance(self.among[0], str):
            read = self._positions(name, np.array(value, object), shape)
        else:
            read = np.asarray(finite(name, value, shape))
            if np.abs(read).max(initial=0) >= 2**53:  # the doubles have lost digits
                read = np.asarray(value)
            if (outside := ~np.isin(read, self.among)).any():
                raise self._outside(name, f"{read[outside][0]:g}")
        return read.astype(int) if shape else int(read)

    def _positions(self, name: str, labels: Array, shape: tuple[int, ...]) -> Array:
        if labels.shape != shape:
            raise ValueError(f"'{name}' has shape {labels.shape}, but the model declares {shape}")
        positions = {label: k for k, label in enumerate(self.among)}
        read = np.array([positions.get(x, -1) if isinstance(x, str) else -1 for x in labels.flat], int)
        if (read < 0).any():
            raise self._outside(name, repr(labels.flat[read.argmin()]))
        return read.reshape(shape)

    def _outside(self, name: str, written: str) -> ValueError:
        among = self.among
        text = f"{among[0]}..{among[-1]}" if isinstance(among, range) else f"[{', '.join(map(str, among))}]"
        return ValueError(f"'{name}' is {written}, which is not in {text}")

    def example(self, name: str) -> Array:
        return np.full(self.shape, self.among[0])


def attribute(feature: str) -> str:
    """The attribute that holds a feature. Features never start with an underscore."""
    return f"_{feature}_" if iskeyword(feature) or hasattr(int, feature) else feature


class GraphItem(int):
    """A node or an edge: its number, with its features as attributes."""

    def __new__(cls, number: int, features: Mapping[str, Any]) -> "GraphItem":
        item = super().__new__(cls, number)
        vars(item).update(features)
        return item


class GraphItems(NamedTuple):
    nodes: tuple[GraphItem, ...]
    edges: tuple[GraphItem, ...]
    arcs: tuple[GraphItem, ...]
    """Each edge, then each edge reversed."""


def with_arcs(nodes: Sequence[Any], arcs: Sequence[Any]) -> tuple[GraphItem, ...]:
    """Each node gets the arcs that leave it, unless it has a feature of that name."""
    leaving: list[list[GraphItem]] = [[] for _ in nodes]
    for arc in arcs:
        leaving[arc.source].append(arc)
    for node in nodes:
        vars(node).setdefault("arcs", tuple(leaving[node]))
    return tuple(nodes)


class NodeLinkGraph(NamedTuple):
    """A graph of any size in node-link form, with the types of its features."""

    nodes: Mapping[str, InputType]
    edges: Mapping[str, InputType]
    directed: bool = False

    def read_nodes(self, name: str, value: Any) -> tuple[list[GraphItem], list[Any], list[Any]]:
        """The nodes, and the records and ends of the edges."""
        records, links, ends = graph_structure(name, value, self.directed)
        nodes = [
            GraphItem(k, read_features(self.nodes, record, f"{name}.nodes[{k}]", "the node feature"))
            for k, record in enumerate(records)
        ]
        return nodes, links, ends

    def read(self, name: str, value: Any) -> GraphItems:
        nodes, links, ends = self.read_nodes(name, value)
        forward, backward = [], []
        for k, (link, (a, b)) in enumerate(zip(links, ends, strict=True)):
            features = read_features(self.edges, link, f"{name}.edges[{k}]", "the edge feature")
            forward.append(GraphItem(k, {**features, "source": nodes[a], "target": nodes[b]}))
            backward.append(GraphItem(k + len(links), {**features, "source": nodes[b], "target": nodes[a]}))
        arcs = (*forward, *backward)
        return GraphItems(with_arcs(nodes, forward if self.directed else arcs), tuple(forward), arcs)

    def example(self, name: str) -> Any:
        raise ValueError(f"the circuit depends on the graph '{name}', so it must be given")


class MissingEntryError(ValueError):
    """`key` is not in `record`."""

    key: str
    record: Mapping[Any, Any]


def is_record(value: Any) -> bool:
    # The abstract check alone takes a fifth of the time of reading molecules.
    return type(value) is dict or isinstance(value, Mapping)


def required_entry(record: Any, key: str, what: str) -> Any:
    if not is_record(record):
        raise ValueError(f"expected a dict with {what} '{key}', not {type(record).__name__}")
    if key not in record:
        error = MissingEntryError(f"{what} '{key}' is missing")
        error.key, error.record = key, record
        raise error
    return record[key]


def graph_structure(name: str, graph: Any, directed: bool) -> tuple[list[Any], list[Any], list[Any]]:
    """The records of a graph's nodes and edges, and for each edge the positions of its two nodes."""
    try:
        nodes, edges = (list(required_entry(graph, part, "the list")) for part in ("nodes", "edges"))
        # NetworkX's node-link form names nodes by `id`; without one, a node is its position.
        positions = {node.get("id", k) if is_record(node) else k: k for k, node in enumerate(nodes)}
    except TypeError:
        raise ValueError(f"'{name}' needs lists of nodes and edges, with numbers or text as ids") from None
    if not nodes:
        raise ValueError(f"the graph '{name}' has no nodes")
    if len(positions) < len(nodes):
        raise ValueError("two nodes have the same id")
    ends: dict[tuple[int, int], tuple[int, int]] = {}
    for edge in edges:
        ids = required_entry(edge, "source", "the end"), required_entry(edge, "target", "the end")
        try:
            a, b = positions[ids[0]], positions[ids[1]]
        except (KeyError, TypeError):
            raise ValueError(f"the edge {ids} ends at a node that is not in the graph") from None
        key = (a, b) if directed or a < b else (b, a)
        if a == b or key in ends:
            raise ValueError(f"the edge {ids} {'joins a node to itself' if a == b else 'is listed twice'}")
        ends[key] = a, b
    return nodes, edges, list(ends.values())


def read_features(declared: Mapping[str, InputType], record: Any, where: str, what: str) -> dict[str, Any]:
    return {
        attribute(key): kind.read(f"{where}.{key}", required_entry(record, key, what))
        for key, kind in declared.items()
    }


def by_declared_name(given: Mapping[str, Any], declared: Mapping[str, InputType]) -> dict[str, Any]:
    """An input whose name is a Python keyword may also be given with an underscore after it."""
    aliases = {f"{name}_": name for name in declared if iskeyword(name) and f"{name}_" not in declared}
    return {aliases.get(name, name): value for name, value in given.items()}


def read_inputs(given: Mapping[str, Any], declared: Mapping[str, InputType]) -> list[Any]:
    named = by_declared_name(given, declared)
    if set(named) != set(declared):
        raise TypeError(f"the model's inputs are {list(declared)}, but it was given {list(given)}")
    return [kind.read(name, named[name]) for name, kind in declared.items()]
