"""The value of one of Qiskit's classical expressions, registers or bits."""

import operator
from collections.abc import Callable
from typing import Any

from qiskit.circuit import ClassicalRegister, Clbit
from qiskit.circuit.classical import expr, types

from eqc.diagnostics import EqcError

_BINARY: dict[str, Callable[[int, int], int]] = {
    "BIT_AND": operator.and_,
    "BIT_OR": operator.or_,
    "BIT_XOR": operator.xor,
    "LOGIC_AND": operator.and_,
    "LOGIC_OR": operator.or_,
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
    "SHIFT_LEFT": operator.lshift,
    "SHIFT_RIGHT": operator.rshift,
}


def evaluated(node: Any, bit: Callable[[Any], int]) -> int:
    """The node's value, where `bit` gives that of each bit. A pair (a, b) is the condition a == b."""
    match node:
        case Clbit():
            return bit(node)
        case ClassicalRegister():
            return sum(bit(each) << k for k, each in enumerate(node))
        case (target, value):
            return int(evaluated(target, bit) == value)
        case expr.Var(var=Clbit() | ClassicalRegister()):
            return evaluated(node.var, bit)
        case expr.Value():
            return int(node.value)
        case expr.Index():
            return evaluated(node.target, bit) >> evaluated(node.index, bit) & 1
        case expr.Cast():
            return _cast(evaluated(node.operand, bit), node.type)
        case expr.Unary() if node.op in (expr.Unary.Op.BIT_NOT, expr.Unary.Op.LOGIC_NOT):
            return ~evaluated(node.operand, bit) & ((1 << int(getattr(node.type, "width", 1))) - 1)
        case expr.Binary() if node.op.name in _BINARY:
            value = _BINARY[node.op.name](evaluated(node.left, bit), evaluated(node.right, bit))
            return _cast(value, node.type)
    raise EqcError(f"the condition {node} cannot be checked", help="write it in terms of measured bits")


def bits_in(node: Any) -> list[Any]:
    asked: list[Any] = []

    def bit(which: Any) -> int:
        asked.append(which)
        return 0

    evaluated(node, bit)
    return asked


def _cast(value: int, kind: Any) -> int:
    return int(value % 2**kind.width if kind.kind is types.Uint else bool(value))
