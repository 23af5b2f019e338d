"""The QM9 model in TensorCircuit-NG and Qulacs."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import qulacs
from jax.flatten_util import ravel_pytree

from benchmarks.peers.tensor_networks import tc

BONDS = ["single", "aromatic", "double", "triple"]


def encoding_angles(graph):
    return [
        ((2 * v["outer_electrons"] - 7) * np.pi / 4, 2 * np.pi * v["hydrogens"] / 5) for v in graph["nodes"]
    ]


def tensorcircuit(params, graphs, gap, n=9):
    """Graphs padded to n qubits; all bonds of one type become one diagonal; jit, vmap and scan."""
    z = 1 - 2 * (np.arange(2**n)[:, None] >> np.arange(n)[::-1] & 1)
    angles, zz, weight = np.zeros((len(gap), n, 2)), np.zeros((len(gap), 4, 2**n)), np.zeros((len(gap), n))
    for i, graph in enumerate(graphs):
        size = len(graph["nodes"])
        angles[i, :size], weight[i, :size] = encoding_angles(graph), 1 / size
        for e in graph["edges"]:
            zz[i, BONDS.index(e["bond"])] += z[:, e["source"]] * z[:, e["target"]]

    def everywhere(state, *gates):
        c = tc.Circuit(n, inputs=state)
        for w, (gate, angle) in itertools.product(range(n), gates):
            getattr(c, gate)(w, theta=angle)
        return c.state()

    def circuit(p, angles, zz):
        def layer(state, weights):
            def bonds(state, kind):
                (a, b), zz = kind
                state = everywhere(state, ("rz", a), ("ry", b)) * jnp.exp(-0.5j * theta * zz)
                return everywhere(state, ("ry", -b), ("rz", -a)), None

            node, frame, theta = weights
            return jax.lax.scan(
                bonds, everywhere(state, *zip(["rz", "ry", "rz"], node, strict=True)), (frame, zz)
            )[0], None

        c = tc.Circuit(n)
        for w in range(n):
            c.ry(w, theta=angles[w, 0]), c.rz(w, theta=angles[w, 1])
        state, _ = jax.lax.scan(layer, c.state(), (p["node"], p["frame"], p["theta"]))
        return (state.real**2 + state.imag**2) @ z

    def loss(p, angles, zz):
        mean_z = (jax.vmap(circuit, (None, 0, 0))(p, angles, zz) * weight).sum(1)
        return jnp.mean((p["r"][0] + p["r"][1] * mean_z - gap) ** 2)

    step, data = jax.jit(jax.value_and_grad(loss)), (jnp.asarray(angles), jnp.asarray(zz))
    return lambda: jax.block_until_ready(step(params, *data))


def adjoint(params, graphs, gap):
    """One prebuilt C++ circuit per molecule with adjoint gradients. Qulacs turns by exp(+i t P / 2)."""
    flat, unravel = ravel_pytree(params)
    flat, slot = (
        np.asarray(flat),
        jax.tree.map(lambda a: np.asarray(a, int), unravel(jnp.arange(len(flat)) * 1.0)),
    )

    def build(graph):
        n, uses = len(graph["nodes"]), []
        circuit, mean_z = qulacs.ParametricQuantumCircuit(n), qulacs.Observable(n)

        def turn(axis, w, index, sign=1):
            getattr(circuit, f"add_parametric_R{axis}_gate")(w, 0.0)
            uses.append((index, -sign))

        for w, (a, b) in enumerate(encoding_angles(graph)):
            circuit.add_RotY_gate(w, a), circuit.add_RotZ_gate(w, b), mean_z.add_operator(1 / n, f"Z {w}")
        for node, frame, theta in zip(slot["node"], slot["frame"], slot["theta"], strict=True):
            for w, (axis, index) in itertools.product(range(n), zip("ZYZ", node, strict=True)):
                turn(axis, w, index)
            for bond, (a, b) in zip(BONDS, frame, strict=True):
                pairs = [[e["source"], e["target"]] for e in graph["edges"] if e["bond"] == bond]
                for w in set(itertools.chain(*pairs)):
                    turn("Z", w, a), turn("Y", w, b)
                for pair in pairs:
                    circuit.add_parametric_multi_Pauli_rotation_gate(pair, [3, 3], 0.0)
                    uses.append((theta, -1))
                for w in set(itertools.chain(*pairs)):
                    turn("Y", w, b, -1), turn("Z", w, a, -1)
        return circuit, mean_z, *np.array(uses).T

    built, (r0, r1) = [build(graph) for graph in graphs], slot["r"]

    def step():
        loss, grad = 0.0, np.zeros(len(flat))
        for (circuit, mean_z, index, sign), target in zip(built, gap, strict=True):
            for k, angle in enumerate((flat[index] * sign).tolist()):
                circuit.set_parameter(k, angle)
            state = qulacs.QuantumState(circuit.get_qubit_count())
            circuit.update_quantum_state(state)
            value = mean_z.get_expectation_value(state)
            error = flat[r0] + flat[r1] * value - target
            grad += np.bincount(
                index, 2 * error * flat[r1] * sign * np.array(circuit.backprop(mean_z)), len(flat)
            )
            grad[[r0, r1]] += 2 * error, 2 * error * value
            loss += error**2
        return loss / len(gap), unravel(grad / len(gap))

    return step
