"""A plan on the array kernels, as something that JAX can call and differentiate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.derivatives import Group, Operands, Shape, simulate
from eqc.engine.memory import Footprint
from eqc.engine.plan.stages import Plan, Results
from eqc.engine.statevector.arrays.fusion import Fused, Repeat, fuse
from eqc.engine.statevector.arrays.kernels import Kernel, Scan, Sequence, summed_if_shared
from eqc.engine.statevector.arrays.sums import apply_sum, diagonal_overlaps, diagonal_sum, overlaps
from eqc.interpret.tensor import Axis, Tensor, concatenate, constant, stack
from eqc.portable.arrays import Array


def footprint(plan: Plan) -> Footprint:
    """XLA holds the state and its adjoint in several copies, for every sample at once."""
    return Footprint(0, 16 if plan.has_evolution else 8)


def execute(plan: Plan, dtype: np.dtype[Any]) -> Results:
    def laid_out(tensor: Tensor, loops: tuple[Axis, ...], kind: Any) -> Array:
        samples = plan.sample if plan.sample in tensor.axes else Axis("shared", 1)
        return jnp.asarray(tensor.spread((*loops, samples)), kind)

    def assembled(fused: Fused, loops: tuple[Axis, ...]) -> tuple[Sequence, list[Any], list[Any]]:
        parts: list[tuple[Kernel, Any, Any]] = []
        for part in fused:
            if isinstance(part, Repeat):
                body, *given = assembled(part.body, (*loops, part.axis))
                parts.append((Scan(body, part.backward), given[0], given[1]))
            else:
                words = [laid_out(mask, loops, np.int32) for mask in part.words]
                parts.append((part.kernel, words, laid_out(part.angles, loops, dtype)))
        return Sequence(tuple(p[0] for p in parts)), [p[1] for p in parts], [p[2] for p in parts]

    circuit, words, angles = assembled(fuse(plan.stages, plan.wires), ())
    reads, order = _diagonal_first(plan)
    initial = []
    if plan.initial:
        parts = (Tensor(part, plan.initial.axes) for part in (plan.initial.data.real, plan.initial.data.imag))
        initial = [laid_out(stack(list(parts)), (), dtype)]
    constants, constant_tree = jax.tree.flatten((words, [laid_out(mask, (), np.int32) for mask in reads]))
    inputs, input_tree = jax.tree.flatten((angles, initial))
    state = Shape((plan.sample.size, 2, 1 << plan.wires), dtype)
    simulation = _Simulation(circuit, constant_tree, input_tree, state, len(order), plan.keeps_state)
    values, *final = simulate(simulation, constants, inputs)
    expectations = values[:, order]
    if plan.mixture:
        expectations = (expectations * laid_out(plan.mixture, (), dtype)).sum(axis=1, keepdims=True)
    return Results(expectations, jax.lax.complex(*jnp.unstack(final[0], axis=1)) if final else None)


def _diagonal_first(plan: Plan) -> tuple[list[Tensor], Array]:
    """The z of the reads known to be diagonal, the x and z of the rest, and each read's place in all."""
    known = np.concatenate([x.data == 0 if x.is_static else np.zeros(x.shape, bool) for x, _ in plan.reads])
    diagonal = constant(np.concatenate([z.data[x.data == 0] for x, z in plan.reads if x.is_static]))
    others = [[constant(m.data[x.data != 0]) if x.is_static else m for m in (x, z)] for x, z in plan.reads]
    masks = [diagonal, *(concatenate(column) for column in zip(*others, strict=True))]
    return masks, np.argsort(np.argsort(~known, kind="stable"))


@dataclass(frozen=True, eq=False)
class _Simulation:
    circuit: Sequence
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
    def memo(self) -> list[Shape]:
        return [self.state]

    def derivative(self, operands: Operands, leave_memo: bool) -> Group:
        def run(constants: Group, _: Group, __: Group, inputs: Group) -> Group:
            state = self._final_state(constants, inputs)
            diagonal, x, z = self.constant_tree.unflatten(constants)[1]
            values = (
                diagonal_overlaps(state[:, 0] ** 2 + state[:, 1] ** 2, diagonal),
                overlaps(state, state, x, z),
            )
            return [jnp.concatenate(values, axis=1), *[state] * (self.keeps_state + leave_memo)]

        return _along_directions(run, operands)

    def gradient(self, operands: Operands) -> Group:
        def run(constants: Group, weights: Group, memo: Group, inputs: Group) -> Group:
            words, (diagonal, x, z) = self.constant_tree.unflatten(constants)
            angles, initial = self.input_tree.unflatten(inputs)
            state = memo[0] if operands.recalls_state else self._final_state(constants, inputs)
            first, rest = jnp.split(2 * weights[0], [diagonal.shape[1]], axis=1)
            adjoint = diagonal_sum(state.shape[2], diagonal, first)[:, None] * state + apply_sum(
                state, x, z, rest
            )
            (_, adjoint), gradients = self.circuit.backward((state, sum(weights[1:], adjoint)), words, angles)
            return jax.tree.leaves((gradients, [summed_if_shared(adjoint, given) for given in initial]))

        return _along_directions(run, operands)

    def _final_state(self, constants: Group, inputs: Group) -> Array:
        words = self.constant_tree.unflatten(constants)[0]
        angles, initial = self.input_tree.unflatten(inputs)
        zeros = jnp.zeros(self.state.shape[1:], self.state.dtype).at[0, 0].set(1)
        return self.circuit.forward(
            jnp.broadcast_to(initial[0] if initial else zeros, self.state.shape), words, angles
        )


def _along_directions(run: Callable[..., Group], operands: Operands) -> Group:
    """Differentiate `run` by its inputs along each direction, under each level of `vmap`."""

    def derived(constants: Group, weights: Group, memo: Group, inputs: Group, directions: Any) -> Group:
        if not directions:
            return run(constants, weights, memo, inputs)
        inner = partial(derived, constants, weights, memo, directions=directions[1:])
        return list(jax.jvp(inner, (list(inputs),), (list(directions[0]),))[1])

    mapped = derived
    for _ in range(operands.levels):
        mapped = jax.vmap(mapped)
    return mapped(operands.constants, operands.weights, operands.memo, operands.inputs, operands.directions)
