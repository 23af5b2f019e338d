"""Python's syntax as text: literals, precedence, indentation and line breaks."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

Lines = list[str]

Level = IntEnum("Level", "CONDITIONAL OR AND NOT COMPARISON SUM PRODUCT SIGN POWER ATOM")
"""Operator precedence, from the loosest."""


class Printed(NamedTuple):
    """An expression, and the precedence of its outermost operator."""

    text: str
    level: int = Level.ATOM

    def at(self, level: int) -> str:
        """The text, in brackets if it binds less tightly than `level`."""
        return self.text if self.level >= level else f"({self.text})"


def quoted(text: str) -> str:
    """A string literal that holds any text as text."""
    literal = repr(text)
    return f'"{literal[1:-1]}"' if '"' not in text and "'" not in text else literal


def tuple_of(items: Sequence[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def dict_of(entries: Mapping[str, object]) -> str:
    """A dict on one line, from its keys and the text of its values."""
    return "{" + ", ".join(f"{quoted(key)}: {value}" for key, value in entries.items()) + "}"


def dict_lines(opening: str, entries: Mapping[str, str]) -> Lines:
    """A dict with an entry on each line, after the text `opening`."""
    if not entries:
        return [f"{opening}{{}}"]
    return [f"{opening}{{", *indented(f"{quoted(name)}: {value}," for name, value in entries.items()), "}"]


def indented(lines: Iterable[str]) -> Lines:
    return [line and f"    {line}" for line in lines]


def function(header: str, body: Lines) -> Lines:
    return [f"def {header}:", *indented(body or ["pass"])]


_WIDTH = 110
_STRING = r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """
_TOKENS = re.compile(_STRING + r"| [][(){}] | ,\  | \ (?:for|if|else|[-+*])\ ", re.VERBOSE)
# Where a line in brackets may break, the loosest first.
_BREAKS = ((" for ",), (", ",), (" if ", " else "), (" + ", " - "), (" * ",))


def wrapped(line: str, breaks: Sequence[tuple[str, ...]] = ()) -> list[str]:
    """A long line, broken inside its brackets."""
    text = line.lstrip()
    margin = line[: len(line) - len(text)]
    if len(line) <= _WIDTH or len(margin) > _WIDTH // 2 or text.startswith(("#", '"""')):
        return [line]
    tokens = list(_outermost(text))
    for k, marks in enumerate(breaks):
        if cuts := [
            token.end() if token[0] == ", " else token.start() for token in tokens if token[0] in marks
        ]:
            parts = [text[a:b].strip() for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
            return [short for part in _filled(parts, margin) for short in wrapped(part, breaks[k + 1 :])]
    edges = [token.start() for token in tokens if token[0] in "[](){}"]
    spans = zip(edges[::2], edges[1::2], strict=True)
    opening, closing = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
    if closing - opening < _WIDTH // 8:
        return [line]
    inside = wrapped(f"{margin}    {text[opening + 1 : closing]}", _BREAKS)
    return [margin + text[: opening + 1], *inside, margin + text[closing:]]


def _outermost(text: str) -> Iterator[re.Match[str]]:
    depth = 0
    for token in _TOKENS.finditer(text):
        depth -= token[0] in "])}"
        if depth == 0:
            yield token
        depth += token[0] in "[({"


def _filled(parts: Sequence[str], margin: str) -> list[str]:
    lines = [margin + parts[0]]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) < _WIDTH and not part.startswith("for "):
            lines[-1] += f" {part}"
        else:
            lines.append(margin + part)
    return lines
