"""The `drugs` circuit as a tensor network that is written by hand, planned by cotengra and compiled by JAX.

Each molecule is its own program. quimb gives the values alone, from its own light cones.
"""

from functools import reduce

import cotengra as ctg
import jax
import jax.numpy as jnp
import numpy as np

BONDS = ("single", "aromatic", "double", "triple")
SPINS = np.array([1.0, -1.0])


def ry(angle):
    cosine, sine = jnp.cos(angle / 2), jnp.sin(angle / 2)
    return jnp.array([[cosine, -sine], [sine, cosine]])


def rz(angle):
    return jnp.diag(jnp.exp(-0.5j * angle * SPINS))


def encoding(atom):
    return (2 * atom["outer_electrons"] - 7) * np.pi / 4, 2 * np.pi * atom["hydrogens"] / 5


def layout(graph, depth):
    """The network of the density matrix. All RZZs of one layer and bond type are diagonal in one basis, so
    an atom has one index of size 4 for them. Each tensor has a name, by which equal ones are built once.
    """
    tensors = []
    for v, atom in enumerate(graph["nodes"]):
        kinds = sorted({BONDS.index(e["bond"]) for e in graph["edges"] if v in (e["source"], e["target"])})
        runs = [(d, kind) for d in range(depth) for kind in kinds]
        tensors.append((("start", encoding(atom), runs[0]), [(v, *runs[0])]))
        tensors += [(("link", a, b), [(v, *b), (v, *a)]) for a, b in zip(runs, runs[1:], strict=False)]
        tensors.append((("end", runs[-1]), [(v, *runs[-1])]))
    for e in graph["edges"]:
        kind = BONDS.index(e["bond"])
        tensors += [(("rzz", d), [(e["source"], d, kind), (e["target"], d, kind)]) for d in range(depth)]
    return tensors


def tensor(p, name, source):
    """An end is the trace of its wire with 1 + source * Z, so the slope by `source` is the sum of all ⟨Z⟩."""

    def basis(run):
        return ry(p["frame"][run][1]) @ rz(p["frame"][run][0])

    def rot(d):
        return rz(p["node"][d, 2]) @ ry(p["node"][d, 1]) @ rz(p["node"][d, 0])

    match name:
        case "start", (y, z), run:
            ket = basis(run) @ rot(0) @ (rz(z) @ ry(y))[:, 0]
        case "link", old, new:
            between = [rot(new[0])] if new[0] > old[0] else []
            ket = reduce(jnp.matmul, [basis(new), *between, basis(old).conj().T])
        case "end", run:
            return (basis(run) @ jnp.diag(1 + source * SPINS) @ basis(run).conj().T).T.ravel()
        case "rzz", d:
            phases = jnp.exp(-0.5j * p["theta"][d] * np.outer(SPINS, SPINS))
            return jnp.kron(phases, phases.conj())
    return jnp.kron(ket, ket.conj())


def _gap(graph, depth):
    names, indices = zip(*layout(graph, depth), strict=True)
    search = ctg.RandomGreedyOptimizer(max_repeats=64, seed=0, parallel=False)
    tree = ctg.array_contract_tree(indices, (), shapes=[(4,) * len(each) for each in indices], optimize=search)
    tree.subtree_reconfigure_(subtree_size=6, maxiter=100)

    def gap(p):
        def trace(source):
            arrays = {name: tensor(p, name, source) for name in dict.fromkeys(names)}
            return tree.contract([arrays[name] for name in names], prefer_einsum=True, backend="jax").real

        return p["r"][0] + p["r"][1] * jax.jvp(trace, (0.0,), (1.0,))[1] / len(graph["nodes"])

    return gap


def cotengra(params, graphs, targets):
    gaps = [_gap(graph, len(params["theta"])) for graph in graphs]
    step = jax.jit(jax.value_and_grad(lambda p: jnp.mean((jnp.stack([gap(p) for gap in gaps]) - targets) ** 2)))
    return lambda: jax.block_until_ready(step(params))


def quimb_gap(params, graph):
    import quimb as qu
    import quimb.tensor as qtn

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
