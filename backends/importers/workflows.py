"""The tapes that PennyLane runs for a QNode, a quantum function or a tape, after all transforms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml

from eqc.check.sdk.readouts import joined
from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array

_SIMULATORS = (
    "default.qubit",
    "default.mixed",
    "default.clifford",
    "default.tensor",
    "reference.qubit",
    "lightning.",
)
_PLAIN = ("pennylane.devices.", "pennylane_lightning.")
"""Where the devices are defined whose preprocessing changes no result."""


@dataclass(frozen=True)
class Workflow:
    """Tapes, and the function that combines their results, if there is one."""

    tapes: Sequence[Any]
    postprocess: Callable[[Sequence[Any]], Any] | None = None
    written: Any = None
    """The tape of a QNode, if transforms have changed it."""

    def combined(self, values: Sequence[Array]) -> Array:
        """The workflow's results, from a value for each measurement of each tape."""
        assert self.postprocess
        pending = iter(values)
        results = [tuple(next(pending) for _ in tape.measurements) for tape in self.tapes]
        return joined(_leaves(self.postprocess(tuple(r[0] if len(r) == 1 else r for r in results))))


def _leaves(results: Any) -> list[Array]:
    if isinstance(results, tuple | list | dict):
        parts = results.values() if isinstance(results, dict) else results
        return [leaf for part in parts for leaf in _leaves(part)]
    return [np.asarray(results)]


def recorded(call: "partial[Any]") -> Any:
    """A workflow, if the function is PennyLane's, and otherwise whatever it gives."""
    if isinstance(call.func, qml.QNode):
        tape = qml.workflow.construct_tape(call.func, level="top")(*call.args, **call.keywords)
        return _transformed(tape, call.func)
    with qml.queuing.AnnotatedQueue() as queue:
        result = call()
    match result:
        case qml.tape.QuantumScript():
            return Workflow([result])
        case ([qml.tape.QuantumScript(), *_] as tapes, postprocess) if callable(postprocess):
            return Workflow(tapes, postprocess)
    return Workflow([qml.tape.QuantumScript.from_queue(queue)]) if queue else result


def _transformed(tape: Any, qnode: Any) -> Workflow:
    device = qnode.device
    _require_simulator(device)
    is_plain = type(device).__module__.startswith(_PLAIN) and not hasattr(device, "original_device")
    if is_plain and not qnode.compile_pipeline:
        return Workflow([tape])
    exact = tape.copy(measurements=[own for m in tape.measurements for own in without_shots(m)], shots=None)
    tapes, outer = qnode.compile_pipeline((exact,))
    # A transform of the device, such as `add_noise`, is part of its preprocessing.
    tapes, inner = (tapes, tuple) if is_plain else device.preprocess()[0](tapes)
    run = Workflow(tapes, lambda results: outer(inner(results)), exact)
    if _only_passes_on(run):
        return Workflow(tapes)
    return replace(run, written=tape)


def _require_simulator(device: Any) -> None:
    """Refuse any device but PennyLane's simulators: only the tapes are read, and nothing is executed."""
    maker = next(kind for kind in type(device).__mro__ if "execute" in vars(kind))
    if not (device.name.startswith(_SIMULATORS) and maker.__module__.startswith("pennylane")):
        help = "check the QNode's function, qnode.func, or the same QNode on default.qubit or default.mixed"
        raise EqcError(f"what the device {type(device).__name__} ({device.name}) does is unknown", help=help)
    if getattr(device, "readout_err", None):
        raise EqcError(
            "a device with 'readout_prob' cannot be checked", help="add qml.BitFlip to the circuit"
        )


def is_sampled(measurement: Any) -> bool:
    return isinstance(measurement, qml.measurements.SampleMP | qml.measurements.CountsMP)


def without_shots(measurement: Any) -> list[Any]:
    """Samples of wires become their probabilities, and those of an observable its mean and variance."""
    if not is_sampled(measurement):
        return [measurement]
    with qml.QueuingManager.stop_recording():
        if measurement.obs is not None:
            return [qml.expval(measurement.obs), qml.var(measurement.obs)]
        if measurement.mv is not None:
            return [qml.measurements.ProbabilityMP(obs=measurement.mv)]
        return [qml.probs(wires=measurement.wires or None)]


def _only_passes_on(run: Workflow) -> bool:
    """Whether there is one tape, whose results are those of the measurements as they were written."""

    if len(run.tapes) != 1 or [*map(hash, run.tapes[0].measurements)] != [
        *map(hash, run.written.measurements)
    ]:
        return False
    rng = np.random.default_rng(0)
    shapes = (m.shape(num_device_wires=1) if len(m.wires) <= 10 else (2,) for m in run.tapes[0].measurements)
    values = [rng.random(shape) for shape in shapes]
    try:
        return bool(np.array_equal(run.combined(values), joined(values)))
    except (ValueError, IndexError):  # It works on their shapes.
        return False
