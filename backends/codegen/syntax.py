"""Pieces of Python's syntax, as text."""

from collections.abc import Iterable, Mapping, Sequence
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
    """A dict on one line, from its keys and the text of its values.

    >>> print(dict_of({"XX": 0.5, "ZZ": "t"}))
    {"XX": 0.5, "ZZ": t}
    """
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
