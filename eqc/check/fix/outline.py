"""Where the parts of a spec are written, and edits that add or remove a declaration in either spelling."""

import json
import re
from collections.abc import Iterator

from eqc.check.fix.edits import CannotWrite, Edit, insertion
from eqc.diagnostics import Source, Span
from eqc.frontend.compose import declared_name
from eqc.frontend.load import read_tree
from eqc.frontend.syntax import Syntax, parse
from eqc.frontend.tree import ListTree, MapTree, Scalar, Tree, entries

_TOKEN = re.compile(r"""#[^\n]*|"[^"\n]*"|'[^'\n]*'|\s+|.""")
_REST_OF_LINE = re.compile(r"[ \t]*(#[^\n]*)?$", re.MULTILINE)


def scalars(tree: Tree) -> Iterator[Scalar]:
    """Keys and values, in the order of the text."""
    if isinstance(tree, Scalar):
        yield tree
    else:
        for item in tree.items if isinstance(tree, ListTree) else (x for pair in tree.entries for x in pair):
            yield from scalars(item)


def statement_at(tree: Tree, span: Span) -> Syntax:
    """The statement in which the span lies."""
    for scalar in scalars(tree):
        if scalar.span.source == span.source and scalar.span.start <= span.start < scalar.span.end:
            return parse(scalar, "statement")
    raise CannotWrite


def declaration(tree: MapTree, section: str, name: str) -> tuple[Scalar, Tree]:
    return next(entry for entry in entries(tree.get(section)) if declared_name(entry[0].text) == name)


def indices_after(name: Span) -> list[Span]:
    """What stands between the commas in the brackets after a name, if there are any."""
    source, found = name.source, list[Span]()
    opening = re.compile(r"[ \t]*\[").match(source.text, name.end)
    if not opening:
        return []
    depth, own = 0, list[re.Match[str]]()
    for token in _TOKEN.finditer(source.text, opening.end()):
        if not depth and token[0] in ",]" and own:
            found.append(Span(source, own[0].start(), own[-1].end()))
            if token[0] == "]":
                return found
            own = []
        elif not token[0].isspace() and token[0][0] != "#":
            depth += (token[0] in "([") - (token[0] in ")]")
            own.append(token)
    raise CannotWrite


def reindexed(name: Span, indices: list[str]) -> Edit:
    """The edit that replaces the indices after a name. Brackets that hold a comment are left alone."""
    written, text = indices_after(name), name.source.text
    whole = Span(name.source, name.end, text.index("]", written[-1].end) + 1)
    if any(token[0] == "#" for token in _TOKEN.findall(whole.text)):
        raise CannotWrite
    comma = ", " if ", " in whole.text or "," not in whole.text else ","
    return Edit(whole, f"[{comma.join(indices)}]" if indices else "")


def new_define(source: Source, header: str, value: str) -> Edit:
    """The edit that adds a define: to the file's defines, or else after its weights."""
    tree = read_tree(source)
    defines, weights = tree.get("define"), tree.get("params")
    after = _end_of_entry(source, weights) if weights else None
    after = len(source.text.rstrip("\n")) if after is None else after
    if source.name.lower().endswith(".eqc"):
        return insertion(source, after, f"\ndefine {header} = {value}")
    in_flow = f"{json.dumps(header)}: {json.dumps(value)}"
    if defines and _is_flow(defines):
        return insertion(source, defines.span.start + 1, in_flow + (", " if entries(defines) else ""))
    if _is_flow(tree):
        return insertion(source, tree.span.start + 1, f"define: {{{in_flow}}}, ")
    entry = f"{header}: {value}"
    if title := next((key for key, _ in tree.entries if key.text == "define"), None):
        indent = _indent(defines) if defines else _indent(tree) + "  "
        return insertion(source, _end_of_line(source, title.span.end), f"\n{indent}{entry}")
    indent = _indent(weights) if weights and not _is_flow(weights) else _indent(tree) + "  "
    return insertion(source, after, f"\n\n{_indent(tree)}define:\n{indent}{entry}")


def removal(key: Scalar, value: Tree) -> Edit:
    """The edit that removes the declaration of a weight. A comment after it stays."""
    source, start, end = key.span.source, key.span.start, value.span.end
    before = source.text[:start]
    if keyword := re.search(r"\bparam\s+$", before):
        start, before = keyword.start(), before[: keyword.start()]
    if "#" in source.text[start:end]:
        raise CannotWrite
    if separator := re.compile(r"[ \t]*[,;][ \t]*|[ \t]+(?=#)").match(source.text, end):
        return Edit(Span(source, start, separator.end()), "")
    if separator := re.search(r"([,;]|\n)[ \t]*\Z", before):
        return Edit(Span(source, separator.start(), end), "")
    raise CannotWrite


def _is_flow(tree: Tree) -> bool:
    return tree.span.text.startswith("{")


def _indent(tree: Tree) -> str:
    return " " * (next(scalars(tree)).span.column - 1)


def _end_of_line(source: Source, at: int) -> int:
    return (source.text + "\n").index("\n", at)


def _end_of_entry(source: Source, tree: Tree) -> int | None:
    """The end of the line on which a section ends, or None if something else follows it there."""
    end = tree.span.end if _is_flow(tree) else len(source.text[: [*scalars(tree)][-1].span.end].rstrip())
    closed = re.compile(r"[\s\]]*\]|").match(source.text, end)
    rest = closed and _REST_OF_LINE.match(source.text, closed.end())
    return rest.end() if rest else None
