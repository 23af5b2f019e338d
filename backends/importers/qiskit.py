"""What a Qiskit circuit does to the qubits it was written on, wherever a transpiler has put them."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CASE_DEFAULT, ControlFlowOp, Gate, Instruction, Qubit
from qiskit.circuit.library import Initialize, PauliEvolutionGate, StatePreparation, UnitaryGate
from qiskit.quantum_info import Kraus, Operator, SparseObservable, SparsePauliOp, Statevector

from eqc.backends.importers.conditions import bits_in, evaluated
from eqc.backends.importers.request import Request, unknown
from eqc.check.sdk.builder import NARROW, WIDEST_MATRIX, CircuitBuilder
from eqc.check.sdk.guesses import Clues
from eqc.check.sdk.origins import GateLog, Origin, watching
from eqc.check.sdk.reading import Reading, Readout
from eqc.diagnostics import EqcError
from eqc.portable.paulis import PauliTerm

_IDLE = ("barrier", "delay", "save_state", "save_statevector", "save_density_matrix", "save_unitary")


def watch(log: GateLog) -> AbstractContextManager[None]:
    def note(circuit: Any, instruction: Any, *_: Any) -> None:
        if hasattr(instruction, "qubits"):
            log.add(None, *_keys(circuit, instruction))

    # Every method that adds one instruction ends in this one, which Qiskit documents as semi-public.
    return watching(QuantumCircuit, "_append", note)


def _keys(circuit: Any, instruction: Any) -> list[Hashable]:
    """A gate's `GateLog` keys, most specific first: composing changes its qubits, and binding its angles."""
    name, qubits = instruction.name, tuple(circuit.find_bit(qubit).index for qubit in instruction.qubits)
    params = tuple(
        p if isinstance(p, float) else frozenset(getattr(p, "parameters", ())) for p in instruction.params
    )
    return [(name, qubits, params), *[(name, "any", params)] * any(params), (name, qubits), name]


def symbols(circuit: Any) -> list[str]:
    return [parameter.name for parameter in circuit.parameters]


def read(circuit: Any, request: Request) -> Reading:
    first, last = _places(circuit, request)
    builder = request.builder()
    wires = _Wires(builder, {place: k for k, place in enumerate(last)})
    builder.permute({k: wires[place] for k, place in enumerate(first)}, Origin(request.search.home))
    reader = _Reader(request, builder, wires)
    values = {parameter: request.value_of(parameter.name) for parameter in circuit.parameters}
    bound = circuit.assign_parameters(values) if values else circuit
    reader.block(bound, range(circuit.num_qubits), range(circuit.num_clbits), written=circuit)
    readouts = [request.mean(_observable(each, circuit, last)) for each in request.observables]
    if reader.results and not readouts:
        outcomes = tuple(reader.outcomes[bit] for bit in sorted(reader.results))
        readouts = [Readout("bits", next(iter(reader.results.values())), outcomes)]
    return Reading([builder.finish(readouts)])


def _places(circuit: Any, request: Request) -> tuple[list[int], list[int]]:
    """Where each declared qubit starts, and where it ends."""
    count = request.qubits
    first = last = list(range(circuit.num_qubits))
    if layout := circuit.layout:
        first, last = layout.initial_index_layout(filter_ancillas=True), layout.final_index_layout()
    if len(first) != count:
        raise EqcError(f"the circuit has {len(first)} qubits, but 'qubits' declares {count}")
    index = layout.input_qubit_mapping if layout else {qubit: k for k, qubit in enumerate(circuit.qubits)}
    order = [index.get(w, -1) if isinstance(w, Qubit) else w for w in request.wires or range(count)]
    if set(order) != set(range(count)):
        raise EqcError(f"'wires' must list the circuit's qubits, or the numbers 0 to {count - 1}")
    return [first[wire] for wire in order], [last[wire] for wire in order]


def _observable(observable: Any, circuit: Any, last: Sequence[int]) -> Iterator[PauliTerm]:
    """An observable's terms. As for an Estimator, it is given on the circuit's qubits after any layout."""
    operator = _pauli_sum(observable)
    used = {qubit for _, qubits, _ in operator.to_sparse_list() for qubit in qubits}
    if operator.num_qubits != circuit.num_qubits or not used <= set(last):
        title = (
            f"an observable on {operator.num_qubits} qubits does not fit the circuit's {circuit.num_qubits}"
        )
        raise EqcError(title, help="for a transpiled circuit, pass observable.apply_layout(circuit.layout)")
    return _terms(operator, {place: k for k, place in enumerate(last)})


def _pauli_sum(operator: Any) -> Any:
    is_sparse = isinstance(operator, SparseObservable)
    return SparsePauliOp.from_sparse_observable(operator) if is_sparse else SparsePauliOp(operator)


def _terms(operator: Any, wires: Mapping[int, int] | Sequence[int], scale: float = 1) -> Iterator[PauliTerm]:
    for letters, qubits, coefficient in operator.to_sparse_list():
        yield scale * coefficient, tuple(sorted(zip((wires[q] for q in qubits), letters, strict=True)))


class _Wires(dict[int, int]):
    """The wire of each of the circuit's qubits. An undeclared qubit becomes an ancilla when first used."""

    def __init__(self, builder: CircuitBuilder, declared: Mapping[int, int]) -> None:
        super().__init__(declared)
        self._builder = builder

    def __missing__(self, qubit: int) -> int:
        return self.setdefault(qubit, self._builder.ancilla())


@dataclass
class _Reader:
    request: Request
    builder: CircuitBuilder
    wires: _Wires
    outcomes: dict[int, int] = field(default_factory=dict)
    """For each classical bit, the outcome that it holds."""
    results: dict[int, Origin] = field(default_factory=dict)
    """The bits that hold the outcome of a declared qubit. A layout's own ancillas say nothing."""

    def block(
        self,
        circuit: Any,
        qubits: Sequence[int],
        bits: Sequence[int],
        written: Any = None,
        outer: Origin | None = None,
    ) -> None:
        """`written` is the circuit before binding, and `outer` the origin of the gate that it defines."""
        written = circuit if written is None else written
        for instruction, unbound in zip(circuit.data, written.data, strict=True):
            if instruction.name in _IDLE:
                continue
            own = [qubits[circuit.find_bit(qubit).index] for qubit in instruction.qubits]
            own_bits = [bits[circuit.find_bit(bit).index] for bit in instruction.clbits]
            keys, operation = _keys(written, unbound), instruction.operation
            if outer:
                # Only its angles can tell a gate of the user's from one in a library's definition.
                origin = self.request.log.find(*keys[: 2 * (len(keys) > 3)]) or outer
            else:
                origin = self.request.origin(keys, partial(_clues, unbound, own))
            if isinstance(operation, ControlFlowOp):
                self._control_flow(
                    operation, origin, own, own_bits, lambda b: bits[circuit.find_bit(b).index]
                )
            else:
                self._operation(operation, origin, own, own_bits)

    def _operation(self, operation: Any, origin: Origin, qubits: Sequence[int], bits: Sequence[int]) -> None:
        builder, name, wires = self.builder, operation.name, [self.wires[qubit] for qubit in qubits]
        backwards = wires[::-1]  # Qiskit's first qubit is the least significant.
        if name == "measure":
            self.outcomes[bits[0]] = builder.measure(origin, wires[0])
            self.results.pop(bits[0], None)
            self.results |= {bits[0]: origin} if wires[0] < builder.qubits else {}
        elif name == "reset":
            builder.reset(origin, wires[0])
        elif self._loads(operation, wires):
            builder.load(name, origin, backwards, _amplitudes(operation))
        elif name in ("kraus", "quantum_channel"):
            builder.channel(name, origin, backwards, Kraus(operation).data)
        elif isinstance(operation, PauliEvolutionGate):
            parts = operation.operator if isinstance(operation.operator, list) else [operation.operator]
            terms = [
                term for part in parts for term in _terms(_pauli_sum(part), wires, float(operation.time))
            ]
            builder.evolution(name, origin, terms)
        elif _has_matrix(operation):
            if wires:
                builder.gate(name, origin, backwards, Operator(operation).data)
        elif not isinstance(operation, Instruction):
            self._operation(_as_instruction(operation, origin), origin, qubits, bits)
        elif operation.definition is None:
            raise unknown(f"the instruction '{name}', which is no gate and no channel,", origin)
        else:
            self.block(operation.definition, qubits, bits, outer=origin)

    def _loads(self, operation: Any, wires: Sequence[int]) -> bool:
        is_load = isinstance(operation, Initialize) or (
            isinstance(operation, StatePreparation) and operation.name == "state_preparation"
        )
        return is_load and self.builder.can_load(wires)

    def _control_flow(
        self,
        operation: Any,
        origin: Origin,
        qubits: Sequence[int],
        bits: Sequence[int],
        index: Callable[[Any], int],
    ) -> None:
        if operation.name == "box":
            self.block(operation.blocks[0], qubits, bits)
        elif operation.name == "for_loop":
            steps, variable, body = operation.params
            for step in steps:
                bound = body.assign_parameters({variable: step}) if variable in body.parameters else body
                self.block(bound, qubits, bits, written=body)
        elif operation.name == "if_else":
            branches = zip([(True,), (False,)], operation.blocks, strict=False)
            self._branches(operation.condition, list(branches), qubits, bits, index)
        elif operation.name == "switch_case":
            self._branches(operation.target, list(operation.cases_specifier()), qubits, bits, index)
        else:
            raise unknown(f"a {operation.name}", origin)

    def _branches(
        self,
        target: Any,
        cases: Sequence[tuple[Any, Any]],
        qubits: Sequence[int],
        bits: Sequence[int],
        index: Callable[[Any], int],
    ) -> None:
        # A bit that nothing has written has no outcome, and is 0.
        read = {bit: self.outcomes.get(index(bit)) for bit in bits_in(target)}

        def takes(case: int, values: Mapping[Any, int]) -> bool:
            value = evaluated(target, lambda bit: values.get(read[bit], 0))
            return case == next(
                (k for k, (own, _) in enumerate(cases) if value in own or CASE_DEFAULT in own), None
            )

        for case, (_, body) in enumerate(cases):
            with self.builder.condition([o for o in read.values() if o is not None], partial(takes, case)):
                self.block(body, qubits, bits)


def _has_matrix(operation: Any) -> bool:
    """Whether to read a gate as one matrix. A composite gate is opened, so that a fault in it is located."""
    if not isinstance(operation, Gate):
        return False
    if not hasattr(operation, "__array__") and type(operation).to_matrix is Gate.to_matrix:
        return False
    return bool(operation.num_qubits <= (WIDEST_MATRIX if isinstance(operation, UnitaryGate) else NARROW))


def _as_instruction(operation: Any, origin: Origin) -> Any:
    """A Clifford or an annotated operation as an instruction."""
    if hasattr(operation, "to_instruction"):
        return operation.to_instruction()
    if operation.num_qubits > WIDEST_MATRIX:
        raise unknown(f"'{operation.name}' on more than {WIDEST_MATRIX} qubits", origin)
    return UnitaryGate(Operator(operation), check_input=False)


def _amplitudes(operation: Any) -> Any:
    params, count = operation.params, operation.num_qubits
    if isinstance(params[0], str):
        return Statevector.from_label("".join(params)).data
    if len(params) == 1:
        return Statevector.from_int(int(np.real(params[0])), 2**count).data
    return np.array(params, complex) / np.linalg.norm(np.array(params, complex))


def _clues(instruction: Any, qubits: Sequence[int]) -> Clues:
    kind = getattr(instruction.operation, "base_class", type(instruction.operation))
    names = {instruction.name, kind.__name__.lower(), *["measure_all"] * (instruction.name == "measure")}
    used = (symbol.name for p in instruction.params for symbol in getattr(p, "parameters", ()))
    return Clues(frozenset(names), tuple(qubits), frozenset(used))
