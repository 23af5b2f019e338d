"""How much of a difference rounding can explain.

That is measured, not bounded: the model is evaluated again with noise in the last digits of its weights, its
inputs, its measurements and the terms of its sums. A margin times the change is put down to rounding.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import TypeVar

import numpy as np

from eqc.check.instance import CheckedInstance
from eqc.check.measuring import outputs_of
from eqc.check.observers import Adjustment, Evaluated
from eqc.check.residue import magnifies_rounding, residue_clearer
from eqc.circuit.instance import numbers_in
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Tensor, combine, constant
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, children
from eqc.ir.program import rewritten
from eqc.limits import ROUNDING, TOLERANCE
from eqc.portable.arrays import Array

_InstanceT = TypeVar("_InstanceT", bound=CheckedInstance)

_LAST_DIGITS = 2e-15
MARGIN = 20
_REPEATS = 3
_CALL_ERROR = 5e-15
"""The rounding error of one measurement of a called circuit."""
_SUMS = ("add", "subtract", "dot", "inner", "matvec", "vecmat", "matmul")
_ROUNDINGS = ("floor", "ceil", "round", "floor_divide", "remainder")


def jittered(instance: _InstanceT, count: int = _REPEATS) -> Iterator[_InstanceT]:
    """Copies whose weights and inputs differ in their last digits."""
    return (instance.jittered(partial(_jitter, phase)) for phase in range(count))


def _jitter(phase: int, values: Array) -> Array:
    # Equal numbers stay equal and round ones stay round, or a test for equality would change its answer.
    exact = values == np.round(values, 6)
    return np.where(exact, values, values * (1 + _LAST_DIGITS * np.sin(1e9 * values + 2 * phase)))


def without_residue(instance: _InstanceT) -> _InstanceT:
    """The instance with its rounding residue cleared, or itself if that is done already or cannot matter."""
    if instance.observer or not magnifies_rounding(instance.program):
        return instance
    return replace(instance, observer=residue_clearer())


def angle_noise(instance: CheckedInstance) -> float:
    """Σ |Δθ| over all angles under jitter, which bounds the change of the state."""
    # Noise that tips a tie, or that a steep function magnifies, would excuse real faults.
    instance = without_residue(instance)
    exact, moved = (numbers_in(i.parts[0] + i.parts[1]) for i in (instance, next(jittered(instance))))
    # Round inputs are not jittered, but the angles made of them are rounded all the same.
    change = np.abs(exact - moved) if exact.shape == moved.shape else 0.0
    return float(np.maximum(change, _LAST_DIGITS / 2 * np.abs(exact)).sum())


def circuit_tolerance(instance: CheckedInstance) -> float:
    return max(TOLERANCE, MARGIN / 2 * angle_noise(instance))


def output_noise(
    instance: CheckedInstance,
    measurement: Measurement,
    state_noise: float = 0.0,
    *,
    adjustments: Sequence[Adjustment] = (),
    repeats: int = _REPEATS,
) -> dict[str, Array]:
    """An estimated upper bound on the rounding error of each entry of each output."""
    instance = without_residue(instance)
    exact = outputs_of(instance, measurement, *adjustments) if adjustments else instance.outputs(measurement)
    noise = {name: np.zeros(value.shape) for name, value in exact.items()}
    # Inlining shares nodes. Each use of a sum gets a node of its own, since only some uses get noise.
    program = rewritten(instance.program, lambda node: copy(node) if _is_sum(node) else node)
    roots = (*program.defines.values(), *program.outputs.values())
    sums = {id(node) for root in roots for node in _sums_in(root)}
    # `max` and `relu` hide noise of one sign, so all but the quickest estimate try both.
    copies = enumerate(jittered(replace(instance, program=program), repeats))
    for (phase, moved), sign in product(copies, (1, -1) if repeats > 1 else (1,)):
        rng = np.random.default_rng(phase)
        noisy = partial(_noisy_measurement, measurement, sign * (_LAST_DIGITS + state_noise), rng)
        inner = partial(_noisy_sum, sums, rng), partial(_noisy_call, sign * _CALL_ERROR, rng)
        for name, value in outputs_of(moved, noisy, *inner, *adjustments).items():
            noise[name] = np.fmax(noise[name], MARGIN * np.abs(value - exact[name]))
    return noise


def _is_sum(node: Node) -> bool:
    if isinstance(node, ex.Reduce):
        return node.type.kind == "real" and node.reduction in ("sum", "mean")
    return isinstance(node, ex.Call) and node.type.kind == "real" and node.function in _SUMS


def _sums_in(node: Node) -> Iterator[Node]:
    """The sums under a node, except in an index, a comparison or a rounding, where noise may tip a tie."""
    if isinstance(node, ex.Position):
        return
    if isinstance(node, ex.Call) and (node.type.kind in ("bool", "int") or node.function in _ROUNDINGS):
        return
    if _is_sum(node):
        yield node
    for child in children(node):
        yield from _sums_in(child)


def _noisy_sum(sums: set[int], rng: np.random.Generator, evaluated: Evaluated) -> Tensor:
    """Add noise to the terms of a sum. Terms that cancel leave rounding behind, even for exact inputs."""
    if id(evaluated.expr) not in sums:
        return evaluated.value
    *others, last = evaluated.operands
    noisy = Tensor(last.data * (1 + _LAST_DIGITS * rng.standard_normal(last.data.shape)), last.axes)
    return evaluated.called_with(*others, noisy) if others else evaluated.total(noisy)


def _noisy_call(error: float, rng: np.random.Generator, evaluated: Evaluated) -> Tensor:
    expr, value = evaluated.expr, evaluated.value
    if not isinstance(expr, ex.Measure) or expr.circuit not in evaluated.scope.program.called:
        return value
    return Tensor(value.data + error * rng.standard_normal(value.data.shape), value.axes)


def _noisy_measurement(
    exact: Measurement, error: float, rng: np.random.Generator, request: Request
) -> Tensor:
    value, terms = exact(request), request.operator.masked(request.mask).coefficients
    norm = constant(1.0) if request.outcome else combine(lambda _, c: np.abs(c).sum(axis=-1), terms)
    draws = Tensor(rng.standard_normal(value.data.shape), value.axes)
    return combine(lambda _, v, e, n: v + error * e * n, value, draws, norm)


def largest(values: Array) -> float:
    return float(np.abs(values).max(initial=0))


def relative_differences(
    expected: Mapping[str, Array], actual: Mapping[str, Array], *noises: Callable[[], Mapping[str, Array]]
) -> dict[str, float]:
    """Each output's largest difference: absolute, or relative to the output's size if that is below 1.

    The scale grows only as far as rounding requires, so a large constant or one large entry hides little.
    `noises` are ever costlier estimates of rounding, each called only if a difference is still unexplained.

    >>> relative_differences({"y": np.array(0.001)}, {"y": np.array(0.002)})
    {'y': 0.5}
    """
    estimates = [cache(noise) for noise in noises]

    def residual(name: str) -> float:
        sizes = np.maximum(np.abs(expected[name]), np.abs(actual[name]))
        scales = np.maximum(min(largest(sizes), 1.0) or 1.0, sizes * (ROUNDING / TOLERANCE))
        apart = np.abs(actual[name] - expected[name])
        suspects = ~(apart <= TOLERANCE * scales)
        for noise in estimates:
            if (apart <= TOLERANCE * scales).all():
                break
            # Rounding in other entries shows that a tiny output is nothing but rounding, and no more.
            floor = max(largest(noise()[name][suspects]), min(largest(noise()[name]), TOLERANCE))
            scales = np.maximum(scales, floor / TOLERANCE)
        return largest(apart / scales)

    return {name: residual(name) for name in actual}
