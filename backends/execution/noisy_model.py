"""A whole model under uniform noise, in eqc's own engine and on the gates that would be emitted.

JAX traces a model whose gates are the same for all samples. Any other is evaluated on the host, as for an
SDK, but with the kernel's adjoint gradients in place of shifted circuits.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.backends.codegen.emit import model_definition
from eqc.engine.noisy.channels import ErrorRates, run_with_noise, with_noise
from eqc.engine.noisy.circuit import noisy_means
from eqc.ir.program import Input, Program
from eqc.ir.statements import If
from eqc.portable.arrays import Array
from eqc.portable.blocks import Block, is_on_one_wire, lowered
from eqc.portable.model import BoundCircuit, BoundModel, calling_at_once
from eqc.portable.rounds import Evaluation
from eqc.portable.shifts import Linearised, Measured, is_moving, untraced
from eqc.portable.sweeps import Means, Sweep, refuse_matrix_gates
from eqc.portable.tape import Instruction
from eqc.portable.tracing import Traced, rows_of
from eqc.samples.encode import SAMPLES, Batch


def _is_synthesised(block: Block) -> bool:
    return block.is_open and not all(map(is_on_one_wire, block.parts))


def _traced(gate: Instruction) -> Instruction:
    """The opposite of `untraced`."""
    return gate._replace(angles=tuple(Traced(a) if np.ndim(a) else a for a in gate.angles))


def noisy_gates(circuit: BoundCircuit) -> Iterator[Instruction]:
    for block in circuit.blocks:
        if _is_synthesised(block):
            yield from with_noise(
                map(_traced, lowered(block._replace(parts=list(map(untraced, block.parts)))))
            )
        elif block.is_open:
            yield from run_with_noise(block)
        else:
            refuse_matrix_gates(block.parts)
            yield from with_noise(block.parts)


def _means(rates: ErrorRates, circuit: BoundCircuit) -> Array:
    return noisy_means(noisy_gates(circuit), circuit.qubits, circuit.observables, rates)


def measure_sweeps(rates: ErrorRates, sweeps: Sequence[Sweep]) -> list[Means]:
    """Exact means under uniform noise. With `rates` bound, this is a `Measurer`."""

    def means(sweep: Sweep) -> Means:
        refuse_matrix_gates(sweep.gates)
        found = noisy_means(with_noise(map(_traced, sweep.bound())), sweep.qubits, sweep.observables, rates)
        return Means(np.broadcast_to(rows_of(found), (sweep.rows, len(sweep.observables))))

    return list(map(means, sweeps))


class AdjointEvaluation(Evaluation):
    """Simulates each circuit as it comes up.

    Only one that synthesises a differentiated gate is left waiting. Synthesis has no derivative, so that
    takes parameter shift.
    """

    def __init__(self, rates: ErrorRates, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._rates = rates

    def advance(self) -> None:
        super().advance()
        while ready := [key for key, circuit in self.waiting.items() if not _needs_shifts(circuit)]:
            for key in ready:
                circuit = self.waiting.pop(key)
                means = _means(self._rates, circuit)
                measured = Measured(Means(rows_of(means)), [], len(self.samples))
                self.circuits[key] = circuit.observables, Linearised(means, means, None, measured)
            super().advance()


def _needs_shifts(circuit: BoundCircuit) -> bool:
    return any(_is_synthesised(block) and any(map(is_moving, block.parts)) for block in circuit.blocks)


def has_one_circuit(program: Program) -> bool:
    """Whether all samples get the same gates: all inputs are real, and no `if` reads them or the weights."""
    inputs, depends = program.inputs.values(), program.dependencies
    if not all(isinstance(given, Input) and not (given.values or given.register) for given in inputs):
        return False
    conditions = (depends(node.condition) for node in program.nodes() if isinstance(node, If))
    return not any(condition.on("weight", "real input", "measurement") for condition in conditions)


def traced_apply(
    program: Program, rates: ErrorRates, params: Mapping[str, Array]
) -> Callable[[Mapping[str, Array], Batch], dict[str, Array]] | None:
    """`apply(params, batch)` in the data's units, or None if JAX cannot trace the emitted circuit."""
    # Under `jit`, a branch that is not taken would leave idle gates, and their noise.
    if not has_one_circuit(program):
        return None
    model = model_definition(program, traced=True)
    shapes = {name: given.shape for name, given in program.inputs.items() if isinstance(given, Input)}
    measure = partial(_means, rates)

    @jax.jit
    def of_one(weights: Mapping[str, Array], sample: Batch) -> dict[str, Array]:
        bound = BoundModel(model, weights, sample, call=calling_at_once(model, measure))
        outputs = bound.outputs(measure(bound) if bound.observables else [])
        return {name: jnp.asarray(value, float) for name, value in outputs.items()}

    def apply(weights: Mapping[str, Array], batch: Batch) -> dict[str, Array]:
        each = jax.vmap(of_one, (None, 0), axis_size=len(batch[SAMPLES]))
        return dict(each(weights, {name: batch[name] for name in shapes}))

    try:
        with jax.enable_x64(True):
            of_one.trace(params, {name: np.ones(shape) for name, shape in shapes.items()})
    except (TypeError, ValueError):  # A value decides an order, an operator, or the gates of a synthesis.
        return None
    return apply
