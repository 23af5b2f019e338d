"""Qulacs and Lightning, each with a prebuilt circuit for each sample and one adjoint pass through it."""

import numpy as np
import pennylane as qml
import qulacs
from jax.flatten_util import ravel_pytree

from benchmarks.peers.circuits import Gate


def adjoint_step(simulator, params, circuits):
    flat, unravel = ravel_pytree(params)
    flat, built = np.asarray(flat), [simulator(circuit) for circuit in circuits]
    turns = [[np.array(column) for column in list(zip(*b.turns, strict=True))[2:]] for b in built]

    def step():
        loss, gradient = 0.0, np.zeros(len(flat))
        for circuit, ready, (index, factor, offset) in zip(circuits, built, turns, strict=True):
            ready.bind((offset + factor * flat[index]).tolist())
            if circuit.target is None:
                value, slopes = ready.value_and_gradient(circuit.readout[0])
            else:
                error = circuit.readout @ ready.expectations() - circuit.target
                value, slopes = np.mean(error**2), ready.gradient(2 * error @ circuit.readout / len(error))
            loss += value
            gradient += np.bincount(index, factor * np.array(slopes), len(flat))
        return loss / len(circuits), unravel(gradient / len(circuits))

    return step


class Qulacs:
    """It turns by exp(+i t P / 2), and has no controlled rotation with a gradient."""

    def __init__(self, circuit):
        self.circuit, self.turns = qulacs.ParametricQuantumCircuit(circuit.wires), []
        self.state = qulacs.QuantumState(circuit.wires)
        self.words = [" ".join(f"{letter} {wire}" for wire in wires) for letter, wires in circuit.words]
        self.operators = [qulacs.PauliOperator(word, 1.0) for word in self.words]
        for name, wires, index, factor, offset in circuit.gates:
            if name == "Hadamard":
                self.circuit.add_H_gate(*wires)
            elif name == "CRY":
                self._turn("Y", wires[1:], index, factor / 2, offset / 2)
                self._turn("ZY", wires, index, -factor / 2, -offset / 2)
            else:
                self._turn(name.removeprefix("R").removeprefix("Ising"), wires, index, factor, offset)

    def _turn(self, word, wires, index, factor, offset):
        if len(word) == 1:
            getattr(self.circuit, f"add_parametric_R{word}_gate")(*wires, 0.0)
        else:
            self.circuit.add_parametric_multi_Pauli_rotation_gate(wires, list(map("IXYZ".index, word)), 0.0)
        self.turns.append(Gate(word, wires, index, -factor, -offset))

    def bind(self, angles):
        for k, angle in enumerate(angles):
            self.circuit.set_parameter(k, angle)

    def expectations(self):
        self.state.set_zero_state()
        self.circuit.update_quantum_state(self.state)
        return np.array([operator.get_expectation_value(self.state).real for operator in self.operators])

    def gradient(self, weights):
        observable = qulacs.Observable(self.circuit.get_qubit_count())
        for weight, word in zip(weights, self.words, strict=True):
            observable.add_operator(weight, word)
        return self.circuit.backprop(observable)

    def value_and_gradient(self, weights):
        return weights @ self.expectations(), self.gradient(weights)


class Lightning:
    """Through the device's own methods, without the overhead of a QNode."""

    ADJOINT = qml.devices.ExecutionConfig(gradient_method="adjoint")

    def __init__(self, circuit):
        self.device = qml.device("lightning.qubit", wires=circuit.wires)
        self.turns = [gate for gate in circuit.gates if gate.name != "Hadamard"]
        self.words = [
            qml.pauli.PauliWord(dict.fromkeys(on, letter)).operation() for letter, on in circuit.words
        ]
        gates = [getattr(qml, g.name)(*[0.0] * (g.name != "Hadamard"), wires=g.wires) for g in circuit.gates]
        self.tape = qml.tape.QuantumScript(gates, [qml.expval(word) for word in self.words])

    def bind(self, angles):
        self.tape = self.tape.bind_new_parameters(angles, range(len(angles)))

    def expectations(self):
        return np.array(self.device.execute(self.tape))

    def _weighted(self, weights):
        measured = [qml.expval(qml.Hamiltonian(weights, self.words))]
        return qml.tape.QuantumScript(self.tape.operations, measured, trainable_params=range(len(self.turns)))

    def gradient(self, weights):
        return self.device.compute_derivatives([self._weighted(weights)], self.ADJOINT)[0]

    def value_and_gradient(self, weights):
        values, gradients = self.device.execute_and_compute_derivatives(
            [self._weighted(weights)], self.ADJOINT
        )
        return values[0], gradients[0]
