"""The compiler: a program and a traced batch become a plan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import jax.numpy as jnp

from eqc.circuit.operations import refuse_too_many_gates
from eqc.engine.plan.grouping import group_by_keys
from eqc.engine.plan.lowering import Lowering
from eqc.engine.plan.stages import Plan
from eqc.engine.readout import Readout
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor, combine, constant, where
from eqc.interpret.unfold import GroupStep, LoopStep, PrepareStep, Step, unfold
from eqc.portable.arrays import Array


def make_plan(scope: Scope, word_by_word: bool) -> tuple[Plan, Readout]:
    """The plan for a scope with a sample axis, and the readout that turns its results into outputs."""
    assert scope.sample
    steps = unfold(group_by_keys(scope.program.main.statements), scope)
    refuse_too_many_gates(steps)
    readout = Readout(scope.sample, scope.program.defines, word_by_word)
    evaluate_outputs(replace(scope, measurement=readout.note, defined={}))
    initial = _initial_state(list(_preparations(steps)), scope.sample, scope.qubits)
    stages = Lowering(scope).stages(steps)
    reads = readout.words(), readout.mixture, readout.needs_state
    return Plan(scope.sample, scope.qubits, initial, stages, *reads), readout


def _preparations(steps: Sequence[Step]) -> Iterator[PrepareStep]:
    for step in steps:
        if isinstance(step, PrepareStep):
            yield step
        elif isinstance(step, GroupStep) or (isinstance(step, LoopStep) and step.axis.size):
            yield from _preparations(step.body)


def _initial_state(preparations: Sequence[PrepareStep], sample: Axis, wires: int) -> Tensor | None:
    """Amplitudes go on untouched wires, so they can all be loaded first, as one product state."""
    if not preparations:
        return None
    index = jnp.arange(1 << wires)
    state, loaded = constant(1 + 0j), constant(0)

    def amplitude_at_each_index(_: object, amplitudes: Array, on: Array) -> Array:
        local = sum((index >> on[..., -1 - k, None] & 1) << k for k in range(on.shape[-1]))
        return jnp.take_along_axis(amplitudes, local, axis=-1)

    for step in preparations:
        amplitudes = Tensor(jnp.asarray(step.amplitudes.data), step.amplitudes.axes)
        factor = combine(amplitude_at_each_index, amplitudes, step.wires)
        bits = combine(lambda _, on: (1 << on).sum(axis=-1), step.wires)
        if step.active:
            factor, bits = where(step.active, factor, constant(1.0)), where(step.active, bits, constant(0))
        factor, bits = (t.pack([axis for axis in t.axes if axis is not sample]) for t in (factor, bits))
        factor = combine(lambda _, each: each.prod(axis=-2), factor.reshape(-1, len(index)))
        state = combine(lambda _, a, b: a * b, state, factor)
        loaded = combine(lambda _, a, b: a + b.sum(axis=-1, keepdims=True), loaded, bits.reshape(-1))
    return combine(lambda _, a, bits: jnp.where(index & ~bits, 0, a), state, loaded)
