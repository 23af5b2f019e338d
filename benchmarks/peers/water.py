"""The water model in PennyLane and TensorCircuit-NG, with jit, vmap and closed forms for the gates."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from benchmarks.peers.tensor_networks import tc

PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
SS = sum(np.kron(p, p) for p in PAULI)


def rv(v):
    r = jnp.linalg.norm(v)
    return jnp.cos(r / 2) * np.eye(2) - 1j * jnp.sin(r / 2) / r * jnp.tensordot(v, PAULI, 1)


def heisenberg(t):
    return jnp.exp(1j * t) * (jnp.cos(2 * t) * np.eye(4) - 0.5j * jnp.sin(2 * t) * (SS + np.eye(4)))


def couplings(within, across):
    return zip([(0, 1), (2, 3), (0, 3), (1, 2)], [within[0], within[1], across, across], strict=True)


def pennylane():
    @qml.qnode(qml.device("default.qubit", wires=4), interface="jax")
    def circuit(p, x):
        for w in (0, 2):
            qml.X(w), qml.H(w), qml.X(w + 1), qml.CNOT([w, w + 1])
        for d in range(len(p["alpha"])):
            for wires, t in couplings(p["within"][d - 1], p["across"][d - 1]) if d else ():
                qml.QubitUnitary(heisenberg(t), wires)
            for w in range(4):
                qml.QubitUnitary(rv(p["alpha"][d, w // 2] * x[w % 2]), w)
        return qml.expval(qml.X(0) @ qml.X(1) + qml.Y(0) @ qml.Y(1) + qml.Z(0) @ qml.Z(1))

    return circuit


def tensorcircuit():
    singlet = np.array([0, 1, -1, 0], complex) / 2**0.5

    def circuit(p, x):
        def encode(c, alpha):
            for w in range(4):
                c.any(w, unitary=rv(alpha[w // 2] * x[w % 2]))
            return c.state()

        def layer(state, weights):
            c = tc.Circuit(4, inputs=state)
            for wires, t in couplings(*weights[1:]):
                c.any(*wires, unitary=heisenberg(t))
            return encode(c, weights[0]), None

        state = encode(tc.Circuit(4, inputs=np.kron(singlet, singlet)), p["alpha"][0])
        state, _ = jax.lax.scan(layer, state, (p["alpha"][1:], p["within"], p["across"]))
        return jnp.vdot(state, np.kron(SS, np.eye(4)) @ state).real

    return circuit


def step(circuit, params, positions, energy, forces=None):
    def loss(p, x):
        predicted, back = jax.vjp(lambda x: p["shift"] + p["scale"] * jax.vmap(circuit, (None, 0))(p, x), x)
        error = jnp.mean((predicted - energy) ** 2)
        return error if forces is None else error + jnp.mean((back(jnp.ones(len(x)))[0] + forces) ** 2)

    step, x = jax.jit(jax.value_and_grad(loss)), jnp.asarray(positions[:, 1:] - positions[:, :1])
    return lambda: jax.block_until_ready(step(params, x))
