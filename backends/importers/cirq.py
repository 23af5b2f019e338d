"""What a Cirq circuit runs: its gates and channels, its measurements, and the gates that they control."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any

import cirq
import numpy as np

from eqc.backends.importers.request import Request, unknown
from eqc.check.sdk.builder import NARROW, WIDEST_MATRIX, CircuitBuilder
from eqc.check.sdk.guesses import Clues
from eqc.check.sdk.origins import GateLog, Origin, watching
from eqc.check.sdk.reading import Reading, Readout
from eqc.diagnostics import EqcError
from eqc.portable.paulis import PAULI_MATRICES, PauliTerm, support

_ALIASES = {"cnot": "cx", "toffoli": "ccx", "fredkin": "cswap", "resetchannel": "reset"}


@contextmanager
def watch(log: GateLog) -> Iterator[None]:
    def note(op: Any, *_: Any) -> None:
        # Binding a symbol makes a new operation, but the line that matters made the old one.
        log.add(op, *_keys(op), unless_in="_resolve_parameters_")

    with ExitStack() as stack:
        for kind in (cirq.GateOperation, cirq.ControlledOperation):
            stack.enter_context(watching(kind, "__init__", note))
        yield


def _keys(op: Any) -> list[Any]:
    return [id(op), (type(op.gate), op.qubits), (type(op.gate),)]


def symbols(circuit: Any) -> list[str]:
    return sorted(cirq.parameter_names(circuit))


def read(circuit: Any, request: Request) -> Reading:
    used, line = sorted(circuit.all_qubits()), cirq.LineQubit.range(request.qubits)
    order = [
        cirq.LineQubit(int(w)) if isinstance(w, Integral) else w
        for w in request.wires or (line if set(used) <= set(line) else used)
    ]
    request.require_wires(used, order)
    if any(qubit.dimension != 2 for qubit in used):
        raise EqcError("the circuit has qudits, and only qubits can be checked")
    reader = _Reader(request.builder(), {qubit: k for k, qubit in enumerate(order)})
    resolver = cirq.ParamResolver({name: request.value_of(name) for name in symbols(circuit)})
    for op, origin in _as_written(circuit, request, reader.wires):
        reader.operation(cirq.resolve_parameters(op, resolver), origin)
    sums = [cirq.PauliSum.wrap(observable) for observable in request.observables]
    request.require_wires({qubit for total in sums for qubit in total.qubits}, order)
    given = [request.mean(map(reader.term, total)) for total in sums]
    return Reading([reader.builder.finish(given or reader.readouts())])


def _as_written(circuit: Any, request: Request, wires: Mapping[Any, int]) -> list[tuple[Any, Origin]]:
    """The operations in the order that the code made them, where possible: moments interleave layers."""
    ranked, latest = [], dict[Any, int]()
    for op in _unrolled(circuit):
        plain = op.untagged.without_classical_controls().untagged
        origin = request.origin(_keys(plain), partial(_clues, plain, wires))
        shared = [*op.qubits, *cirq.measurement_keys_touched(op)] if _is_classical(op, plain) else op.qubits
        rank = max([origin.number, *(latest.get(each, 0) for each in shared)])
        latest |= dict.fromkeys(shared, rank)
        ranked.append((rank, op.untagged, origin))
    return [(op, origin) for _, op, origin in sorted(ranked, key=lambda item: item[0])]


def _is_classical(op: Any, plain: Any) -> bool:
    return bool(op.classical_controls) or isinstance(
        plain.gate, cirq.MeasurementGate | cirq.PauliMeasurementGate
    )


def _unrolled(circuit: Any) -> Iterator[Any]:
    for op in circuit.all_operations():
        if isinstance(op.untagged, cirq.CircuitOperation):
            yield from _unrolled(op.untagged.mapped_circuit())
        else:
            yield op


def _clues(op: Any, wires: Mapping[Any, int]) -> Clues:
    names = {
        *map(str.lower, re.findall(r"cirq\.(?:ops\.)?(\w+)", repr(op.gate))),
        type(op.gate).__name__.lower(),
    }
    names |= {name.removesuffix("powgate") for name in names} | {_ALIASES[n] for n in names & _ALIASES.keys()}
    names |= {"measure", "measure_each"} if "measurementgate" in names else set()
    return Clues(
        frozenset(names), tuple(map(wires.__getitem__, op.qubits)), frozenset(cirq.parameter_names(op))
    )


def _name(op: Any) -> str:
    return type(op.gate or op).__name__.lstrip("_")


@dataclass
class _Reader:
    builder: CircuitBuilder
    wires: Mapping[Any, int]
    records: dict[Any, list[list[int]]] = field(default_factory=dict)
    """For each key, the outcomes of each measurement under it."""
    first_measurement: Origin | None = None
    paulis: dict[Any, Origin] = field(default_factory=dict)
    inverted: set[int] = field(default_factory=set)
    """Wires that were flipped for an `invert_mask`, and have yet to be flipped back."""

    def term(self, string: Any, scale: float = 1) -> PauliTerm:
        return scale * string.coefficient, tuple(sorted((self.wires[q], str(p)) for q, p in string.items()))

    def readouts(self) -> list[Readout]:
        terms = {(self.term(pauli),): origin for pauli, origin in self.paulis.items()}
        found = [Readout("mean", origin, support(own), own) for own, origin in terms.items()]
        outcomes = tuple(o for records in self.records.values() for record in records for o in record)
        return (
            [Readout("bits", self.first_measurement, outcomes), *found] if self.first_measurement else found
        )

    def operation(self, op: Any, origin: Origin) -> None:
        if isinstance(op.gate, cirq.PauliMeasurementGate):
            self._measure_pauli(op, origin)
        elif any(set(op.qubits) & set(pauli.qubits) for pauli in self.paulis):
            raise unknown(f"{op}, after a Pauli measurement,", origin)
        elif conditions := op.classical_controls:
            keys = {key for condition in conditions for key in condition.keys}
            if not keys <= self.records.keys():
                raise unknown("a condition on anything but bits that were measured earlier", origin)
            self._restore(op, origin)
            outcomes = [outcome for key in keys for record in self.records[key] for outcome in record]
            with self.builder.condition(outcomes, partial(self._holds, conditions, keys)):
                self.operation(op.without_classical_controls().untagged, origin)
        else:
            self._restore(op, origin)
            self._apply(op, origin)

    def _holds(self, conditions: Sequence[Any], keys: set[Any], values: Mapping[int, int]) -> bool:
        data = cirq.ClassicalDataDictionaryStore()
        for key in keys:
            for record in self.records[key]:
                data.record_measurement(key, [values[o] for o in record], cirq.LineQubit.range(len(record)))
        return all(condition.resolve(data) for condition in conditions)

    def _restore(self, op: Any, origin: Origin) -> None:
        for wire in self.inverted & {self.wires[qubit] for qubit in op.qubits} if self.inverted else ():
            self._invert(wire, origin)

    def _invert(self, wire: int, origin: Origin) -> None:
        self.builder.gate("invert_mask", origin, [wire], PAULI_MATRICES["X"])
        self.inverted ^= {wire}

    def _measure_pauli(self, op: Any, origin: Origin) -> None:
        pauli = op.gate.observable().on(*op.qubits)
        if not all(cirq.commutes(pauli, earlier) for earlier in self.paulis):
            raise unknown(f"{op}, after a Pauli measurement that it does not commute with,", origin)
        self._restore(op, origin)
        self.paulis[pauli] = origin

    def _apply(self, op: Any, origin: Origin) -> None:
        builder, gate, wires = self.builder, op.gate, [self.wires[qubit] for qubit in op.qubits]
        if isinstance(gate, cirq.MeasurementGate):
            if gate.confusion_map:
                raise unknown("a measurement with a 'confusion_map'", origin)
            for wire in np.array(wires)[list(gate.full_invert_mask())].tolist():
                self._invert(wire, origin)
            self.records.setdefault(gate.mkey, []).append([builder.measure(origin, wire) for wire in wires])
            self.first_measurement = self.first_measurement or origin
        elif isinstance(gate, cirq.ResetChannel):
            builder.reset(origin, wires[0])
        elif isinstance(op, cirq.PauliStringPhasor):
            angle = np.pi / 2 * (op.exponent_neg - op.exponent_pos)
            builder.evolution(_name(op), origin, [self.term(op.pauli_string, angle)])
        elif wires and not isinstance(gate, cirq.IdentityGate | cirq.WaitGate):
            self._gate(op, origin, wires)

    def _gate(self, op: Any, origin: Origin, wires: Sequence[int]) -> None:
        narrow = len(wires) <= (WIDEST_MATRIX if isinstance(op.gate, cirq.MatrixGate) else NARROW)
        if narrow and op.gate and (matrix := cirq.unitary(op, None)) is not None:
            self.builder.gate(_name(op), origin, wires, matrix)
        elif (parts := cirq.decompose_once(op, None)) is not None:
            for part in parts:
                self.operation(part.untagged, origin)
        elif len(wires) > WIDEST_MATRIX or cirq.is_measurement(op) or not cirq.has_kraus(op):
            raise unknown(f"the operation {op}", origin)
        elif cirq.has_unitary(op):
            self.builder.gate(_name(op), origin, wires, cirq.unitary(op))
        else:
            self.builder.channel(_name(op), origin, wires, cirq.kraus(op))
