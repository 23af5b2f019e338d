"""A tree as an .eqc file."""

import re
from collections.abc import Iterable, Iterator

from eqc.frontend.format.lines import Line, render, spanning, start_of
from eqc.frontend.format.text import code, is_table, setting
from eqc.frontend.read_eqc import DECLARATIONS, HEADERS
from eqc.frontend.tree import MapTree, Scalar, Tree, entries, is_null, items, statement_entries

_KEYWORDS = {section: keyword for keyword, section in (DECLARATIONS | HEADERS).items()}
_ACTIONS = {"generators": "generator", "algebra": "algebra"}
_TYPED_OUTPUT = re.compile(r"\w+ ?=[^=]")


def to_eqc(tree: MapTree) -> str:
    return render([line for entry in tree.entries for line in _section(*entry)], tree, "    ")


def _section(key: Scalar, value: Tree) -> Iterable[Line]:
    name = key.text
    if name in HEADERS.values():
        return [] if is_null(value) else [Line(f"{_KEYWORDS[name]} {setting(value)}", spanning(key, value))]
    if is_null(value) or (name == "qubits" and not items(value)):
        return [Line(f"{_KEYWORDS.get(name, name)} null", spanning(key, value))]
    if name in ("state", "circuit"):
        return [_braces(name, key, _statements(value))]
    if name == "qubits":
        return [_line("qubits ", item, item) for item in items(value)]
    if name == "circuits":
        return [_called_circuit(*entry) for entry in entries(value)]
    if name in ("data", "train"):
        return [_braces(name, key, _settings(value))]
    return [_declaration(_KEYWORDS[name], *entry) for entry in entries(value)]


def _called_circuit(key: Scalar, tree: Tree) -> Line:
    header = f"circuit {code(key).text}"
    if is_null(tree):
        return _line(f"{header} = ", key, tree)
    lines: list[Line] = []
    for part, value in entries(tree):
        if not is_null(value):
            lines += [_line("value = ", part, value)] if part.text == "value" else _section(part, value)
    return _braces(header, key, lines)


def _declaration(keyword: str, key: Scalar, value: Tree) -> Line:
    header = f"{keyword} {code(key).text}"
    if keyword in ("block", "encoding") and not is_null(value):
        return _braces(header, key, _statements(value))
    if isinstance(value, MapTree):
        return _braces(header, key, _generators(value) if keyword == "symmetry" else _fields(value, ": "))
    is_type = keyword == "input" or (keyword == "output" and _TYPED_OUTPUT.match(code(value).text))
    return _line(header + (": " if is_type else " = "), key, value)


def _fields(tree: Tree, separator: str) -> Iterator[Line]:
    return (_field(key, value, separator) for key, value in entries(tree))


def _field(key: Scalar, value: Tree, separator: str) -> Line:
    if isinstance(value, MapTree):
        return _braces(code(key).text, key, _fields(value, separator))
    return _line(code(key).text + separator, key, value)


def _generators(group: MapTree) -> Iterator[Line]:
    for key, value in group.entries:
        if key.text not in _ACTIONS:
            yield _field(key, value, " = ")
            continue
        for action in items(value):
            parts = [
                _braces("qubits", part, _statements(given))
                if (key.text, part.text) == ("generators", "qubits") and not isinstance(given, Scalar)
                else _field(part, given, " = ")
                for part, given in entries(action)
            ]
            yield _braces(_ACTIONS[key.text], action, parts)


def _statements(tree: Tree) -> Iterator[Line]:
    for header, body in statement_entries(tree):
        if body is None:
            yield _line("", header, header)
        else:
            yield _braces(code(header).text, header, _statements(body))


def _settings(tree: Tree) -> Iterator[Line]:
    for key, value in entries(tree):
        if isinstance(value, MapTree):
            yield Line(f"{key.text} {{", key.span, list(_settings(value)), "}")
        elif is_table(value):
            rows = [Line(f"{setting(item)},", item.span) for item in items(value)]
            yield Line(f"{key.text} = [", key.span, rows, "]")
        else:
            yield Line(f"{key.text} = {setting(value)}", spanning(key, value))


def _braces(header: str, written: Tree, children: Iterable[Line]) -> Line:
    if isinstance(written, Scalar):
        return Line(f"{header} {{", written.span, list(children), "}", list(code(written).comments))
    return Line(f"{header} {{", start_of(written), list(children), "}")


def _line(lead: str, key: Tree, value: Tree) -> Line:
    written, depth, rows = code(value), 0, []
    for row in written.rows:
        depth += sum(map(row.count, "([")) - sum(map(row.count, ")]"))
        rows.append(row + (" \\" if depth <= 0 or "'" in written.text or '"' in written.text else ""))
    comments = (() if key is value else code(key).comments) + written.comments
    return Line(lead + "\n".join([*rows[:-1], written.rows[-1]]), spanning(key, value), above=list(comments))
