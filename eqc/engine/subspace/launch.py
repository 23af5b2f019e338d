"""A Numba kernel as something that JAX can call and differentiate, with its memory and its threads."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from math import prod
from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.host_maps import ManyValues, on_host, real_type
from eqc.engine.memory import usable_bytes
from eqc.engine.method import Cost, DoesNotFit
from eqc.portable.arrays import Array

WORTH_A_THREAD = 200_000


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
    """Its kernel takes a Job, the tables, the flat inputs, outputs, saved and gradients, and memory."""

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


def outputs_of(circuit: HostCircuit, qubits: int, angles: Array, initial: Array) -> Array:
    """With a row for each sample. One row of initial entries may serve them all."""
    job, samples, lanes = circuit.job, len(angles), circuit.lanes(len(angles))
    initial = jnp.broadcast_to(initial, (samples, job.initial))
    inputs = jnp.concatenate([angles, initial], axis=1, dtype=real_type())
    states = -(-samples // lanes) * lanes, job.saved
    maps = ManyValues(partial(_call, circuit, qubits), Shape(inputs.shape, inputs.dtype), job.outputs, states)
    return simulate(maps, [], [inputs])[0]


def run_on_host(circuit: HostCircuit, qubits: int, inputs: Array, weights: Array | None = None) -> Array:
    """Without JAX: the outputs for rows of inputs or, with `weights` on those outputs, the gradients."""
    given = {"inputs": inputs} if weights is None else {"inputs": inputs, "weights": weights}
    name, width = ("outputs", circuit.job.outputs) if weights is None else ("gradients", inputs.shape[1])
    result = np.zeros((len(inputs), width))
    _launch(circuit, qubits, len(inputs), 0, [*given, name])([np.ravel(x) for x in (*given.values(), result)])
    return result


def _call(
    circuit: HostCircuit, qubits: int, operands: Operands, given: dict[str, Array], wanted: dict[str, Shape]
) -> Arrays:
    inputs = jnp.stack([*operands.inputs, *(group[0] for group in operands.directions)])
    launch = _launch(circuit, qubits, prod(inputs.shape[1:-1]), len(inputs) - 1, ["inputs", *given, *wanted])
    return on_host(launch, [inputs, *given.values()], list(wanted.values()))


def _launch(
    circuit: HostCircuit, qubits: int, samples: int, order: int, names: list[str]
) -> Callable[[list[Array]], None]:
    """A function of the flat arrays with these names."""
    from eqc.engine.host_kernels import arena, in_threads, thread_count
    from eqc.engine.statevector.native.machine import ALIGNMENT

    lanes = circuit.lanes(samples)
    job = circuit.job._replace(samples=samples, lanes=lanes, order=order, backward="gradients" in names)
    job = job if "saved" in names else job._replace(saved=0)
    sizes = [count * lanes + ALIGNMENT for count in circuit.memory(job)]
    need, usable, blocks = 8 * sum(sizes), usable_bytes(), -(-samples // lanes)
    if need > usable:
        raise DoesNotFit(qubits, Cost(0, need), usable)
    worthwhile = blocks * circuit.effort * 3**order // WORTH_A_THREAD
    threads = max(1, min(thread_count(), blocks, worthwhile, usable // (2 * need)))
    cuts = [min(samples, blocks * k // threads * lanes) for k in range(threads + 1)]
    jobs = [np.array(job._replace(first=a, stop=b), np.int64) for a, b in pairwise(cuts)]
    kernel, tables = circuit.kernel(lanes), circuit.tables
    taken = "inputs", "weights" if job.backward else "outputs", "saved", "gradients"
    places = [names.index(name) if name in names else 0 for name in taken]

    def launch(flat: list[Array]) -> None:
        arrays = tuple(flat[place] for place in places)
        in_threads(lambda own: kernel(own, tables, arrays, arena.arrays(sizes)), jobs, threads)

    return launch
