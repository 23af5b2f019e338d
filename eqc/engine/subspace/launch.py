"""A Numba kernel as something that JAX can call and differentiate, with its memory and its threads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.memory import usable_bytes
from eqc.engine.method import Cost, DoesNotFit
from eqc.portable.arrays import Array

_LARGEST_SAVED = 1 << 28
WORTH_A_THREAD = 200_000
_ARRAYS = ("inputs", "outputs", "saved", "slopes")


class Job(NamedTuple):
    """A sample's row of inputs has its angles, and then its initial entries."""

    first: int = 0
    stop: int = 0
    """This thread's samples, out of `samples`."""
    samples: int = 0
    lanes: int = 0
    """How many of them run side by side."""
    size: int = 0
    angles: int = 0
    initial: int = 0
    outputs: int = 0
    order: int = 0
    """The number of directions, each with a table of rows after that of the inputs."""
    backward: int = 0
    """Whether the array of outputs holds their weights, and the gradient is wanted."""
    may_join: int = 0
    """Whether the circuit suits `pairs.joined`."""
    saved: int = 0
    """How many numbers each sample is to save, or for a gradient, has saved."""


class HostCircuit(Protocol):
    """Its kernel takes a Job, the tables, the four flat arrays of `_ARRAYS`, and memory."""

    @property
    def job(self) -> Job:
        """The fields that the circuit decides, with all that it can save."""

    @property
    def tables(self) -> tuple[Array, ...]: ...

    @property
    def effort(self) -> int:
        """About the nanoseconds of one pass."""

    def lanes(self, samples: int) -> int:
        """How many samples run side by side."""

    def memory(self, job: Job) -> list[int]:
        """The length of each working array, for one lane."""

    def kernel(self, lanes: int) -> Callable[..., None]: ...


def real_type() -> type:
    """Of the arrays that JAX holds. The kernels themselves always work in float64."""
    kind: type = jax.dtypes.canonicalize_dtype(np.float64).type
    return kind


def outputs_of(circuit: HostCircuit, qubits: int, angles: Array, initial: Array) -> Array:
    """With a row for each sample. One row of initial entries may serve them all."""
    initial = jnp.broadcast_to(initial, (len(angles), circuit.job.initial))
    inputs = jnp.concatenate([angles, initial], axis=1, dtype=real_type())
    return simulate(_HostMaps(circuit, qubits, len(inputs), real_type()), [], [inputs])[0]


def run_on_host(circuit: HostCircuit, qubits: int, inputs: Array, weights: Array | None = None) -> Array:
    """Without JAX: the outputs for rows of inputs or, with `weights` on those outputs, the gradients."""
    given = {"inputs": inputs} if weights is None else {"inputs": inputs, "outputs": weights}
    name, width = ("outputs", circuit.job.outputs) if weights is None else ("slopes", inputs.shape[1])
    result = np.zeros((len(inputs), width))
    launch = _HostMaps(circuit, qubits, len(inputs), np.float64).launch(len(inputs), 0, [*given, name])
    launch([np.ravel(array) for array in (*given.values(), result)])
    return result


@dataclass(frozen=True, eq=False)
class _HostMaps:
    circuit: HostCircuit
    qubits: int
    samples: int
    real: type
    needs_cpu = True

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.samples, self.circuit.job.outputs), self.real)]

    @property
    def saved(self) -> list[Shape]:
        """As the kernel lays it out. It spares a gradient its forward pass, if it fits."""
        lanes = self.circuit.lanes(self.samples)
        shape = -(-self.samples // lanes) * lanes, self.circuit.job.saved
        fits = 8 * prod(shape) <= min(_LARGEST_SAVED, usable_bytes() // 8)
        return [Shape(shape, self.real)] if fits else []

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        *leading, _ = operands.inputs[0].shape
        wanted, saved = {"outputs": Shape((*leading, self.circuit.job.outputs), self.real)}, self.saved * save
        if saved and not operands.levels:
            return self._call(operands, {}, wanted | {"saved": saved[0]})
        return [*self._call(operands, {}, wanted), *(jnp.zeros((*leading[:-1], *m.shape)) for m in saved)]

    def gradient(self, operands: Operands) -> Arrays:
        given = {"outputs": operands.weights[0]}
        if operands.restores_state:
            given["saved"] = operands.saved[0]
        return self._call(operands, given, {"slopes": Shape(operands.inputs[0].shape, self.real)})

    def _call(self, operands: Operands, given: dict[str, Array], wanted: dict[str, Shape]) -> Arrays:
        """`vmap` just makes more samples. Only in float64 can the kernel work in JAX's own buffers."""
        inputs = jnp.stack([*operands.inputs, *(group[0] for group in operands.directions)])
        launch = self.launch(prod(inputs.shape[1:-1]), len(inputs) - 1, ["inputs", *given, *wanted])

        def in_place(_: Any, results: Sequence[Any], *buffers: Any) -> None:
            launch([np.asarray(buffer).ravel() for buffer in (*buffers, *results)])

        def on_copies(*arrays: Array) -> list[Array]:
            results = [np.zeros(shape.shape) for shape in wanted.values()]
            launch([np.asarray(array, float).ravel() for array in (*arrays, *results)])
            return [result.astype(self.real) for result in results]

        if self.real is np.float64:
            return list(buffer_callback(in_place, list(wanted.values()))(inputs, *given.values()))
        return list(jax.pure_callback(on_copies, list(wanted.values()), inputs, *given.values()))

    def launch(self, samples: int, order: int, names: list[str]) -> Callable[[list[Array]], None]:
        """A function of the flat arrays with these names."""
        from eqc.engine.host_kernels import arena, in_threads, thread_count
        from eqc.engine.statevector.native.machine import ALIGNMENT

        circuit, lanes = self.circuit, self.circuit.lanes(samples)
        job = circuit.job._replace(samples=samples, lanes=lanes, order=order, backward="slopes" in names)
        job = job if "saved" in names else job._replace(saved=0)
        sizes = [count * lanes + ALIGNMENT for count in circuit.memory(job)]
        need, usable, blocks = 8 * sum(sizes), usable_bytes(), -(-samples // lanes)
        if need > usable:
            raise DoesNotFit(self.qubits, Cost(0, need), usable)
        worthwhile = blocks * circuit.effort * 3**order // WORTH_A_THREAD
        threads = max(1, min(thread_count(), blocks, worthwhile, usable // (2 * need)))
        cuts = [min(samples, blocks * k // threads * lanes) for k in range(threads + 1)]
        jobs = [np.array(job._replace(first=a, stop=b), np.int64) for a, b in pairwise(cuts)]
        kernel, tables = circuit.kernel(lanes), circuit.tables
        places = [names.index(name) if name in names else 0 for name in _ARRAYS]

        def launch(flat: list[Array]) -> None:
            arrays = tuple(flat[place] for place in places)
            in_threads(lambda own: kernel(own, tables, arrays, arena.arrays(sizes)), jobs, threads)

        return launch
