"""Reading weights and inputs"""

from collections.abc import Mapping, Sequence
from keyword import iskeyword
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from eqc.backends.runtime.arrays import Array, array, namespace

Params = Mapping[str, Array]


def numbers(name: str, value: Any, shape: tuple[int, ...], kind: type = float) -> Array:
    """A finite array of that shape, in double precision. Of a traced value, only the type can be checked."""
    try:
        read: Array = np.array(value).astype(kind, casting="same_kind")
    except (TypeError, ValueError):
        if namespace(value) is np:
            raise ValueError(f"'{name}' must be {kind.__name__} numbers of shape {shape}") from None
        read = array(value)
        if read.dtype in (np.float32, np.complex64):
            raise ValueError(f"'{name}' has single precision: set JAX's 'jax_enable_x64' option") from None
    if read.shape != shape:
        raise ValueError(f"'{name}' has shape {read.shape}, but the model declares {shape}")
    if namespace(read) is not np:
        return read
    if not np.isfinite(read).all():
        raise ValueError(f"'{name}' is not finite")
    return read[()]


def read_weights(params: Params, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """The declared weights, and the entries `_scale_OUTPUT` and `_shift_OUTPUT` that training may add."""
    scaling = {name: np.shape(params[name]) for name in params if name.startswith(("_scale_", "_shift_"))}
    if missing := [name for name in shapes if name not in params]:
        raise ValueError(f"the weights lack {', '.join(missing)}")
    if unknown := [name for name in params if name not in shapes and not name.startswith("_")]:
        raise ValueError(f"these weights belong to another model: {', '.join(unknown)}")
    return {name: numbers(name, params[name], shape) for name, shape in {**shapes, **scaling}.items()}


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

    def read(self, name: str, value: Any) -> Array:
        read = numbers(name, value, self.shape)
        if namespace(read) is not np:
            return read
        if np.any(read < self.low) or np.any(read > self.high):
            raise ValueError(f"'{name}' is outside its range {self.low:g} to {self.high:g}")
        if self.positive and np.any(read <= 0):
            raise ValueError(f"'{name}' must be positive")
        if self.symmetric and not np.allclose(read, read.swapaxes(0, 1), rtol=1e-9, atol=1e-12):
            raise ValueError(f"'{name}' is not symmetric")
        if self.amplitudes and not read.any():
            raise ValueError(f"'{name}' has only zero amplitudes")
        return read

    def example(self, name: str) -> Array:
        low = self.low if np.isfinite(self.low) else min(self.high, 1.0) - 1
        drawn = np.random.default_rng(list(name.encode())).uniform(low, min(self.high, low + 1), self.shape)
        return (drawn + drawn.swapaxes(0, 1)) / 2 if self.symmetric else drawn


class QuantumState(NamedTuple):
    shape: tuple[int, ...]

    def read(self, name: str, value: Any) -> Array:
        read = numbers(name, value, self.shape, complex)
        if namespace(read) is np and np.any(np.abs(np.linalg.norm(read, axis=-1) - 1) > 1e-6):
            raise ValueError(f"'{name}' is not a normalised state")
        return read

    def example(self, name: str) -> Array:
        return np.full(self.shape, self.shape[-1] ** -0.5)


class OneOf(NamedTuple):
    """Elements of a set. A label is read as its position."""

    among: Sequence[Any]
    shape: tuple[int, ...] = ()

    def read(self, name: str, value: Any) -> Array:
        written = np.array(value, object)
        if written.shape != self.shape:
            raise ValueError(f"'{name}' has shape {written.shape}, but the model declares {self.shape}")
        for entry in written.flat:
            if entry not in self.among:
                raise ValueError(f"'{name}' is {entry!r}, which is not in {self.among}")
        read = [self.among.index(entry) if isinstance(entry, str) else int(entry) for entry in written.flat]
        return np.array(read, int).reshape(self.shape) if self.shape else read[0]

    def example(self, name: str) -> Array:
        return np.full(self.shape, self.among[0], object)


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


class Graph(NamedTuple):
    """A graph of any size in node-link form, with the types of its features."""

    nodes: Mapping[str, InputType]
    edges: Mapping[str, InputType]
    directed: bool = False

    def read(self, name: str, value: Any) -> GraphItems:
        records, links = (list(field(value, part, name)) for part in ("nodes", "edges"))
        nodes = {
            record.get("id", k) if isinstance(record, Mapping) else k: GraphItem(
                k, read_features(self.nodes, record, f"{name}.nodes[{k}]")
            )
            for k, record in enumerate(records)
        }
        if not records or len(nodes) < len(records):
            raise ValueError(f"'{name}' needs at least one node, and no id twice")
        forward, backward, seen = [], [], set()
        for k, link in enumerate(links):
            where = f"{name}.edges[{k}]"
            a, b = (nodes.get(field(link, end, where)) for end in ("source", "target"))
            if a is None or b is None:
                raise ValueError(f"'{where}' ends at a node that is not in the graph")
            if a == b or (a, b) in seen:
                raise ValueError(f"'{where}' {'joins a node to itself' if a == b else 'is listed twice'}")
            seen |= {(a, b)} if self.directed else {(a, b), (b, a)}
            features = read_features(self.edges, link, where)
            forward.append(GraphItem(k, {**features, "source": a, "target": b}))
            backward.append(GraphItem(k + len(links), {**features, "source": b, "target": a}))
        return GraphItems(tuple(nodes.values()), tuple(forward), (*forward, *backward))

    def example(self, name: str) -> Any:
        raise ValueError(f"the circuit depends on the graph '{name}', so it must be given")


def field(record: Any, key: str, where: str) -> Any:
    if not isinstance(record, Mapping) or key not in record:
        raise ValueError(f"'{where}' must be a dict with the entry '{key}'")
    return record[key]


def read_features(declared: Mapping[str, InputType], record: Any, where: str) -> dict[str, Any]:
    return {
        attribute(key): kind.read(f"{where}.{key}", field(record, key, where))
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
