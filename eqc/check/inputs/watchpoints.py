"""The expressions at which a model can behave differently on rare inputs, and how near a sample comes.

Nearness is the branch distance of search-based software testing, with a sign: it is positive once the branch
is taken, and grows as the sample comes nearer. For `a > b` it is a - b.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from math import prod
from typing import Literal

import numpy as np

from eqc.check.observing import Trace
from eqc.interpret.tensor import Tensor, combine, constant, where
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.dependencies import INPUTS, DependencyAnalysis, Origin
from eqc.ir.nodes import Node
from eqc.ir.program import Program, reachable
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.batches import declared_inputs

TABLE_ENTRIES = 400
"""Random samples are trusted to meet each entry of a table up to this size."""

Formula = Callable[..., Array]
"""Of a call's arguments."""

COMPARISONS: Mapping[str, Formula] = {
    "greater": lambda a, b: a - b,
    "greater_equal": lambda a, b: a - b,
    "less": lambda a, b: b - a,
    "less_equal": lambda a, b: b - a,
    "not_equal": lambda a, b: abs(a - b),
    "equal": lambda a, b: -abs(a - b),
}

KINKS: Mapping[str, Sequence[Formula]] = {
    "relu": (lambda x: x,),
    "abs": (lambda x: x,),
    "sign": (lambda x: x,),
    "floor": (lambda x: abs(x) - 1,),
    "ceil": (lambda x: abs(x) - 1,),
    "round": (lambda x: abs(x) - 1,),
    "minimum": (lambda a, b: a - b,),
    "maximum": (lambda a, b: a - b,),
    "clip": (lambda x, low, _: x - low, lambda x, _, high: x - high),
    "floor_divide": (lambda a, b: abs(a) - abs(b),),
    "remainder": (lambda a, b: abs(a) - abs(b), lambda a, b: abs(a % b) - 0.5),
}
"""Piecewise functions, each with the numbers whose signs say which piece applies."""
SATURATING: Mapping[str, Formula] = {
    **dict.fromkeys(("sigmoid", "tanh", "softplus", "silu"), np.positive),
    "exp": lambda x: 5 - abs(x),
}
"""Smooth functions that are flat far to one side of zero. On its other side, `exp` soon grows too large."""
_FAR = 4

STEPS: Mapping[str, Formula] = {
    "floor": lambda x: x - np.round(x),
    "ceil": lambda x: x - np.round(x),
    "floor_divide": lambda a, b: a / b - np.round(a / b),
    "remainder": lambda a, b: a / b - np.round(a / b),
    "round": lambda x: x + 0.5 - np.round(x + 0.5),
}
_SIDES_APART: Mapping[str, Formula] = dict.fromkeys(COMPARISONS, np.subtract)
JUMPS: Mapping[str, Formula] = {**_SIDES_APART, **STEPS, "sign": np.positive}
"""Discontinuous functions, each with a number that is zero exactly where it jumps."""


@dataclass(frozen=True, eq=False)
class Watchpoint:
    """The search wants samples for each outcome of its kind:

    condition  true, and false. `read` gives the branch distance.
    kink       each sign of what `read` gives.
    product    nonzero, which it is where `read` gives a positive number.
    jump       a tie, where `read` gives zero.
    key        a tie, where `read` gives two iterations of a loop the same value.
    table      each value that `read` gives.
    """

    expr: ex.Expr
    kind: Literal["condition", "kink", "product", "jump", "key", "table"]
    read: Callable[[Trace], Tensor]


def watchpoints(program: Program) -> list[Watchpoint]:
    """Those that may depend on the sample, and do not depend on a measurement."""
    finder, found = _Finder(program), []
    for node in {id(node): node for node in program.nodes()}.values():
        if isinstance(node, st.For):
            found += [_of_value(key, "key") for key in node.keys if finder.varies(key)]
        elif isinstance(node, ex.Call | ex.Reduce | ex.Index):
            found += finder.at(node)
    return found


def _of_value(expr: ex.Expr, kind: Literal["key", "table"]) -> Watchpoint:
    return Watchpoint(expr, kind, lambda trace: trace.apply(lambda value: value, expr))


def _of_arguments(call: ex.Call, kind: Literal["kink", "jump"], formula: Formula) -> Watchpoint:
    return Watchpoint(call, kind, lambda trace: trace.apply(formula, *call.arguments))


class _Finder:
    """It must see each expression before its operands."""

    def __init__(self, program: Program) -> None:
        self.program, self.dependencies = program, DependencyAnalysis(program.defines)
        self._links: set[int] = set()
        """The `a and b` in `a and b and c`, and the same in products. They say less than the whole."""

    def varies(self, expr: ex.Expr) -> bool:
        depends = self.dependencies(expr)
        return (depends.on(*INPUTS) or bool(depends.variables)) and not depends.on("measurement")

    def at(self, expr: ex.Call | ex.Reduce | ex.Index) -> Iterator[Watchpoint]:
        whole = self._product(expr)
        if self.varies(expr):
            if isinstance(expr, ex.Index) and self._is_constant_table(expr):
                yield _of_value(expr, "table")
                if not expr.type.dims and prod(at.set.size or 0 for at in expr.positions) > TABLE_ENTRIES:
                    yield Watchpoint(expr, "kink", partial(_to_rarest_entry, expr))
            elif isinstance(expr, ex.Reduce) and expr.condition and expr.reduction in ("mean", "min", "max"):
                # These jump to zero where their filter lets nothing through.
                yield Watchpoint(expr, "kink", partial(_to_any_nonzero, expr, expr.condition))
            elif isinstance(expr, ex.Call):
                if expr.type.kind == "bool":
                    whole = Watchpoint(expr, "condition", partial(_to_true, expr))
                yield from (_of_arguments(expr, "kink", formula) for formula in KINKS.get(expr.function, ()))
                if self._is_smooth_step(expr):
                    yield _of_arguments(expr, "kink", SATURATING[expr.function])
                if _jumps(expr):
                    yield _of_arguments(expr, "jump", JUMPS[expr.function])
        if whole and id(expr) not in self._links:
            yield whole
        if whole and isinstance(expr, ex.Call) and expr.function in ("multiply", "logical_and", "logical_or"):
            self._links |= {id(part) for part in expr.arguments if _operands(part, expr.function)[1:]}

    def _is_smooth_step(self, call: ex.Call) -> bool:
        """Such as `sigmoid(10 * (x - 20))`. A network's activations and radial basis functions are not."""
        excluded: tuple[Origin, ...] = ("weight", "real input") if call.function == "exp" else ("weight",)
        if call.function not in SATURATING or self.dependencies(call).on(*excluded):
            return False
        return any(abs(value) > _FAR for value in literals_in(call, self.program))

    def _is_constant_table(self, look_up: ex.Index) -> bool:
        table = look_up.table
        written_out = isinstance(table, ex.ArrayOf) or (isinstance(table, ex.Name) and table.role == "define")
        numeric = look_up.type.kind in ("int", "real", "bool")
        return written_out and numeric and not self.dependencies(table).on(*INPUTS)

    def _product(self, expr: ex.Expr) -> Watchpoint | None:
        """A product or an extreme of numbers that may each be zero."""
        if isinstance(expr, ex.Reduce) and expr.reduction not in ("sum", "mean") and self._may_vanish(expr):
            if expr.reduction == "max":
                return Watchpoint(expr, "kink", partial(_to_any_nonzero, expr, expr.body))
            return Watchpoint(expr, "product", partial(_to_nonzero, [expr]))
        if isinstance(expr, ex.Call) and expr.function in ("multiply", "minimum"):
            factors = list(filter(self._may_vanish, _operands(expr, expr.function)))
            if len(factors) > 1:
                return Watchpoint(expr, "product", partial(_to_nonzero, factors))
        return None

    def _may_vanish(self, expr: ex.Expr) -> bool:
        """Whether the data can make it zero other than by accident. An entry of the weights is never zero."""
        is_weight = isinstance(expr, ex.Index) and getattr(expr.table, "role", "") == "param"
        if is_weight or expr.type.kind == "operator" or not self.varies(expr):
            return False
        depends = self.dependencies(expr)
        if depends.on("discrete input") or depends.variables & self._vanishing_arguments:
            return True
        return depends.on("real input") and any(map(_branches, reachable(self.program.defines, expr)))

    @cached_property
    def _vanishing_arguments(self) -> set[str]:
        """A block may be given any number of the model, and so a zero if the model can make one."""
        nodes = list(self.program.nodes())
        if any(given.values for given in declared_inputs(self.program)) or any(map(_branches, nodes)):
            return {name for node in nodes if isinstance(node, st.Block) for name in node.parameters}
        return set()


def _branches(node: Node) -> bool:
    return isinstance(node, ex.Call) and (node.type.kind == "bool" or node.function in KINKS)


def _jumps(node: Node) -> bool:
    """Steps of whole numbers are left out, since their remainders are watched as kinks."""
    if not isinstance(node, ex.Call) or node.function not in JUMPS:
        return False
    return node.function not in STEPS or node.arguments[0].type.kind == "real"


def tests_equal_reals(expr: ex.Expr, program: Program) -> bool:
    """Whether it may hold only at exact values, which no random step would hit."""
    return any(
        isinstance(node, ex.Call)
        and node.function in ("equal", "not_equal")
        and any(side.type.kind == "real" for side in node.arguments)
        for node in reachable(program.defines, expr)
    )


def literals_in(expr: ex.Expr, program: Program) -> Iterator[float]:
    for node in reachable(program.defines, expr):
        if isinstance(node, ex.Number) and abs(node.value) < 1e100:
            yield node.value
        elif isinstance(node, ex.Name) and node.role == "constant":
            yield program.constants[node.name]


def counts_edges(expr: ex.Expr, program: Program) -> bool:
    """Whether it takes the number of edges, or a sum over them such as a degree."""
    nodes = reachable(program.defines, expr)
    sets = (node.set for node in nodes if isinstance(node, ex.Size | ex.Binder))
    return any(isinstance(items, GraphSet) and items.part != "nodes" for items in sets)


def deciding_weights(program: Program) -> frozenset[str]:
    """Those in a key or a comparison. No gradient reaches them there, so their initial ties may last."""
    keys = [key for node in program.nodes() if isinstance(node, st.For) for key in node.keys]
    depends = DependencyAnalysis(program.defines)(*keys, *filter(_jumps, program.nodes()))
    return depends.names.intersection(program.params)


def branches_on_measurements(program: Program) -> bool:
    """Whether an output has a condition or a kink that depends on the state."""
    branches = filter(_branches, reachable(program.defines, *program.outputs.values()))
    return DependencyAnalysis(program.defines)(*branches).on("measurement")


def _operands(expr: ex.Expr, function: str) -> list[ex.Expr]:
    """Those of `a * b * c`, or of `a and b and c`."""
    if not isinstance(expr, ex.Call) or expr.function != function:
        return [expr]
    return [operand for argument in expr.arguments for operand in _operands(argument, function)]


def _to_true(condition: ex.Expr, trace: Trace) -> Tensor:
    match condition:
        case ex.Name(name, "define"):
            return _to_true(trace.scope(condition).program.defines[name], trace)
        case ex.Call("logical_not", (inner,)):
            return _negated(_to_true(inner, trace))
        case ex.Call("logical_and"):
            return _to_all([_to_true(part, trace) for part in _operands(condition, "logical_and")])
        case ex.Call("logical_or"):
            to_false = [_negated(_to_true(part, trace)) for part in _operands(condition, "logical_or")]
            return _negated(_to_all(to_false))
        case ex.Call(function, sides) if function in COMPARISONS:
            # Between whole numbers the boundary lies halfway, so that the distance is never zero.
            half = 0.5 if function in ("equal", "less_equal", "greater_equal") else -0.5
            offset = 0.0 if any(side.type.kind == "real" for side in sides) else half
            distance = trace.apply(lambda a, b: COMPARISONS[function](a, b) + offset, *sides)
            if not _is_product(sides[0], trace.scope(condition).program):
                return distance
            # A product stays zero until its last factor is on, so the factors must give the slope.
            factors = _factor_to_nonzero(sides[0], trace)
            return combine(lambda _, own, more: own + (own < 0) * np.minimum(more, 0), distance, factors)
    return trace.apply(lambda holds: holds - 0.5, condition)


def _is_product(expr: ex.Expr, program: Program) -> bool:
    if isinstance(expr, ex.Name) and expr.role == "define":
        return _is_product(program.defines[expr.name], program)
    return isinstance(expr, ex.Reduce) and expr.reduction == "prod"


def _to_nonzero(factors: Sequence[ex.Expr], trace: Trace) -> Tensor:
    """Positive once none of the factors is zero."""
    return _to_all([_factor_to_nonzero(factor, trace) for factor in factors])


def _to_any_nonzero(terms: ex.Reduce, part: ex.Expr, trace: Trace) -> Tensor:
    """Positive once the `part` of a reduction, its body or its filter, is nonzero in some iteration."""
    nonzero = trace.apply(lambda term: abs(np.sign(term)), part)
    return _reduced(lambda each, axes: each.sum(axes) - 0.5, nonzero, 0.0, terms, trace)


def _to_rarest_entry(look_up: ex.Index, trace: Trace) -> Tensor:
    """Positive at the first entry that has the table's rarest value."""
    table = trace.value(look_up.table)
    if table.axes:
        return constant(0.0)
    _, firsts, counts = np.unique(table.data, return_index=True, return_counts=True)
    rarest = np.unravel_index(firsts[counts.argmin()], table.shape)
    target = np.hstack([at.set.elements[k] for at, k in zip(look_up.positions, rarest, strict=True)])
    indices = (index for at in look_up.positions for index in at.element)
    return trace.apply(lambda *own: 0.5 - sum(map(abs, map(np.subtract, own, target))), *indices)


def _factor_to_nonzero(factor: ex.Expr, trace: Trace) -> Tensor:
    match factor:
        case ex.Name(name, "define"):
            return _factor_to_nonzero(trace.scope(factor).program.defines[name], trace)
        case ex.Call("multiply" | "minimum" as function):
            return _to_nonzero(_operands(factor, function), trace)
        case ex.Call("number", (inner,)):
            return _factor_to_nonzero(inner, trace)
        case ex.Call("relu", (inner,)):
            return trace.value(inner)
        case ex.Reduce("prod" | "min"):
            return _reduced(_conjunction_along, _factor_to_nonzero(factor.body, trace), np.inf, factor, trace)
    if factor.type.kind == "bool":
        # Reals that are equal are at a distance of zero, although their condition holds.
        return combine(lambda _, near, holds: near + holds, _to_true(factor, trace), trace.value(factor))
    return trace.apply(lambda value: abs(np.sign(value)) - 0.5, factor)


def _negated(distance: Tensor) -> Tensor:
    return Tensor(-distance.data, distance.axes)


def _to_all(distances: Sequence[Tensor]) -> Tensor:
    """For a conjunction. Each part that falls short counts, so that there is a slope to climb."""

    def conjunction(_: object, *each: Array) -> Array:
        return sum(np.minimum(part, 0) for part in each) + np.maximum(reduce(np.minimum, each), 0)

    return combine(conjunction, *distances)


def _conjunction_along(each: Array, axes: tuple[int, ...]) -> Array:
    least = each.min(axes, initial=np.inf)
    return np.minimum(each, 0).sum(axes) + np.where(least < np.inf, np.maximum(least, 0), 0)


def _reduced(along: Formula, each: Tensor, neutral: float, loops: ex.Reduce, trace: Trace) -> Tensor:
    """`along(array, axes)` over the iterations of a reduction, with `neutral` for those that it skips."""
    inner = trace.scope(loops.body)
    axes = inner.loops[-len(loops.binders) :]
    packed = (where(inner.mask, each, constant(neutral)) if inner.mask else each).pack(axes)
    first = len(packed.axes)
    return Tensor(np.asarray(along(packed.data, tuple(range(first, first + len(axes))))), packed.axes)
