"""Resolving a validated tree to a Program: declaring every name, then resolving each declaration."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from eqc import limits
from eqc.diagnostics import EqcError
from eqc.frontend import circuits, claims, declarations, own_gates, statements
from eqc.frontend import typecheck as tc
from eqc.frontend.expressions import expression
from eqc.frontend.index_sets import labels_in
from eqc.frontend.names import Context, Declaration, Declarations
from eqc.frontend.syntax import Syntax, parse
from eqc.frontend.tree import MapTree, Tree, entries, items
from eqc.ir.expressions import MAIN, Expr
from eqc.ir.program import Program
from eqc.ir.statements import Body

_SECTIONS = {
    "constants": "constant",
    "sets": "set",
    "inputs": "input",
    "symmetry": "symmetry",
    "params": "param",
    "define": "define",
    "gates": "gate",
    "blocks": "block",
    "encodings": "encoding",
    "circuits": "circuit",
    "outputs": "output",
}
_RESOLVERS = {
    "constant": declarations.constant,
    "set": declarations.named_set,
    "input": declarations.model_input,
    "register": declarations.register,
    "symmetry": claims.symmetry,
    "param": declarations.param,
    "define": declarations.define,
    "gate": own_gates.gate,
    "output": declarations.output,
}


def resolve_program(tree: MapTree, name: str) -> Program:
    with _bounded_depth(tree):
        declared = _declare(tree)
        found = {kind: declared.all(kind) for kind in _RESOLVERS}
        main = circuits.main_circuit(tree, declared)
        return Program(
            name=name,
            constants=found["constant"],
            sets=found["set"],
            inputs=found["input"],
            symmetries=found["symmetry"],
            params=found["param"],
            defines=declared.resolved["define"],
            circuits={MAIN: main},
            outputs=found["output"],
            called={name: declared.registers_of(name) for name in declared.names("circuit")},
        )


def resolve_expression(tree: MapTree, written: Tree, names: Mapping[str, Expr], circuit: str = MAIN) -> Expr:
    with _bounded_depth(written):
        return tc.numeric(expression(parse(written), Context(_declare(tree), locals=names, circuit=circuit)))


def resolve_state(tree: MapTree, written: Tree | None, circuit: str) -> Body:
    """Statements that are not in the spec, as the `state` of one of its circuits."""
    return statements.body(written, Context(_declare(tree), in_state=True, circuit=circuit))


@contextmanager
def _bounded_depth(tree: Tree) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        title = f"names, calls and expressions nest too deeply; the limit is {limits.NESTING} levels"
        raise EqcError(title, tree.span) from None


def _declare(tree: MapTree) -> Declarations:
    declared = Declarations(_RESOLVERS, circuits.call)
    for section, content in tree.entries:
        if section.text == "qubits":
            _declare_registers(content, MAIN, declared)
        elif section.text in _SECTIONS:
            for key, value in entries(content):
                declared.add(_declaration(_SECTIONS[section.text], parse(key), value))
    for circuit in declared.of_kind("circuit"):
        _declare_circuit(circuit, declared)
    for syntax in _type_syntax(declared):
        for part in syntax.descendants():
            declared.labels.update(labels_in(part, Context(declared)) or ())
    # These are resolved at each call, but their syntax must be right even if nothing calls them.
    for function in declared.of_kind("function"):
        parse(function.value)
    for block in declared.of_kind("block", "encoding"):
        _parse_all(block.value)
    return declared


def _declare_registers(tree: Tree | None, circuit: str, declared: Declarations) -> None:
    for item in items(tree):
        for header in parse(item, "registers").parts:
            declared.add(replace(_declaration("register", header, item), circuit=circuit))


def _declare_circuit(circuit: Declaration, declared: Declarations) -> None:
    name, tree = circuit.name, circuit.value
    assert isinstance(tree, MapTree)
    if name == MAIN:
        raise EqcError(f"'{MAIN}' is the name of the main circuit", circuit.span)
    if block := declared.find(name, "block"):
        raise EqcError(f"'{name}' is declared twice", circuit.span, f"as a block on line {block.span.line}")
    _declare_registers(tree.get("qubits"), name, declared)
    for register in declared.of_kind("register"):
        if register.circuit == name and register.name in circuit.parameters:
            raise EqcError(f"'{register.name}' is already an argument of '{name}'", register.span)
    # Like a block, it is resolved at each call.
    parse(tree.get("value"))
    for part in ("state", "circuit"):
        _parse_all(tree.get(part))


def _parse_all(body: Tree | None) -> None:
    for _, under in statements.lines(body):
        _parse_all(under)


def _type_syntax(declared: Declarations) -> Iterator[Syntax]:
    """Every place that can introduce labels."""
    yield from (parse(declaration.value) for declaration in declared.of_kind("set"))
    for declaration in declared.of_kind("input"):
        tree = declaration.value
        features = [value for _, part in entries(tree) for _, value in entries(part)]
        for value in features if isinstance(tree, MapTree) else [tree]:
            yield parse(value, "input_type")


def _declaration(kind: str, header: Syntax, value: Tree) -> Declaration:
    plain = Declaration(kind, header.head, header, value)
    if header.kind == "name":
        return plain
    may_have_axes = kind in ("register", "param", "define", "output")
    if may_have_axes and header.kind == "index" and header[0].kind == "name":
        return replace(plain, name=header[0].head, indices=header.parts[1:])
    if header.kind == "call" and kind in ("define", "block", "encoding", "circuit"):
        names = tuple(part.head for part in header.parts[1:] if part.kind == "name")
        if len(set(names)) != len(header.parts) - 1:
            raise EqcError("the arguments must be distinct names", header.span)
        return replace(plain, kind="function" if kind == "define" else kind, parameters=names)
    help = "an input's axes go with its type, as in 'x: real[S]'" if kind == "input" else ""
    help = own_gates.WITH_AN_ANGLE if kind == "gate" else help
    raise EqcError(f"this is not a valid name for this {kind}", header.span, help=help)
