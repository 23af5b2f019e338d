"""A plan on the array kernels, as something that JAX can call and differentiate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.statevector.arrays.fusion import Fused, KernelLoop, SharedRun, fuse, with_shared_runs
from eqc.engine.statevector.arrays.kernels import (
    ArrayKernel,
    KernelSequence,
    MatrixKernel,
    ScanKernel,
    apply_sum,
    diagonal_overlaps,
    diagonal_sum,
    overlaps,
    summed_if_shared,
)
from eqc.engine.statevector.initial import initial_state
from eqc.engine.statevector.layout import Footprint, read_masks
from eqc.engine.statevector.pruning import pruned
from eqc.interpret.tensor import Axis, Tensor, concatenate, constant, stack
from eqc.portable.arrays import Array


def footprint(plan: CircuitPlan) -> Footprint:
    """XLA holds the state and its adjoint in several copies, for every sample at once."""
    return Footprint(0, 16 if plan.has_evolution else 8)


def execute(plan: CircuitPlan, dtype: np.dtype[Any]) -> tuple[Array, Array | None]:
    plan = pruned(plan)

    def laid_out(tensor: Tensor, loops: tuple[Axis, ...], kind: Any) -> Array:
        samples = plan.sample if plan.sample in tensor.axes else Axis("shared", 1)
        return jnp.asarray(tensor.spread((*loops, samples)), kind)

    def assembled(fused: Fused, loops: tuple[Axis, ...]) -> tuple[KernelSequence, list[Any], list[Any]]:
        parts: list[tuple[ArrayKernel, Any, Any]] = []
        for part in fused:
            if isinstance(part, KernelLoop):
                body, *given = assembled(part.body, (*loops, part.axis))
                parts.append((ScanKernel(body, part.backward), given[0], given[1]))
            elif isinstance(part, SharedRun):
                body, *given = assembled(part.body, loops)
                parts.append((MatrixKernel(body), given[0], given[1]))
            else:
                words = [laid_out(mask, loops, np.int32) for mask in part.words]
                parts.append((part.kernel, words, laid_out(part.angles, loops, dtype)))
        return KernelSequence(tuple(p[0] for p in parts)), [p[1] for p in parts], [p[2] for p in parts]

    circuit, words, angles = assembled(with_shared_runs(fuse(plan.stages, plan.qubits), plan), ())
    reads, order = _diagonal_first(read_masks(plan))
    start, initial = initial_state(plan), []
    if start:
        parts = [Tensor(part, start.axes) for part in (start.data.real, start.data.imag)]
        initial = [laid_out(stack(parts), (), dtype)]
    constants, constant_tree = jax.tree.flatten((words, [laid_out(mask, (), np.int32) for mask in reads]))
    inputs, input_tree = jax.tree.flatten((angles, initial))
    state = Shape((plan.sample.size, 2, 1 << plan.qubits), dtype)
    simulation = _ArrayMaps(circuit, constant_tree, input_tree, state, len(order), bool(plan.probabilities))
    values, *final = simulate(simulation, constants, inputs)
    expectations = values[:, order]
    if plan.read_weights:
        expectations = (expectations * laid_out(plan.read_weights, (), dtype)).sum(axis=1, keepdims=True)
    return expectations, jax.lax.complex(*jnp.unstack(final[0], axis=1)) if final else None


def _diagonal_first(reads: list[tuple[Tensor, Tensor]]) -> tuple[list[Tensor], Array]:
    """The z of the reads known to be diagonal, the x and z of the rest, and each read's place in all."""
    known = np.concatenate([x.data == 0 if x.is_static else np.zeros(x.shape, bool) for x, _ in reads])
    diagonal = constant(np.concatenate([z.data[x.data == 0] for x, z in reads if x.is_static]))
    others = [[constant(m.data[x.data != 0]) if x.is_static else m for m in (x, z)] for x, z in reads]
    masks = [diagonal, *(concatenate(column) for column in zip(*others, strict=True))]
    return masks, np.argsort(np.argsort(~known, kind="stable"))


@dataclass(frozen=True, eq=False)
class _ArrayMaps:
    circuit: KernelSequence
    constant_tree: Any
    input_tree: Any
    state: Shape
    reads: int
    keeps_state: bool
    needs_cpu = False

    @property
    def outputs(self) -> list[Shape]:
        expectations = Shape((self.state.shape[0], self.reads), self.state.dtype)
        return [expectations, self.state] if self.keeps_state else [expectations]

    @property
    def saved(self) -> list[Shape]:
        return [self.state]

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        def run(constants: Arrays, _: Arrays, __: Arrays, inputs: Arrays) -> Arrays:
            state = self._final_state(constants, inputs)
            diagonal, x, z = self.constant_tree.unflatten(constants)[1]
            density = state[:, 0] ** 2 + state[:, 1] ** 2
            values = diagonal_overlaps(density, diagonal), overlaps(state, state, x, z)
            outputs = [jnp.concatenate(values, axis=1)]
            if self.keeps_state:
                outputs.append(state)
            return [*outputs, state] if save else outputs

        return _along_directions(run, operands)

    def gradient(self, operands: Operands) -> Arrays:
        def run(constants: Arrays, weights: Arrays, saved: Arrays, inputs: Arrays) -> Arrays:
            words, (diagonal, x, z) = self.constant_tree.unflatten(constants)
            angles, initial = self.input_tree.unflatten(inputs)
            state = saved[0] if operands.restores_state else self._final_state(constants, inputs)
            first, rest = jnp.split(2 * weights[0], [diagonal.shape[1]], axis=1)
            adjoint = diagonal_sum(state.shape[2], diagonal, first)[:, None] * state
            adjoint += apply_sum(state, x, z, rest)
            (_, adjoint), gradients = self.circuit.backward((state, sum(weights[1:], adjoint)), words, angles)
            return jax.tree.leaves((gradients, [summed_if_shared(adjoint, given) for given in initial]))

        return _along_directions(run, operands)

    def _final_state(self, constants: Arrays, inputs: Arrays) -> Array:
        words = self.constant_tree.unflatten(constants)[0]
        angles, initial = self.input_tree.unflatten(inputs)
        zeros = jnp.zeros(self.state.shape[1:], self.state.dtype).at[0, 0].set(1)
        start = jnp.broadcast_to(initial[0] if initial else zeros, self.state.shape)
        return self.circuit.forward(start, words, angles)


def _along_directions(run: Callable[..., Arrays], operands: Operands) -> Arrays:
    """Differentiate `run` by its inputs along each direction, under each level of `vmap`."""

    def derived(constants: Arrays, weights: Arrays, saved: Arrays, inputs: Arrays, directions: Any) -> Arrays:
        if not directions:
            return run(constants, weights, saved, inputs)
        inner = partial(derived, constants, weights, saved, directions=directions[1:])
        return list(jax.jvp(inner, (list(inputs),), (list(directions[0]),))[1])

    mapped = derived
    for _ in range(operands.levels):
        mapped = jax.vmap(mapped)
    return mapped(operands.constants, operands.weights, operands.saved, operands.inputs, operands.directions)
