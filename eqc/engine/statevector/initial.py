"""A plan's product state as one dense vector."""

import jax.numpy as jnp

from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.statevector.layout import site_bits
from eqc.interpret.tensor import Tensor, combine, constant, where
from eqc.portable.arrays import Array


def initial_state(plan: CircuitPlan) -> Tensor | None:
    """ψ[i] = Π factor[the bits of i on its wires], and 0 if another bit is set. None stands for |0…0⟩."""
    if not plan.initial:
        return None
    index = jnp.arange(1 << plan.qubits)
    state, loaded = constant(1 + 0j), constant(0)

    def at_each_index(_: object, amplitudes: Array, wires: Array) -> Array:
        local = sum((index >> wires[..., -1 - k, None] & 1) << k for k in range(wires.shape[-1]))
        return jnp.take_along_axis(amplitudes, local, axis=-1)

    def over_loops(tensor: Tensor) -> Tensor:
        return tensor.pack([axis for axis in tensor.axes if axis is not plan.sample])

    for site, amplitudes in plan.initial:
        factor = combine(at_each_index, Tensor(jnp.asarray(amplitudes.data), amplitudes.axes), site.wires)
        factor = where(site.active, factor, constant(1.0)) if site.active else factor
        factors, bits = over_loops(factor).reshape(-1, len(index)), over_loops(site_bits(site)).reshape(-1)
        state = combine(lambda _, a, b: a * b, state, combine(lambda _, each: each.prod(axis=-2), factors))
        loaded = combine(lambda _, a, b: a + b.sum(axis=-1, keepdims=True), loaded, bits)
    return combine(lambda _, a, bits: jnp.where(index & ~bits, 0, a), state, loaded)
