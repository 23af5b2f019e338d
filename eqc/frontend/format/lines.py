"""The lines of a formatted spec, and the comments of the original put back around them."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from eqc.diagnostics import Span
from eqc.frontend.tree import ListTree, MapTree, Scalar, Tree

_COMMENT_OR_BLANK = re.compile(r"#.*|^[^\S\n]*\n", re.MULTILINE)
_BLOCK_SCALAR_HEADER = re.compile(r"(?:[&!]\S+\s+)*[|>][-+0-9]*")


@dataclass
class Line:
    """One entry and those under it. `text` has a newline wherever the entry goes on."""

    text: str
    origin: Span
    """Where the original has this line's content."""
    children: list["Line"] = field(default_factory=list)
    closer: str = ""
    above: list[str] = field(default_factory=list)
    """Comments, with "" for a blank line."""
    beside: str = ""


def spanning(first: Tree, last: Tree) -> Span:
    # A YAML block takes in the blank lines after it, and an alias points back to its anchor.
    end = last.span.start + len(last.span.text.rstrip())
    return Span(first.span.source, first.span.start, end if first is last else max(first.span.end, end))


def start_of(tree: Tree) -> Span:
    """The origin of a line that only opens what follows."""
    return Span(tree.span.source, tree.span.start, tree.span.start)


def is_written(key: Scalar, value: Tree) -> bool:
    """False for a key that .eqc only implies, such as a section's. It has the span of its first entry."""
    return key.span != value.span


def render(lines: list[Line], original: MapTree, indent: str) -> str:
    footer = _attach_comments(sorted(_descendants(lines), key=lambda line: line.origin.start), original)
    text = "\n".join([*_rows(lines, "", indent), *footer])
    return re.sub(r"\n{3,}", "\n\n", text).strip("\n") + "\n"


def _descendants(lines: Iterable[Line]) -> Iterator[Line]:
    for line in lines:
        yield line
        yield from _descendants(line.children)


def _attach_comments(lines: list[Line], original: MapTree) -> list[str]:
    """Give each comment to the entry that it stands in, beside or above. Returns those after the last."""
    text, starts = original.span.source.text, [line.origin.start for line in lines]
    inner = [line.above for line in lines]
    for line in lines:
        line.above = []
    footer: list[str] = []
    for found in _COMMENT_OR_BLANK.finditer(_without_scalars(original)):
        at, comment = found.start(), text[found.start() : found.end()].strip()
        following = bisect_right(starts, at)
        before = lines[following - 1] if following else None
        if before and at < before.origin.end:
            before.above += [comment] if comment else []
        elif before and comment and "\n" not in text[before.origin.end : at]:
            before.beside = comment
        else:
            (lines[following].above if following < len(lines) else footer).append(comment)
    for line, comments in zip(lines, inner, strict=True):
        line.above += comments
    return footer


def _without_scalars(tree: MapTree) -> str:
    """The source with its scalars blotted out, so that every # left starts a comment."""
    characters = list(tree.span.source.text)
    for scalar in _scalars(tree):
        written = scalar.span.text
        skipped = written.find("\n") + 1 if _BLOCK_SCALAR_HEADER.match(written) else 0
        start, end = scalar.span.start + skipped, scalar.span.start + len(written.rstrip())
        characters[start:end] = "_" * (end - start)
    return "".join(characters)


def _scalars(tree: Tree) -> Iterator[Scalar]:
    if isinstance(tree, Scalar):
        yield tree
    elif isinstance(tree, ListTree):
        for item in tree.items:
            yield from _scalars(item)
    else:
        for key, value in tree.entries:
            yield from [key] if is_written(key, value) else []
            yield from _scalars(value)


def _rows(lines: Iterable[Line], margin: str, indent: str) -> Iterator[str]:
    for line in lines:
        first, *rest = line.text.split("\n")
        # The entries of a YAML item start past its dash.
        inside = margin + indent + ("  " if first.startswith(("- ", "  ")) else "")
        yield from (comment and margin + comment for comment in line.above)
        if rest and line.beside:
            yield margin + line.beside
        yield margin + first + (f"  {line.beside}" if line.beside and not rest else "")
        yield from (inside + row for row in rest)
        yield from _rows(line.children, inside, indent)
        if line.closer:
            yield margin + line.closer
