"""The `drugs` circuit as a tensor network that is written by hand, planned by cotengra and compiled by JAX.

Each molecule is its own program. quimb gives the values alone, from its own light cones.
"""

from itertools import pairwise

import cotengra as ctg
import jax
import jax.numpy as jnp
import numpy as np
import quimb as qu
import quimb.tensor as qtn

BONDS = ("single", "aromatic", "double", "triple")
SPINS = np.array([1.0, -1.0])
MINUS_I_Y = np.array([[0.0, -1.0], [1.0, 0.0]])


def ry(angles):
    return jnp.cos(angles / 2)[..., None, None] * np.eye(2) + jnp.sin(angles / 2)[..., None, None] * MINUS_I_Y


def rz(angles):
    return jnp.exp(-0.5j * angles[..., None, None] * SPINS) * np.eye(2)


def doubled(kets):
    """Each matrix times its conjugate, as a Kronecker product."""
    count, rows, columns = kets.shape
    return jnp.einsum("nac,nbd->nabcd", kets, kets.conj()).reshape(count, rows**2, columns**2)


def encoding(atom):
    return (2 * atom["outer_electrons"] - 7) * np.pi / 4, 2 * np.pi * atom["hydrogens"] / 5


def layout(graph, depth):
    """The network of the density matrix, as (kind, arguments, indices) for each tensor.

    The RZZs of one layer and bond type are diagonal in one basis, so an atom has one index for them all.
    """
    for v, atom in enumerate(graph["nodes"]):
        bonds = sorted({BONDS.index(e["bond"]) for e in graph["edges"] if v in (e["source"], e["target"])})
        runs = [(d, bond) for d in range(depth) for bond in bonds]
        yield "start", (atom["outer_electrons"], atom["hydrogens"], bonds[0]), [(v, *runs[0])]
        for old, new in pairwise(runs):
            yield "link", (*old, *new), [(v, *new), (v, *old)]
        yield "end", (bonds[-1],), [(v, *runs[-1])]
    for e in graph["edges"]:
        for d in range(depth):
            yield "rzz", (d,), [(e[end], d, BONDS.index(e["bond"])) for end in ("source", "target")]


def tensors(p, wanted, source):
    """For each kind, a tensor for each row of arguments.

    An end traces its wire with 1 + source * Z, so the slope by `source` is the sum of every ⟨Z⟩.
    """
    basis = ry(p["frame"][..., 1]) @ rz(p["frame"][..., 0])
    rot = rz(p["node"][:, 2]) @ ry(p["node"][:, 1]) @ rz(p["node"][:, 0])
    electrons, hydrogens, first = np.transpose(wanted["start"])
    y, z = encoding({"outer_electrons": electrons, "hydrogens": hydrogens})
    old_layer, old_bond, layer, bond = np.transpose(wanted["link"])
    between = jnp.where((layer > old_layer)[:, None, None], rot[layer], np.eye(2))
    last = basis[-1, np.ravel(wanted["end"])]
    return {
        "start": doubled(basis[0, first] @ rot[0] @ (rz(z) @ ry(y))[..., :1])[..., 0],
        "link": doubled(basis[layer, bond] @ between @ basis[old_layer, old_bond].conj().mT),
        "end": (last * (1 + source * SPINS) @ last.conj().mT).mT.reshape(-1, 4),
        "rzz": doubled(jnp.exp(-0.5j * p["theta"][:, None, None] * np.outer(SPINS, SPINS))),
    }


def _gap(graph, depth):
    kinds, arguments, indices = zip(*layout(graph, depth), strict=True)
    named = list(zip(kinds, arguments, strict=True))
    wanted = {kind: sorted({given for own, given in named if own == kind}) for kind in kinds}
    search = ctg.RandomGreedyOptimizer(max_repeats=128, seed=0, parallel=False)
    tree = ctg.array_contract_tree(
        indices, (), shapes=[(4,) * len(each) for each in indices], optimize=search
    )
    tree.subtree_reconfigure_(subtree_size=8, maxiter=100, minimize="combo")

    def gap(p):
        def trace(source):
            tables = tensors(p, wanted, source)
            arrays = {
                (kind, given): tables[kind][k] for kind in wanted for k, given in enumerate(wanted[kind])
            }
            operands = [arrays[name] for name in named]
            return tree.contract(
                operands, prefer_einsum=True, implementation=(jnp.einsum, jnp.tensordot), autojit=False
            ).real

        return p["r"][0] + p["r"][1] * jax.jvp(trace, (0.0,), (1.0,))[1] / len(graph["nodes"])

    return gap


def cotengra(params, graphs, targets):
    gaps = [_gap(graph, len(params["theta"])) for graph in graphs]
    step = jax.jit(
        jax.value_and_grad(lambda p: jnp.mean((jnp.stack([gap(p) for gap in gaps]) - targets) ** 2))
    )
    return lambda: jax.block_until_ready(step(params))


def quimb_gap(params, graph):
    p, atoms = jax.tree.map(np.asarray, params), range(len(graph["nodes"]))
    circuit = qtn.Circuit(len(atoms))
    for v, atom in zip(atoms, graph["nodes"], strict=True):
        for gate, angle in zip(("RY", "RZ"), encoding(atom), strict=True):
            circuit.apply_gate(gate, angle, v)
    for d, theta in enumerate(p["theta"]):
        for v in atoms:
            circuit.apply_gate("U3", *p["node"][d, [1, 2, 0]], v)
        for (z, y), bond in zip(p["frame"][d], BONDS, strict=True):
            pairs = [(e["source"], e["target"]) for e in graph["edges"] if e["bond"] == bond]
            ends = sorted({v for pair in pairs for v in pair})
            for v in ends:
                circuit.apply_gate("U3", y, 0, z, v)
            for pair in pairs:
                circuit.apply_gate("RZZ", theta, *pair)
            for v in ends:
                circuit.apply_gate("U3", -y, -z, 0, v)
    total = sum(circuit.local_expectation(qu.pauli("Z"), v, optimize="greedy").real for v in atoms)
    return p["r"][0] + p["r"][1] * total / len(atoms)
