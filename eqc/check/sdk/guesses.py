"""The line that made a gate before the check began, found by reading the caller's source. Nothing is run.

The search follows the circuit back from the call of `check_circuit`: through the statements that assign or
change it, and into the user's functions that those call. Among the calls there that name the gate, it prefers
one that also spells out its wires or its symbols.
"""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from eqc.check.sdk.origins import Origin, Sources, is_users
from eqc.diagnostics import Span

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Calls = list[tuple[str, ast.Call]]
"""Calls in the source, each with the name of its file."""


class Clues(NamedTuple):
    spellings: frozenset[str]
    """Names by which code may make the gate, in lower case."""
    wires: tuple[int, ...]
    symbols: frozenset[str] = frozenset()


class SourceSearch:
    """Must be constructed during the call of `check_circuit`, since it reads the callers' frames."""

    def __init__(self, sources: Sources, subject: Any) -> None:
        self._sources, self._subject = sources, subject
        self._frames, frame = [], inspect.currentframe()
        while frame := frame.f_back if frame else None:
            if is_users(frame.f_globals):
                self._frames.append(frame)
        self._trees: dict[str, ast.Module] = {}
        self._origins: dict[Clues, Origin] = {}
        self.caller = caller = sources.of_frame(self._frames[0]) if self._frames else None
        self.home: Span | None = (sources.of_function(subject) if callable(subject) else None) or caller
        """The function's first line, or else the call of `check_circuit`."""

    @cached_property
    def last_return(self) -> Span | None:
        """The function's final `return`, which is where it gives its observables."""
        if self.home is None:
            return None
        file, line = self.home.source.name, self.home.line
        own = (n for n in ast.walk(self._tree(file)) if isinstance(n, ast.FunctionDef) and _start(n) == line)
        ends = [node.body[-1] for node in own if isinstance(node.body[-1], ast.Return)]
        return self._sources.span(file, ends[0].lineno, ends[0].col_offset) if ends else self.home

    def origin(self, clues: Clues) -> Origin:
        if clues not in self._origins:
            found = next(filter(None, (self._best(calls, clues) for calls in self._scopes)), [])
            note = "the gate was not seen being made, so its line was looked up in the source"
            if found[1:]:
                note += f"; it may also be {' or '.join(map(str, found[1:4]))}"
            unknown = Origin(self.home, note="the line that made the gate is unknown")
            self._origins[clues] = Origin(found[0], note=note) if found else unknown
        return self._origins[clues]

    def _best(self, calls: _Calls, clues: Clues) -> list[Span]:
        # In `rx(t).on(q)` both calls name the gate, and the outer one has the wires.
        named = [(file, call) for file, call in calls if clues.spellings & _names(call.func, str.lower)]
        inner = {node for _, call in named for node in ast.walk(call.func)}
        scored = [(_score(call, clues), file, call) for file, call in named if call not in inner]
        top = max([0, *(score for score, _, _ in scored)])
        best = sorted({(file, c.lineno, c.col_offset) for score, file, c in scored if score == top})
        return [self._sources.span(*place) for place in best]

    @cached_property
    def _scopes(self) -> list[_Calls]:
        """The calls that may have built the circuit, the likeliest kind first."""
        scopes = [list(self._in_function(self._subject, set()))]
        if inspect.isfunction(self._subject):  # It may only bind a circuit that was built outside it.
            code, values = self._subject.__code__, self._subject.__globals__
            used = [ast.Name(name) for name in (*code.co_names, *code.co_freevars)]
            scopes[0] += self._behind(used, code.co_filename, code.co_firstlineno, values)
        for frame in self._frames[:3]:
            file, line = frame.f_code.co_filename, frame.f_lineno
            calls = (n for n in ast.walk(self._tree(file)) if isinstance(n, ast.Call) and _covers(n, line))
            arguments = [part for call in calls for part in (*call.args, *call.keywords)]
            scopes.append(list(self._behind(arguments, file, line, {**frame.f_globals, **frame.f_locals})))
        return scopes

    def _behind(
        self, roots: Sequence[ast.AST], file: str, line: int, values: Mapping[str, Any]
    ) -> Iterator[tuple[str, ast.Call]]:
        """The calls in the roots, and in the earlier statements on which they depend: a backward slice."""
        live, taken = {name for root in roots for name in _names(root)}, list(roots)
        for statement in sorted(_statements(self._tree(file), line), key=lambda s: -s.lineno):
            if statement.lineno < line and _changed(statement) & live:
                live |= {name for name in _names(statement) if not inspect.ismodule(values.get(name))}
                live -= _replaced(statement)
                taken.append(statement)
        seen: set[Any] = set()
        for node in taken:
            yield from self._calls(node, file, values, seen)

    def _calls(
        self, root: ast.AST, file: str, values: Mapping[str, Any], seen: set[Any]
    ) -> Iterator[tuple[str, ast.Call]]:
        for node in ast.walk(root):
            match node:
                case ast.Call():
                    yield file, node
                case ast.Name(name):
                    yield from self._in_function(values.get(name), seen)
                case ast.Attribute(ast.Name(owner), name) if owner in values:
                    yield from self._in_function(inspect.getattr_static(values[owner], name, None), seen)

    def _in_function(self, function: Any, seen: set[Any]) -> Iterator[tuple[str, ast.Call]]:
        if not inspect.isfunction(function) or function in seen or not is_users(function.__globals__):
            return
        seen.add(function)
        file, first = function.__code__.co_filename, function.__code__.co_firstlineno
        for node in ast.walk(self._tree(file)):
            if isinstance(node, _FUNCTIONS) and _start(node) == first:
                yield from self._calls(node, file, function.__globals__, seen)

    def _tree(self, file: str) -> ast.Module:
        if file not in self._trees:
            self._trees[file] = ast.Module([], [])
            with suppress(SyntaxError):  # The file has been edited since it ran.
                self._trees[file] = ast.parse("".join(self._sources.lines(file)))
        return self._trees[file]


def _start(function: Any) -> int:
    """The line that Python's code object names, which is that of the first decorator."""
    return int([*getattr(function, "decorator_list", ()), function][0].lineno)


def _covers(node: Any, line: int) -> bool:
    return bool(node.lineno <= line <= node.end_lineno)


def _statements(root: ast.AST, line: int) -> Iterator[ast.stmt]:
    """The simple statements of the module, and of the functions around a line."""
    for node in ast.iter_child_nodes(root):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
            yield node
        elif not isinstance(node, _FUNCTIONS) or _covers(node, line):
            yield from _statements(node, line)


def _names(root: ast.AST, spelling: Any = str) -> set[str]:
    found = (getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(root))
    return set(map(spelling, filter(None, found)))


def _changed(statement: ast.stmt) -> set[str]:
    """The variables that a statement assigns, calls a method of, or hands to a function."""
    match statement:
        case ast.Assign(targets):
            return {name for target in targets for name in _names(target)}
        case ast.AugAssign(target) | ast.AnnAssign(target):
            return _names(target)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(receiver)))):
            return {receiver}
        case ast.Expr(ast.Call(ast.Name(), [ast.Name(first), *_])):
            return {first}
    return set()


def _replaced(statement: ast.stmt) -> set[str]:
    """The variables that a statement assigns without reading them."""
    match statement:
        case ast.Assign([ast.Name(name)], value) if name not in _names(value):
            return {name}
    return set()


def _score(call: ast.Call, clues: Clues) -> int:
    """How well a call matches the gate. Negative if it names other wires, or another entry of a symbol."""
    score = 0
    for argument, wire in zip(reversed(call.args), reversed(clues.wires), strict=False):
        match argument:
            case ast.Constant(int(number)) | ast.Subscript(slice=ast.Constant(int(number))):
                score += 1 if number == wire else -100
    text = ast.unparse(call)
    for symbol in clues.symbols:
        stem = re.escape(re.split(r"[\[_\d]", symbol)[0])
        score += 4 * bool(re.search(rf"\b{re.escape(symbol)}(?!\w)", text))
        score += 2 * bool(stem and re.search(rf"\b{stem}(?![a-zA-Z])", text))
        score -= 100 * bool(symbol not in text and "[" in symbol and re.search(rf"\b{stem}\[\d+\]", text))
    return score
