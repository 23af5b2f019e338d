"""Multiplying out constant fermionic operators, once, into their Pauli terms.

Written with `create` and `annihilate`, the Hamiltonian of H2 has a thousand terms, and 15 when collected.
"""

from dataclasses import replace

from eqc.interpret.evaluate import evaluate_operator
from eqc.interpret.operators import LADDERS, collected_terms
from eqc.interpret.scope import Scope
from eqc.ir import expressions as ex
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.nodes import Node
from eqc.ir.program import Program, reachable, rewritten
from eqc.limits import NEGLIGIBLE


def with_fermions_collected(program: Program) -> Program:
    """Each constant, Hermitian define or observable that has ladder operators becomes a literal."""
    if not any(map(_is_ladder, program.nodes())):
        return program
    defines = dict(program.defines)
    program, dependencies = replace(program, defines=defines), DependencyAnalysis(defines)

    def collected(operator: ex.Expr) -> ex.Expr:
        found = dependencies(operator)
        if operator.type != ex.OPERATOR or found.variables or found.origins != {"wire"}:
            return operator
        if not any(map(_is_ladder, reachable(defines, operator))):
            return operator
        terms = collected_terms(evaluate_operator(operator, Scope(program, {}, {})))
        least = NEGLIGIBLE * max((abs(weight) for weight, _ in terms), default=0)
        if not all(abs(weight.imag) <= least for weight, _ in terms):
            return operator
        return ex.operator_literal([(c, string) for c, string in terms if abs(c) > least], operator.span)

    def observable(node: Node) -> Node:
        return replace(node, operator=collected(node.operator)) if isinstance(node, ex.Measure) else node

    for name, value in defines.items():
        defines[name] = collected(value)
    return rewritten(program, observable)


def _is_ladder(node: Node) -> bool:
    return isinstance(node, ex.NamedOperator) and node.name in LADDERS
