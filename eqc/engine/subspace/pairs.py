"""A PairCircuit as something that JAX can call and differentiate, and what running one costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.memory import usable_bytes
from eqc.engine.method import Cost, DoesNotFit, seconds_of
from eqc.engine.subspace.tiles import PairCircuit
from eqc.portable.arrays import Array

TERM_PASSES = 60
"""A term of exp(-iH) costs about as much as this many rotations, if H is not large."""

_MOST_ENTRIES = 2**31 - 1
_MOST_ENTRIES_IN_LANES = 1 << 18
_FEWEST_IN_LANES = 3
_LARGEST_SAVED = 1 << 28
_PAIRS_WORTH_A_THREAD = 200_000
_CALL_SECONDS = 6e-5


def pair_seconds(size: int, pairs: int, samples: int) -> float:
    """For one sample's value and gradient, if its rotations and forms have this many pairs in all."""
    if samples >= _FEWEST_IN_LANES and size <= _MOST_ENTRIES_IN_LANES:
        return seconds_of(pairs, (0.35 if size < 8000 else 0.7) * max(1, 8 / samples))
    return seconds_of(pairs, 1.7)


def pair_cost(size: int, pairs: int, rotations: int, samples: int, vectors: int, reason: str) -> Cost:
    """`vectors` counts those that the kernel works on."""
    seconds = pair_seconds(size, pairs + size, samples) + seconds_of(rotations, 25)
    obstacle = f"it stops at {_MOST_ENTRIES:,} real numbers" if size > _MOST_ENTRIES else ""
    return Cost(seconds, 8 * vectors * size, 64 * rotations, obstacle, _CALL_SECONDS, reason)


def real_type() -> type:
    """Of the arrays that JAX holds. The kernel itself always works in float64."""
    kind: type = jax.dtypes.canonicalize_dtype(np.float64).type
    return kind


def forms_after(circuit: PairCircuit, qubits: int, angles: Array, initial: Array) -> Array:
    """Shaped (samples, forms). One row of initial entries may serve all samples."""
    initial = jnp.broadcast_to(initial, (len(angles), len(circuit.initial)))
    inputs = jnp.concatenate([angles, initial], axis=1, dtype=real_type())
    return simulate(_PairMaps(circuit, qubits, len(inputs), real_type()), [], [inputs])[0]


@dataclass(frozen=True, eq=False)
class _PairMaps:
    circuit: PairCircuit
    qubits: int
    samples: int
    real: type
    needs_cpu = False

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.samples, self.circuit.forms), self.real)]

    @property
    def saved(self) -> list[Shape]:
        """Final vectors as the kernel lays them out. They spare a gradient its forward pass, if they fit."""
        lanes = self._lanes(self.samples)
        shape = -(-self.samples // lanes) * lanes, self.circuit.size
        return (
            [Shape(shape, self.real)] if 8 * prod(shape) <= min(_LARGEST_SAVED, usable_bytes() // 8) else []
        )

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        *leading, _ = operands.inputs[0].shape
        wanted, saved = {"forms": Shape((*leading, self.circuit.forms), self.real)}, self.saved * save
        if saved and not operands.levels:
            return self._call(operands, {}, wanted | {"saved": saved[0]})
        return [*self._call(operands, {}, wanted), *(jnp.zeros((*leading[:-1], *m.shape)) for m in saved)]

    def gradient(self, operands: Operands) -> Arrays:
        given = {"forms": operands.weights[0]}
        if operands.restores_state:
            given["saved"] = operands.saved[0]
        return self._call(operands, given, {"slopes": Shape(operands.inputs[0].shape, self.real)})

    def _lanes(self, samples: int) -> int:
        from eqc.engine.statevector.native.lanes import WIDTH

        return WIDTH if samples >= _FEWEST_IN_LANES and self.circuit.size <= _MOST_ENTRIES_IN_LANES else 1

    def _call(self, operands: Operands, given: dict[str, Array], wanted: dict[str, Shape]) -> Arrays:
        """`vmap` just makes more samples."""
        inputs = jnp.stack([*operands.inputs, *(group[0] for group in operands.directions)])
        samples, names = prod(inputs.shape[1:-1]), ["inputs", *given, *wanted]
        launch = _Launch(self.circuit, samples, self._lanes(samples), len(inputs) - 1, names)
        if launch.bytes > usable_bytes():
            raise DoesNotFit(self.qubits, Cost(0, launch.bytes), usable_bytes())

        def in_place(_: Any, results: Sequence[Any], *buffers: Any) -> None:
            launch([np.asarray(buffer).ravel() for buffer in (*buffers, *results)])

        def on_copies(*arrays: Array) -> list[Array]:
            results = [np.zeros(shape.shape) for shape in wanted.values()]
            launch([np.asarray(array, float).ravel() for array in (*arrays, *results)])
            return [result.astype(self.real) for result in results]

        if self.real is np.float64 and jax.default_backend() == "cpu":
            return list(buffer_callback(in_place, list(wanted.values()))(inputs, *given.values()))
        return list(jax.pure_callback(on_copies, list(wanted.values()), inputs, *given.values()))


class _Launch:
    """A job with its memory and its threads. `names` are those of the arrays that it will be called with."""

    def __init__(self, circuit: PairCircuit, samples: int, lanes: int, order: int, names: list[str]) -> None:
        from eqc.engine.host_kernels import thread_count
        from eqc.engine.statevector.native.machine import ALIGNMENT
        from eqc.engine.subspace.driver import Job, compiled

        rotations, backward = len(circuit.ends), "slopes" in names
        vector, evolves = circuit.size << order, bool((np.diff(circuit.ends) == 0).any())
        entries = [rotations * (order + 1), rotations, rotations, max(rotations, circuit.forms)]
        entries += [vector, vector * backward, 2 * vector * evolves]
        self._sizes = [count * lanes + ALIGNMENT for count in entries]
        self.bytes = 8 * sum(self._sizes)
        blocks = -(-samples // lanes)
        worthwhile = blocks * circuit.pair_count * 3**order // _PAIRS_WORTH_A_THREAD
        threads = max(1, min(thread_count(), blocks, worthwhile, usable_bytes() // (2 * self.bytes)))
        job = Job(0, 0, samples, circuit.size, rotations, len(circuit.initial), circuit.forms, order)
        job = job._replace(backward=backward, saved="saved" in names)
        cuts = [min(samples, blocks * k // threads * lanes) for k in range(threads + 1)]
        self._jobs = [np.array(job._replace(first=a, stop=b), np.int64) for a, b in pairwise(cuts)]
        self._tables = circuit.tiles.ravel(), circuit.spans.ravel(), circuit.ends, circuit.initial
        self._pairs, self._names, self._kernel = circuit.pairs.ravel(), names, compiled(lanes)

    def __call__(self, flat: list[Array]) -> None:
        from eqc.engine.host_kernels import arena, in_threads

        named = dict(zip(self._names, flat, strict=True))
        arrays = tuple(named.get(name, flat[0]) for name in ("inputs", "forms", "saved", "slopes"))

        def work(job: Array) -> None:
            self._kernel(self._pairs, (job, *self._tables), arrays, arena.arrays(self._sizes))

        in_threads(work, self._jobs, len(self._jobs))
