"""three_spin_vertex.yaml in Lightning. In the basis of total spin, a vertex is four plain gates."""

import numpy as np
import pennylane as qml


def schur_basis():
    """Its qubits say whether the spin is 1/2, which of the two such spins it is, and its z component."""

    def matrix(*words):
        terms = {qml.pauli.PauliWord(dict(enumerate(word))): weight for weight, word in words}
        return qml.pauli.PauliSentence(terms).to_mat(range(3))

    chirality = matrix(*zip([1, 1, 1, -1, -1, -1], ["XYZ", "YZX", "ZXY", "XZY", "YXZ", "ZYX"], strict=True))
    first = np.kron(np.array([[0], [1], [-1], [0]]) / 2**0.5, np.eye(2))
    halves = np.hstack([first, 1j * chirality @ first / 12**0.5])
    return np.hstack([np.linalg.svd(halves)[0][:, 4:], halves])


def lightning(params, n, j2):
    device, basis = qml.device("lightning.qubit", wires=n), schur_basis()
    adjoint, weights = qml.devices.ExecutionConfig(gradient_method="adjoint"), np.asarray(params["w"])
    gates, trainable = [], []
    for a in range(0, n, 2):
        gates += [qml.X(a), qml.H(a), qml.X(a + 1), qml.CNOT([a, a + 1])]
    for number, (layer, i) in enumerate(np.ndindex(weights.shape[:2])):
        t, wires = weights[layer, i], [(i + k) % n for k in range(3)]
        turns = [gate(t[k], wires[:2]) for k, gate in enumerate([qml.CRZ, qml.CRY, qml.CRZ], 1)]
        gates += [qml.QubitUnitary(basis.conj().T, wires), qml.PhaseShift(t[0], wires[0]), *turns]
        gates.append(qml.QubitUnitary(basis, wires))
        trainable += range(6 * number + 1, 6 * number + 5)
    bonds = [(weight, i, (i + k) % n) for k, weight in ((1, 1.0), (2, j2)) for i in range(n)]
    terms = [(weight, pauli(a) @ pauli(b)) for weight, a, b in bonds for pauli in (qml.X, qml.Y, qml.Z)]
    measured = [qml.expval(qml.Hamiltonian(*zip(*terms, strict=True)))]
    tape = qml.tape.QuantumScript(gates, measured, trainable_params=trainable)

    def step():
        values, gradients = device.execute_and_compute_derivatives([tape], adjoint)
        return values[0], {"w": np.reshape(gradients[0], weights.shape)}

    return step
