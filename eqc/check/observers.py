"""Observers of the evaluator. A `Trace` records each expression's value, and an `Adjuster` also replaces it.

The checker adjusts values to clear rounding residue, to add noise, and to amplify what a readout hides.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from eqc.interpret import integers
from eqc.interpret.evaluate import value_of
from eqc.interpret.scope import Observer, Scope, Value
from eqc.interpret.tensor import Tensor, anywhere, combine, constant, where
from eqc.ir import expressions as ex
from eqc.ir.functions import FUNCTIONS
from eqc.ir.nodes import walk
from eqc.ir.program import Program
from eqc.ir.statements import For
from eqc.portable.arrays import Array


@dataclass(eq=False)
class Trace:
    """Keeps each expression's latest value and scope, and then passes the expression to `visit`.

    Evaluation is innermost first, so `visit` can read the values of an expression's operands.
    """

    visit: Callable[[ex.Expr, "Trace"], None] = lambda *_: None
    _latest: dict[int, tuple[Value, Scope]] = field(default_factory=dict, init=False)

    def __call__(self, expr: ex.Expr, value: Value, scope: Scope) -> Value:
        self._latest[id(expr)] = value, scope
        self.visit(expr, self)
        return value

    def value(self, expr: ex.Expr) -> Tensor:
        value = self._latest[id(expr)][0]
        assert isinstance(value, Tensor)
        return value

    def scope(self, expr: ex.Expr) -> Scope:
        return self._latest[id(expr)][1]

    def apply(self, formula: Callable[..., Array], *exprs: ex.Expr) -> Tensor:
        """A NumPy formula of the expressions' values, which it gets as aligned arrays of reals."""
        return combine(lambda _, *arrays: formula(*(1.0 * a for a in arrays)), *map(self.value, exprs))


@dataclass(slots=True)
class Evaluated:
    """A call, a reduction, a measurement or a loop's sort key, just after it was evaluated."""

    expr: ex.Expr
    value: Tensor
    scope: Scope
    operands: Sequence[Tensor]
    """A call's arguments, or the body of a reduction."""
    inner: Scope
    """The scope of the operands."""
    is_key: bool

    def called_with(self, *arguments: Tensor) -> Tensor:
        """The call's value at other arguments."""
        assert isinstance(self.expr, ex.Call)
        return integers.call(FUNCTIONS[self.expr.function], arguments, self.scope.mask)

    def total(self, terms: Tensor) -> Tensor:
        """The sum of `terms` over this reduction's iterations; for a `mean`, their mean."""
        assert isinstance(self.expr, ex.Reduce)
        axes, mask = self.inner.loops[len(self.scope.loops) :], self.inner.mask
        counted = anywhere(mask, (*self.value.axes, *axes)) if mask else constant(True)

        def summed(values: Tensor) -> Tensor:
            packed = where(counted, values, constant(0.0)).pack(axes)
            return Tensor(packed.data.sum(tuple(len(packed.axes) + k for k in range(len(axes)))), packed.axes)

        if self.expr.reduction != "mean":
            return summed(terms)
        return combine(lambda xp, t, n: t / xp.maximum(n, 1), summed(terms), summed(constant(1.0)))


Adjustment = Callable[[Evaluated], Tensor]
"""Returns the value that the evaluation goes on with."""


class Adjuster(Trace):
    """Applies adjustments in order. One adjuster can serve any number of evaluations and programs."""

    def __init__(self, *adjustments: Adjustment) -> None:
        super().__init__()
        self.adjustments = adjustments
        self._program: Program | None = None
        self._keys: set[int] = set()

    def __call__(self, expr: ex.Expr, value: Value, scope: Scope) -> Value:
        if not isinstance(value, Tensor):
            return value
        is_key = bool(scope.loops) and id(expr) in self._keys_of(scope.program)
        if is_key or isinstance(expr, ex.Call | ex.Reduce | ex.Measure):
            evaluated = Evaluated(expr, value, scope, *self._operands(expr, scope), is_key)
            for adjust in self.adjustments:
                value = evaluated.value = adjust(evaluated)
        return super().__call__(expr, value, scope)

    def _operands(self, expr: ex.Expr, scope: Scope) -> tuple[list[Tensor], Scope]:
        if isinstance(expr, ex.Reduce):
            return [self.value(expr.body)], self.scope(expr.body)
        arguments = expr.arguments if isinstance(expr, ex.Call) else ()
        for argument in arguments:
            if self.scope(argument) is not scope:
                value_of(argument, scope)  # Inlining shares nodes, and a later argument has used this one.
        return list(map(self.value, arguments)), scope

    def _keys_of(self, program: Program) -> set[int]:
        if program is not self._program:
            loops = (node for node in walk(*program.circuits.values()) if isinstance(node, For))
            self._program, self._keys = program, {id(key) for loop in loops for key in loop.keys}
        return self._keys


def adjusted(observer: Observer | None, *first: Adjustment) -> Observer | None:
    """An instance's observer, with more adjustments before its own."""
    assert observer is None or isinstance(observer, Adjuster)
    return Adjuster(*first, *(observer.adjustments if observer else ())) if first else observer
