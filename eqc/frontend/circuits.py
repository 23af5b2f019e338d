"""Resolving circuits: the main one, and each call of one that is declared under `circuits`."""

from collections.abc import Sequence
from dataclasses import replace

from eqc.diagnostics import EqcError
from eqc.frontend import statements
from eqc.frontend import typecheck as tc
from eqc.frontend.calls import require_count
from eqc.frontend.expressions import argument, expression
from eqc.frontend.names import Context, Declaration, Declarations
from eqc.frontend.syntax import Syntax, parse
from eqc.frontend.tree import MapTree, Tree
from eqc.ir import expressions as ex
from eqc.ir.program import Circuit
from eqc.ir.sets import Set
from eqc.ir.statements import Body


def main_circuit(tree: MapTree, declared: Declarations) -> Circuit:
    context = Context(declared)
    state, body = _statements(tree, context)
    context.require_own_wires(*state, *body)
    return Circuit(ex.MAIN, declared.registers_of(ex.MAIN), state, body)


def call(declaration: Declaration, syntax: Syntax, context: Context) -> ex.Expr:
    """The circuit is resolved anew for each call, since the arguments give its parameters their types."""
    name, tree, written = declaration.name, declaration.value, syntax.parts[1:]
    assert isinstance(tree, MapTree)
    require_count(syntax[0], len(written), len(declaration.parameters))
    arguments = tuple(_argument(part, context) for part in written)
    inside, parameters = statements.with_parameters(declaration, arguments, syntax.span, context)
    # What the caller has measured is a plain number here, which may set an angle.
    variables = {variable: origins - {"readout"} for variable, origins in inside.variables.items()}
    inside = replace(inside, variables=variables, circuit=name, in_state=False, may_measure=False)
    try:
        state, body = _statements(tree, inside)
        value = _value(tree.get("value") or tree, inside)
        inside.require_own_wires(*state, *body, value)
    except EqcError as error:
        # The fault may be an argument's shape.
        if arguments:
            error.add(f"in the call at {syntax.span}, {_described(declaration.parameters, arguments)}")
        raise
    registers = context.declared.registers_of(name)
    circuit = Circuit(name, registers, state, body, parameters, span=declaration.span)
    return ex.CircuitCall(circuit, arguments, value, type=ex.Type("real", value.type.dims), span=syntax.span)


def _statements(tree: MapTree, context: Context) -> tuple[Body, Body]:
    state = statements.body(tree.get("state"), replace(context, in_state=True))
    return state, statements.body(tree.get("circuit"), context)


def _argument(syntax: Syntax, context: Context) -> ex.Expr | Set:
    given = argument(syntax, context)
    if isinstance(given, ex.Expr) and given.type.kind in ("wire", "operator"):
        help = "a circuit has qubits of its own; to share gates between circuits, write a block"
        raise tc.mismatch(given, "numbers or a set as the argument of a circuit", help)
    return given


def _value(tree: Tree, context: Context) -> ex.Expr:
    value = tc.numeric(expression(parse(tree), context))
    if not context.depends_on(value, "readout"):
        help = "read its qubits with expval(...); a classical function goes under 'define'"
        raise EqcError(f"the value of '{context.circuit}' measures nothing", value.span, help=help)
    return value


def _described(parameters: Sequence[str], arguments: Sequence[ex.Expr | Set]) -> str:
    kinds = ("a set" if isinstance(value, Set) else tc.describe(value.type) for value in arguments)
    return " and ".join(f"'{name}' is {kind}" for name, kind in zip(parameters, kinds, strict=True))
