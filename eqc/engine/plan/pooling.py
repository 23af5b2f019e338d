"""Finding models that need only one expectation value, whose gradient is much cheaper than several."""

from collections.abc import Mapping
from dataclasses import replace

from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, rewrite
from eqc.ir.program import Program, reachable


def measurements(program: Program) -> int:
    """How many places in the outputs measure the state."""
    return sum(isinstance(node, ex.Measure) for node in reachable(program.defines, *program.outputs.values()))


def pooled(program: Program) -> Program:
    """`mean(expval(Z(q[v])) for v in S)` becomes `expval(mean(Z(q[v]) for v in S))`, if it stands alone."""
    if measurements(program) != 1:
        return program
    defines = {name: rewrite(value, _pooled) for name, value in program.defines.items()}
    outputs = {name: rewrite(output, _pooled) for name, output in program.outputs.items()}
    return replace(program, defines=defines, outputs=outputs)


def _pooled(node: Node) -> Node:
    match node:
        case ex.Reduce("sum" | "mean", body=ex.Measure(ex.NamedOperator() as operator, None) as measure):
            return replace(measure, operator=replace(node, body=operator, type=ex.OPERATOR))
    return node


def has_no_derivative(operator: ex.Expr, defines: Mapping[str, ex.Expr]) -> bool:
    """Whether the operator's weights depend on nothing that a caller could differentiate by."""
    return not any(
        (isinstance(node, ex.Name) and node.role in ("param", "input"))
        or (isinstance(node, ex.Feature) and node.type.kind in ("real", "complex"))
        for node in reachable(defines, operator)
    )
