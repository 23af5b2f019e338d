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

from eqc.engine.host_kernels import thread_count
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.subspace.launch import WORTH_A_THREAD, Job, outputs_of
from eqc.engine.subspace.symmetric import spin
from eqc.engine.subspace.symmetric.kernel import compiled
from eqc.engine.subspace.symmetric.registers import Shape
from eqc.engine.subspace.symmetric.state import CHANGES, SpinState, Z, letter_counts, renamed
from eqc.engine.subspace.symmetric.steps import Diagonal, Exponential, Loop
from eqc.engine.subspace.symmetric.tape import PANEL, Band, TapeStep
from eqc.portable.arrays import Array

_ONE = 0
"""The column of angles that holds 1, for constant phases."""


class SpinCircuit:
    """The steps for angles like the given ones, and then the reads."""

    def __init__(
        self,
        plan: CircuitPlan,
        sizes: list[int],
        steps: list[Exponential | Loop],
        angles: list[Any],
        reads: list[Shape],
    ) -> None:
        self._sizes, self._size, self._bases = sizes, prod(n + 1 for n in sizes), [Z] * len(sizes)
        self._samples, self._reads = plan.sample.size, len(reads)
        self._untouched = set() if plan.initial else set(range(len(sizes)))
        """Registers that are still |0…0⟩, which can begin in any basis."""
        self._start = [np.eye(1, n + 1)[0] for n in sizes]
        self._waiting: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._places: dict[Hashable, int] = {}
        self._numbers: list[Array] = []
        self._terms: list[tuple[int, int]] = []
        self._steps: list[TapeStep] = []
        columns, count = _columns_like(angles)
        for step, own in _unrolled(steps, columns):
            for shape, column in zip(step.shapes, own.tolist(), strict=True):
                self._add(shape, column)
        for register in list(self._waiting):
            self._add_turns(register, None)
        self._end_step(None)
        self._bands = [band for number, shape in enumerate(reads) for band in self._bands_of(number, shape)]
        transforms = (step.length * (1 + (step.stop > step.first_turn)) for step in self._steps)
        self.effort = self._size * sum(length // 14 + 5 for length in transforms)
        # A block that fills half the lanes takes less time, which pays if every block has a thread.
        threads = min(thread_count(), max(1, self.effort // WORTH_A_THREAD))
        self._lanes = WIDTH // 2 if 2 * self._samples <= threads * WIDTH else WIDTH
        reals = 2 * self._size
        self.job = Job(
            size=self._size,
            angles=count,
            initial=reals * bool(plan.initial),
            outputs=len(reads) + reals * bool(plan.probabilities),
            saved=reals * len(self._steps) * WIDTH // self._lanes,
        )

    def run(self, start: SpinState | None, angles: list[Any]) -> tuple[Array, SpinState | None]:
        """The reads, and the final state if the plan has probabilities. `start` is in the Z basis."""
        rows = [jnp.moveaxis(array, -2, 0).reshape(array.shape[-2], -1) for array in jax.tree.leaves(angles)]
        table = [jnp.broadcast_to(r, (self._samples, r.shape[1])) for r in (jnp.ones((1, 1)), *rows)]
        initial: Array = np.zeros((1, 0))
        if start:
            parts = start.amplitudes.real, start.amplitudes.imag
            initial = jnp.stack(parts, axis=-1).reshape(-1, self.job.initial)
        outputs = outputs_of(self, sum(self._sizes), jnp.concatenate(table, 1), initial)
        if self.job.outputs == self._reads:
            return outputs, None
        final = outputs[:, self._reads :].reshape(-1, *(n + 1 for n in self._sizes), 2)
        state = SpinState(jax.lax.complex(final[..., 0], final[..., 1]), tuple(self._bases))
        return outputs[:, : self._reads], state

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
        self._untouched.discard(register)

    def _change_basis(self, register: int, letter: int) -> None:
        if letter != self._bases[register]:
            before, after = CHANGES[self._bases[register], letter]
            if register in self._untouched:
                self._start[register] = spin.hadamard(self._sizes[register])[:, 0]
            else:
                self._add_s(register, before)
                self._end_step(register)
            self._add_s(register, after)
            self._bases[register] = letter
        self._untouched.discard(register)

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
            n = self._sizes[register]
            gate = n + 1, self._stride(register), self._place(("H", n), partial(_panels, n))
        self._steps.append(TapeStep(first, len(self._terms) - turns, len(self._terms), *gate))

    def _bands_of(self, read: int, shape: Shape) -> Iterator[Band]:
        for factor, (register, counts) in enumerate((shape or {0: (0, 0, 0)}).items()):
            n, (letters, sign) = self._sizes[register], renamed(counts, self._bases[register])
            for shift, band in spin.bands(n, letters).items():
                entries = partial(np.column_stack, [sign * band.real, sign * band.imag])
                place = self._place((n, letters, sign, shift), entries)
                yield Band(read, factor, n + 1, self._stride(register), shift, place)

    def _stride(self, register: int) -> int:
        return prod(n + 1 for n in self._sizes[register + 1 :])

    def _place(self, name: Hashable, make: Callable[[], Array]) -> int:
        """Where an array begins in the table of numbers. Each is made once."""
        if name not in self._places:
            self._places[name] = self._size + sum(map(len, self._numbers))
            self._numbers.append(make().ravel())
        return self._places[name]

    @cached_property
    def tables(self) -> tuple[Array, ...]:
        """The table of numbers begins with the state to start from, unless the inputs have one."""
        whole = (np.array(rows, np.int64).ravel() for rows in (self._steps, self._bands, self._terms))
        return *whole, np.concatenate([reduce(np.kron, self._start), *self._numbers])

    def lanes(self, samples: int) -> int:
        return self._lanes

    def memory(self, job: Job) -> list[int]:
        vector, folded = 2 * job.size << job.order, 4 * (max(self._sizes) + 3 * PANEL)
        history = len(self._steps) * vector * (job.backward and not job.saved)
        gate = 6 + 4 * max(step.stop - step.first_turn for step in self._steps)
        reals = [job.angles * (job.order + 1), job.angles, self._reads]
        counts = [*reals, vector, vector * job.backward, folded, gate, 2 * vector, history]
        return [count * WIDTH // self._lanes for count in counts]

    def kernel(self, lanes: int) -> Callable[..., None]:
        return compiled()


def _columns_like(angles: list[Any]) -> tuple[list[Any], int]:
    """In place of each angle, its column in a sample's row. Also the length of that row."""
    arrays, tree = jax.tree.flatten(angles)
    shapes = [(*array.shape[:-2], array.shape[-1]) for array in arrays]
    *starts, count = accumulate(map(prod, shapes), initial=_ONE + 1)
    columns = (
        start + np.arange(prod(shape)).reshape(shape) for start, shape in zip(starts, shapes, strict=True)
    )
    return jax.tree.unflatten(tree, columns), count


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
