"""The compiler's entry point: a program and a traced batch become a plan for each measured circuit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from eqc.circuit.operations import refuse_too_many_gates
from eqc.engine.plan.lowering import Lowering
from eqc.engine.plan.padding import safe_on_padding
from eqc.engine.plan.readout import Readout
from eqc.engine.plan.rewrites import group_by_keys, measurement_counts
from eqc.engine.plan.stages import CircuitPlan, GateSite, StateFactor
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.interpret.unfold import GroupStep, LoopStep, PrepareStep, Step, unfold


def make_plans(scope: Scope, read_each_string: bool = False) -> dict[str, tuple[CircuitPlan, Readout]]:
    """By circuit: its plan, and the readout that turns the results into answers. The scope has a batch."""
    assert scope.sample
    program = scope.program
    readouts = {
        name: Readout(scope.sample, program.defines, read_each_string) for name in measurement_counts(program)
    }
    if readouts:
        evaluate_outputs(replace(scope, measurement=lambda r: readouts[r.circuit].note(r), defined={}))
    return {
        name: (_plan(replace(scope, circuit=name), readout), readout) for name, readout in readouts.items()
    }


def _plan(scope: Scope, readout: Readout) -> CircuitPlan:
    steps = unfold(group_by_keys(scope.program.circuits[scope.circuit].statements), scope)
    refuse_too_many_gates(steps)
    return CircuitPlan(
        readout.sample,
        scope.qubits,
        tuple(_state_factors(steps)),
        Lowering(scope.qubits, safe_on_padding(steps, scope)).stages(steps),
        readout.reads(),
        readout.read_weights,
        readout.probabilities,
    )


def _state_factors(steps: Sequence[Step]) -> Iterator[StateFactor]:
    """Amplitudes are prepared only on untouched wires, so they can all be loaded before the first gate."""
    for step in steps:
        if isinstance(step, PrepareStep):
            yield StateFactor(GateSite(step.wires, step.active), step.amplitudes)
        elif isinstance(step, GroupStep) or (isinstance(step, LoopStep) and step.axis.size):
            yield from _state_factors(step.body)
