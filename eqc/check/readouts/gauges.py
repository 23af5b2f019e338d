"""The places in a readout where a state can hide a fault, and how far a state is from showing each.

A long product is tiny on most states, `tanh` saturates and `relu` is flat. Beside a bias, a fault behind any
of them is lost in rounding. A step shows one only near its edge, and `max` only in the term that wins.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from eqc.check.inputs.watchpoints import Tap, untapped
from eqc.check.residue import STEPS
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Array, Axis, Tensor, combine, constant, where
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, rewrite, walk
from eqc.ir.program import Program

Kind = Literal["size", "saturation", "sign", "step", "contest"]

_WINDOW = 9.0
"""A size shows between exp(-9) and exp(9), and the argument of a function that saturates between -9 and 9."""
_SATURATING = ("exp", "expm1", "tanh", "sigmoid", "softplus", "silu", "softmax", "cosh", "sinh")


@dataclass(frozen=True)
class Gauge(Tap):
    """For a size, `operator` is its logarithm, in case the size itself underflows."""

    kind: Kind = "size"


def gauged(program: Program) -> Program | None:
    """The program with a gauge at each such place in its outputs, or None if there is none."""
    measuring: set[str] = set()
    placed = False

    def measures(node: Node) -> bool:
        return any(
            type(part) is ex.Measure or (isinstance(part, ex.Name) and part.name in measuring)
            for part in walk(node)
        )

    def change(node: Node) -> Node:
        nonlocal placed
        changed = _with_gauge(node, measures)
        placed |= changed is not node
        return changed

    defines = dict(program.defines)
    for name, value in program.defines.items():
        if measures(value):
            measuring.add(name)
            defines[name] = rewrite(value, change)
    outputs = {name: replace(out, value=rewrite(out.value, change)) for name, out in program.outputs.items()}
    return replace(program, defines=defines, outputs=outputs) if placed else None


def _with_gauge(node: Node, measures: Callable[[Node], bool]) -> Node:
    if type(node) is ex.Measure and node.outcome:
        return _gauge(node, "size")
    if isinstance(node, ex.Call) and node.function in STEPS and measures(node):
        return _gauge(node, "step")
    if not isinstance(node, ex.Call | ex.Reduce) or node.type.kind != "real":
        return node
    if isinstance(node, ex.Reduce):
        if node.reduction in ("sum", "mean") or not measures(node.body):
            return node
        if node.reduction != "prod":
            return _gauge(node, "contest")
        return _gauge(node, "size", replace(node, reduction="sum", body=_log(node.body)))
    first, last = node.arguments[0], node.arguments[-1]
    if node.function == "power" and measures(node):
        return _gauge(node, "size", replace(node, function="multiply", arguments=(_log(first), last)))
    if node.function in ("multiply", "divide") and measures(last):
        return _gauge(node, "size") if node.function == "divide" or measures(first) else node
    if node.function in (*_SATURATING, "relu") and measures(first):
        return replace(node, arguments=(_gauge(first, "sign" if node.function == "relu" else "saturation"),))
    return node


def _log(value: ex.Expr) -> ex.Expr:
    return ex.Call("log", (ex.Call("abs", (value,), type=ex.REAL),), type=ex.REAL)


def _gauge(value: ex.Expr, kind: Kind, log: ex.Expr | None = None) -> Gauge:
    log = untapped(log) if log and not value.type.dims else ex.Number(-np.inf, type=ex.REAL)
    return Gauge(log, value, kind=kind, type=value.type, span=value.span)


@dataclass(eq=False)
class Gauging:
    """A measurement that also reads the gauges.

    With `amplify`, each hidden value is replaced by a function of it that shows. A readout that is
    equivariant with such arbitrary functions in it is equivariant without them.
    """

    measurement: Measurement
    axis: Axis = field(default_factory=lambda: Axis("state", 1))
    amplify: bool = False
    _readings: list[tuple[Kind, Array]] = field(default_factory=list, init=False)

    def __call__(self, request: Request) -> Tensor:
        if not isinstance(request.node, Gauge) or request.outcome is None:
            return self.measurement(request)
        kind, value = request.node.kind, request.outcome
        excess = combine(
            lambda _, v, log: _EXCESS[kind](v, log), value, request.operator.coefficients.reshape()
        )
        counted = where(request.mask, excess, constant(0.0)) if request.mask else excess
        others = [axis for axis in counted.axes if axis is not self.axis]
        self._readings.append((kind, counted.spread([self.axis, *others]).reshape(self.axis.size, -1)))
        if not self.amplify or kind in ("step", "contest"):
            return value
        return combine(lambda _, v, e: _amplified(kind, v, np.where(np.isfinite(e), e, 0)), value, excess)

    @property
    def excess(self) -> Array:
        """For each state and each gauged value, how far it is from showing; for a step, its level."""
        return np.hstack([np.zeros((self.axis.size, 0)), *(excess for _, excess in self._readings)])

    def are(self, *kinds: Kind) -> Array:
        """Which of the gauged values are of these kinds."""
        return np.array([kind in kinds for kind, excess in self._readings for _ in excess[0]], bool)


def _outside(level: Array) -> Array:
    return np.maximum(np.abs(level) - _WINDOW, 0)


_EXCESS: Mapping[Kind, Callable[[Array, Array], Array]] = {
    "size": lambda value, log: _outside(np.where(value == 0, log, np.log(np.abs(value)))),
    "saturation": lambda value, _: _outside(value),
    "sign": lambda value, _: np.maximum(-value, 0),
    "step": lambda value, _: 1.0 * value,
    "contest": lambda value, _: 0.0 * value,
}


def _amplified(kind: Kind, value: Array, excess: Array) -> Array:
    shown = np.arcsinh(excess) / 20
    if kind == "size":
        return np.clip(value, -np.exp(_WINDOW), np.exp(_WINDOW)) + np.copysign(shown, value)
    if kind == "saturation":
        return np.where(excess > 0, np.copysign(1 + shown, value), value)
    return np.where(excess > 0, shown, value)
