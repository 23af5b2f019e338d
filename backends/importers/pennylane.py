"""What PennyLane runs for a QNode, a quantum function or a tape, with its transforms and its device."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml

from eqc.check.sdk.executions import (
    Execution,
    evolution,
    mid_circuit,
    numbers_distance,
    random_states,
    require_room_for_noise,
    require_wires,
)
from eqc.diagnostics import EqcError
from eqc.limits import TOLERANCE
from eqc.portable.arrays import Array

Postprocess = Callable[[Sequence[Any]], Any]

_SIMULATORS = (
    "default.qubit",
    "default.mixed",
    "default.clifford",
    "default.tensor",
    "reference.qubit",
    "lightning.",
)


@dataclass(frozen=True)
class Workflow:
    """Tapes, and the function that combines their results."""

    tapes: Sequence[Any]
    postprocess: Postprocess = tuple
    qnode: Any = None
    """Whose transforms and device have yet to see the tapes."""


def recorded(call: "partial[Any]") -> Any:
    """A workflow, if the function is PennyLane's, and otherwise whatever it gives."""
    if isinstance(call.func, qml.QNode):
        tape = qml.workflow.construct_tape(call.func, level="top")(*call.args, **call.keywords)
        return Workflow([tape], qnode=call.func)
    with qml.queuing.AnnotatedQueue() as queue:
        result = call()
    match result:
        case qml.tape.QuantumScript():
            return Workflow([result])
        case ([qml.tape.QuantumScript(), *_] as tapes, postprocess) if callable(postprocess):
            return Workflow(tapes, postprocess)
    return Workflow([qml.tape.QuantumScript.from_queue(queue)]) if queue else result


def execution(workflow: Workflow, count: int, wires: list[Any] | None) -> Execution:
    order = wires or list(range(count))
    written = replace(workflow, tapes=[_without_shots(tape, order) for tape in workflow.tapes])
    run = _transformed(written) if workflow.qnode else written
    found = _execution(run, order)
    sampled = any(_is_sampled(m) for tape in workflow.tapes for m in tape.measurements)
    if not _only_passes_on(run, written):
        # Splitting and diagonalising change the gates and the measurements, but not the results.
        if workflow.qnode and _same_results(run, written, order):
            return _execution(written, order)
        if sampled:
            raise EqcError("a transform works on the circuit's samples, which cannot be checked exactly")
        return replace(found, measurements=None)
    return found


def _transformed(written: Workflow) -> Workflow:
    device = written.qnode.device
    _require_simulator(device)
    tapes, outer = written.qnode.compile_pipeline(tuple(written.tapes))
    for tape in tapes:
        _require_plain(tape)
    # A transform of the device, such as `add_noise`, is part of its preprocessing.
    tapes, inner = device.preprocess()[0](tapes)
    # It also gives `state()` the device's wires, of which some may be spare.
    tapes = [
        tape.copy(measurements=[qml.state() if _is_state(m) else m for m in tape.measurements])
        for tape in tapes
    ]
    return Workflow(tapes, lambda results: outer(inner(results)))


def _require_simulator(device: Any) -> None:
    """Its `execute` is never called, so it must be one that adds nothing to what the tapes say."""
    maker = next(kind for kind in type(device).__mro__ if "execute" in vars(kind))
    if not (device.name.startswith(_SIMULATORS) and maker.__module__.startswith("pennylane")):
        help = "check the QNode's function, qnode.func, or the same QNode on default.qubit or default.mixed"
        raise EqcError(f"what the device {type(device).__name__} ({device.name}) does is unknown", help=help)
    if getattr(device, "readout_err", None):
        raise EqcError(
            "a device with 'readout_prob' cannot be checked", help="add qml.BitFlip to the circuit"
        )


def _is_state(measurement: Any) -> bool:
    return type(measurement) is qml.measurements.StateMP


def _is_sampled(measurement: Any) -> bool:
    return isinstance(measurement, qml.measurements.SampleMP | qml.measurements.CountsMP)


def _without_shots(tape: Any, order: Sequence[Any]) -> Any:
    """Samples of wires become their probabilities, and those of an observable its mean and variance."""
    exact = []
    for measurement in tape.measurements:
        if measurement.mv is not None:
            raise mid_circuit("qml.measure")
        if _is_sampled(measurement) and measurement.obs is not None:
            exact += [qml.expval(measurement.obs), qml.var(measurement.obs)]
        elif _is_sampled(measurement) or (
            isinstance(measurement, qml.measurements.ProbabilityMP) and not measurement.wires
        ):
            exact.append(qml.probs(wires=measurement.wires or order))
        elif isinstance(measurement, qml.measurements.StateMeasurement):
            exact.append(measurement)
        else:
            raise EqcError(
                f"the measurement {type(measurement).__name__} cannot be checked, since it needs shots"
            )
    return tape.copy(measurements=exact, shots=None)


def _collapses(op: Any) -> bool:
    return isinstance(op, qml.ops.MidMeasure | qml.ops.PauliMeasure | qml.ops.Conditional | qml.Projector)


def _require_plain(tape: Any) -> None:
    for op in filter(_collapses, tape.operations):
        raise mid_circuit(op.name)
    if tape.batch_size is not None:
        raise EqcError(
            "the circuit is broadcast over a batch", help="build it for one sample, with scalar angles"
        )


def _only_passes_on(run: Workflow, written: Workflow) -> bool:
    """Whether the results are those of the measurements as written, on one tape."""
    if len(run.tapes) != 1 or _measurements(run.tapes[0]) != _measurements(written.tapes[0]):
        return False
    tape = run.tapes[0]
    if not tape.measurements:
        return True
    raw = ()
    if tape.wires:
        raw = _executed(tape.copy(operations=[]), list(tape.wires), random_states(len(tape.wires))[1])
    return bool(np.array_equal(_numbers(run.postprocess((raw,))), _numbers(raw)))


def _measurements(tape: Any) -> Hashable:
    return tuple(map(hash, tape.measurements))


def _same_results(run: Workflow, written: Workflow, order: Sequence[Any]) -> bool:
    (tape,) = written.tapes
    if any(map(_collapses, tape.operations)) or tape.batch_size or not set(tape.wires) <= set(order):
        return False
    return all(
        numbers_distance(_results(run, order, start), _results(written, order, start)) <= TOLERANCE
        for start in (None, random_states(len(order))[0])
    )


def _execution(run: Workflow, order: Sequence[Any]) -> Execution:
    for tape in run.tapes:
        _require_plain(tape)
        require_wires(list(tape.wires), order, len(order))
    first = run.tapes[0]
    same = all(
        len(t.operations) == len(first.operations) and all(map(qml.equal, t.operations, first.operations))
        for t in run.tapes[1:]
    )
    bare = replace(run, tapes=[tape.copy(operations=[]) for tape in run.tapes])
    return Execution(
        len(order),
        [_key(op) for tape in run.tapes for op in tape.operations],
        [
            evolution(tape.operations, _key, partial(_simulate, order))
            for tape in ([first] if same else run.tapes)
        ],
        partial(_results, bare, order) if first.measurements else None,
        (len(order), _measurements(first)),
        partial(_results, run, order),
    )


def _key(op: Any) -> Hashable:
    return op.name, tuple(op.wires)


def _simulate(order: Sequence[Any], gates: list[Any], start: Array | None) -> Array:
    state = np.asarray(_executed(qml.tape.QuantumScript(gates, [qml.state()]), order, start), complex)
    return state.reshape((2,) * len(order) * state.ndim)


def _results(run: Workflow, order: Sequence[Any], start: Array | None) -> Array:
    return _numbers(run.postprocess(tuple(_executed(tape, order, start) for tape in run.tapes)))


def _executed(tape: Any, order: Sequence[Any], start: Array | None) -> Any:
    channel = next((op.name for op in tape.operations if isinstance(op, qml.operation.Channel)), None)
    if channel:
        require_room_for_noise(len(order), channel)
    if start is not None:
        tape = tape.copy(operations=[qml.StatePrep(start.ravel(), order), *tape.operations])
    # With a seed of its own, the device leaves NumPy's global random numbers alone.
    device = (qml.devices.DefaultMixed if channel else qml.devices.DefaultQubit)(wires=order, seed=0)
    return qml.execute([tape], device, diff_method=None)[0]


def _numbers(results: Any) -> Array:
    if isinstance(results, tuple | list | dict):
        return np.concatenate(
            [[], *map(_numbers, results.values() if isinstance(results, dict) else results)]
        )
    flat = np.ravel(results)
    return np.concatenate([flat.real, flat.imag]) if flat.dtype.kind == "c" and flat.size > 1 else flat.real
