"""The places in a readout where a state can hide a fault, and how far a state is from showing each.

A long product is tiny on most states, `tanh` saturates and `relu` is flat. Beside a bias, a fault behind any
of them is lost in rounding. A step shows one only near its edge, and `max` only in the term that wins.

A *probe* reads the value at one such place. Its *excess* is 0 where a change of that value would be visible
in the outputs, and grows as it becomes hidden:

size        a product, power, quotient or probability v     max(|ln |v|| - 9, 0)
saturation  the argument a of `tanh`, `exp` and the like    max(|a| - 9, 0)
relu        the argument a of `relu`                        max(-a, 0)
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from eqc.check.inputs.branch_distances import COMPARISONS, KINKS, Formula
from eqc.check.observers import Evaluated
from eqc.check.residue import PIECEWISE_CONSTANT
from eqc.diagnostics import Span
from eqc.interpret.tensor import Axis, Tensor, combine, constant, where
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node
from eqc.ir.program import Program, reachable
from eqc.portable.arrays import Array

ProbeKind = Literal["size", "saturation", "relu", "step", "extremum"]

_WINDOW = 9.0
"""A size shows between exp(-9) and exp(9), and the argument of a function that saturates between -9 and 9."""
_SATURATING = ("exp", "expm1", "tanh", "sigmoid", "softplus", "silu", "softmax", "cosh", "sinh")
_BRANCH_DISTANCES: Mapping[str, Sequence[Formula]] = {
    **KINKS,
    **{name: [formula] for name, formula in COMPARISONS.items()},
    # An arctangent is a step where its argument is steep, or where one of its two is tiny.
    **dict.fromkeys(("atan", "arctan"), (np.positive,)),
    **dict.fromkeys(("atan2", "arctan2"), (lambda y, _: y, lambda _, x: x)),
}
_NUDGE = 1e-6
"""A perturbation above the checker's tolerance, whose square is below it."""


class Probes:
    """Which expressions of a program get a probe. The object is truthy if any under an output does."""

    def __init__(self, program: Program) -> None:
        self._dependencies = program.dependencies
        nodes = list(reachable(program.defines, *program.outputs.values()))
        self._any = any(map(self.kind_at, nodes))
        calls = (node for node in nodes if isinstance(node, ex.Call) and node.function in _BRANCH_DISTANCES)
        self.branches = {(call.span, call.function) for call in calls if self._measures(call)}
        """The comparisons and piecewise functions that depend on the state, by span and name."""

    def __bool__(self) -> bool:
        return self._any

    def kind_at(self, node: Node) -> ProbeKind | None:
        if isinstance(node, ex.Measure):
            return "size" if node.outcome else None
        if isinstance(node, ex.Call) and node.function in PIECEWISE_CONSTANT and self._measures(node):
            return "step"
        if not isinstance(node, ex.Call | ex.Reduce) or node.type.kind != "real":
            return None
        if isinstance(node, ex.Reduce):
            if node.reduction in ("sum", "mean") or not self._measures(node.body):
                return None
            return "size" if node.reduction == "prod" else "extremum"
        match node.function:
            case "power" if self._measures(node):
                return "size"
            case "multiply" if all(map(self._measures, node.arguments)):
                return "size"
            case "divide" if self._measures(node.arguments[-1]):
                return "size"
            case "relu" if self._measures(node):
                return "relu"
        return "saturation" if node.function in _SATURATING and self._measures(node) else None

    def _measures(self, node: Node) -> bool:
        return self._dependencies(node).on("measurement")


@dataclass(eq=False)
class ProbeReader:
    """An adjustment that reads the probes, for each state along `axis`.

    With `amplify`, each hidden value is replaced by a function of it that shows. A readout that is
    equivariant with such arbitrary functions in it is equivariant without them.
    """

    probes: Probes
    axis: Axis = field(default_factory=lambda: Axis("state", 1))
    amplify: bool = False
    _readings: list[tuple[ProbeKind, Array]] = field(default_factory=list, init=False)

    def __call__(self, evaluated: Evaluated) -> Tensor:
        if (kind := self.probes.kind_at(evaluated.expr)) is None:
            return evaluated.value
        reads_argument = kind in ("saturation", "relu")
        value, mask = evaluated.operands[0] if reads_argument else evaluated.value, evaluated.scope.mask
        log = _log_size(evaluated) if kind == "size" else constant(0.0)
        excess = combine(lambda _, v, size: _excess(kind, v, size), value, log)
        counted = where(mask, excess, constant(0.0)) if mask else excess
        others = [axis for axis in counted.axes if axis is not self.axis]
        self._readings.append((kind, counted.spread([self.axis, *others]).reshape(self.axis.size, -1)))
        if not self.amplify or kind in ("step", "extremum"):
            return evaluated.value
        shown = combine(lambda _, v, e: _amplified(kind, v, np.where(np.isfinite(e), e, 0)), value, excess)
        return evaluated.called_with(shown) if reads_argument else shown

    @property
    def excess(self) -> Array:
        """The excess for each state and each value read. For a step, it is the step's value."""
        return np.hstack([np.zeros((self.axis.size, 0)), *(excess for _, excess in self._readings)])

    def are(self, *kinds: ProbeKind) -> Array:
        """Which of the values read are of these kinds."""
        return np.array([kind in kinds for kind, excess in self._readings for _ in excess[0]], bool)


class BranchCoverage:
    """Two adjustments: one records which way each branch goes, and one disturbs those that went only one way.

    No product state takes the other side of `⟨XX + ZZ⟩ > 1`, though an entangled state does. If the outputs
    agree with an arbitrary function of the branch distance mixed in, the side not taken hides nothing.
    """

    def __init__(self, probes: Probes, frequency: float) -> None:
        self._branches, self._frequency = probes.branches, frequency
        self._signs: dict[Span | None, set[tuple[int, int]]] = defaultdict(set)
        """For each branch, the position and the sign of each distance seen. Spans outlast a rewrite."""

    def record(self, evaluated: Evaluated) -> Tensor:
        for k, distance in enumerate(self._distances(evaluated)):
            seen = (sign for sign in (-1, 0, 1) if (np.sign(distance.data) == sign).any())
            self._signs[evaluated.expr.span].update((k, sign) for sign in seen)
        return evaluated.value

    @property
    def one_sided(self) -> set[Span | None]:
        return {span for span, signs in self._signs.items() if len({k for k, _ in signs}) == len(signs)}

    def disturb(self, evaluated: Evaluated) -> Tensor:
        value = evaluated.value
        for distance in self._distances(evaluated) if evaluated.expr.span in self.one_sided else ():
            if evaluated.expr.type.kind == "bool":
                value = combine(lambda _, v, d: v ^ (np.cos(self._frequency * d) > 0), value, distance)
            elif evaluated.expr.type.kind == "real":
                # Being odd, the sine keeps the symmetry of `clip` between opposite bounds.
                value = combine(lambda _, v, d: v + _NUDGE * np.sin(d), value, distance)
        return value

    def _distances(self, evaluated: Evaluated) -> list[Tensor]:
        call = evaluated.expr
        if not isinstance(call, ex.Call) or (call.span, call.function) not in self._branches:
            return []
        return [combine(partial(_on_reals, f), *evaluated.operands) for f in _BRANCH_DISTANCES[call.function]]


def _on_reals(formula: Formula, _: object, *arrays: Array) -> Array:
    return formula(*(1.0 * array for array in arrays))


def _log_size(evaluated: Evaluated) -> Tensor:
    """log |value|. Where a product or a power underflows to zero, it comes from the factors."""
    expr, operands, of_factors = evaluated.expr, evaluated.operands, constant(-np.inf)
    if isinstance(expr, ex.Reduce):
        of_factors = evaluated.total(combine(lambda _, factor: np.log(np.abs(factor)), *operands))
    elif isinstance(expr, ex.Call) and expr.function == "power":
        of_factors = combine(lambda _, base, exponent: np.log(np.abs(base)) * exponent, *operands)
    return combine(lambda _, v, log: np.where(v == 0, log, np.log(np.abs(v))), evaluated.value, of_factors)


def _excess(kind: ProbeKind, value: Array, log_size: Array) -> Array:
    if kind in ("size", "saturation"):
        return np.maximum(np.abs(log_size if kind == "size" else value) - _WINDOW, 0)
    if kind == "relu":
        return np.maximum(-value, 0)
    return 1.0 * value if kind == "step" else 0.0 * value


def _amplified(kind: ProbeKind, value: Array, excess: Array) -> Array:
    shown = np.arcsinh(excess) / 20
    if kind == "size":
        return np.clip(value, -np.exp(_WINDOW), np.exp(_WINDOW)) + np.copysign(shown, value)
    if kind == "saturation":
        return np.where(excess > 0, np.copysign(1 + shown, value), value)
    return np.where(excess > 0, shown, value)
