"""`check_circuit` on what is really run: transforms, devices, layouts, measurements, noise and layers."""

from functools import partial

import cirq
import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Kraus
from qiskit.transpiler import CouplingMap

import eqc

SITES = {"sets": {"s": 3}, "inputs": {"x": "real[s]"}, "qubits": "q[s]"}
RELABEL = SITES | {"symmetry": {"g": "S(s)"}}
FLIP = SITES | {"symmetry": {"g": {"generators": [{"qubits": "x q[i] for i in s"}]}}}
SPIN = SITES | {"symmetry": {"g": "SO(3) as spin(q)"}}
BITS = RELABEL | {"inputs": {"x": "[0, 1][s]"}}
PAIRS = [(0, 1), (1, 2), (0, 2)]
LINE = cirq.LineQubit.range(3)


def holds(fn, claims=RELABEL, **options):
    """On one sample, which is enough wherever the fault does not depend on the input."""
    options = {"samples": [{"x": [0.3, 1.1, -0.8]}]} | options
    return eqc.check_circuit(fn, **claims, **options).symmetries["g"].holds


def total(pauli=qml.Z):
    return qml.sum(*map(pauli, range(3)))


def qnode(measure=lambda: qml.expval(total()), device="default.qubit", **options):
    def circuit(x):
        for i in range(3):
            qml.RX(x[i], i)
            qml.RY(0.4, i)
        return measure()

    return qml.QNode(circuit, qml.device(device, wires=3) if isinstance(device, str) else device, **options)


def each(kind, pauli=qml.Z):
    return [kind(pauli(i)) for i in range(3)]


@pytest.mark.parametrize(
    ("measure", "right"),
    [
        (lambda: qml.expval(qml.Z(0)), False),
        (lambda: qml.expval(total() + 1e-6 * qml.X(1)), False),
        (lambda: qml.var(total()), True),
        (lambda: qml.var(qml.Z(0) + qml.Z(1)), False),
        (lambda: each(qml.expval), True),
        (lambda: [qml.expval(qml.Z(i)) for i in range(2)], False),
        (lambda: [qml.expval((1 + i) * qml.Z(i)) for i in range(3)], False),
        (lambda: [qml.expval(qml.X(a) @ qml.X(b)) for a, b in PAIRS], True),
        (lambda: (qml.expval(total()), qml.var(qml.Z(2))), False),
        (qml.probs, True),
        (lambda: qml.probs(wires=[0, 1]), False),
        (lambda: [qml.probs(wires=i) for i in range(3)], True),
        (qml.state, True),
        (lambda: qml.density_matrix([0]), False),
        (lambda: qml.vn_entropy([1]), False),
        (qml.sample, True),
        (lambda: qml.counts(wires=[2]), False),
        (lambda: each(qml.sample, qml.X), True),
    ],
)
def test_measurements_must_move_with_their_wires(measure, right):
    assert holds(qnode(measure, shots=None if measure is qml.state else 10)) is right


def scrambled(measure):
    def layer(x):
        qml.SWAP([0, 1])
        return measure()

    return layer


@pytest.mark.parametrize(
    ("claims", "measure", "right"),
    [
        (FLIP, lambda: qml.expval(total(qml.X)), True),
        (FLIP, lambda: qml.expval(total()), False),
        (FLIP, qml.probs, True),
        (FLIP, lambda: each(qml.expval), True),
        (FLIP, lambda: [qml.expval(qml.Z(i) + qml.X(i)) for i in range(3)], False),
        (SPIN, lambda: [qml.expval(total(pauli)) for pauli in (qml.X, qml.Y, qml.Z)], True),
        (SPIN, lambda: [qml.expval(total(pauli)) for pauli in (qml.X, qml.Z)], False),
        (SPIN, lambda: qml.density_matrix([0]), True),
        (SPIN, qml.probs, False),
    ],
)
def test_measurements_may_turn_with_their_wires(claims, measure, right):
    assert holds(scrambled(measure), claims) is right


@qml.transform
def appended(tape, *gates):
    return [tape.copy(operations=[*tape.operations, *gates])], lambda results: results[0]


@qml.transform
def combined(tape, function):
    return [tape], lambda results: function(results[0])


@qml.transform
def averaged(tape, wires):
    tapes = [tape.copy(operations=[*tape.operations, qml.RX(0.5, wire)]) for wire in wires]
    return tapes, np.mean


def damping(wires):
    on = qml.noise.op_eq(qml.RY) & qml.noise.wires_in(wires)
    return qml.NoiseModel({on: qml.noise.partial_wires(qml.AmplitudeDamping, 0.3)})


def mixed(*wires):
    return qml.add_noise(qml.device("default.mixed", wires=3), damping(list(wires)))


split, listed = qml.transforms.split_non_commuting, partial(each, qml.expval)
WORKFLOWS = {
    "a gate more": (lambda: appended(qnode(), qml.RX(0.5, 0)), False),
    "a layer more": (lambda: appended(qnode(), *(qml.RX(0.5, i) for i in range(3))), True),
    "compiled": (lambda: qml.compile(qnode()), True),
    "split": (lambda: split(qnode(lambda: qml.expval(total() + total(qml.X)))), True),
    "split, lopsided": (lambda: split(qnode(lambda: qml.expval(total() + qml.X(0)))), False),
    "split, a gate more": (
        lambda: split(appended(qnode(lambda: qml.expval(total() + total(qml.X))), qml.S(0))),
        False,
    ),
    "summed": (lambda: combined(qnode(listed), sum), True),
    "picked": (lambda: combined(qnode(listed), lambda z: z[0]), False),
    "multiplied": (lambda: combined(qnode(listed), lambda z: 1 + z[0] * z[1]), False),
    "averaged": (lambda: averaged(qnode(), [0, 1, 2]), True),
    "averaged over some": (lambda: averaged(qnode(), [0, 1]), False),
    "noise": (lambda: qml.add_noise(qnode(device="default.mixed"), damping([0, 1, 2])), True),
    "noise on one": (lambda: qml.add_noise(qnode(device="default.mixed"), damping([0])), False),
    "noisy device": (lambda: qnode(device=mixed(0, 1, 2)), True),
    "device noisy on one": (lambda: qnode(device=mixed(1)), False),
    "lightning": (lambda: qnode(device="lightning.qubit"), True),
    "spare wires": (lambda: qnode(qml.state, qml.device("default.qubit", wires=5)), True),
    "partial": (lambda: partial(appended(qnode(), qml.RX(0.5, 0))), False),
    "transformed function": (lambda: appended(qnode().func, qml.RX(0.5, 0)), False),
    "batch of tapes": (lambda: lambda x: averaged(qml.tape.make_qscript(qnode().func)(x), [1]), False),
}


@pytest.mark.parametrize("name", WORKFLOWS)
def test_transforms_and_devices_count(name):
    build, right = WORKFLOWS[name]
    assert holds(build()) is right


def test_a_transform_that_changes_the_basis_of_a_measurement_changes_no_verdict():
    def circuit(x):
        for i in range(3):
            qml.Hadamard(i)
        qml.IsingZZ(x[0], [0, 1])
        return qml.expval(total(qml.X))

    assert holds(
        qml.transforms.diagonalize_measurements(qml.QNode(circuit, qml.device("default.qubit"))), FLIP
    )


def test_several_circuits_without_an_input_are_undecided():
    fixed = qml.QNode(lambda: qml.expval(total()), qml.device("default.qubit"))
    assert eqc.check_circuit(averaged(fixed, [0, 1]), **RELABEL | {"inputs": None}).exit_code == 3


def in_qiskit(x, pairs=PAIRS, layer=False):
    circuit = QuantumCircuit(3, 3)
    for i in range(3):
        (circuit.rz if layer else circuit.ry)(x[i], i)
    for pair in pairs:
        circuit.rzz(0.7, *pair)
    return circuit


@pytest.mark.parametrize("pairs", [PAIRS, PAIRS[:2]])
@pytest.mark.parametrize("layer", [False, True])
@pytest.mark.parametrize("places", [[1, 2, 0], [27, 30, 28]])
def test_a_routed_circuit_is_judged_on_its_own_qubits(pairs, layer, places):
    def routed(x):
        line = CouplingMap.from_line(max(places) + 1)
        options = {"initial_layout": places, "seed_transpiler": 1, "basis_gates": ["rz", "sx", "cx"]}
        return transpile(in_qiskit(x, pairs, layer), coupling_map=line, optimization_level=1, **options)

    assert holds(routed) is (pairs is PAIRS)


@pytest.mark.parametrize(
    ("wires", "bits", "right"),
    [([0, 1, 2], [2, 0, 1], True), ([0, 1], [0, 1], False), ([0, 1, 2], [0, 1, 1], False)],
)
def test_qiskit_measurements_after_a_swap_that_became_a_layout(wires, bits, right):
    def circuit(x):
        circuit = in_qiskit(x[[0, 2, 1]])
        circuit.swap(1, 2)
        circuit.measure(wires, bits)
        return transpile(circuit, basis_gates=["rz", "sx", "cx"], optimization_level=2)

    assert holds(circuit) is right


def test_phases_do_not_count_where_only_bits_are_read():
    def circuit(x, mixer):
        circuit = in_qiskit(x, PAIRS[:1])
        circuit.rx(mixer, range(3))
        circuit.measure_all()
        return circuit

    report = eqc.check_circuit(partial(circuit, mixer=0), **RELABEL, samples=[{"x": [1, 2, 3]}])
    assert report.ok
    assert "phases" in report.warnings[0].title
    assert holds(partial(circuit, mixer=0.1)) is False


def qiskit_then(change):
    def circuit(x):
        change(built := in_qiskit(x))
        return built

    return circuit


def hidden(*names):
    inner = QuantumCircuit(1, 1)
    for name in names:
        getattr(inner, name)(*[0] * (1 + (name == "measure")))
    return inner.to_instruction()


DAMP = Kraus([np.diag([1, 0.8]), [[0, 0.6], [0, 0]]])


@pytest.mark.parametrize(
    "change",
    [
        lambda circuit, i: circuit.reset(i),
        lambda circuit, i: circuit.initialize([0.6, 0.8], i),
        lambda circuit, i: circuit.append(hidden("reset", "h"), [i], [0]),
        lambda circuit, i: circuit.append(DAMP, [i]),
    ],
)
def test_qiskit_channels(change):
    assert holds(qiskit_then(lambda circuit: [change(circuit, i) for i in range(3)]))
    assert holds(qiskit_then(lambda circuit: change(circuit, 1))) is False


def cirq_then(*ops):
    return lambda x: cirq.Circuit([cirq.ry(angle)(qubit) for angle, qubit in zip(x, LINE, strict=True)], ops)


@pytest.mark.parametrize(
    ("ops", "right"),
    [
        (cirq.measure(*LINE), True),
        (cirq.measure_each(*LINE), True),
        (cirq.measure(LINE[0]), False),
        (cirq.measure(*LINE, invert_mask=(True,)), False),
        (cirq.CircuitOperation(cirq.FrozenCircuit(cirq.measure(*LINE[:2]))), False),
        (cirq.measure_single_paulistring(cirq.DensePauliString("XXX")(*LINE)), True),
        (cirq.measure_single_paulistring(cirq.DensePauliString("XXZ")(*LINE)), False),
        (cirq.amplitude_damp(0.3).on_each(LINE), True),
        (cirq.depolarize(1e-3)(LINE[2]), False),
        (cirq.reset(LINE[1]), False),
    ],
)
def test_cirq_measurements_and_channels(ops, right):
    assert holds(cirq_then(ops)) is right


def ladder():
    qml.CNOT([0, 1])
    qml.CNOT([1, 2])


def test_what_leaves_zeros_alone_is_judged_on_every_state():
    assert holds(lambda x: ladder()) is False
    assert holds(lambda x: ladder(), layer=False)
    assert holds(lambda x: cirq.Circuit(cirq.CZ(*LINE[:2]))) is False
    assert holds(lambda x: cirq.Circuit(cirq.amplitude_damp(0.3)(LINE[0]))) is False
    assert holds(lambda x: cirq.Circuit(cirq.SWAP(*LINE[:2]) ** x[0]), SPIN)


def test_a_layer_that_moves_zeros_can_be_named_one():
    claims = SPIN | {"inputs": {"x": "vector"}}

    def turn(x):
        circuit = QuantumCircuit(3)
        circuit.rv(*x, 0)
        return circuit

    assert "layer=True" in str(eqc.check_circuit(turn, **claims))
    assert holds(turn, claims, layer=True)


def bits_in_qiskit(x, ghz=False, idle=False):
    circuit = QuantumCircuit(3)
    if ghz:
        circuit.ry(sum(x), 0)
        circuit.cx([0, 1], [1, 2])
    elif sum(x):
        circuit.x(range(3))
    circuit.rz(0.3, range(3))
    if idle:
        circuit.cz(0, 1)
    return circuit


@pytest.mark.parametrize(("options", "right"), [({}, True), ({"ghz": True}, True), ({"idle": True}, False)])
def test_a_circuit_that_only_sometimes_moves_zeros(options, right):
    assert holds(partial(bits_in_qiskit, **options), BITS, samples=None) is right


def test_basis_states_under_a_flip_are_no_layer():
    flip = {"generators": [{"qubits": "x q[i] for i in s", "inputs": {"x": "1 - x"}}]}
    assert holds(lambda x: qml.BasisState(x, range(3)), BITS | {"symmetry": {"g": flip}}, samples=None)


@pytest.mark.parametrize(
    ("claims", "marked"),
    [
        (RELABEL, lambda x: [int(np.argmax(x))]),
        (BITS, lambda x: [0] * (list(x) == [1, 1, 1])),
    ],
)
def test_ties_and_rare_discrete_inputs_are_tried(claims, marked):
    def circuit(x):
        built = QuantumCircuit(3)
        built.ry(0.4, range(3))
        for wire in marked(x):
            built.x(wire)
        return built

    assert holds(circuit, claims, samples=None) is False


def test_a_function_may_fail_where_inputs_coincide():
    def circuit(x):
        return in_qiskit([sum(1 / float(a - b) for j, b in enumerate(x) if j != i) for i, a in enumerate(x)])

    assert holds(circuit, samples=None)


def test_wires_may_be_renamed_by_a_transform():
    renamed = qml.map_wires(qnode(device=qml.device("default.qubit")), dict(enumerate("abc")))
    assert holds(renamed, wires=list("abc"))


def test_rounding_that_the_function_magnifies_is_no_violation():
    def circuit(x):
        return in_qiskit([np.arccos(min(1, v @ v / np.linalg.norm(v) / np.linalg.norm(v))) + 1 for v in x])

    claims = SITES | {"inputs": {"x": "vector[s]"}, "symmetry": {"g": "SO(3)"}}
    assert holds(
        circuit, claims, samples=[{"x": x} for x in np.random.default_rng(0).normal(size=(20, 3, 3))]
    )


class Homemade(qml.devices.DefaultQubit):
    def execute(self, circuits, execution_config=None):
        raise AssertionError("a user's device is never run")


def repeating(circuit):
    circuit.measure(0, 0)
    with circuit.while_loop((0, 1)):
        circuit.x(1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: qnode(device=Homemade(wires=3)), "Homemade"),
        (lambda: qnode(device=qml.device("default.mixed", wires=3, readout_prob=0.1)), "readout_prob"),
        (lambda: qnode(lambda: (qml.measure(0, postselect=1), qml.probs())[1]), "postselection"),
        (lambda: qnode(lambda: qml.classical_shadow([0]), shots=5), "ClassicalShadow"),
        (lambda: combined(qnode(qml.sample, shots=5), np.mean), "samples"),
        (lambda: lambda x: qml.RX(x, 0), "batch"),
        (lambda: lambda x: qnode()(x), "QNode itself"),
        (lambda: qiskit_then(repeating), "while_loop"),
        (lambda: cirq_then(cirq.measure(LINE[0], confusion_map={(0,): np.eye(2)})), "confusion_map"),
    ],
)
def test_what_cannot_be_judged_is_refused_by_name(build, message):
    with pytest.raises(eqc.EqcError, match=message):
        holds(build())


@pytest.mark.parametrize(
    ("params", "shape"), [(24, (24,)), ((2, np.int64(3)), (2, 3)), ((), ()), ("s", (3,))]
)
def test_weights_may_be_one_table(params, shape):
    def circuit(weights, x):
        assert np.shape(weights) == shape
        return in_qiskit(x * np.sum(weights))

    assert holds(circuit, params=params)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": 0}, "neither a shape nor"),
        ({"params": {"w": [object()]}}, r"w\[0\] is neither a shape"),
        ({"params": 2}, r"fn\(params, x=...\) failed with TypeError"),
        ({"inputs": {"y": "real"}}, r"fn\(y=...\) failed with TypeError"),
        ({"inputs": {"x": float}}, "as in a spec"),
        ({"symmetry": "S(s)"}, "'symmetry' must be a dict"),
        ({"qubits": None}, "qubits"),
        ({"wires": 3}, "each wire once"),
        ({"wires": [0, 0, 1]}, "each wire once"),
        ({"wires": [0, 1, 5]}, "0 to 2"),
        ({"samples": {"x": [1, 2, 3]}}, "a list"),
        ({"samples": []}, "no samples"),
        ({"samples": [[1, 2, 3]]}, "sample"),
        ({"seed": -1}, "seed"),
        ({"layer": "yes"}, "layer"),
    ],
)
def test_wrong_arguments_are_explained(options, message):
    with pytest.raises(eqc.EqcError, match=message):
        eqc.check_circuit(lambda x: in_qiskit(x), **RELABEL | options)


def rotated(x, fault=False):
    circuit = QuantumCircuit(len(x))
    for i, angle in enumerate(x):
        circuit.ry(angle + 0.5, i)
    if fault:
        circuit.t(0)
    return circuit


@pytest.mark.parametrize("threshold", [-9, -3, 3, 9])
def test_a_fault_beyond_a_threshold_is_found(threshold):
    assert eqc.check_circuit(lambda x: rotated(x, x[0] / threshold > 1), **RELABEL).exit_code == 1


def test_rounding_at_large_inputs_is_no_fault():
    assert eqc.check_circuit(lambda x: rotated([np.exp(sum(2 * abs(x)))] * 3), **RELABEL).ok


@pytest.mark.parametrize(("nodes", "degree"), [(7, 0), (11, 0), (0, 6), (0, 9)])
def test_a_fault_at_one_size_or_degree_is_found(nodes, degree):
    def circuit(g):
        size, own = len(g["nodes"]), sum(0 in edge.values() for edge in g["edges"])
        return rotated([0] * size, size == nodes or own == degree > 0)

    claims = {"inputs": {"g": "graph"}, "qubits": "q[g.nodes]", "symmetry": {"r": "S(g.nodes)"}}
    assert eqc.check_circuit(circuit, **claims).exit_code == 1


def test_many_discrete_inputs_do_not_crowd_out_the_ties():
    def circuit(x, bits):
        slow = rotated(x)
        slow.rx(0.3, int(np.argmax(x)))
        for _ in range(100):
            slow.id(range(3))
        return slow

    claims = RELABEL | {"inputs": {"x": "real[s]", "bits": "[0, 1][9]"}}
    assert eqc.check_circuit(circuit, **claims).exit_code == 1


@pytest.mark.parametrize("flipped", [0, 1])
def test_initialize_is_judged_on_more_qubits_than_a_density_matrix_holds(flipped):
    def circuit(x):
        prepared = QuantumCircuit(11)
        for i, bit in enumerate(x):
            prepared.initialize(int(bit) if i else int(bit) ^ flipped, i)
        return prepared

    claims = BITS | {"sets": {"s": 11}}
    assert holds(circuit, claims, samples=[{"x": [0] * 11}, {"x": [1] * 11}]) is (not flipped)
