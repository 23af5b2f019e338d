"""Diagonal layers, unrolled for the native kernel."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from itertools import accumulate
from math import pi, prod
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.subspace.launch import Job, outputs_of
from eqc.engine.subspace.symmetric import spin
from eqc.engine.subspace.symmetric.state import CHANGES, SpinState, Z
from eqc.engine.subspace.symmetric.steps import Diagonal, Exponential, Loop
from eqc.engine.subspace.symmetric.tape import PANEL, TapeStep
from eqc.portable.arrays import Array

_ONE = 0
"""The column of angles that holds 1, for constant phases."""


class SpinCircuit:
    """The steps for angles like the given ones, from the Z basis on."""

    def __init__(self, sizes: list[int], steps: list[Exponential | Loop], angles: list[Any]) -> None:
        self._sizes, self._size, self._bases = sizes, prod(n + 1 for n in sizes), [Z] * len(sizes)
        self._matrices = {n: _panels(n) for n in sizes}
        self._diagonals: dict[Any, tuple[int, Array]] = {}
        self._terms: list[tuple[int, int]] = []
        self._steps: list[TapeStep] = []
        arrays, tree = jax.tree.flatten(angles)
        shapes = [(*array.shape[:-2], array.shape[-1]) for array in arrays]
        starts = list(accumulate(map(prod, shapes), initial=_ONE + 1))
        columns = [
            start + np.arange(prod(shape)).reshape(shape)
            for start, shape in zip(starts, shapes, strict=False)
        ]
        for step, own in _unrolled(steps, jax.tree.unflatten(tree, columns)):
            self._add(step, own.tolist())
        self._end_step(0, 1, 0)
        reals = 2 * self._size
        self.job = Job(0, 0, 0, self._size, starts[-1], reals, reals, saved=reals * len(self._steps))
        self.effort = self._size * sum(step.length // 7 + 10 for step in self._steps)

    def applied(self, state: SpinState, angles: list[Any], samples: int) -> SpinState:
        rows = [jnp.moveaxis(array, -2, 0).reshape(array.shape[-2], -1) for array in jax.tree.leaves(angles)]
        table = jnp.concatenate(
            [jnp.broadcast_to(r, (samples, r.shape[1])) for r in (jnp.ones((1, 1)), *rows)], 1
        )
        start = state.amplitudes
        initial = jnp.stack([start.real, start.imag], axis=-1).reshape(len(start), -1)
        final = outputs_of(self, sum(self._sizes), table, initial).astype(initial.dtype)
        final = final.reshape(samples, *start.shape[1:], 2)
        return SpinState(jax.lax.complex(final[..., 0], final[..., 1]), tuple(self._bases))

    def _add(self, step: Diagonal, columns: list[int]) -> None:
        for register, letter in step.bases.items():
            if letter != self._bases[register]:
                n, (before, after) = self._sizes[register], CHANGES[self._bases[register], letter]
                self._add_s(register, before)
                earlier = list(self._matrices)[: list(self._matrices).index(n)]
                stride = prod(m + 1 for m in self._sizes[register + 1 :])
                self._end_step(n + 1, stride, sum(self._matrices[m].size for m in earlier))
                self._add_s(register, after)
                self._bases[register] = letter
        for column, shape in zip(columns, step.shapes, strict=True):
            counts = tuple(sum(shape.get(register, ())) for register in range(len(self._sizes)))
            self._add_term(column, counts, list(map(spin.eigenvalues, self._sizes, counts)))

    def _add_s(self, register: int, power: int) -> None:
        if power:
            factors: list[Array] = [np.ones(n + 1) for n in self._sizes]
            factors[register] = -power * np.arange(self._sizes[register] + 1) % 4 * (pi / 2)
            self._add_term(_ONE, ("S", register, power), factors)

    def _add_term(self, column: int, name: Any, factors: list[Array]) -> None:
        if name not in self._diagonals:
            self._diagonals[name] = len(self._diagonals), reduce(np.kron, factors)
        self._terms.append((column, self._diagonals[name][0]))

    def _end_step(self, length: int, stride: int, matrix: int) -> None:
        first = self._steps[-1].stop_term if self._steps else 0
        self._steps.append(TapeStep(first, len(self._terms), length, stride, matrix))

    @cached_property
    def tables(self) -> tuple[Array, ...]:
        whole = (np.array(rows, np.int64).ravel() for rows in (self._steps, self._terms))
        diagonals = np.array([values for _, values in self._diagonals.values()], float).ravel()
        return *whole, diagonals, np.concatenate([matrix.ravel() for matrix in self._matrices.values()])

    def lanes(self, samples: int) -> int:
        from eqc.engine.statevector.native.lanes import WIDTH

        return WIDTH

    def memory(self, job: Job) -> list[int]:
        vector, folded = job.initial << job.order, 4 * (max(self._sizes) + 3 * PANEL)
        history = len(self._steps) * vector * (job.backward and not job.saved)
        return [job.angles * (job.order + 1), job.angles, vector, vector * job.backward, folded, history]

    def kernel(self, lanes: int) -> Callable[..., None]:
        from eqc.engine.subspace.symmetric.kernel import compiled

        return compiled()


def _unrolled(steps: list[Exponential | Loop], columns: list[Any]) -> Iterator[tuple[Diagonal, Array]]:
    for step, own in zip(steps, columns, strict=True):
        if isinstance(step, Loop):
            for k in range(step.axis.size)[:: -1 if step.backward else 1]:
                yield from _unrolled(step.body, jax.tree.map(itemgetter(k), own))
        else:
            assert isinstance(step, Diagonal)
            yield step, own


def _panels(n: int) -> Array:
    """Shaped (parity of the result, sums, panels, entries of a sum, PANEL), as the kernel reads them."""
    matrices, sums = spin.folded_hadamard(n), 2 - n % 2
    inner = -(-matrices.shape[1] // sums)
    padded = np.pad(matrices[..., :inner], [(0, 0), (0, -matrices.shape[1] % sums), (0, -inner % PANEL)])
    return padded.reshape(2, inner, sums, -1, PANEL).transpose(0, 2, 3, 1, 4)
