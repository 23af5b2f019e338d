"""Moving a sum of expectations inside the measurement: one value has a much cheaper gradient than several."""

from collections import Counter
from dataclasses import replace

from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, rewrite
from eqc.ir.program import Program, reachable


def measurement_counts(program: Program) -> Counter[str]:
    """For each circuit that the outputs need, how many expressions measure it."""
    nodes = reachable(program.defines, *program.outputs.values())
    return Counter(node.circuit for node in nodes if isinstance(node, ex.Measure))


def pooled(program: Program) -> Program:
    """`mean(expval(Z(q[v])) for v in S)` becomes `expval(mean(Z(q[v]) for v in S))`.

    Only a circuit's sole measurement is rewritten.
    """
    counts = measurement_counts(program)

    def pool(node: Node) -> Node:
        match node:
            case ex.Reduce("sum" | "mean", body=ex.Measure(ex.NamedOperator() as operator, None) as measure):
                if counts[measure.circuit] == 1:
                    return replace(measure, operator=replace(node, body=operator, type=ex.OPERATOR))
        return node

    defines = {name: rewrite(value, pool) for name, value in program.defines.items()}
    outputs = {name: rewrite(output, pool) for name, output in program.outputs.items()}
    return replace(program, defines=defines, outputs=outputs)
