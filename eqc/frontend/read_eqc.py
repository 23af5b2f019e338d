"""An .eqc file to the tree that the same spec in YAML gives."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from eqc.diagnostics import EqcError, Source, Span, did_you_mean
from eqc.frontend.read_yaml import read_yaml
from eqc.frontend.syntax import Syntax, parse_text
from eqc.frontend.tree import ListTree, MapTree, Scalar, Tree, mapping

DECLARATIONS = {
    "const": "constants",
    "set": "sets",
    "input": "inputs",
    "symmetry": "symmetry",
    "param": "params",
    "define": "define",
    "gate": "gates",
    "block": "blocks",
    "encoding": "encodings",
    "output": "outputs",
}
"""Each keyword declares one entry of a YAML section."""
HEADERS = {"eqc": "eqc", "model": "name", "extends": "extends"}
_SECTIONS = ("qubits", "state", "circuit", "data", "train")
_REMOVABLE = (*DECLARATIONS, *_SECTIONS, "circuits")
_GENERATORS = {"generator": "generators", "algebra": "algebra"}


@dataclass(frozen=True)
class _Entry:
    """A line, or a line and the entries in its braces."""

    tokens: tuple[Syntax, ...]
    body: tuple["_Entry", ...] | None
    span: Span

    def after_keyword(self) -> "_Entry":
        if len(self.tokens) < 2:
            raise EqcError(f"something must follow '{self.tokens[0].text}'", self.tokens[0].span)
        return _Entry(self.tokens[1:], self.body, self.span)


def read_eqc(source: Source) -> Tree:
    outline = parse_text("outline", "entries", source.text, lambda start, end: Span(source, start, end))
    found: list[tuple[Scalar, Tree]] = []
    grouped: dict[str, list[_Entry]] = defaultdict(list)
    for entry in _entries(outline):
        keyword = entry.tokens[0]
        if keyword.text in HEADERS:
            found.append((_word(HEADERS[keyword.text], keyword.span), _setting(_line(entry.after_keyword()))))
        elif keyword.text in _REMOVABLE and entry.span.text.split()[1:] == ["null"]:
            section = DECLARATIONS.get(keyword.text, keyword.text)
            found.append((_word(section, keyword.span), _text(entry.tokens[1:])))
        elif keyword.text == "circuit" and len(entry.tokens) > 1:
            grouped["circuits"].append(entry.after_keyword())
        elif keyword.text in DECLARATIONS or keyword.text == "qubits":
            grouped[keyword.text].append(entry.after_keyword())
        elif keyword.text in _SECTIONS:
            read = _settings if keyword.text in ("data", "train") else _statements
            found.append((_text(entry.tokens), read(_braced(entry))))
        else:
            known = [*HEADERS, *DECLARATIONS, *_SECTIONS]
            help = did_you_mean(keyword.text, known) or f"a line starts with one of: {', '.join(known)}"
            raise EqcError(f"unknown keyword '{keyword.span.text}'", keyword.span, help=help)
    for name, group in grouped.items():
        found.append((_word(DECLARATIONS.get(name, name), group[0].span), _section(name, group)))
    return mapping(sorted(found, key=lambda entry: entry[0].span.start), outline.span)


def _entries(outline: Syntax) -> tuple[_Entry, ...]:
    return tuple(
        _Entry(part[0].parts, _entries(part[1]), part.span)
        if part.kind == "section"
        else _Entry(part.parts, None, part.span)
        for part in outline.parts
    )


def _section(keyword: str, group: list[_Entry]) -> Tree:
    if keyword == "qubits":
        return ListTree(tuple(_text(_line(entry)) for entry in group), group[0].span)
    readers = {"input": _declarations, "symmetry": _generated, "circuits": _called_circuit}
    readers |= dict.fromkeys(("block", "encoding"), _statements)
    return mapping((_assignment(entry, _text, readers.get(keyword)) for entry in group), group[0].span)


def _assignment(
    entry: _Entry,
    read_value: Callable[[tuple[Syntax, ...]], Tree],
    read_body: Callable[[_Entry], Tree] | None,
) -> tuple[Scalar, Tree]:
    """`key = value`, `key: value` or `key { ... }`."""
    if entry.body is not None and read_body:
        return _text(entry.tokens), read_body(entry)
    tokens = _line(entry)
    split = next((k for k, token in enumerate(tokens) if token.kind == "SEPARATOR"), 0)
    if not 0 < split < len(tokens) - 1:
        raise EqcError("expected 'name = value'", entry.span)
    return _text(tokens[:split]), read_value(tokens[split + 1 :])


def _declarations(entry: _Entry) -> Tree:
    return mapping((_assignment(item, _text, _declarations) for item in entry.body or ()), entry.span)


def _settings(entry: _Entry) -> Tree:
    return mapping((_assignment(item, _setting, _settings) for item in entry.body or ()), entry.span)


def _generated(entry: _Entry) -> Tree:
    found: list[tuple[Scalar, Tree]] = []
    listed: dict[str, list[Tree]] = defaultdict(list)
    for item in entry.body or ():
        if item.tokens[0].text in _GENERATORS:
            listed[_GENERATORS[item.tokens[0].text]].append(_generator(_braced(item)))
        else:
            found.append(_assignment(item, _text, _declarations))
    found += [
        (_word(key, items[0].span), ListTree(tuple(items), items[0].span)) for key, items in listed.items()
    ]
    return mapping(found, entry.span)


def _generator(entry: _Entry) -> Tree:
    parts = (
        _assignment(item, _text, _statements if item.tokens[0].text == "qubits" else _declarations)
        for item in entry.body or ()
    )
    return mapping(parts, entry.span)


def _called_circuit(entry: _Entry) -> Tree:
    """`qubits`, `state` and `circuit` as at the top of a file, and `value = ...`."""
    found: list[tuple[Scalar, Tree]] = []
    registers = []
    for item in entry.body or ():
        keyword = item.tokens[0]
        if keyword.text == "qubits":
            registers.append(item.after_keyword())
        elif keyword.text in ("state", "circuit"):
            found.append((_text(item.tokens[:1]), _statements(_braced(item))))
        elif any(token.kind == "SEPARATOR" for token in item.tokens[1:2]):
            found.append(_assignment(item, _text, None))
        else:
            help = "it holds 'qubits ...', 'state { ... }', 'circuit { ... }' and 'value = ...'"
            raise EqcError("this cannot stand directly in a circuit with a name", item.span, help=help)
    if registers:
        found.append((_word("qubits", registers[0].span), _section("qubits", registers)))
    return mapping(sorted(found, key=lambda part: part[0].span.start), entry.span)


def _statements(entry: _Entry) -> Tree:
    items = (
        _text(item.tokens)
        if item.body is None
        else MapTree(((_text(item.tokens), _statements(item)),), item.span)
        for item in entry.body or ()
    )
    return ListTree(tuple(items), entry.span)


def _line(entry: _Entry) -> tuple[Syntax, ...]:
    if entry.body is not None:
        raise EqcError("this takes no braces", entry.span)
    return entry.tokens


def _braced(entry: _Entry) -> _Entry:
    if entry.body is None or len(entry.tokens) > 1:
        raise EqcError(f"expected '{entry.tokens[0].text} {{ ... }}'", entry.span)
    return entry


def _word(text: str, span: Span) -> Scalar:
    return Scalar(text, text, span)


def _text(tokens: tuple[Syntax, ...]) -> Scalar:
    span = Span(tokens[0].span.source, tokens[0].span.start, tokens[-1].span.end)
    return Scalar(span.text, {"true": True, "false": False, "null": None}.get(span.text, span.text), span)


def _setting(tokens: tuple[Syntax, ...]) -> Tree:
    return read_yaml(tokens[0].span.source, tokens[0].span.start, tokens[-1].span.end)
