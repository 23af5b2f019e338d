"""Watching values inside a program, by wrapping them in a measurement that hands them back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Measurement, Request, Scope
from eqc.interpret.tensor import Axis, Tensor, constant
from eqc.interpret.unfold import unfold
from eqc.ir import expressions as ex
from eqc.ir.nodes import rewrite
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.symmetry.elements import Encoded


@dataclass(frozen=True)
class Tap(ex.Measure):
    """Has the value of `outcome`. The watcher also sees the number `operator`, as its coefficient."""

    entries: bool = False
    """Whether each distinct value is of interest, and not just the sign of `operator`."""
    exact: bool = False
    """Whether it tests reals for equality."""
    watches: Literal["sides", "term", "tie", "key"] = "sides"
    """Both signs of `operator`; its being positive, which switches a product on; its being zero; or two
    iterations of a loop having the same value."""


def tap(expr: ex.Expr, extra: ex.Expr | None = None) -> Tap:
    return Tap(extra or ex.integer(0), expr, type=expr.type, span=expr.span)


def untapped(expr: ex.Expr) -> ex.Expr:
    return rewrite(expr, lambda node: (node.outcome or node) if isinstance(node, Tap) else node)


def watch(
    program: Program,
    weights: Mapping[str, Array],
    inputs: Encoded,
    watcher: Callable[[Request, Tensor], None],
    sample: Axis | None = None,
    measurement: Measurement = lambda _: constant(0.5),
) -> None:
    """Evaluate everything classical, and show the watcher each tap's value, innermost first."""

    def answer(request: Request) -> Tensor:
        if not isinstance(request.node, Tap) or request.outcome is None:
            return measurement(request)
        watcher(request, request.outcome)
        return request.outcome

    scope = Scope(program, weights, inputs, sample, answer)
    unfold(program.main.statements, scope)
    evaluate_outputs(scope)
