"""Arithmetic whose result is an operator."""

from collections.abc import Callable
from functools import reduce

from eqc.interpret import operators
from eqc.interpret.operators import Operator
from eqc.interpret.scope import Value
from eqc.interpret.tensor import Tensor, constant
from eqc.ir import expressions as ex


def as_operator(value: Value) -> Operator:
    """A number is that multiple of the identity."""
    return value if isinstance(value, Operator) else operators.identity().scaled(value)


def operator_call(expr: ex.Call, value_of: Callable[[ex.Expr], Value]) -> Operator:
    def number(argument: ex.Expr) -> Tensor:
        value = value_of(argument)
        assert isinstance(value, Tensor)
        return value

    first, last = expr.arguments[0], expr.arguments[-1]
    if expr.function == "multiply" and first.type.kind != "operator":
        first, last = last, first
    operator = as_operator(value_of(first))
    match expr.function:
        case "negative":
            return operator.scaled(constant(-1.0))
        case "dagger":
            return operator.dagger()
        case "add":
            return operator + as_operator(value_of(last))
        case "subtract":
            return operator + as_operator(value_of(last)).scaled(constant(-1.0))
        case "divide":
            return operator.scaled(number(ex.Call("divide", (ex.integer(1), last), type=ex.REAL)))
        case "power":
            factors = [operator] * int(number(last).data)
            return reduce(Operator.__mul__, factors, operators.identity())
    factor = value_of(last)
    return operator * factor if isinstance(factor, Operator) else operator.scaled(factor)
