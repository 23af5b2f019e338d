"""Single edits of a spec's text. Whether an edit breaks a symmetry is not known here: the oracle decides."""

import re
from dataclasses import dataclass

from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.gates import GATES
from eqc.ir.nodes import walk

KINDS = ("index", "gate", "wire", "ordering", "key", "offset", "statement", "rewrite")


@dataclass(frozen=True, order=True)
class Edit:
    kind: str
    start: int
    end: int
    replacement: str

    def applied(self, text):
        return text[: self.start] + self.replacement + text[self.end :]

    def lines(self, text):
        """The lines that it writes."""
        first = text.count("\n", 0, self.start) + 1
        return range(first, first + self.replacement.count("\n") + 1)


def edits_of(program, text):
    nodes = [n for n in program.nodes() if n.span]
    makers = {ex.Index: _indices, ex.NamedOperator: _operators, ex.Measure: _readouts, st.Apply: _gates}
    makers |= {st.For: _loops, st.Evolve: _evolutions}
    found = {edit for node in nodes for edit in makers.get(type(node), lambda _: ())(node)}
    return sorted(found | set(_lines(program, text)))


def _replace(kind, node, replacement):
    return Edit(kind, node.span.start, node.span.end, replacement)


def _variables(*nodes):
    names = (
        n for n in walk(*nodes) if isinstance(n, ex.Name) and n.role == "variable" and n.type.kind == "int"
    )
    return sorted({n.span.text for n in names if n.span and n.span.text.isidentifier()})


def _indices(node):
    kind = "wire" if node.type.kind == "wire" else "index"
    for position in node.positions:
        for part in filter(lambda part: part.span and part.span != node.span, position.element):
            size, written = position.set.size, part.span.text
            yield from (_replace(kind, part, other) for other in {"0", "1", *_variables(node)} - {written})
            if size:
                yield _replace(kind, part, f"({written} + 1) % {size}")
                yield _replace(kind, part, f"{size - 1} - ({written})")


def _operators(node):
    others = {"X": "YZ", "Y": "XZ", "Z": "XN", "N": "X", "SS": ["SWAP"]}.get(node.name, ())
    yield from (Edit("gate", node.span.start, node.span.start + len(node.name), other) for other in others)
    if node.name == "SS":
        a, b = (wire.span.text for wire in node.wires)
        yield _replace("gate", node, f"(Z({a}) * Z({b}))")
        yield _replace("rewrite", node, f"(X({a}) * X({b}) + Y({b}) * Y({a}) + Z({a}) * Z({b}))")
    for name in _variables(node):
        yield _replace("offset", node, f"((1 + 1e-5 * {name}) * {node.span.text})")


def _readouts(node):
    yield _replace("rewrite", node, f"(3 * {node.span.text} / 3)")
    yield _replace("rewrite", node, f"({node.span.text} ** 2)")
    yield from (_replace("offset", node, f"({node.span.text} + 1e-6 * {v})") for v in _variables(node))


def _gates(node):
    gate, start = node.gate, node.span.start
    alike = (g for g in GATES.values() if (g.parameters, g.wires) == (gate.parameters, gate.wires))
    yield from (
        Edit("gate", start, start + len(gate.name), other.name) for other in alike if other is not gate
    )
    if len(node.wires) == 2 and node.wires[0].span.start > start:
        a, b = (wire.span for wire in node.wires)
        yield Edit("wire", a.start, b.end, f"{b.text}, {a.text}")
    for argument in node.arguments:
        written = argument.span.text
        yield _replace("offset", argument, f"{written} + 1e-6")
        yield _replace("rewrite", argument, f"-2 * ({written})")
        for name in _variables(*node.wires):
            yield _replace("offset", argument, f"{written} + 1e-6 * {name}")
            yield _replace("offset", argument, f"(1 + 1e-5 * ({name} == 1)) * ({written})")


def _evolutions(node):
    yield _replace("rewrite", node.operator, f"({node.operator.span.text}) / 2 + 0.3")


def _loops(node):
    end, name = node.binder.span.end, re.search(r"\w+", node.binder.span.text)[0]
    if node.keys:
        yield Edit("key", end, node.keys[-1].span.end, "")
        yield _replace("key", node.keys[0], name)
    else:
        yield from (Edit("ordering", end, end, f" ordered by {key}") for key in (f"-{name}", f"{name} % 2"))
        yield Edit("index", end, end, f" if {name} != 1")


def _lines(program, text):
    """Whole statements: dropped, doubled, exchanged, added, split, or wrapped in a pair of gates."""
    register = next(iter(program.registers.values()), None)
    first = register and f"{register.name}[{', '.join('0' * len(register.dims))}]"
    spans = {
        n.span for n in walk(*program.main.statements) if isinstance(n, st.Apply | st.Evolve | st.CallBlock)
    }
    for span in spans:
        start, end = text.rfind("\n", 0, span.start) + 1, text.index("\n", span.end) + 1
        line, lead = text[start:end], text[start : span.start]
        following = text[end : text.find("\n", end) + 1]
        yield from (Edit("statement", start, end, changed) for changed in ("", line + line))
        if following.startswith(lead) and not following.rstrip().endswith(":"):
            yield Edit("ordering", start, end + len(following), following + line)
        yield from (Edit("statement", start, start, f"{lead}{gate} {first}\n") for gate in ("rz(1e-6)", "h"))
        yield Edit("rewrite", start, end, f"{lead}ry(0.7) {first}\n{lead}ry(-0.7) {first}\n{line}")
        yield Edit("statement", start, end, f"{lead}rz(0.7) {first}\n{line}{lead}rz(-0.7) {first}\n")
        if split := re.match(r"heisenberg\((.*?)\) (.*)", span.text):
            three = (f"{lead}r{p}{p}(2 * ({split[1]})) {split[2]}\n" for p in "xyz")
            yield Edit("rewrite", start, end, "".join(three))
