"""Answering the outputs' measurements: first note which Pauli words they need, then combine the values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.pooling import has_no_derivative
from eqc.engine.plan.stages import Results
from eqc.engine.statevector.outcomes import probability
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Axis, Tensor, combine, concatenate, constant, joint_axes, sizes
from eqc.ir.expressions import Expr
from eqc.portable.arrays import Array


@dataclass
class Readout:
    sample: Axis
    defines: Mapping[str, Expr]
    word_by_word: bool
    """Whether each word's own expectation is wanted, even if the outputs need only one combination."""
    _requests: list[Request] = field(default_factory=list)
    _fixed: dict[tuple[int, int], int] = field(default_factory=dict)
    """The words that are the same for all samples, each once, with its position."""
    _varying: list[Tensor] = field(default_factory=list)
    """The other words, as (x, z) rows. They follow the fixed ones."""
    _positions: list[tuple[Array, bool]] = field(default_factory=list)
    """For each expectation in turn, where its terms' words stand, and whether among the varying ones."""

    def note(self, request: Request) -> Tensor:
        """A Measurement that answers with zeros."""
        self._requests.append(request)
        if not request.outcome:
            self._note_words(*request.operator.bit_strings()[1:])
        parts = (Tensor(np.zeros(self.sample.size), (self.sample,)), request.outcome or constant(0))
        axes = joint_axes(
            *parts, request.operator.coefficients, request.operator.wires, request.operator.letters
        )
        return Tensor(jnp.zeros(sizes(axes)), axes)

    def _note_words(self, x: Tensor, z: Tensor) -> None:
        axes = tuple(axis for axis in x.axes if axis is not self.sample)
        shape = sizes(axes) + x.shape
        if x.is_static:
            words = zip(x.data.ravel().tolist(), z.data.ravel().tolist(), strict=True)
            positions = np.array([self._fixed.setdefault(word, len(self._fixed)) for word in words], int)
        else:
            positions = sum(words.shape[0] for words in self._varying) + np.arange(prod(shape))
            self._varying.append(concatenate([m.pack(axes).reshape(prod(shape), 1) for m in (x, z)], 1))
        self._positions.append((positions.reshape(shape), not x.is_static))

    @property
    def needs_state(self) -> bool:
        return any(request.outcome for request in self._requests)

    @property
    def outcomes(self) -> int:
        """How many probabilities each sample gives. Each takes a real number for every amplitude."""
        asked = (
            joint_axes(r.outcome, r.operator.coefficients, r.operator.wires)
            for r in self._requests
            if r.outcome
        )
        return sum(prod(axis.size for axis in axes if axis is not self.sample) for axes in asked)

    @cached_property
    def mixture(self) -> Tensor | None:
        """The weight of each word, if the only request is one expectation whose weights are constants."""
        if self.word_by_word or len(self._requests) != 1 or self.needs_state or self._varying:
            return None
        request = self._requests[0]
        operator = request.operator.masked(request.mask)
        if set(operator.axes) - {self.sample} or not has_no_derivative(request.node.operator, self.defines):
            return None
        weights = operator.bit_strings()[0]
        totals = jnp.zeros((*sizes(weights.axes), len(self._fixed)))
        return Tensor(totals.at[..., self._positions[0][0]].add(weights.data.real), weights.axes)

    def words(self) -> tuple[tuple[Tensor, Tensor], ...]:
        """The x and z masks of the words to read, in groups."""
        groups = [constant(np.array(list(self._fixed), int).reshape(-1, 2)), *self._varying]
        return tuple((Tensor(g.data[..., 0], g.axes), Tensor(g.data[..., 1], g.axes)) for g in groups)

    def measurement(self, results: Results) -> Measurement:
        """Answers to the same requests, in the same order."""
        noted: Iterator[tuple[Array, bool]] = iter(self._positions)

        def answer(request: Request) -> Tensor:
            if self.mixture:
                return Tensor(results.expectations[:, 0], (self.sample,))
            operator = request.operator.masked(request.mask)
            if request.outcome:
                return probability(
                    Tensor(results.state, (self.sample,)), operator, request.outcome, request.node.span
                )
            positions, varying = next(noted)
            weights, x, _ = operator.bit_strings()
            axes = tuple(axis for axis in x.axes if axis is not self.sample)
            values = self._values(results, positions + varying * len(self._fixed), axes)
            return combine(lambda xp, w, v: xp.sum(w.real * v, axis=-1), weights, values)

        return answer

    def _values(self, results: Results, positions: Array, axes: tuple[Axis, ...]) -> Tensor:
        first = int(positions.min()) if positions.size else 0
        run = np.arange(first, first + positions.size)
        # A slice costs nothing, where a gather needs a scatter for its gradient.
        columns = (
            slice(first, first + run.size) if np.array_equal(positions.ravel(), run) else positions.ravel()
        )
        values = results.expectations[:, columns].reshape(self.sample.size, *positions.shape)
        return Tensor(values, (self.sample, *axes))
