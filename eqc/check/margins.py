"""Which expressions can behave differently on rare data, and how far a sample is from making them do so."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from eqc.check.taps import Tap, tap, untapped
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node
from eqc.ir.program import Program, reachable

_KINKS = ("relu", "abs", "sign")


def watched(program: Program) -> Callable[[Node], Node]:
    """A rewrite that taps conditions with their margins, kinks, and look-ups in constant tables."""

    def roles(node: Node) -> set[str]:
        parts = list(reachable(program.defines, node))
        names: set[str] = {part.role for part in parts if isinstance(part, ex.Name)}
        if any(isinstance(part, ex.Feature | ex.Size) or hasattr(part, "graph") for part in parts):
            names.add("input")
        return names | {"measurement" for part in parts if type(part) is ex.Measure}

    def change(node: Node) -> Node:
        changed = _tapped(node, roles)
        if changed is node:
            return node
        found = roles(node)
        return changed if found & {"input", "variable"} and "measurement" not in found else node

    return change


def _tapped(node: Node, roles: Callable[[Node], set[str]]) -> Node:
    if isinstance(node, ex.Index) and node.type.kind in ("int", "real", "bool"):
        written_out = isinstance(node.table, ex.ArrayOf) or getattr(node.table, "role", "") == "define"
        return replace(tap(node), entries=True) if written_out and "input" not in roles(node.table) else node
    if not isinstance(node, ex.Call):
        return node
    first, last = node.arguments[0], node.arguments[-1]
    if node.type.kind == "bool":
        margin, exact = _margin(node)
        return replace(tap(node, margin), exact=exact)
    if node.function in _KINKS:
        return tap(node, untapped(first))
    if node.function in ("minimum", "maximum"):
        return tap(node, _call("subtract", untapped(first), untapped(last)))
    if node.function in ("floor", "ceil", "round", "floor_divide"):
        step = untapped(last) if node.function == "floor_divide" else ex.integer(1)
        return tap(node, _call("subtract", _call("abs", untapped(first)), _call("abs", step)))
    if node.function == "clip":
        value, low, high = map(untapped, node.arguments)
        return tap(tap(node, _call("subtract", value, low)), _call("subtract", value, high))
    if node.function == "remainder":
        return tap(node, _call("subtract", _call("abs", untapped(node)), ex.Number(0.5, type=ex.REAL)))
    return node


def _call(function: str, *arguments: ex.Expr) -> ex.Expr:
    return ex.Call(function, arguments, type=ex.REAL)


def _margin(condition: ex.Expr) -> tuple[ex.Expr, bool]:
    """A number that grows as the condition comes nearer to true, and whether it tests reals for equality."""
    if isinstance(condition, Tap) and not condition.entries:
        return condition.operator, condition.exact
    if not isinstance(condition, ex.Call) or condition.type.kind != "bool":
        return _call("subtract", _call("number", untapped(condition)), ex.Number(0.5, type=ex.REAL)), False
    if condition.function.startswith("logical"):
        margins, exact = zip(*map(_margin, condition.arguments), strict=True)
        joined = {"logical_and": "minimum", "logical_or": "maximum", "logical_not": "negative"}
        return _call(joined[condition.function], *margins), any(exact)
    above = _call("subtract", *(_call("number", untapped(side)) for side in condition.arguments))
    exact_test = any(side.type.kind == "real" for side in condition.arguments)
    match condition.function:
        case "equal":
            return _call("negative", _call("abs", above)), exact_test
        case "not_equal":
            return _call("abs", above), exact_test
        case "less" | "less_equal":
            return _call("negative", above), False
    return above, False


def branches_on_measurements(program: Program) -> bool:
    """Whether an output has a condition or a kink that depends on the state."""
    parts = reachable(program.defines, *program.outputs.values())
    branches = [
        part for part in parts if isinstance(part, ex.Call) and _tapped(part, lambda _: set()) is not part
    ]
    return any(type(part) is ex.Measure for part in reachable(program.defines, *branches))


def literals_in(node: Node, program: Program) -> Iterator[float]:
    for part in reachable(program.defines, node):
        if isinstance(part, ex.Number) and abs(part.value) < 1e100:
            yield part.value
        elif isinstance(part, ex.Name) and part.role == "constant":
            yield program.constants[part.name]
