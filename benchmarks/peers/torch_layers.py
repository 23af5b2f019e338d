"""The water and QM9 models as `qml.qnn.TorchLayer`, each in the fastest forms that we found."""

import numpy as np
import pennylane as qml
import torch

from benchmarks.peers import qm9, water

PAULI, SS = torch.tensor(water.PAULI), torch.tensor(water.SS)


def torch_layer(circuit, device, params, diff_method):
    """Its weights are those that the circuit's arguments name."""
    qnode = qml.QNode(circuit, device, interface="torch", diff_method=diff_method)
    names = circuit.__code__.co_varnames[1 : circuit.__code__.co_argcount]
    layer = qml.qnn.TorchLayer(qnode, {name: params[name].shape for name in names}).double()
    layer.load_state_dict({name: params[name] for name in names})
    return layer


def classical(params, *names):
    return {name: params[name].clone().requires_grad_() for name in names}


def rv(v):
    r = v.norm(dim=-1)[..., None, None]
    generator = torch.tensordot(v.to(PAULI.dtype), PAULI, 1)
    return (r / 2).cos() * torch.eye(2) - 1j * (r / 2).sin() / r * generator


def heisenberg(t):
    return (1j * t).exp() * ((2 * t).cos() * torch.eye(4) - 0.5j * (2 * t).sin() * (SS + torch.eye(4)))


def water_layer(params):
    """The whole batch is broadcast through `default.qubit`, with closed forms for the gates.

    It gives the function from the bonds' vectors to the energies, and the weights by name.
    """

    def circuit(inputs, alpha, within, across):
        turns = rv(alpha[:, :, None, None, None] * inputs.reshape(-1, 2, 3).transpose(0, 1))
        for w in (0, 2):
            qml.X(w), qml.H(w), qml.X(w + 1), qml.CNOT([w, w + 1])
        for d in range(len(alpha)):
            for wires, t in water.couplings(within[d - 1], across[d - 1]) if d else ():
                qml.QubitUnitary(heisenberg(t), wires)
            for w in range(4):
                qml.QubitUnitary(turns[d, w // 2, w % 2], w)
        return qml.expval(qml.Hermitian(water.SS, [0, 1]))

    layer = torch_layer(circuit, qml.device("default.qubit", wires=4), params, "backprop")
    own = classical(params, "shift", "scale")
    return lambda bonds: own["shift"] + own["scale"] * layer(bonds.flatten(1)), own | layer.qnode_weights


def bonds_of(graph, kind):
    ends = ((e["source"], e["target"]) for e in graph["edges"] if e["bond"] == kind)
    return [tuple(sorted(pair)) for pair in ends]


def qm9_broadcast(params, graphs, n=9):
    """Graphs padded to n qubits and broadcast, with one gate for each bond that any molecule has."""
    pairs = [sorted({pair for graph in graphs for pair in bonds_of(graph, kind)}) for kind in qm9.BONDS]
    columns = [(kind, pair) for kind, own in zip(qm9.BONDS, pairs, strict=True) for pair in own]
    rows, shares = torch.zeros(len(graphs), 2 * n + len(columns)).double(), np.zeros((len(graphs), n))
    for row, graph in enumerate(graphs):
        size = len(graph["nodes"])
        rows[row, : 2 * size] = torch.tensor(np.ravel(qm9.encoding_angles(graph)))
        rows[row, 2 * n :] = torch.tensor([pair in bonds_of(graph, kind) for kind, pair in columns])
        shares[row, :size] = 1 / size

    def circuit(inputs, node, frame, theta):
        for w in range(n):
            qml.RY(inputs[:, 2 * w], w), qml.RZ(inputs[:, 2 * w + 1], w)
        for d in range(len(theta)):
            # The rotations that stand between two kinds of bond are one gate.
            pending = qml.Rot.compute_matrix(*node[d])
            for kind, own, (a, b) in zip(qm9.BONDS, pairs, frame[d], strict=True):
                basis = qml.RY.compute_matrix(b) @ qml.RZ.compute_matrix(a)
                merged, pending = basis @ pending, basis.mH
                for w in range(n):
                    qml.QubitUnitary(merged, w)
                for pair in own:
                    qml.IsingZZ(theta[d] * inputs[:, 2 * n + columns.index((kind, pair))], pair)
            for w in range(n):
                qml.QubitUnitary(pending, w)
        return [qml.expval(qml.Z(w)) for w in range(n)]

    layer = torch_layer(circuit, qml.device("default.qubit", wires=n), params, "backprop")
    own, weight = classical(params, "r"), torch.tensor(shares)
    return lambda: own["r"][0] + own["r"][1] * (layer(rows) * weight).sum(1), own | layer.qnode_weights


def qm9_adjoint(params, graphs):
    """One molecule at a time on Lightning, with only its own gates. The layer's input is its number."""

    def circuit(inputs, node, frame, theta):
        graph = graphs[int(inputs)]
        wires = range(len(graph["nodes"]))
        for w, (a, b) in enumerate(qm9.encoding_angles(graph)):
            qml.RY(a, w), qml.RZ(b, w)
        for (first, second, third), frames, angle in zip(node, frame, theta, strict=True):
            for w in wires:
                qml.RZ(first, w), qml.RY(second, w), qml.RZ(third, w)
            for kind, (a, b) in zip(qm9.BONDS, frames, strict=True):
                pairs = bonds_of(graph, kind)
                ends, back = {w for pair in pairs for w in pair}, (-b, -a)
                for w in ends:
                    qml.RZ(a, w), qml.RY(b, w)
                for pair in pairs:
                    qml.IsingZZ(angle, pair)
                for w in ends:
                    qml.RY(back[0], w), qml.RZ(back[1], w)
        return qml.expval(qml.Hamiltonian([1.0] * len(wires), [qml.Z(w) for w in wires]))

    layer, own = (
        torch_layer(circuit, qml.device("lightning.qubit"), params, "adjoint"),
        classical(params, "r"),
    )

    sizes = torch.tensor([len(graph["nodes"]) for graph in graphs])

    def gaps():
        sums = torch.stack([layer(number) for number in torch.arange(len(graphs)).double()[:, None]])
        return own["r"][0] + own["r"][1] * sums.ravel() / sizes

    return gaps, own | layer.qnode_weights
