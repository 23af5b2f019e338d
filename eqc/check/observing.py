"""An observer of the evaluator that remembers what it has seen."""

from collections.abc import Callable
from dataclasses import dataclass, field

from eqc.interpret.scope import Scope, Value
from eqc.interpret.tensor import Tensor, combine
from eqc.ir.expressions import Expr
from eqc.portable.arrays import Array


@dataclass(eq=False)
class Trace:
    """Keeps each expression's latest value and scope, and then passes the expression to `visit`.

    Expressions arrive innermost first, so `visit` can read the operands of the one that it is given.
    """

    visit: Callable[[Expr, "Trace"], None] = lambda *_: None
    _latest: dict[int, tuple[Value, Scope]] = field(default_factory=dict, init=False)

    def __call__(self, expr: Expr, value: Value, scope: Scope) -> Value:
        self._latest[id(expr)] = value, scope
        self.visit(expr, self)
        return value

    def value(self, expr: Expr) -> Tensor:
        value = self._latest[id(expr)][0]
        assert isinstance(value, Tensor)
        return value

    def scope(self, expr: Expr) -> Scope:
        return self._latest[id(expr)][1]

    def apply(self, formula: Callable[..., Array], *exprs: Expr) -> Tensor:
        """A NumPy formula of the expressions' values, which it gets as aligned arrays of reals."""
        return combine(lambda _, *arrays: formula(*(1.0 * a for a in arrays)), *map(self.value, exprs))
