"""Generic values: numbers that stand for traced angles, and show which of them are equal or cancel.

Under `jit`, the two angles of `rxx(w) a, b` and `ryy(w) a, b` are unrelated tracers. So the statements are
evaluated once more in NumPy, with a random number for each weight and input. Sums and products are computed
as written. Any other function gives a hash of its arguments, since it may be flat or equal to another on
a whole region. Every angle is then a rational function of independent random numbers, and a linear relation
that holds among these values holds for all weights and inputs (the Schwartz-Zippel lemma).
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.angles import reduced
from eqc.engine.plan.stages import CircuitPlan, LeafStage, LoopStage, RotationStage, Stage
from eqc.engine.plan.unrolled import is_shared
from eqc.interpret.operators import Operator
from eqc.interpret.scope import Scope, Value
from eqc.interpret.tensor import Axis, Tensor, combine, sizes
from eqc.ir import expressions as ex
from eqc.ir.functions import FUNCTIONS
from eqc.portable.arrays import Array

_RATIONAL = ("add", "subtract", "negative", "multiply", "divide")
_UNLIKE = 1e6
"""A term this much smaller than the one it is added to could be mistaken for rounding."""
_MODERATE = 1e5
"""Values are kept within this factor of 1. In `1e-15 * x`, the true x may be large enough to matter."""


class GenericValues:
    """For the traced tensors of one plan. Each seed gives another generic point."""

    def __init__(self, plan: CircuitPlan, seed: int = 0) -> None:
        self._sample, self._rng = plan.sample, np.random.default_rng(seed)
        self._shares: dict[Axis, Array] = {}
        self._values: dict[Tensor, Tensor] = {}
        if plan.reevaluate:
            initial, stages = plan.reevaluate(_Observer(seed))
            for factor, twin in zip(plan.initial, initial, strict=False):
                # A factor's loops are not among the stages, so they are matched by position.
                own = [axis for axis in factor.amplitudes.axes if axis is not plan.sample]
                axes = dict(zip(reversed(_unmarked(twin.amplitudes)), reversed(own), strict=False))
                self._note(factor.amplitudes, twin.amplitudes, axes)
            for leaf, other, axes in _matched(plan.stages, stages, {}):
                self._note(leaf.angles, other.angles, axes)

    def of(self, tensor: Tensor) -> Tensor:
        """In NumPy, without the sample's axis. What nothing is known about gets unrelated numbers."""
        if is_shared(self._sample, tensor):
            return tensor
        if tensor not in self._values:
            axes = tuple(axis for axis in tensor.axes if axis is not self._sample)
            self._values[tensor] = Tensor(self._rng.uniform(0.7, 1.4, sizes(axes) + tensor.shape), axes)
        return self._values[tensor]

    def angles(self, leaf: LeafStage) -> Tensor:
        """With their sign, and zero where the gate is off."""
        angles = self.of(leaf.angles)
        if isinstance(leaf, RotationStage) and is_shared(self._sample, leaf.angles):
            # Beside a huge constant, any other angle would pass for rounding.
            angles = Tensor(reduced(angles.data), angles.axes)
        active = self.of(leaf.site.active) if leaf.site.active else Tensor(np.ones(()))
        return combine(lambda _, a, on: (-1.0 if leaf.negated else 1.0) * a * on, angles, active)

    def averaged(self, tensor: Tensor, axes: Sequence[Axis]) -> Tensor:
        """A random average along the axes. It has only the linear relations that hold all along them."""
        for axis in axes:
            if axis in tensor.axes:
                if axis not in self._shares:
                    self._shares[axis] = self._rng.dirichlet(np.full(axis.size, 8.0))
                rest = tuple(other for other in tensor.axes if other is not axis)
                shares = Tensor(self._shares[axis], (axis,))
                terms = combine(lambda _, value, share: value * share, tensor, shares)
                tensor = Tensor(terms.data.sum(axis=terms.axes.index(axis)), rest)
        return tensor

    def _note(self, tensor: Tensor, twin: Tensor, axes: dict[Axis, Axis]) -> None:
        if twin.is_static and not is_shared(self._sample, tensor) and twin.shape == tensor.shape:
            twin = self.averaged(twin, [axis for axis in twin.axes if axis not in axes])
            own = tuple(axes[axis] for axis in twin.axes)
            if sizes(own) == sizes(twin.axes) and np.isfinite(twin.data).all():
                self._values.setdefault(tensor, Tensor(twin.data, own))


def _matched(
    stages: tuple[Stage, ...], twins: tuple[Stage, ...], axes: dict[Axis, Axis]
) -> Iterator[tuple[LeafStage, LeafStage, dict[Axis, Axis]]]:
    """Each leaf with its twin, and the loop of the plan for each loop around the twin."""
    if list(map(type, stages)) == list(map(type, twins)):
        for stage, twin in zip(stages, twins, strict=True):
            if isinstance(stage, LoopStage) and isinstance(twin, LoopStage):
                yield from _matched(stage.body, twin.body, {**axes, twin.axis: stage.axis})
            elif not isinstance(stage, LoopStage) and not isinstance(twin, LoopStage):
                yield stage, twin, axes


_MARK = Axis("generic", 1, age=-2)
"""The axis of the values that stand for traced ones."""


def _unmarked(tensor: Tensor) -> list[Axis]:
    return [axis for axis in tensor.axes if axis is not _MARK]


class _Observer:
    """Gives a generic value for each real that is traced. Decisions that depend on one stay traced."""

    def __init__(self, seed: int) -> None:
        self._seed, self._rng = seed, np.random.default_rng([seed, 1])
        self._latest: dict[int, Value] = {}
        self._drawn: dict[int, tuple[Array, Array]] = {}

    def __call__(self, node: ex.Expr, value: Value, scope: Scope) -> Value:
        if isinstance(value, Operator):
            value = replace(value, coefficients=self._moderated(self._known(value.coefficients, scope)))
        elif node.type.kind != "real":
            value = Tensor(jnp.asarray(value.data), value.axes) if _MARK in value.axes else value
        elif isinstance(node, ex.Call) and (_MARK in value.axes or _is_unknown(value, scope)):
            value = self._moderated(self._called(node, value, scope))
        elif isinstance(node, ex.Reduce) and node.reduction not in ("sum", "mean") and _MARK in value.axes:
            value = self._fresh(value, scope)
        else:
            value = self._known(value, scope)
        self._latest[id(node)] = value
        return value

    def _known(self, value: Tensor, scope: Scope) -> Tensor:
        return self._fresh(value, scope) if _is_unknown(value, scope) else value

    def _moderated(self, value: Tensor) -> Tensor:
        """An odd hash in place of each generic entry that is extreme."""
        if _MARK not in value.axes or not (is_extreme := _is_extreme(value.data)).any():
            return value
        hashes = np.sign(value.data) * _hashed(np.uint64(self._seed), abs(value.data))
        return Tensor(np.where(is_extreme, hashes, value.data), value.axes)

    def _fresh(self, value: Tensor, scope: Scope) -> Tensor:
        """The same array gets the same numbers each time."""
        axes = (_MARK, *(axis for axis in _unmarked(value) if axis is not scope.sample))
        if id(value.data) not in self._drawn:
            self._drawn[id(value.data)] = value.data, self._rng.uniform(0.7, 1.4, sizes(axes) + value.shape)
        return Tensor(self._drawn[id(value.data)][1], axes)

    def _called(self, node: ex.Call, value: Tensor, scope: Scope) -> Tensor:
        given = [self._latest[id(argument)] for argument in node.arguments]
        arguments = [self._known(each, scope) for each in given if isinstance(each, Tensor)]
        function = FUNCTIONS[node.function]
        is_rational = function.name in _RATIONAL or (function.signature and function.degree is not None)
        if is_rational and not _is_unknown(value, scope) and not _swamps(node, arguments):
            return value
        key = np.uint64(zlib.crc32(node.function.encode(), self._seed))
        if not function.signature:
            return combine(lambda _, *arrays: _hashed(key, *arrays), *arguments)
        digests = [_digest(key, argument) for argument in arguments]
        places = Tensor(np.arange(prod(value.shape)).reshape(value.shape))
        return combine(lambda _, *arrays: _hashed(key, *arrays), places, *digests)


def _is_unknown(value: Tensor, scope: Scope) -> bool:
    return not value.is_static or scope.sample in value.axes


def _swamps(node: ex.Call, arguments: list[Tensor]) -> bool:
    """Whether a sum, or a product of arrays, may lose one of its terms in rounding."""

    def is_lost(_: object, a: Array, b: Array) -> Array:
        return (a * b != 0) & (np.maximum(abs(a), abs(b)) > _UNLIKE * np.minimum(abs(a), abs(b)))

    if FUNCTIONS[node.function].degree == 2 and FUNCTIONS[node.function].signature:
        return any(_is_extreme(argument.data).any() for argument in arguments)
    return node.function in ("add", "subtract") and bool(combine(is_lost, *arguments).data.any())


def _is_extreme(values: Array) -> Array:
    size = np.abs(values)
    return ((size > 0) & (size < 1 / _MODERATE)) | ((size > _MODERATE) & (size < np.inf))


def _digest(key: np.uint64, value: Tensor) -> Tensor:
    entries = value.reshape(prod(value.shape)).data
    return Tensor(_hashed(key, entries, np.arange(entries.shape[-1])).sum(axis=-1), value.axes)


def _hashed(key: np.uint64, *arrays: Array) -> Array:
    """Numbers near 1 that depend on every bit of the entries. The mixing is that of SplitMix64."""
    state = np.full(1, key)
    for array in arrays:
        state = state + np.array(array, float, ndmin=1).view(np.uint64)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return (0.7 + 0.7 * state / 2.0**64).reshape(np.broadcast_shapes(*map(np.shape, arrays)))
