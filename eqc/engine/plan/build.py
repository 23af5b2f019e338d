"""The compiler's entry point: a program and a traced batch become a plan for each measured circuit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.lowering import Lowering
from eqc.engine.plan.readout import Readout
from eqc.engine.plan.rewrites import group_by_keys, measurement_counts
from eqc.engine.plan.stages import CircuitPlan, GateSite, Stage, StateFactor
from eqc.engine.plan.unrolled import is_shared
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.runs import Runs
from eqc.interpret.scope import Observer, Scope
from eqc.interpret.tensor import Axis, Tensor, sizes
from eqc.interpret.unfold import EduStep, GateStep, GroupStep, LoopStep, PrepareStep, Step, unfold
from eqc.ir import statements as st
from eqc.ir.dependencies import Dependencies, DependencyAnalysis
from eqc.ir.expressions import CircuitCall
from eqc.ir.program import shape_of
from eqc.ir.sets import GraphSet, Set, SetArgument

_VaryingLoops = tuple[tuple[Set, Axis], ...]


def make_plans(scope: Scope, read_each_string: bool = False) -> dict[str, tuple[CircuitPlan, Readout]]:
    """By circuit: its plan, and the readout that turns the results into answers. The scope has a batch."""
    assert scope.sample
    program = scope.program
    readouts = {
        name: Readout(scope.sample, program.defines, read_each_string, replace(scope, circuit=name).qubits)
        for name in measurement_counts(program)
    }
    if readouts:
        first_pass = replace(scope, calls=placeholder, defined={})
        evaluate_outputs(replace(first_pass, measurement=lambda r: readouts[r.circuit].note(r)))
    return {name: (_plan(replace(scope, circuit=name), each), each) for name, each in readouts.items()}


def placeholder(call: CircuitCall, inside: Scope) -> Tensor:
    """Traced zeros in place of a call's value, for a pass that only looks at shapes and wires."""
    axes = Runs.of(inside).axes
    return Tensor(jnp.zeros(sizes(axes) + shape_of(call.type.dims)), axes)


def _plan(scope: Scope, readout: Readout) -> CircuitPlan:
    statements = group_by_keys(scope.program.circuits[scope.circuit].statements)
    steps = unfold(statements, scope)
    return plan_of(statements, steps, scope, readout, _safe_on_padding(steps, scope))


def plan_of(
    statements: st.Body,
    steps: Sequence[Step],
    scope: Scope,
    readout: Readout,
    safe_on_padding: frozenset[GateStep] = frozenset(),
) -> CircuitPlan:
    """The steps are the statements unfolded in the scope, and the readout has noted its requests."""
    lowering = Lowering(readout.sample, scope.qubits, safe_on_padding)

    def reevaluate(observer: Observer) -> tuple[tuple[StateFactor, ...], tuple[Stage, ...]]:
        calls = {key: value for key, value in scope.defined.items() if key not in scope.program.defines}
        again = unfold(statements, replace(scope, observer=observer, defined=calls, calls=placeholder))
        return tuple(_state_factors(again)), lowering.stages(again)

    return CircuitPlan(
        readout.sample,
        scope.qubits,
        tuple(_state_factors(steps)),
        lowering.stages(steps),
        readout.reads(),
        readout.read_weights,
        readout.probabilities,
        reevaluate if _has_fixed_order(steps, readout.sample) else None,
    )


def _has_fixed_order(steps: Sequence[Step], sample: Axis) -> bool:
    """Whether no loop is sorted by weights or inputs, whose order other values would change."""
    loops = (step for step in steps if isinstance(step, LoopStep))
    bodies = [step.body for step in steps if isinstance(step, LoopStep | GroupStep)]
    bodies += [step.basis + step.diagonal for step in steps if isinstance(step, EduStep)]
    fixed = all(is_shared(sample, *loop.keys) for loop in loops)
    return fixed and all(_has_fixed_order(body, sample) for body in bodies)


def _state_factors(steps: Sequence[Step]) -> Iterator[StateFactor]:
    """Amplitudes are prepared only on untouched wires, so they can all be loaded before the first gate."""
    for step in steps:
        if isinstance(step, PrepareStep):
            yield StateFactor(GateSite(step.wires, step.active), step.amplitudes)
        elif isinstance(step, GroupStep) or (isinstance(step, LoopStep) and step.axis.size):
            yield from _state_factors(step.body)


def _safe_on_padding(steps: Sequence[Step], scope: Scope) -> frozenset[GateStep]:
    """The gates whose only condition is that one node or edge exists, and that stay on its own wires.

    In `ry(w) q[v] for v in g.nodes`, the gate is off only for a padded node, whose wires nothing reads.
    Left on, it is one matrix for the whole batch instead of one per sample.
    """
    gates = _unconditional_gates(steps, (), {}, DependencyAnalysis(scope.program.defines))
    return frozenset(
        gate
        for gate, loops in gates
        # Angles that are computed from padding need not be finite.
        if len(loops) == 1 and scope.sample not in gate.angles.axes and _on_own_wires(gate, *loops[0], scope)
    )


def _unconditional_gates(
    steps: Sequence[Step], loops: _VaryingLoops, sets: Mapping[str, Set], dependencies: DependencyAnalysis
) -> Iterator[tuple[GateStep, _VaryingLoops]]:
    """Each gate outside any `if` that varies, with those loops around it that have no fixed size.

    `sets` has the sets that the enclosing block was given.
    """

    def resolved(items: Set) -> Set:
        return sets[items.parameter] if isinstance(items, SetArgument) else items

    for step in steps:
        match step:
            case GateStep():
                yield step, loops
            case LoopStep(statement, axis):
                items = resolved(statement.binder.set)
                inner = loops if items.size else (*loops, (items, axis))
                yield from _unconditional_gates(step.body, inner, sets, dependencies)
            case GroupStep(st.CallBlock(block, arguments)):
                named = zip(block.parameters, arguments, strict=True)
                given = {name: resolved(value) for name, value in named if isinstance(value, Set)}
                yield from _unconditional_gates(step.body, loops, given, dependencies)
            case GroupStep(st.If(condition)) if dependencies(condition) != Dependencies():
                continue
            case GroupStep():
                yield from _unconditional_gates(step.body, loops, sets, dependencies)
            case EduStep():
                yield from _unconditional_gates(step.basis + step.diagonal, loops, sets, dependencies)


def _on_own_wires(gate: GateStep, items: Set, axis: Axis, scope: Scope) -> bool:
    """Whether each iteration along the axis acts only on wires that are indexed by its own node or edge."""
    assert scope.sample
    if (
        not isinstance(items, GraphSet)
        or not is_shared(scope.sample, gate.wires)
        or axis not in gate.wires.axes
    ):
        return False
    wires = np.moveaxis(gate.wires.data, gate.wires.axes.index(axis), -1)
    for name, numbers in scope.registers().items():
        for k, dim in enumerate(scope.program.registers[name].dims):
            if isinstance(dim, GraphSet) and (dim.graph, dim.part) == (items.graph, items.part):
                owners = np.full(scope.qubits, -1)
                owners[numbers] = np.indices(numbers.shape)[k]
                if (owners[wires] == np.arange(axis.size)).all():
                    return True
    return False
