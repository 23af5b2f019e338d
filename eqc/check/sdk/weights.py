"""The weights of a user's circuit as tables: the leaves of any nested structure, and its symbols."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array
from eqc.samples.weights import Weights

_INDICES = r"((?:\[[\d, ]+\]|_\d+)*|\d+)"
"""What may follow a name in a symbol: x[1], x[1][2], x[1, 2], x_1_2 or x1."""


@dataclass(frozen=True)
class Table:
    name: str
    """The name as the user would write it."""
    shape: tuple[int | str, ...]
    """Each length is a number, or the name of a set or a constant."""
    symbols: tuple[str, ...] = ()
    """For a table made of a circuit's symbols, the symbol of each entry."""

    def entry(self, position: int, shape: Sequence[int]) -> str:
        if self.symbols:
            return self.symbols[position]
        index = ", ".join(map(str, np.unravel_index(position, shape))) if shape else ""
        return f"{self.name}[{index}]" if index else self.name


@dataclass(eq=False)
class WeightTables:
    """`params` is a shape, an array that stands for its shape, or dicts, lists and tuples of those."""

    params: Any
    root: str
    """The name of the function's argument that takes the weights."""
    tables: dict[str, Table] = field(default_factory=dict, init=False)
    """The tables by generated names, since the user's names need not be valid in a spec."""

    def __post_init__(self) -> None:
        self.rebuilt: Callable[[Weights], Any] = self._parsed(self.params, "")
        """Gives the user's structure, filled with copies of these weights."""

    def add_symbols(self, symbols: Sequence[str]) -> None:
        by_stem: dict[str, list[str]] = {}
        for symbol in sorted(symbols, key=lambda name: (len(name), name)):
            by_stem.setdefault(re.sub(_INDICES + "$", "", symbol, count=1) or symbol, []).append(symbol)
        for stem, names in by_stem.items():
            self._add(Table(stem if names[1:] else names[0], (len(names),), tuple(names)))

    def symbol_values(self, weights: Weights) -> dict[str, float]:
        pairs = (
            zip(t.symbols, weights[key].tolist(), strict=True) for key, t in self.tables.items() if t.symbols
        )
        return {symbol: value for table in pairs for symbol, value in table}

    def entries(self, weights: Weights) -> list[str]:
        """The name of each number in `flattened(weights)`."""
        shapes = {key: np.shape(table) for key, table in weights.items()}
        return [self.tables[key].entry(k, s) for key, s in shapes.items() for k in range(int(np.prod(s)))]

    def _add(self, table: Table) -> str:
        self.tables[key := f"weights_{len(self.tables)}"] = table
        return key

    def _parsed(self, given: Any, path: str) -> Callable[[Weights], Any]:
        if given is None or isinstance(given, bool):
            return lambda _: given
        if isinstance(given, Mapping):
            items = {k: self._parsed(item, f"{path}.{k}" if path else str(k)) for k, item in given.items()}
            return lambda weights: {k: item(weights) for k, item in items.items()}
        name = path or self.root
        if (shape := _shape(given, name)) is not None:
            key = self._add(Table(name, shape))
            library = type(given).__module__.partition(".")[0]
            if library == "torch":
                return lambda weights: sys.modules["torch"].tensor(weights[key])
            if library in ("jax", "jaxlib") and given.dtype == np.float64:
                return lambda weights: sys.modules["jax"].numpy.asarray(weights[key])
            return lambda weights: np.copy(weights[key])[()]
        parts = [self._parsed(item, f"{name}[{k}]") for k, item in enumerate(given)]
        make = getattr(given, "_make", type(given))  # A named tuple has `_make`.
        return lambda weights: make(part(weights) for part in parts)


def _shape(given: Any, name: str) -> tuple[int | str, ...] | None:
    """The shape that a leaf of `params` stands for. None for a list or a tuple that holds further tables."""
    if isinstance(given, Integral | str):
        lengths: list[Any] = [given]
    elif isinstance(given, Real) or hasattr(given, "shape"):
        lengths = list(getattr(given, "shape", ()))
    elif not isinstance(given, list | tuple):
        lengths = [0]
    elif all(isinstance(item, Integral | str) for item in given) and not hasattr(given, "_make"):
        lengths = list(given)
    elif isinstance(given, list) and all(isinstance(item, Real) for item in given):
        lengths = [len(given)]
    else:
        return None
    if not all(isinstance(n, str) or int(n) > 0 for n in lengths):
        help = "give a shape such as 24 or (2, 3), an array of that shape, or dicts and lists of those"
        raise EqcError(f"in 'params', {name} is neither a shape nor an array of weights", help=help)
    return tuple(n if isinstance(n, str) else int(n) for n in lengths)


def flattened(weights: Weights) -> Array:
    return np.concatenate([[], *map(np.ravel, weights.values())])


def unflattened(entries: Array, like: Weights) -> Weights:
    parts = np.split(entries, np.cumsum([np.size(table) for table in like.values()]))
    return {key: part.reshape(np.shape(like[key])) for key, part in zip(like, parts, strict=False)}


def input_entries(symbol: str, inputs: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    """The input that a symbol is named after, if any, with its value. A single index counts row by row.

    >>> [next(input_entries(name, {"x": np.eye(2)})) for name in ("x[3]", "x_0_1")]
    [('x', 1.0), ('x', 0.0)]
    """
    for name in sorted(inputs, key=len, reverse=True):
        if match := re.fullmatch(re.escape(name) + _INDICES, symbol):
            index, value = tuple(map(int, re.findall(r"\d+", match[1]))), np.asarray(inputs[name])
            try:
                yield name, float(value.item(*index))
            except (IndexError, TypeError, ValueError) as error:
                title = f"the symbol '{symbol}' is no number in the input '{name}', of shape {value.shape}"
                raise EqcError(title) from error
            return
