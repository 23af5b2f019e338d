"""`twirl(GROUP, ..., operator)`: a projection, whose basis `twirl_bases` finds once the program is whole."""

from eqc.diagnostics import EqcError
from eqc.frontend import expressions
from eqc.frontend import typecheck as tc
from eqc.frontend.names import Context
from eqc.frontend.syntax import Syntax
from eqc.ir import expressions as ex
from eqc.ir.program import reachable


def projection(syntax: Syntax, context: Context) -> ex.Expr:
    groups, written = syntax.parts[1:-1], syntax[-1]
    if not groups or any(group.kind != "name" for group in groups):
        help = "name one or more entries of 'symmetry', and then the operator"
        raise EqcError("expected twirl(GROUP, ..., operator)", syntax.span, help=help)
    declared = context.declared
    names = tuple(declared.require("symmetry", group).name for group in groups)
    for register in declared.all("register").values():
        if None in (dim.size for dim in register.dims):
            help = "write the average out, as in mean(Z(q[v]) for v in g.nodes)"
            raise EqcError(
                f"'twirl' cannot act on '{register.name}', which varies in size", syntax.span, help=help
            )
    operator = tc.operator(expressions.expression(written, context))
    for node in reachable(declared.resolved["define"], operator):
        match node:
            case ex.NamedOperator():
                context.refuse(node, "a twirled wire", "input")
            case ex.Reduce("prod", condition=ex.Expr() as choice, type=ex.OPERATOR):
                context.refuse(choice, "the factors of a twirled product", "input", "param", "measurement")
    return ex.Projection(operator, names, None, type=ex.OPERATOR, span=syntax.span)
