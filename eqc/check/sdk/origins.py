"""The line of the user's Python that makes each gate. No SDK keeps it, so it is noted as the gate is made."""

import inspect
import linecache
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, pairwise
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

from eqc.diagnostics import Source, Span

T = TypeVar("T")

_LIBRARIES = sys.stdlib_module_names | {
    *("eqc", "pennylane", "qiskit", "qiskit_aer", "cirq"),
    *("autograd", "autoray", "jax", "numpy", "torch"),
}
_COMPREHENSIONS = ("<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>")


class Call(NamedTuple):
    function: str
    span: Span
    number: int
    """It differs from one execution of the call to the next."""


@dataclass(frozen=True)
class Origin:
    span: Span | None
    calls: tuple[Call, ...] = ()
    """The calls of the user's own functions that lead to the gate, outermost first."""
    number: int = 0
    """It grows in the order in which gates are made."""
    note: str = ""
    """Why the span may not be the gate's own."""


def is_users(namespace: dict[str, Any]) -> bool:
    """Whether these globals belong to the user's code, and not to a library."""
    return str(namespace.get("__name__")).partition(".")[0] not in _LIBRARIES


class Sources:
    """The Python files that one check has met, and places in them."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[Source, list[str]]] = {}
        self._spans: dict[tuple[str, CodeType, int], Span] = {}

    def lines(self, file: str) -> list[str]:
        if file not in self._files:
            linecache.checkcache(file)
            lines = linecache.getlines(file)
            self._files[file] = Source(file, "".join(lines)), lines
        return self._files[file][1]

    def span(self, file: str, line: int, column: int = 0, end: int | None = None) -> Span:
        """To the end of the line by default. Columns count bytes, as Python's do."""
        lines = self.lines(file)
        if line > len(lines):  # Code from `exec` or a prompt has line numbers, but no text.
            return Span(Source(file, "\n" * line), line - 1, line - 1)
        offset, text = sum(map(len, lines[: line - 1])), lines[line - 1].rstrip().encode()
        start, stop = (offset + len(text[:k].decode(errors="ignore")) for k in (column, end))
        return Span(self._files[file][0], start, stop)

    def of_frame(self, frame: FrameType) -> Span:
        """The expression that a frame is evaluating."""
        code = frame.f_code
        if (key := (code.co_filename, code, frame.f_lasti)) not in self._spans:
            line, last, column, end = next(islice(code.co_positions(), frame.f_lasti // 2, None))
            end = end if last == line else None
            self._spans[key] = self.span(code.co_filename, line or frame.f_lineno, column or 0, end)
        return self._spans[key]

    def of_function(self, function: Any) -> Span | None:
        """The first line of a function, also if it is wrapped in a QNode, a `partial` or a decorator."""
        while hasattr(function, "func"):
            function = function.func
        code = getattr(inspect.unwrap(function), "__code__", None)
        return code and self.span(code.co_filename, code.co_firstlineno)


class GateLog:
    """The origins of the gates that one call makes. SDKs copy gates, so each is filed under several keys."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._origins: dict[Hashable, list[Origin]] = defaultdict(list)
        self._found = Counter[Hashable]()
        self._gates: list[object] = []  # Kept alive, so that an `id` is a safe key.
        self._frames: dict[FrameType, int] = {}
        self._base: FrameType | None = None

    def run(self, call: Callable[[], T]) -> T:
        self._base = inspect.currentframe()
        try:
            return call()
        finally:
            self._base = None
            self._frames.clear()

    def add(self, gate: object, *keys: Hashable, unless_in: str = "") -> None:
        """Record the present stack under each key, unless the function `unless_in` is on it."""
        frames, frame = [], inspect.currentframe()
        while frame and frame is not self._base:
            if frame.f_code.co_name == unless_in:
                return
            if is_users(frame.f_globals):
                frames.append(frame)
            frame = frame.f_back
        if not frame or not frames:
            return
        span, numbers = self._sources.of_frame, self._frames
        calls = tuple(
            Call(inner.f_code.co_name, span(outer), numbers.setdefault(inner, len(numbers)))
            for outer, inner in pairwise(reversed(frames))
            if inner.f_code.co_name not in _COMPREHENSIONS
        )
        self._gates.append(gate)
        origin = Origin(span(frames[0]), calls, len(self._gates))
        for key in keys:
            self._origins[key].append(origin)

    def find(self, *keys: Hashable) -> Origin | None:
        """The origin under the first key that has any. Those under one key are given out in turn."""
        for key in keys:
            if origins := self._origins.get(key):
                self._found[key] += 1
                return origins[(self._found[key] - 1) % len(origins)]
        return None


@contextmanager
def watching(owner: type, method: str, note: Callable[..., None]) -> Iterator[None]:
    """Patch a method within the block, so that each call is followed by `note(*arguments)`."""
    original = getattr(owner, method)

    def watched(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        note(*arguments)
        return result

    setattr(owner, method, watched)
    try:
        yield
    finally:
        setattr(owner, method, original)
