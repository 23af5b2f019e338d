"""Which expressions can behave differently on rare data, and how far a sample is from making them do so."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

from eqc.check.inputs.sampling import declared_inputs
from eqc.check.inputs.watchpoints import Tap, tap, untapped
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Program, reachable

_KINKS = ("relu", "abs", "sign")
_STEPS = ("floor", "ceil", "round", "floor_divide", "remainder")
_PICKS = ("minimum", "maximum", "clip")
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def watched(program: Program) -> Callable[[Node], Node]:
    """A rewrite that taps conditions and kinks with their margins, ties, keys, products and tables."""
    vanishing = any(given.values for given in declared_inputs(program)) or any(
        isinstance(part, ex.Call)
        and (part.type.kind == "bool" or part.function in (*_KINKS, *_STEPS, *_PICKS))
        for part in program.nodes()
    )

    arguments = {
        name
        for part in walk(*program.main.statements)
        if isinstance(part, st.Block)
        for name in part.parameters
    }

    def roles(node: Node) -> set[str]:
        parts = list(reachable(program.defines, node))
        names: set[str] = {part.role for part in parts if isinstance(part, ex.Name)}
        if any(isinstance(part, ex.Feature | ex.Size) or hasattr(part, "graph") for part in parts):
            names.add("input")
        return names | {"measurement" for part in parts if type(part) is ex.Measure}

    def varies(node: Node) -> bool:
        found = roles(node)
        return bool(found & {"input", "variable"}) and "measurement" not in found

    def change(node: Node) -> Node:
        if isinstance(node, st.For) and node.keys:
            return replace(
                node, keys=tuple(replace(tap(k), watches="key") if varies(k) else k for k in node.keys)
            )
        if vanishing and (term := _term(node, varies, arguments, program)):
            return term
        changed = _tapped(node, roles)
        if not isinstance(changed, Tap) or not varies(node):
            return node
        gap = _gap(node)
        if gap is None or changed.outcome is None:
            return changed
        return replace(changed, outcome=replace(tap(changed.outcome, gap), watches="tie"))

    return change


def _term(node: Node, varies: Callable[[Node], bool], arguments: set[str], program: Program) -> Node | None:
    """A product or an extreme of numbers that may each be zero. A block's `arguments` may be anything."""
    factors: list[ex.Expr]
    if (
        isinstance(node, ex.Reduce)
        and node.reduction in ("prod", "min", "max")
        and node.type.kind != "operator"
    ):
        factors, least = [node], 1
    elif isinstance(node, ex.Call) and node.function in ("multiply", "minimum"):
        factors, least = [f for f in _chained(node, node.function) if f.type.kind != "operator"], 2
    else:
        return None
    factors = [f for f in factors if _may_vanish(f, arguments, program) and varies(f)]
    if len(factors) < least:
        return None
    if isinstance(node, ex.Reduce) and node.reduction == "max":
        count = replace(node, reduction="sum", body=_call("abs", _call("sign", node.body)), type=ex.REAL)
        return tap(node, _call("subtract", untapped(count), _real(0.5)))
    margin = _all([_switched_on(factor, program) for factor in factors])
    exact = any(isinstance(part, Tap) and part.exact for part in walk(*factors))
    if node.type.kind == "operator":
        # Only numbers can be tapped, so the operator gets a factor of 1.
        one = replace(tap(_real(1), margin), watches="term", exact=exact, span=node.span)
        return ex.Call("multiply", (node, one), type=node.type, span=node.span)
    inner = _tapped(node, lambda _: set()) if getattr(node, "function", "") == "minimum" else _as_one(node)
    assert isinstance(inner, ex.Expr)
    return replace(tap(inner, margin), watches="term", exact=exact)


def _may_vanish(expr: ex.Expr, arguments: set[str], program: Program) -> bool:
    """Whether the data can make it zero other than by accident. An entry of the weights is never zero."""
    if isinstance(expr, ex.Index) and getattr(expr.table, "role", "") == "param":
        return False
    parts = list(reachable(program.defines, expr))
    data = [
        part
        for part in parts
        if (isinstance(part, ex.Feature) and part.name not in ("source", "target"))
        or (isinstance(part, ex.Name) and (part.role == "input" or part.name in arguments))
    ]
    kinked = any(isinstance(part, ex.Call) and _tapped(part, lambda _: set()) is not part for part in parts)
    return bool(data) and (
        kinked or any(part.type.kind == "int" or getattr(part, "name", "") in arguments for part in data)
    )


def _switched_on(expr: ex.Expr, program: Program) -> ex.Expr:
    """A number that grows with each factor that stops being zero, and is positive once none is."""
    expr = untapped(expr)
    match expr:
        case ex.Name(name, "define"):
            return _switched_on(program.defines[name], program)
        case ex.Call("multiply" | "minimum" as function):
            return _all([_switched_on(factor, program) for factor in _chained(expr, function)])
        case ex.Call("number", (inner,)):
            return _switched_on(inner, program)
        case ex.Call("relu", (inner,)):
            return inner
        case ex.Reduce("prod" | "min"):
            each = _switched_on(expr.body, program)
            short = replace(expr, reduction="sum", body=_call("minimum", each, _real(0)), type=ex.REAL)
            least = replace(expr, reduction="min", body=each, type=ex.REAL)
            return _call("add", short, _call("relu", least))
    if expr.type.kind == "bool":
        # Reals that are equal have a margin of zero.
        return _call("add", _margin(expr)[0], _call("number", expr))
    return _call("subtract", _call("abs", _call("sign", expr)), _real(0.5))


def _all(margins: Sequence[ex.Expr]) -> ex.Expr:
    """The margin of a conjunction. Each part that falls short counts, so there is a slope to climb."""
    short = reduce(partial(_call, "add"), (_call("minimum", margin, _real(0)) for margin in margins))
    return _call("add", short, _call("relu", reduce(partial(_call, "minimum"), margins)))


def _chained(expr: ex.Expr, function: str) -> list[ex.Expr]:
    """The operands of `a * b * c`, or of `a and b and c`."""
    inner = expr.outcome if isinstance(expr, Tap) else expr
    if not isinstance(inner, ex.Call) or inner.function != function:
        return [expr]
    return [operand for argument in inner.arguments for operand in _chained(argument, function)]


def _as_one(node: ex.Expr) -> ex.Expr:
    """A chain without the taps of its shorter chains, which say less than that of the whole."""
    if not isinstance(node, ex.Call) or node.function not in ("multiply", "logical_and", "logical_or"):
        return node
    bare = (
        part.outcome if isinstance(part, Tap) and part.outcome and _chained(part, node.function)[1:] else part
        for part in node.arguments
    )
    return replace(node, arguments=tuple(bare))


def _gap(node: Node) -> ex.Expr | None:
    """For what jumps, a number that is zero exactly where it does."""
    if not isinstance(node, ex.Call):
        return None
    first, last = (_call("number", untapped(node.arguments[k])) for k in (0, -1))
    if node.function in _COMPARISONS:
        return _call("subtract", first, last)
    if node.function == "sign":
        return first
    if node.function in _STEPS and node.arguments[0].type.kind == "real":
        steps = _call("divide", first, last) if node.arguments[1:] else first
        steps = _call("add", steps, _real(0.5)) if node.function == "round" else steps
        return _call("subtract", steps, _call("round", steps))
    return None


def _tapped(node: Node, roles: Callable[[Node], set[str]]) -> Node:
    if isinstance(node, ex.Index) and node.type.kind in ("int", "real", "bool"):
        written_out = isinstance(node.table, ex.ArrayOf) or getattr(node.table, "role", "") == "define"
        return replace(tap(node), entries=True) if written_out and "input" not in roles(node.table) else node
    if not isinstance(node, ex.Call):
        return node
    first, last = node.arguments[0], node.arguments[-1]
    if node.type.kind == "bool":
        margin, exact = _margin(node)
        return replace(tap(_as_one(node), margin), exact=exact)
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
        wraps = _call("subtract", *(_call("abs", untapped(argument)) for argument in node.arguments))
        return tap(tap(node, wraps), _call("subtract", _call("abs", untapped(node)), _real(0.5)))
    return node


def _call(function: str, *arguments: ex.Expr) -> ex.Expr:
    return ex.Call(function, arguments, type=ex.REAL)


def _real(value: float) -> ex.Expr:
    return ex.Number(float(value), type=ex.REAL)


def _margin(condition: ex.Expr) -> tuple[ex.Expr, bool]:
    """A number that grows as the condition comes nearer to true, and whether it tests reals for equality."""
    if isinstance(condition, Tap) and not condition.entries:
        return condition.operator, condition.exact
    if not isinstance(condition, ex.Call) or condition.type.kind != "bool":
        return _call("subtract", _call("number", untapped(condition)), ex.Number(0.5, type=ex.REAL)), False
    if condition.function.startswith("logical"):
        parts = _chained(condition, condition.function) if condition.arguments[1:] else condition.arguments
        margins, exact = zip(*map(_margin, parts), strict=True)
        if condition.function == "logical_and":
            return _all(margins), any(exact)
        negated = [_call("negative", margin) for margin in margins]
        return _call("negative", _all(negated)) if negated[1:] else negated[0], any(exact)
    above = _call("subtract", *(_call("number", untapped(side)) for side in condition.arguments))
    reals = any(side.type.kind == "real" for side in condition.arguments)
    equality = condition.function in ("equal", "not_equal")
    distance = _call("abs", above) if equality else above
    margin = (
        distance
        if condition.function in ("not_equal", "greater", "greater_equal")
        else _call("negative", distance)
    )
    # Whole numbers have their boundary halfway between two of them, so that false is never a margin of zero.
    holds_at_tie = condition.function in ("equal", "less_equal", "greater_equal")
    return margin if reals else _call("add", margin, _real(0.5 if holds_at_tie else -0.5)), reals and equality


def deciding_weights(program: Program) -> set[str]:
    """Those in a key or a comparison. No gradient reaches them there, so their initial ties may last."""
    deciding: list[Node] = []
    for node in program.nodes():
        deciding += node.keys if isinstance(node, st.For) else [node] * (_gap(node) is not None)
    parts = reachable(program.defines, *deciding)
    return {part.name for part in parts if isinstance(part, ex.Name) and part.role == "param"}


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
