"""The gates, channels and measurements on PennyLane's tapes."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
import pennylane as qml

from eqc.backends.importers.request import Request, unknown
from eqc.backends.importers.workflows import Workflow, is_sampled, without_shots
from eqc.check.sdk.builder import NARROW, WIDEST_MATRIX, CircuitBuilder
from eqc.check.sdk.flat import same_results
from eqc.check.sdk.guesses import Clues
from eqc.check.sdk.origins import GateLog, Origin, watching
from eqc.check.sdk.reading import ReadCircuit, Reading, Readout
from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliTerm, pauli_terms
from eqc.portable.projectors import z_words

_IDLE = qml.Barrier | qml.WireCut | qml.Snapshot | qml.GlobalPhase | qml.Identity
_MEASUREMENT = "measurement"
_WIDEST_EXPANSION = 4
"""A matrix observable on up to this many wires is expanded into Pauli strings."""


def watch(log: GateLog) -> AbstractContextManager[None]:
    def note(_: Any, queued: Any) -> None:
        if isinstance(queued, qml.ops.SymbolicOp | qml.ops.CompositeOp):
            log.add(queued, id(queued))  # It is queued before it has its wires.
        elif isinstance(queued, qml.operation.Operator | qml.measurements.MeasurementProcess):
            log.add(queued, *_keys(queued))

    return watching(qml.queuing.AnnotatedQueue, "append", note)


def _keys(op: Any) -> list[Hashable]:
    """The keys of an operator in the `GateLog`. A wrapped one, as by `adjoint`, goes by its base."""
    if isinstance(op, qml.measurements.MeasurementProcess):
        return [id(op), _MEASUREMENT]
    if isinstance(op, qml.ops.SymbolicOp):
        return [*_keys(op.base), id(op)]
    return [id(op), (op.name, op.wires), op.name]


def symbols(_: Workflow) -> list[str]:
    return []


def read(workflow: Workflow, request: Request) -> Reading:
    if not workflow.postprocess:
        return Reading([_read_tape(workflow.tapes[0], request)])
    circuits = [_read_tape(tape, request, as_run=True) for tape in workflow.tapes]
    first, *others = (tape.operations for tape in workflow.tapes)
    if all(len(own) == len(first) and all(map(qml.equal, own, first)) for own in others):
        circuits = [replace(circuits[0], readouts=[r for circuit in circuits for r in circuit.readouts])]
    run = Reading(circuits, workflow.combined)
    if workflow.written is None:
        return run
    # Splitting and diagonalising change the gates and the measurements, but not the results.
    if set(workflow.written.wires) <= set(request.wires or range(request.qubits)):
        written = Reading([_read_tape(workflow.written, request)])
        if same_results(run, written, request.qubits):
            return written
    if any(map(is_sampled, workflow.written.measurements)):
        raise EqcError("a transform works on the circuit's samples, which cannot be checked exactly")
    return run


def _read_tape(tape: Any, request: Request, as_run: bool = False) -> ReadCircuit:
    """`as_run` keeps one readout for each measurement, for a transform that processes them."""
    order = request.wires or range(request.qubits)
    measured = (wire for m in tape.measurements if not _is_state(m) for wire in m.wires)
    request.require_wires(dict.fromkeys([*(w for op in tape.operations for w in op.wires), *measured]), order)
    if tape.batch_size is not None:
        raise EqcError(
            "the circuit is broadcast over a batch", help="build it for one sample, with scalar angles"
        )
    reader = _Reader(request.builder(), {wire: k for k, wire in enumerate(order)})
    for op in tape.operations:
        reader.operation(op, request.origin(_keys(op), partial(reader.clues, op)))
    found = []
    for measurement in tape.measurements:
        origin = request.log.find(*_keys(measurement)) or Origin(request.search.home)
        if as_run or not _is_state(measurement):
            found += [reader.readout(exact, origin) for exact in without_shots(measurement)]
    found += [reader.readout(qml.expval(each), request.observed_at) for each in request.observables]
    return reader.builder.finish(found)


def _is_state(measurement: Any) -> bool:
    return type(measurement) is qml.measurements.StateMP


@dataclass
class _Reader:
    builder: CircuitBuilder
    wires: Mapping[Any, int]
    outcomes: dict[Any, int] = field(default_factory=dict)
    """The builder's outcome for each mid-circuit measurement."""

    def clues(self, op: Any) -> Clues:
        names = {op.name.lower(), op.name.lower().removeprefix("pauli")}
        return Clues(frozenset(names), tuple(self.wires[wire] for wire in op.wires))

    def operation(self, op: Any, origin: Origin) -> None:
        builder, wires = self.builder, [self.wires[wire] for wire in op.wires]
        if isinstance(op, _IDLE):
            return
        if isinstance(op, qml.ops.MidMeasure):
            if op.postselect is not None:
                raise unknown("postselection", origin)
            self.outcomes[op] = builder.measure(origin, wires[0])
            if op.reset:
                builder.reset(origin, wires[0])
        elif isinstance(op, qml.ops.Conditional):
            outcomes = [self.outcomes[each] for each in op.meas_val.measurements]
            with builder.condition(
                outcomes, lambda bits: op.meas_val.processing_fn(*map(bits.get, outcomes))
            ):
                self.operation(op.base, origin)
        elif isinstance(op, qml.ops.PauliMeasure | qml.Projector):
            raise unknown(f"{op.name} in the middle of a circuit", origin)
        elif isinstance(op, qml.operation.Channel):
            builder.channel(op.name, origin, wires, op.kraus_matrices())
        elif isinstance(op, qml.StatePrep) and builder.can_load(wires):
            builder.load(op.name, origin, wires, _array(op.state_vector()))
        elif (exponent := self._exponent(op)) is not None:
            builder.evolution(op.name, origin, exponent)
        else:
            self._gate(op, origin, wires)

    def _gate(self, op: Any, origin: Origin, wires: Sequence[int]) -> None:
        only_matrix = isinstance(op, qml.QubitUnitary | qml.DiagonalQubitUnitary)
        if op.has_matrix and len(wires) <= (
            WIDEST_MATRIX if only_matrix or not op.has_decomposition else NARROW
        ):
            angles = (p for p in op.data if not isinstance(p, float))
            self.builder.single_precision |= any(qml.math.get_dtype_name(p) == "float32" for p in angles)
            self.builder.gate(op.name, origin, wires, _matrix(op))
        elif op.has_decomposition:
            for part in op.decomposition():
                self.operation(part, origin)
        else:
            raise unknown(f"{op.name}, which has no decomposition,", origin)

    def _exponent(self, op: Any) -> list[PauliTerm] | None:
        """H, if the gate is exp(-i H) for a sum of Pauli strings."""
        if isinstance(op, qml.PauliRot | qml.MultiRZ) and len(op.wires) > 2:
            return self._terms(op.generator(), -complex(op.data[0]))
        if isinstance(op, qml.ops.Exp) and op.base.pauli_rep is not None:
            terms = self._terms(op.base, 1j * complex(op.coeff))
            return None if any(coefficient.imag for coefficient, _ in terms) else terms
        return None

    def _terms(self, operator: Any, scale: complex = 1) -> list[PauliTerm]:
        return [
            (scale * complex(coefficient), tuple(sorted((self.wires[w], p) for w, p in word.items())))
            for word, coefficient in operator.pauli_rep.items()
        ]

    def readout(self, measurement: Any, origin: Origin) -> Readout:
        kinds, observable = qml.measurements, measurement.obs
        wires = tuple(self.wires[wire] for wire in measurement.wires if wire in self.wires)
        kind: Any = {kinds.ExpectationMP: "mean", kinds.VarianceMP: "variance"}.get(type(measurement))
        if measurement.mv is not None:
            return self._of_outcomes(measurement.mv, kind, origin)
        if kind and observable is not None and observable.pauli_rep is not None:
            return Readout(kind, origin, wires, tuple(self._terms(observable)))
        if kind and observable is not None and len(wires) <= _WIDEST_EXPANSION:
            matrix = _array(
                qml.matrix(observable, wire_order=sorted(measurement.wires, key=self.wires.__getitem__))
            )
            return Readout(kind, origin, wires, tuple(pauli_terms(matrix, sorted(wires))))
        if isinstance(measurement, kinds.ProbabilityMP) and observable is None:
            return Readout("bits", origin, wires or tuple(self.wires.values()))
        if not isinstance(measurement, kinds.StateMeasurement):
            raise unknown(f"the measurement {type(measurement).__name__}, which needs shots,", origin)
        own = qml.state() if _is_state(measurement) else measurement.map_wires(self.wires)
        return Readout("other", origin, wires or tuple(self.wires.values()), compute=partial(_measured, own))

    def _of_outcomes(self, values: Any, kind: Any, origin: Origin) -> Readout:
        listed = values if isinstance(values, list | tuple) else [values]
        outcomes = tuple(self.outcomes[each] for value in listed for each in value.measurements)
        if not kind:
            return Readout("bits", origin, outcomes)
        distinct = tuple(dict.fromkeys(outcomes))
        rows = (dict(zip(distinct, bits, strict=True)) for bits in product((0, 1), repeat=len(distinct)))
        table = np.array([values.processing_fn(*map(row.get, outcomes)) for row in rows], float)
        terms = (
            (weight, tuple((o, "Z") for o, letter in zip(distinct, word, strict=True) if letter == "Z"))
            for word, weight in z_words(table).items()
        )
        return Readout(kind, origin, distinct, tuple(terms))


def _measured(measurement: Any, state: Array) -> Array:
    return np.asarray(qml.devices.qubit.measure(measurement, state))


def _array(tensor: Any) -> Array:
    return tensor.toarray() if hasattr(tensor, "toarray") else np.asarray(qml.math.unwrap([tensor])[0])


def _matrix(op: Any) -> Array:
    if (
        type(op).__module__.startswith("pennylane.ops.qubit")
        and not op.hyperparameters
        and all(isinstance(p, float) for p in op.data)
    ):
        return _plain_matrix(op.compute_matrix, *op.data)
    return _array(op.matrix())


@lru_cache(maxsize=4096)
def _plain_matrix(compute: Any, *angles: float) -> Array:
    # The circuits at x and at g·x have most angles in common.
    return _array(compute(*angles))
