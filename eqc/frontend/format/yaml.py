"""A tree as a YAML file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from eqc.diagnostics import EqcError
from eqc.frontend.format.lines import Line, is_written, render, spanning, start_of
from eqc.frontend.format.text import as_yaml, code, is_plain, is_table, quoted, setting
from eqc.frontend.read_eqc import HEADERS
from eqc.frontend.tree import ListTree, MapTree, Scalar, Tree, entries, is_null, items, statement_entries

FormatEntry = Callable[[Scalar, Tree], Line]


def to_yaml(tree: MapTree) -> str:
    return render([_section(*entry) for entry in tree.entries], tree, "  ")


def _section(key: Scalar, value: Tree) -> Line:
    if key.text in ("data", "train", *HEADERS.values()):
        return _setting(key, value)
    if key.text in ("state", "circuit"):
        return _body(key, value)
    if key.text == "qubits" and len(items(value)) > 1:
        return _opening(key, value, [_line("- ", item, item) for item in items(value)], "[]")
    if key.text == "qubits" and items(value):
        return _line("qubits: ", key, items(value)[0])
    inside = {"blocks": _body, "encodings": _body, "symmetry": _claim, "circuits": _called_circuit}
    return _entry(key, value, inside.get(key.text, _entry))


def _called_circuit(key: Scalar, value: Tree) -> Line:
    return _entry(key, value, _section)


def _entry(key: Scalar, value: Tree, inside: FormatEntry | None = None) -> Line:
    if isinstance(value, MapTree):
        return _opening(key, value, [(inside or _entry)(*entry) for entry in value.entries], "{}")
    return _line(f"{_string(code(key).text)}: ", key, value)


def _claim(key: Scalar, value: Tree) -> Line:
    return _entry(key, value, _actions)


def _actions(key: Scalar, value: Tree) -> Line:
    if not isinstance(value, ListTree):
        return _entry(key, value)

    def part(name: Scalar, given: Tree) -> Line:
        has_body = (key.text, name.text) == ("generators", "qubits") and not isinstance(given, Scalar)
        return (_body if has_body else _entry)(name, given)

    return _opening(key, value, [line for action in value.items for line in _item(action, part)], "[]")


def _item(tree: Tree, write: FormatEntry) -> Iterator[Line]:
    """A mapping as an item of a list."""
    lines = [write(*entry) for entry in entries(tree)] or [Line("{}", tree.span)]
    for k, line in enumerate(lines):
        yield replace(line, text=("  " if k else "- ") + line.text)


def _body(key: Scalar, value: Tree) -> Line:
    if is_null(value):
        return _entry(key, value)
    if code(key).text.startswith("edu "):
        parts = [entry for item in items(value) for entry in entries(item)]
        if len(parts) == len(list(_statements(value))):
            return _opening(key, value, [_body(*part) for part in parts], "[]")
    return _opening(key, value, _statements(value), "[]")


def _statements(tree: Tree) -> Iterator[Line]:
    for header, body in statement_entries(tree):
        line = _line("", header, header) if body is None else _body(header, body)
        yield replace(line, text=f"- {line.text}")


def _setting(key: Scalar, value: Tree) -> Line:
    name = _string(key.text)
    if entries(value):
        return Line(f"{name}:", key.span, [_setting(*entry) for entry in entries(value)])
    if is_table(value):
        rows = (
            _item(item, _setting) if isinstance(item, MapTree) else [Line(f"- {setting(item)}", item.span)]
            for item in items(value)
        )
        return Line(f"{name}:", key.span, [line for row in rows for line in row])
    text = (
        _string(value.text) if isinstance(value, Scalar) and isinstance(value.value, str) else setting(value)
    )
    return Line(f"{name}: {text}", spanning(key, value))


def _opening(key: Scalar, value: Tree, children: Iterable[Line], empty: str) -> Line:
    header, under = code(key), list(children)
    text = f"{_string(header.text)}:" + ("" if under else f" {empty}")
    return Line(
        text, key.span if is_written(key, value) else start_of(key), under, above=list(header.comments)
    )


def _string(text: str) -> str:
    return text if is_plain(text) else quoted(text)


def _line(lead: str, key: Tree, value: Tree) -> Line:
    written = code(value)
    if len(written.rows) > 1:
        text = "\n".join([">-", *written.rows])
    else:
        text = written.text if _reads_back(written.text) else quoted(written.text)
    comments = (() if key is value else code(key).comments) + written.comments
    return Line(lead + text, spanning(key, value), above=list(comments))


def _reads_back(text: str) -> bool:
    """Whether the text needs no quotes. A list that YAML splits at the right places does not."""
    read = as_yaml(text)
    try:
        return read is not None and not _has_mapping(read) and code(read).text == text
    except EqcError:
        return False


def _has_mapping(tree: Tree) -> bool:
    return any(map(_has_mapping, tree.items)) if isinstance(tree, ListTree) else isinstance(tree, MapTree)
