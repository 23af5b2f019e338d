"""Random circuits that are rich in commuting gates, and their dense matrices by Kronecker products."""

from functools import reduce

import numpy as np
from scipy.linalg import expm

from eqc.circuit.operations import EvolveOperation, GateOperation
from eqc.circuit.ops import DenseGate, ops_of
from eqc.ir import statements as st
from eqc.ir.expressions import integer
from eqc.ir.gates import GATES

QUBITS = 5
PAULIS = {"I": np.eye(2), "X": np.eye(2)[::-1], "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1])}
_NAMES = ("x", "h", "s", "rx", "rz", "rz", "cz", "cx", "cp", "crz", "rzz", "rzz", "rxx", "swap", "heisenberg")
# Few angles, so that gates often match or cancel.
_ANGLES = (0.7, -0.7, np.pi / 2, np.pi)


def gate(name, wires, *angles):
    return GateOperation(st.Apply(GATES[name], (), ()), (), tuple(wires), GATES[name], np.array(angles))


def random_terms(rng, count, letters="IXYZ", qubits=QUBITS):
    words = rng.choice(list(letters), (count, qubits)).tolist()
    return [(rng.normal(), tuple((w, p) for w, p in enumerate(word) if p != "I")) for word in words]


def random_ops(rng, length, wide=True):
    """With `wide`, some are evolutions on all the wires."""

    def operation():
        if wide and rng.random() < 0.1:
            terms = random_terms(rng, rng.integers(1, 3), rng.choice(["Z", "ZZZX"]))
            return EvolveOperation(st.Evolve(integer(0)), (), tuple(terms))
        record = GATES[rng.choice(_NAMES)]
        wires = rng.permutation(QUBITS)[: record.wires].tolist()
        return gate(record.name, wires, *rng.choice(_ANGLES, len(record.angle_names)))

    return ops_of([operation() for _ in range(length)])


def pauli_sum(terms, qubits=QUBITS):
    words = ([PAULIS[dict(string).get(wire, "I")] for wire in range(qubits)] for _, string in terms)
    return sum(c * reduce(np.kron, word) for (c, _), word in zip(terms, words, strict=True))


def permutation(images):
    """The matrix that takes wire w to `images[w]`."""
    rows = np.eye(2**QUBITS).reshape((2,) * QUBITS + (-1,))
    return np.moveaxis(rows, range(QUBITS), images).reshape(2**QUBITS, -1)


def matrix_of(ops):
    def one(op):
        if not isinstance(op, DenseGate):
            return expm(-1j * pauli_sum([(c, string) for string, c in op.hamiltonian.items()]))
        move = permutation([*op.wires, *(wire for wire in range(QUBITS) if wire not in op.wires)])
        return move @ np.kron(op.matrix, np.eye(2 ** (QUBITS - len(op.wires)))) @ move.T

    return reduce(lambda done, op: one(op) @ done, ops, np.eye(2**QUBITS))


def equal(first, second):
    """Up to a phase."""
    k = np.abs(first).argmax()
    return np.allclose(first * second.flat[k], second * first.flat[k], rtol=0, atol=1e-10) and bool(
        abs(second.flat[k]) > 1e-3
    )


def commute(first, second):
    return equal(matrix_of([first, second]), matrix_of([second, first]))


def shuffled(ops, rng):
    """The same circuit, after some exchanges of neighbours that commute."""
    ops = list(ops)
    for k in rng.integers(len(ops) - 1, size=2 * len(ops)):
        if set(ops[k].wires).isdisjoint(ops[k + 1].wires) or commute(ops[k], ops[k + 1]):
            ops[k : k + 2] = ops[k + 1], ops[k]
    return ops
