"""Diagonal layers, unrolled for the native kernel."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise
from math import pi, prod
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.subspace.launch import Job, outputs_of
from eqc.engine.subspace.symmetric import spin
from eqc.engine.subspace.symmetric.registers import Shape
from eqc.engine.subspace.symmetric.state import CHANGES, SpinState, Z, letter_counts, renamed
from eqc.engine.subspace.symmetric.steps import Diagonal, Exponential, Loop
from eqc.engine.subspace.symmetric.tape import PANEL, TapeStep
from eqc.portable.arrays import Array

_ONE = 0
"""The column of angles that holds 1, for constant phases."""


class SpinCircuit:
    """The steps for angles like the given ones, from the Z basis on."""

    def __init__(self, sizes: list[int], steps: list[Exponential | Loop], angles: list[Any]) -> None:
        self._sizes, self._size, self._bases = sizes, prod(n + 1 for n in sizes), [Z] * len(sizes)
        self._waiting: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._places: dict[Hashable, int] = {}
        self._numbers: list[Array] = []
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
            for shape, column in zip(step.shapes, own.tolist(), strict=True):
                self._add(shape, column)
        for register in list(self._waiting):
            self._add_turns(register, None)
        self._end_step(None)
        reals = 2 * self._size
        self.job = Job(0, 0, 0, self._size, starts[-1], reals, reals, saved=reals * len(self._steps))
        transforms = (step.length * (1 + (step.stop > step.first_turn)) for step in self._steps)
        self.effort = self._size * sum(length // 7 + 10 for length in transforms)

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

    def _add(self, shape: Shape, column: int) -> None:
        """A turn of single wires waits, since it may merge with the next."""
        if sum(map(sum, shape.values())) == 1:
            ((register, counts),) = shape.items()
            self._waiting[register].append((counts.index(1), column))
            return
        for register, counts in shape.items():
            letter = int(np.argmax(counts))
            self._add_turns(register, letter)
            self._change_basis(register, letter)
        self._add_diagonal(column, {register: sum(counts) for register, counts in shape.items()})

    def _add_turns(self, register: int, following: int | None) -> None:
        """Their product takes two transforms, where one by one each change of letter takes one."""
        turns, basis = self._waiting.pop(register, []), self._bases[register]
        letters = [basis, *(letter for letter, _ in turns), *([] if following is None else [following])]
        if sum(a != b for a, b in pairwise(letters)) <= 2 + (following not in (None, basis)):
            for letter, column in turns:
                self._change_basis(register, letter)
                self._add_diagonal(column, {register: 1})
            return
        for letter, column in turns:
            axis, sign = renamed(letter_counts(letter), basis)
            self._terms.append(
                (column, self._place(("axis", letter, basis), partial(np.multiply, axis, sign)))
            )
        self._end_step(register, len(turns))

    def _change_basis(self, register: int, letter: int) -> None:
        if letter != self._bases[register]:
            before, after = CHANGES[self._bases[register], letter]
            self._add_s(register, before)
            self._end_step(register)
            self._add_s(register, after)
            self._bases[register] = letter

    def _add_diagonal(self, column: int, counts: dict[int, int]) -> None:
        own = tuple(counts.get(register, 0) for register in range(len(self._sizes)))
        factors = map(spin.eigenvalues, self._sizes, own)
        self._terms.append((column, self._place(own, partial(reduce, np.kron, factors))))

    def _add_s(self, register: int, power: int) -> None:
        if power:
            factors: list[Array] = [np.ones(n + 1) for n in self._sizes]
            factors[register] = -power * np.arange(self._sizes[register] + 1) % 4 * (pi / 2)
            self._terms.append((_ONE, self._place(("S", register, power), partial(reduce, np.kron, factors))))

    def _end_step(self, register: int | None, turns: int = 0) -> None:
        gate, first = (0, 1, 0), self._steps[-1].stop if self._steps else 0
        if register is not None:
            n, stride = self._sizes[register], prod(m + 1 for m in self._sizes[register + 1 :])
            gate = n + 1, stride, self._place(("H", n), partial(_panels, n))
        self._steps.append(TapeStep(first, len(self._terms) - turns, len(self._terms), *gate))

    def _place(self, name: Hashable, make: Callable[[], Array]) -> int:
        """Where an array begins in the table of numbers. Each is made once."""
        if name not in self._places:
            self._places[name] = sum(map(len, self._numbers))
            self._numbers.append(make().ravel())
        return self._places[name]

    @cached_property
    def tables(self) -> tuple[Array, ...]:
        whole = (np.array(rows, np.int64).ravel() for rows in (self._steps, self._terms))
        return *whole, np.concatenate([np.zeros(0), *self._numbers])

    def lanes(self, samples: int) -> int:
        from eqc.engine.statevector.native.lanes import WIDTH

        return WIDTH

    def memory(self, job: Job) -> list[int]:
        vector, folded = job.initial << job.order, 4 * (max(self._sizes) + 3 * PANEL)
        history = len(self._steps) * vector * (job.backward and not job.saved)
        angles, gate = job.angles * (job.order + 1), 6 + 4 * max(s.stop - s.first_turn for s in self._steps)
        return [angles, job.angles, vector, vector * job.backward, folded, gate, history]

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
