"""Reading weights and inputs"""

from collections.abc import Iterable, Mapping, Sequence
from keyword import iskeyword
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from eqc.portable.arrays import Array, array, namespace

Params = Mapping[str, Array]

SCALE = "_scale_"
SHIFT = "_shift_"
OFFSET = "_offset_"
DERIVED = "_derived_"
SCALING = (SCALE, SHIFT, OFFSET, DERIVED)
"""With an output's name after them, the entries that training may add to the weights."""


def finite(name: str, value: Any, shape: tuple[int, ...] | None, kind: type = float) -> Array:
    """A finite array, of that shape if one is given. Of a traced value, only the type can be checked."""
    try:
        read: Array = np.asarray(value).astype(kind, casting="same_kind")
    except (TypeError, ValueError):
        if namespace(value) is np or not np.can_cast((read := array(value)).dtype, kind, "same_kind"):
            wanted = "real" if kind is float else "complex"
            raise ValueError(f"'{name}' must be {wanted} numbers of shape {shape}") from None
    if shape is not None and read.shape != shape:
        raise ValueError(f"'{name}' has shape {read.shape}, but the model declares {shape}")
    if namespace(read) is not np:
        return read
    if not np.isfinite(read).all():
        raise ValueError(f"'{name}' is not finite")
    return read[()]


def in_double_precision(name: str, read: Array) -> Array:
    if read.dtype in (np.float32, np.complex64):
        raise ValueError(f"'{name}' has single precision: set JAX's 'jax_enable_x64' option")
    return read


def numbers(name: str, value: Any, shape: tuple[int, ...], kind: type = float) -> Array:
    return in_double_precision(name, finite(name, value, shape, kind))


def valid_weights(params: Params, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """The declared weights and their scaling, by the rule that eqc itself uses.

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


def refuse_stray_scaling(params: Params, outputs: Iterable[str]) -> None:
    for name in params:
        if name.startswith(SCALING) and name.split("_", 2)[2].partition(".")[0] not in outputs:
            raise ValueError(f"the weights have '{name}', but the model has no such output")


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
