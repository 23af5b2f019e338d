"""The text of expressions and settings, apart from the spelling that they stand in."""

import json
import re
from dataclasses import dataclass

from eqc.diagnostics import EqcError, Source
from eqc.frontend.read_yaml import read_yaml
from eqc.frontend.syntax import parse
from eqc.frontend.tree import ListTree, MapTree, Scalar, Tree

_STRING_OR_GAP = re.compile(r""""[^"\n]*"|'[^'\n]*'|(?P<gap>(?:\s|\\\n|#.*)+)""")
_WORD = re.compile(r"[\w./+-]+")


@dataclass(frozen=True)
class Code:
    """An expression, a header or a statement, in the rows that it was written on."""

    rows: tuple[str, ...]
    comments: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return " ".join(self.rows)


def code(tree: Tree) -> Code:
    if isinstance(tree, ListTree):
        parts = [_list_item(item) for item in tree.items]
        listed = f"[{', '.join(part.text for part in parts)}]"
        return Code((listed,), tuple(comment for part in parts for comment in part.comments))
    assert isinstance(tree, Scalar)
    if tree.value is None or isinstance(tree.value, bool):
        return Code((json.dumps(tree.value),))
    comments: list[str] = []

    def tidy(found: re.Match[str]) -> str:
        if not found["gap"]:
            return found[0]
        comments.extend(comment.strip() for comment in re.findall("#.*", found[0]))
        # YAML has folded the line breaks of the source into spaces.
        return "\n" if "\n" in tree.locate(max(found.start() - 1, 0), found.end() + 1).text else " "

    text = _STRING_OR_GAP.sub(tidy, tree.text.rstrip()).strip()
    return Code(tuple(text.split("\n")), tuple(comments))


def _list_item(item: Tree) -> Code:
    """A label that is no name needs back the quotes that YAML took off."""
    read = parse(ListTree((item,), item.span))[0]
    if isinstance(item, Scalar) and read.kind == "string" and read[0].text[1:-1] == item.text:
        return Code((f"'{item.text}'" if '"' in item.text else f'"{item.text}"',))
    return code(item)


def as_yaml(text: str) -> Tree | None:
    """What YAML makes of the text as a value, or None if it is not one."""
    try:
        tree = read_yaml(Source("", f"key: {text}"))
    except EqcError:
        return None
    return tree.entries[0][1] if isinstance(tree, MapTree) and len(tree.entries) == 1 else None


def is_plain(text: str) -> bool:
    """Whether YAML reads the text, without quotes, as that same string."""
    read = as_yaml(text)
    return isinstance(read, Scalar) and read.value == text


def quoted(text: str) -> str:
    escaped = (c if c.isprintable() else f"\\U{ord(c):08x}" for c in json.dumps(text, ensure_ascii=False))
    return "".join(escaped)


def setting(tree: Tree) -> str:
    """A setting on one line, as both YAML and .eqc read it."""
    if isinstance(tree, MapTree):
        return "{" + ", ".join(f"{_word(key.text)}: {setting(value)}" for key, value in tree.entries) + "}"
    if isinstance(tree, ListTree):
        return f"[{', '.join(map(setting, tree.items))}]"
    if isinstance(tree.value, str):
        return _word(tree.value)
    return "null" if tree.value is None else tree.text


def _word(text: str) -> str:
    return text if _WORD.fullmatch(text) and is_plain(text) else quoted(text)


def is_table(tree: Tree) -> bool:
    """Whether a setting is a list that takes a line for each item."""
    return isinstance(tree, ListTree) and any(isinstance(item, MapTree) for item in tree.items)
