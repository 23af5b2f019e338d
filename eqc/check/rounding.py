"""How much of a difference rounding explains. It is measured, by disturbing the numbers' last digits."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from eqc.check.findings import TOLERANCE
from eqc.check.instance import Instance, Jitter, numbers_in
from eqc.check.measuring import outputs_of
from eqc.check.taps import Tap, tap, untapped
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node
from eqc.ir.program import rewritten
from eqc.ir.scope import Measurement, Request
from eqc.ir.tensor import Array, Tensor, combine

_LAST_DIGITS = 2e-15
_MARGIN = 20
_REPEATS = 3
_SUMS = ("add", "subtract", "dot", "inner", "matvec", "vecmat", "matmul")
_STEPS = ("floor", "ceil", "round", "floor_divide", "remainder")


def _jitter(phase: int) -> Jitter:
    def jitter(values: Array) -> Array:
        # Equal numbers stay equal and round ones stay round, or a test for equality would change its answer.
        exact = values == np.round(values, 6)
        return np.where(exact, values, values * (1 + _LAST_DIGITS * np.sin(1e9 * values + 2 * phase)))

    return jitter


def angle_noise(instance: Instance) -> float:
    """The total change of the angles, which bounds that of the state."""
    exact, moved = (
        numbers_in(i.operations[0] + i.operations[1]) for i in (instance, instance.jittered(_jitter(0)))
    )
    return float(np.abs(exact - moved).sum()) if exact.shape == moved.shape else 0.0


def circuit_tolerance(*instances: Instance) -> float:
    return max(TOLERANCE, _MARGIN / 2 * max(map(angle_noise, instances)))


def output_noise(instance: Instance, measurement: Measurement, state_noise: float = 0.0) -> dict[str, float]:
    """For each output, a difference that rounding stays below."""
    exact = instance.outputs(measurement)
    noise, program = dict.fromkeys(exact, 0.0), rewritten(instance.program, _with_terms_tapped)
    for phase in range(_REPEATS):
        moved, error = instance.jittered(_jitter(phase)), _LAST_DIGITS + state_noise
        noisy = _disturbed(measurement, np.random.default_rng(phase).standard_normal, error)
        for name, value in outputs_of(program, moved.weights, moved.sample, noisy).items():
            noise[name] = np.fmax(noise[name], _MARGIN * largest(value - exact[name]))
    return noise


def _with_terms_tapped(node: Node) -> Node:
    """Terms that cancel leave rounding behind, even if they come from exact numbers."""
    if isinstance(node, ex.Reduce) and node.type.kind == "real" and node.reduction in ("sum", "mean"):
        return replace(node, body=tap(node.body))
    if not isinstance(node, ex.Call | ex.Position):
        return node
    if isinstance(node, ex.Position) or node.type.kind in ("bool", "int") or node.function in _STEPS:
        return untapped(node)
    is_sum = node.type.kind == "real" and node.function in _SUMS
    return replace(node, arguments=(*node.arguments[:-1], tap(node.arguments[-1]))) if is_sum else node


def _disturbed(
    measurement: Measurement, draw: Callable[[tuple[int, ...]], Array], error: float
) -> Measurement:
    def answer(request: Request) -> Tensor:
        if isinstance(request.node, Tap) and request.outcome:
            return Tensor(
                request.outcome.data * (1 + _LAST_DIGITS * draw(request.outcome.data.shape)),
                request.outcome.axes,
            )
        value, terms = measurement(request), request.operator.masked(request.mask).coefficients
        reach = (
            Tensor(np.ones(())) if request.outcome else combine(lambda _, c: np.abs(c).sum(axis=-1), terms)
        )
        return combine(
            lambda _, v, e, r: v + error * e * r, value, Tensor(draw(value.data.shape), value.axes), reach
        )

    return answer


def largest(values: Array) -> float:
    return float(np.abs(values).max(initial=0))


def relative_differences(
    expected: Mapping[str, Array], actual: Mapping[str, Array], noise: Callable[[], Mapping[str, float]]
) -> dict[str, float]:
    """Each output's difference on its own scale, so that one tolerance serves every size of output.

    The scale is the output's size if that is below 1, and a thousandth of it if above 1,000. It is never
    so small that rounding would count.
    """
    sizes = {name: max(largest(expected[name]), largest(actual[name])) for name in actual}
    scales = {name: max(min(size, 1.0), size / 1_000) or 1.0 for name, size in sizes.items()}
    apart = {name: largest(actual[name] - expected[name]) for name in actual}
    if any(not apart[name] <= TOLERANCE * scales[name] for name in apart):
        scales = {name: max(scales[name], floor / TOLERANCE) for name, floor in noise().items()}
    return {name: apart[name] / scales[name] for name in apart}
