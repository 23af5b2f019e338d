"""Circuits and predictions in PennyLane, differentiable by Autograd and JAX."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pennylane as qml

from eqc.portable.arrays import Array, array, namespace, xp
from eqc.portable.model import BoundModel, ModelDefinition, Template, bound_example, with_named_angles
from eqc.portable.observables import Observable, refuse_seed, refuse_wide_state, shot_count
from eqc.portable.paulis import letters_matrix
from eqc.portable.simplify import paired
from eqc.portable.synthesis import fused, fused_run, quaternion
from eqc.portable.tape import Instruction


def circuit(
    model: ModelDefinition, /, params: Mapping[str, Any], *, prune: bool = True, **inputs: Any
) -> qml.tape.QuantumScript:
    """The optimised circuit and its measurements. With prune=False, it keeps gates no output can see."""
    bound = BoundModel(model, params, inputs, prune)
    return to_tape(bound.gates, bound.qubits, bound.observables)


def symbolic(model: ModelDefinition, /, **inputs: Any) -> "Template":
    """The circuit as a quantum function of named angles. Give the inputs that shape it, such as a graph.

    template = symbolic()

    @qml.qnode(device)
    def run(angles):
        template.circuit(angles)
        return [qml.expval(observable) for observable in template.observables]

    template.outputs(params, run(template.angles(params, **sample)), **sample)
    """
    bound = bound_example(model, inputs, smooth=True)
    with qml.QueuingManager.stop_recording():
        return Template(bound, quantum_function(bound.gates), [to_operator(o) for o in bound.observables])


def predict(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    *,
    device: Any = None,
    diff_method: str | None = "best",
    shots: int | None = None,
    seed: int | None = None,
    **inputs: Any,
) -> dict[str, Any]:
    """The outputs, in the data's units: exact by default, and otherwise from shots or your own device.

    Autograd and JAX can differentiate them by the weights and the real inputs, and JAX can jit them.
    """
    bound = BoundModel(model, params, inputs)
    return bound.outputs(measure(bound, device, diff_method, shots, seed) if bound.observables else [])


PENNYLANE_GATES = {
    "h": qml.Hadamard,
    "x": qml.PauliX,
    "y": qml.PauliY,
    "z": qml.PauliZ,
    "cx": qml.CNOT,
    "cz": qml.CZ,
    "swap": qml.SWAP,
    "X": qml.RX,
    "Y": qml.RY,
    "Z": qml.RZ,
    "XX": qml.IsingXX,
    "YY": qml.IsingYY,
    "ZZ": qml.IsingZZ,
    "crx": qml.CRX,
    "cry": qml.CRY,
    "crz": qml.CRZ,
    "rot": qml.Rot,
    "unitary": qml.QubitUnitary,
}


def to_pennylane(gates: Sequence[Instruction]) -> list[qml.operation.Operator]:
    operations = []
    # Devices load only a first state directly, and every state is on wires that nothing has touched.
    if states := [gate for gate in gates if gate.name == "state"]:
        joint = reduce(lambda a, b: xp.ravel(xp.outer(a, b)), (gate.angles[0] for gate in states))
        operations.append(qml.StatePrep(joint, wires=[wire for gate in states for wire in gate.wires]))
    for gate in gates:
        # A plain float keeps a fixed angle from looking like a value of some other framework.
        angles = [float(angle) if isinstance(angle, int | float) else angle for angle in gate.angles]
        if gate.name in PENNYLANE_GATES:
            operations.append(PENNYLANE_GATES[gate.name](*angles, wires=gate.wires))
        elif gate.name != "state":
            operations.append(qml.PauliRot(*angles, gate.name, wires=gate.wires))
    return operations


def to_operator(observable: Any) -> qml.operation.Operator:
    if observable.is_entangled:
        return qml.Hermitian(observable.projector(), observable.wires)
    if not observable.is_probability:
        return qml.pauli.PauliWord(dict(observable.string)).operation()
    words = {qml.pauli.PauliWord(dict(string)): weight for weight, string in observable.terms()}
    return qml.pauli.PauliSentence(words).operation(wire_order=observable.wires)


def measurement_for(observable: Observable) -> tuple[Observable, bool]:
    """What to measure for it, and whether as a whole distribution, which many observables can share."""
    is_shared = observable.is_probability and not observable.is_entangled
    return (observable.basis if is_shared else observable), is_shared


def to_tape(
    gates: Sequence[Instruction], qubits: int, observables: Sequence[Observable]
) -> qml.tape.QuantumScript:
    # PennyLane would drop a wire that has no gate.
    idle = sorted(set(range(qubits)).difference(*(gate.wires for gate in gates)))
    wanted = dict.fromkeys(map(measurement_for, observables))
    with qml.QueuingManager.stop_recording():
        measurements = [(qml.probs if whole else qml.expval)(op=to_operator(o)) for o, whole in wanted]
        return qml.tape.QuantumScript([*to_pennylane(gates), *map(qml.Identity, idle)], measurements)


def quantum_function(gates: Sequence[Instruction]) -> Callable[[Mapping[str, Array]], None]:
    named = with_named_angles(gates)[0]

    def apply(angles: Mapping[str, Array]) -> None:
        for gate in named:
            values = tuple(angles[a] if isinstance(a, str) else a for a in gate.angles)
            to_pennylane([gate._replace(angles=values)])

    return apply


def for_simulator(bound: BoundModel, backpropagates: bool) -> list[Instruction]:
    """The gates without the passes that only hardware gains from, which would slow tracing."""
    gates = bound.reduced_gates(loads_states=True)
    if namespace([gate.angles for gate in gates]) is np:
        return list(fused(gates, smooth=False))
    if backpropagates:
        return as_matrices(paired(gates))
    return [part for gate in gates for part in fused_run([gate], smooth=True)]


def as_matrices(gates: list[Instruction]) -> list[Instruction]:
    """Each kind of rotation as matrices computed all at once, which leaves a tracer far less to record."""
    alike: dict[str, list[int]] = defaultdict(list)
    for k, gate in enumerate(gates):
        if gate.name == "rv" or (gate.name.isupper() and len(gate.wires) <= 2):
            alike[gate.name].append(k)
    for name, places in alike.items():
        angles = array([[1.0 * angle for angle in gates[k].angles] for k in places])
        if name == "rv":
            parts = quaternion(Instruction(name, (), (xp.transpose(angles[:, 0]),)))
            matrices = weighted(parts, [1, -1j, -1j, -1j], "IXYZ")
        else:
            halves = zip(name.split("+"), xp.transpose(angles / 2), strict=True)
            factors = [
                weighted([xp.cos(t), xp.sin(t)], [1, -1j], ["I" * len(word), word]) for word, t in halves
            ]
            matrices = reduce(xp.matmul, factors)
        for row, k in enumerate(places):
            gates[k] = Instruction("unitary", gates[k].wires, (matrices[row],))
    return gates


def weighted(columns: Sequence[Array], phases: Sequence[complex], words: Sequence[str]) -> Array:
    """For each row, the sum of its entry in each column times that phase and Pauli word."""
    basis = [phase * letters_matrix(word) for phase, word in zip(phases, words, strict=True)]
    return xp.tensordot(xp.transpose(array(columns)) + 0j, np.array(basis), 1)


def measure(bound: BoundModel, device: Any, diff_method: str | None, shots: int | None, seed: Any) -> Array:
    is_default = device is None
    if is_default:
        refuse_wide_state(bound.qubits)
        device = qml.device("default.qubit", seed=seed)
    else:
        refuse_seed(seed, "device")
    is_exact = device.name in ("default.qubit", "default.mixed") and shots is None and not device.shots
    backpropagates = is_exact and diff_method in ("best", "backprop")
    gates = for_simulator(bound, backpropagates) if is_default else bound.gates
    traced = any(gate.name in ("unitary", "state") and namespace(gate.angles) is not np for gate in gates)
    if traced and diff_method and not backpropagates:
        raise ValueError(
            "only backpropagation differentiates 'prepare', or an exact 'evolve' of terms that do not "
            "commute: for 'evolve', ask for a product formula in the spec, as in evolve(H, steps=4)"
        )
    tape, qubits = to_tape(gates, bound.qubits, bound.observables), bound.qubits
    if device.wires is not None:
        if len(device.wires) < qubits:
            raise ValueError(f"the circuit needs {qubits} wires, and the device has {len(device.wires)}")
        (tape,), _ = qml.map_wires(tape, dict(enumerate(device.wires)))
    return execute(tape, bound.observables, device, diff_method, shots)


def execute(tape: Any, observables: list[Any], device: Any, diff_method: Any, shots: int | None) -> Array:
    def quantum() -> list[Any]:
        for operation in tape.operations:
            qml.apply(operation)
        return [qml.apply(measurement) for measurement in tape.measurements]

    node = qml.QNode(quantum, device, diff_method=diff_method)
    results = (node if shots is None else qml.set_shots(node, shots=shot_count(shots)))()
    wanted = list(map(measurement_for, observables))
    found = dict(zip(dict.fromkeys(wanted), results, strict=True))
    return [
        xp.dot(found[measured, whole], observable.indicator()) if whole else found[measured, whole]
        for observable, (measured, whole) in zip(observables, wanted, strict=True)
    ]


class ExactState:
    def __init__(self, gates: Sequence[Instruction], qubits: int) -> None:
        refuse_wide_state(qubits)
        self.device = qml.device("default.qubit", wires=qubits)
        self.state = self.device.execute(qml.tape.QuantumScript(to_pennylane(gates), [qml.state()]))

    def run(self, gates: Sequence[Instruction], measurement: Any) -> Array:
        operations = [qml.StatePrep(self.state, self.device.wires), *to_pennylane(gates)]
        return self.device.execute(qml.tape.QuantumScript(operations, [measurement]))

    def expectation(self, observable: Observable) -> float:
        return float(self.run([], qml.expval(to_operator(observable))))

    def distribution(self, measured: Observable) -> Array:
        return self.run(measured.rotation(), qml.probs(measured.wires))
