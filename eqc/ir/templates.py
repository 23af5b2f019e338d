"""Templates, which show what is written alike: `ry(w[3] * x[0]) q[2]` is `ry(?0) ?1`.

A template is a node with variables, its holes, in place of its largest parts that have a value on their own.
So nodes with equal templates can be evaluated at once, along an axis on which the holes vary.
"""

from functools import reduce
from typing import Generic, NamedTuple

from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.dependencies import bound_by
from eqc.ir.nodes import N, Node, children, with_children
from eqc.ir.sets import Set, SetArgument

_OPAQUE = (Set, ex.Binder, st.Block, ex.CircuitCall, ex.Projection, ex.Pick)
_ONE = ex.Number(1.0, type=ex.REAL)


class Template(NamedTuple, Generic[N]):
    node: N
    holes: dict[ex.Name, ex.Expr]


def template_of(node: N) -> Template[N]:
    holes: dict[int, tuple[ex.Name, ex.Expr]] = {}

    def hole(part: ex.Expr) -> ex.Name:
        # No spec can write this name. A part that stands in several places is still evaluated once.
        key = len(holes) if isinstance(part, ex.Number) else id(part)
        name = ex.Name(f"?{len(holes)}", "variable", type=part.type, span=part.span)
        return holes.setdefault(key, (name, part))[0]

    def cut(part: Node, bound: frozenset[str], is_guarded: bool) -> Node:
        if _can_be_hole(part, bound, is_guarded):
            assert isinstance(part, ex.Expr)
            return hole(part)
        return opened(part, bound, is_guarded)

    def opened(part: Node, bound: frozenset[str], is_guarded: bool) -> Node:
        # A loop that was rolled up may have the same variable as the one that will fill the holes.
        if isinstance(part, _OPAQUE) or any(name.endswith(".") for name in bound_by(part)):
            return part
        if (monomial := _monomial(part)) and _is_closed(part, bound):
            scalars, factors = monomial
            if all(_can_be_hole(each, bound, is_guarded) for each in (*scalars, *_wires(factors))):
                string = hole(reduce(_product, factors))
                return _product(hole(reduce(_product, scalars or [_ONE])), string)
        if isinstance(part, ex.Call) and part.function == "power" and part.type.kind == "operator":
            return with_children(part, lambda p: p if isinstance(p, ex.Number) else cut(p, bound, is_guarded))
        bound, is_guarded = bound.union(bound_by(part)), is_guarded or _has_condition(part)
        return with_children(part, lambda child: cut(child, bound, is_guarded))

    shape = opened(node, frozenset(), False)
    return Template(shape, dict(holes.values()))  # type: ignore[arg-type]


def _can_be_hole(node: Node, bound: frozenset[str], is_guarded: bool) -> bool:
    """Whether a node can be evaluated alone. Under a condition, only names and numbers are always defined."""
    if not isinstance(node, ex.Expr) or isinstance(node, ex.Position) or node.type.kind == "operator":
        return False
    if node.type.dims and (
        isinstance(node, ex.Name | ex.Elements) or not all(d.size for d in node.type.dims)
    ):
        return False
    return (not is_guarded or isinstance(node, ex.Number | ex.Name)) and _is_closed(node, bound)


def _is_closed(node: Node, bound: frozenset[str]) -> bool:
    """Whether a node is free of these variables, and of measurements, which are best made in one request."""
    match node:
        case ex.Name(name, "variable") | SetArgument(name):
            return name not in bound
        case ex.Measure():
            return False
        case ex.Name() | ex.Number() | ex.Position(element=(ex.Number(),)) if not bound:
            return True
    return all(_is_closed(child, bound) for child in children(node))


def _has_condition(node: Node) -> bool:
    """Whether a node masks what is inside it: by a condition, or as a loop over a set of varying size."""
    if getattr(node, "condition", None):
        return True
    return any(isinstance(child, ex.Binder) and not child.set.size for child in children(node))


def _monomial(node: Node) -> tuple[list[ex.Expr], list[ex.Expr]] | None:
    """The scalar and the Pauli factors of a node, if it is a product of such and has a Pauli."""
    if not isinstance(node, ex.Expr) or node.type != ex.OPERATOR:
        return None
    factors = factors_of(node)
    paulis = [factor for factor in factors if factor.type.kind == "operator"]
    if all(isinstance(pauli, ex.NamedOperator) and pauli.name in ("X", "Y", "Z") for pauli in paulis):
        return [factor for factor in factors if factor.type.kind != "operator"], paulis
    return None


def factors_of(expr: ex.Expr) -> list[ex.Expr]:
    """The factors of a product of operators and numbers, in order."""
    match expr:
        case ex.Call("multiply", (left, right), type=ex.OPERATOR):
            return factors_of(left) + factors_of(right)
        case ex.Call("negative", (operator,), type=ex.OPERATOR):
            return [ex.Number(-1.0, type=ex.REAL), *factors_of(operator)]
    return [expr]


def _wires(paulis: list[ex.Expr]) -> list[Node]:
    return [wire for pauli in paulis for wire in children(pauli)]


def _product(left: ex.Expr, right: ex.Expr) -> ex.Expr:
    kinds = left.type.kind, right.type.kind
    kind = ex.OPERATOR if "operator" in kinds else ex.INT if kinds == ("int", "int") else ex.REAL
    return ex.Call("multiply", (left, right), type=kind, span=right.span)
