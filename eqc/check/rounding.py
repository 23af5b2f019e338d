"""How much of a difference rounding explains. It is measured, by disturbing the numbers' last digits."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from eqc.check.inputs.watchpoints import Tap, tap, untapped
from eqc.check.instance import Instance, Jitter, numbers_in
from eqc.check.readouts.measuring import outputs_of
from eqc.check.residue import cleared, magnifies_rounding
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Array, Tensor, combine
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node
from eqc.ir.program import rewritten
from eqc.limits import ROUNDING, TOLERANCE

_Model = TypeVar("_Model", bound=Instance)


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


def jittered(instance: _Model, count: int = _REPEATS) -> Iterator[_Model]:
    """Copies whose weights and inputs differ in their last digits."""
    return (instance.jittered(_jitter(phase)) for phase in range(count))


def _steadied(instance: Instance) -> Instance:
    """Noise that tips a tie, or that a steep function magnifies, would excuse real faults."""
    return (
        replace(instance, settle=cleared)
        if not instance.settle and magnifies_rounding(instance.program)
        else instance
    )


def angle_noise(instance: Instance) -> float:
    """The total change of the angles, which bounds that of the state."""
    instance = _steadied(instance)
    exact, moved = (
        numbers_in(i.operations[0] + i.operations[1]) for i in (instance, next(jittered(instance)))
    )
    # Round inputs are not jittered, but the angles made of them are rounded all the same.
    change = np.abs(exact - moved) if exact.shape == moved.shape else 0.0
    return float(np.maximum(change, _LAST_DIGITS / 2 * np.abs(exact)).sum())


def circuit_tolerance(*instances: Instance) -> float:
    return max(TOLERANCE, _MARGIN / 2 * max(map(angle_noise, instances)))


def output_noise(instance: Instance, measurement: Measurement, state_noise: float = 0.0) -> dict[str, Array]:
    """For each entry of each output, a difference that rounding stays below."""
    instance = _steadied(instance)
    exact = instance.outputs(measurement)
    noise = {name: np.zeros(value.shape) for name, value in exact.items()}
    program = rewritten(instance.program, _with_terms_tapped)
    for phase, moved in enumerate(jittered(instance)):
        noisy = _disturbed(
            measurement, np.random.default_rng(phase).standard_normal, _LAST_DIGITS + state_noise
        )
        for name, value in outputs_of(program, moved.weights, moved.sample, noisy, instance.settle).items():
            noise[name] = np.fmax(noise[name], _MARGIN * np.abs(value - exact[name]))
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
        if type(request.node) is Tap and request.outcome:
            return Tensor(
                request.outcome.data * (1 + _LAST_DIGITS * draw(request.outcome.data.shape)),
                request.outcome.axes,
            )
        if isinstance(request.node, Tap):
            return measurement(request)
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
    expected: Mapping[str, Array], actual: Mapping[str, Array], noise: Callable[[], Mapping[str, Array]]
) -> dict[str, float]:
    """Each output's largest difference: absolute, or relative to the output's size if that is below 1.

    The scale grows only as far as rounding requires, so a large constant or one large entry hides little.
    """
    noise = cache(noise)

    def residual(name: str) -> float:
        sizes = np.maximum(np.abs(expected[name]), np.abs(actual[name]))
        scales = np.maximum(min(largest(sizes), 1.0) or 1.0, sizes * (ROUNDING / TOLERANCE))
        apart = np.abs(actual[name] - expected[name])
        if (suspects := ~(apart <= TOLERANCE * scales)).any():
            # Rounding in other entries shows that a tiny output is nothing but rounding, and no more.
            floor = max(largest(noise()[name][suspects]), min(largest(noise()[name]), TOLERANCE))
            scales = np.maximum(scales, floor / TOLERANCE)
        return largest(apart / scales)

    return {name: residual(name) for name in actual}
