"""Parsing the text inside a spec with the Lark grammars."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import lark
from lark.lark import PostLex

from eqc import limits
from eqc.diagnostics import EqcError, Span
from eqc.frontend.tree import MapTree, Scalar, Tree

_DECLARATIONS = ("registers", "input_type", "initial_value", "output_value", "claim", "family")
_STARTS = ["expression", "statement", *_DECLARATIONS]
_HINTS = {
    "^": "write a power as **",
    "=": "compare with ==",
    "−": "this is a typographic minus: type -",
    "–": "this is a dash: type -",
    "π": "write pi",
    "“": 'type a plain " instead',
    "&": "write 'and'",
    "|": "write 'or'",
}


@dataclass(frozen=True)
class Syntax:
    """A rule of the grammar with its parts (None where one is optional and absent), or a token."""

    kind: str
    parts: tuple[Any, ...]
    span: Span
    text: str = ""

    def __getitem__(self, position: int) -> "Syntax":
        part: Syntax = self.parts[position]
        return part

    @property
    def head(self) -> str:
        """The name, if this is a name or a call."""
        return self[0].text if self.kind in ("name", "call", "reduction", "group") else ""

    def descendants(self) -> Iterator["Syntax"]:
        yield self
        for part in filter(None, self.parts):
            yield from part.descendants()


class _WholeWords(PostLex):
    """Where only a keyword fits, still read a whole name, so that `a orb` is not `a or b`."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[lark.Token]) -> Iterator[lark.Token]:
        return stream


@cache
def _parser(grammar: str) -> lark.Lark:
    text = files("eqc.grammars").joinpath(f"{grammar}.lark").read_text(encoding="utf-8")
    options = {"start": _STARTS, "postlex": _WholeWords()} if grammar == "eqc" else {"start": "entries"}
    return lark.Lark(text, parser="lalr", propagate_positions=True, **options)


@lru_cache(maxsize=4096)
def parse(tree: Tree, start: str = "expression") -> Syntax:
    """Parse a scalar. A YAML list reads as the list of its items."""
    if isinstance(tree, MapTree):
        help = "remove the ':' or add quotes"
        raise EqcError("expected an expression, not a mapping", tree.span, help=help)
    if isinstance(tree, Scalar):
        parsed = parse_text("eqc", start, tree.text, tree.locate)
    else:
        if not tree.items:
            raise EqcError("this list is empty", tree.span)
        listed = Syntax("list", tuple(_list_item(item) for item in tree.items), tree.span)
        parsed = Syntax(start, (listed, None) if start == "initial_value" else (listed,), tree.span)
    return parsed[0] if start in ("expression", "statement") else parsed


def _list_item(item: Tree) -> Syntax:
    """A word or quoted text that is no expression, such as N+ or "C#N", is a label."""
    if not isinstance(item, Scalar) or not (item.is_quoted or re.fullmatch(r"[A-Za-z][\w#=+-]*", item.text)):
        return parse(item)
    with suppress(EqcError):
        if not re.match(r"""[^"']*\S#""", item.text):  # the grammar would see a comment
            return parse(item)
    return Syntax("string", (Syntax("STRING", (), item.span, f'"{item.text}"'),), item.span)


def parse_text(grammar: str, start: str, text: str, locate: Callable[[int, int], Span]) -> Syntax:
    try:
        return _convert(_parser(grammar).parse(text, start), locate, 0)
    except lark.UnexpectedInput as error:
        raise _syntax_error(error, start, text, locate) from None


def _convert(node: Any, locate: Callable[[int, int], Span], depth: int) -> Syntax:
    if isinstance(node, lark.Token):
        return Syntax(node.type, (), locate(node.start_pos or 0, node.end_pos or 0), str(node))
    span = locate(0, 0) if node.meta.empty else locate(node.meta.start_pos, node.meta.end_pos)
    if depth > limits.NESTING:
        raise EqcError(f"this nests deeper than {limits.NESTING} levels", span)
    parts = tuple(None if part is None else _convert(part, locate, depth + 1) for part in node.children)
    return Syntax(str(node.data), parts, span)


def _syntax_error(
    error: lark.UnexpectedInput, rule: str, text: str, locate: Callable[[int, int], Span]
) -> EqcError:
    token = getattr(error, "token", None)
    if (group := re.match(r"(SO|SU|O|U|T)(\d)\b", text)) and rule == "claim":
        return EqcError(
            f"unknown group '{group[0]}'", locate(0, group.end()), help=f"write {group[1]}({group[2]})"
        )
    if token is not None and token.type == "$END":
        if opening := _unclosed(text):
            at = opening[-1]
            return EqcError(f"this '{text[at]}' is never closed", locate(at, at + 1))
        end = len(text.rstrip())
        return EqcError("this ends too early", locate(max(end - 1, 0), end), "something must follow")
    start = error.pos_in_stream or 0
    written = text[start] if token is None else str(token)
    start, written = start + len(written) - len(written.lstrip()), written.strip()
    help = _HINTS.get(written, "")
    if "\n" in locate(0, start).text and re.search(r"\s-\s+\w+(\(.*\))?\s*$", text[:start]):
        help = f"YAML has joined these lines: should line {locate(0, 1).line} end in ':'?"
    elif re.match(r"(inverse|control)\s+\w", text) and ":" not in text:
        help = "what it applies to is its body, as in 'inverse: layer(x)' or 'control q[0]: x q[1]'"
    elif written.isdigit() and re.fullmatch(r"\w+(\(.*\))?\s+", text[:start]):
        help = f"a wire is an entry of a register, such as q[{written}]"
    elif written == "(" and (
        qualified := re.search(r"\b(np|numpy|jnp|math|qml|torch)\.(\w+)$", text[:start])
    ):
        help = f"a spec is not Python: leave out '{qualified[1]}.'"
    elif re.match(r"\w+\[", text[start:]) and re.search(r"\]\s+$", text[:start]):
        help = "is a comma missing before it?"
    if not help and (opening := _unclosed(text[:start])) and text[opening[-1]] != "{" and _unclosed(text):
        help = f"is the '{text[opening[-1]]}' at {locate(opening[-1], opening[-1] + 1)} closed?"
    title = f"unexpected '{written}'" if written else "unexpected end of line"
    return EqcError(title, locate(start, start + len(written)), help=help)


def _unclosed(text: str) -> list[int]:
    opening = []
    for at, character in enumerate(text):
        if character in "([{":
            opening.append(at)
        elif opening and text[opening[-1]] + character in ("()", "[]", "{}"):
            opening.pop()
    return opening
