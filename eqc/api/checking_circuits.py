"""`check_circuit`: the symmetry check for a circuit written in PennyLane, Qiskit or Cirq."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from eqc.check.instance import Weights
from eqc.check.prepared import check_prepared
from eqc.check.report import Report
from eqc.diagnostics import EqcError
from eqc.frontend.load import parse_spec
from eqc.ir.samples import Sample
from eqc.ir.tensor import Array

_NOT_UNITARY = "the circuit measures or resets a qubit before its end, so it prepares no one state"


def check_circuit(
    fn: Callable[..., Any],
    *,
    symmetry: Mapping[str, Any],
    qubits: str | int,
    inputs: Mapping[str, Any] | None = None,
    sets: Mapping[str, Any] | None = None,
    constants: Mapping[str, float] | None = None,
    params: Mapping[str, int | Sequence[int]] | None = None,
    wires: Sequence[Any] | None = None,
    samples: Sequence[Sample] | None = None,
    seed: int = 0,
) -> Report:
    """Check that the state a circuit prepares from zeros has ψ(g·x) = U(g) ψ(x), up to a phase.

    `symmetry`, `qubits`, `inputs`, `sets` and `constants` are those sections of a spec. `params` has the
    shape of each table of weights. The call is `fn(params, **inputs)` at random weights, or `fn(**inputs)` if
    there are none. `fn` gives a Qiskit, Cirq or PennyLane circuit, or is a QNode or a quantum function.
    `wires` lists Cirq's qubits or PennyLane's wires in the order of `qubits`, if they are not 0, 1, ...
    """
    shapes = {name: ", ".join(map(str, np.ravel(shape))) for name, shape in (params or {}).items()}
    sections = {
        "eqc": 1,
        "constants": constants,
        "sets": sets,
        "inputs": inputs,
        "qubits": f"q[{qubits}]" if isinstance(qubits, int) else qubits,
        "symmetry": symmetry,
        "params": {f"{name}[{shape}]" if shape else name: 0 for name, shape in shapes.items()},
        "outputs": {"unused": 0},
    }
    text = json.dumps({key: value for key, value in sections.items() if value}, indent=2, ensure_ascii=False)
    program = parse_spec(text, "<check_circuit>").program
    kinds: set[type] = set()

    def prepare(weights: Weights, sample: Mapping[str, Any], count: int) -> Array:
        # Copies, because the function may change its arguments in place.
        given = {
            name: np.copy(value) if isinstance(value, np.ndarray) else value for name, value in sample.items()
        }
        arguments = [{name: np.copy(table)[()] for name, table in weights.items()}] if params else []
        circuit = _built(fn, arguments, given, may_be_empty=bool(kinds))
        kinds.add(type(circuit))
        return _amplitudes(circuit, count, wires)

    name = getattr(fn, "__name__", "circuit")
    return check_prepared(replace(program, name=name, outputs={}), prepare, seed, samples)


def _built(
    fn: Callable[..., Any], arguments: Sequence[Any], inputs: Mapping[str, Any], may_be_empty: bool
) -> Any:
    """A function that gives nothing and queues nothing has lost its `return`, unless it once did better."""
    # An SDK that the caller has not imported cannot have made the circuit.
    qml = sys.modules.get("pennylane")
    if qml is None:
        return fn(*arguments, **inputs)
    if isinstance(fn, qml.QNode):
        return qml.workflow.construct_tape(fn, level="top")(*arguments, **inputs)
    with qml.queuing.AnnotatedQueue() as queue:
        result = fn(*arguments, **inputs)
    queued = bool(queue) or (result is None and may_be_empty)
    is_tape = isinstance(result, qml.tape.QuantumScript)
    return qml.tape.QuantumScript.from_queue(queue) if queued and not is_tape else result


def _amplitudes(circuit: Any, count: int, wires: Sequence[Any] | None) -> Array:
    """With the first wire most significant."""
    if wires is not None and len(wires) != count:
        raise EqcError(f"'wires' lists {len(wires)} wires, but 'qubits' declares {count}")
    readers = {"qiskit": _from_qiskit, "cirq": _from_cirq, "pennylane": _from_pennylane}
    for kind in type(circuit).__mro__:
        if (reader := readers.get(kind.__module__.partition(".")[0])) and not isinstance(circuit, np.ndarray):
            return np.asarray(reader(circuit, count, wires), complex)
    raise EqcError(
        f"expected a PennyLane, Qiskit or Cirq circuit, but the function gave {type(circuit).__name__}"
    )


def _from_qiskit(circuit: Any, count: int, wires: Sequence[Any] | None) -> Array:
    from qiskit.quantum_info import Statevector

    if circuit.num_qubits != count:
        raise EqcError(f"the circuit has {circuit.num_qubits} qubits, but 'qubits' declares {count}")
    if circuit.parameters:
        raise EqcError("the circuit has unbound parameters", help="declare them in 'params', and bind them")
    circuit = circuit.remove_final_measurements(inplace=False)
    if {"measure", "reset", "if_else", "while_loop"} & set(circuit.count_ops()):
        raise EqcError(_NOT_UNITARY)
    # Qiskit's qubit 0 is the least significant.
    return (
        Statevector(circuit).data.reshape((2,) * count).transpose().transpose(wires or range(count)).ravel()
    )


def _from_cirq(circuit: Any, count: int, wires: Sequence[Any] | None) -> Array:
    import cirq

    used = sorted(circuit.all_qubits())
    on_line = set(used) <= set(cirq.LineQubit.range(count))
    order = list(wires or (cirq.LineQubit.range(count) if on_line else used))
    _require_wires(used, order, count)
    if cirq.is_parameterized(circuit):
        raise EqcError("the circuit has unbound symbols", help="declare them in 'params', and resolve them")
    if not cirq.has_unitary(circuit):
        raise EqcError(_NOT_UNITARY)
    return circuit.final_state_vector(
        qubit_order=order, dtype=np.complex128, ignore_terminal_measurements=True
    )


def _from_pennylane(tape: Any, count: int, wires: Sequence[Any] | None) -> Array:
    import pennylane as qml

    order = list(wires or range(count))
    _require_wires(list(tape.wires), order, count)
    if not all(
        op.has_matrix or op.has_decomposition or op.name in ("Barrier", "Snapshot") for op in tape.operations
    ):
        raise EqcError(_NOT_UNITARY)
    state = qml.tape.QuantumScript(tape.operations, [qml.state()])
    return qml.execute([state], qml.device("default.qubit", wires=order), diff_method=None)[0]


def _require_wires(used: Sequence[Any], order: Sequence[Any], count: int) -> None:
    if len(order) != count or not set(used) <= set(order):
        help = "list them, in the order of 'qubits', as wires=[...]"
        raise EqcError(
            f"the circuit's wires {list(used)} are not the {count} that 'qubits' declares", help=help
        )
