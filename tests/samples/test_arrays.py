"""A batch from whole arrays is the batch of the same samples."""

import jax
import numpy as np
import pytest

import eqc

BONDS = eqc.loads(
    "eqc 1; set bond = [single, double]; input x: real(0, 2)\n"
    "input g { nodes { charge: positive real }; edges { bond: bond } }\n"
    "output y = x * sum(e.target.charge * v.charge for v in g.nodes, e in v.arcs if e.bond == double)",
    "spec.eqc",
)
ATOMS = eqc.loads(
    "eqc 1; input g { nodes { at: position }; cutoff: 2 }\n"
    "output y = sum((2 - norm(e.vector)) ** 2 for e in g.arcs)",
    "spec.eqc",
)
EDGES = {"source": [[0, 1], [1, -1]], "target": [[1, 2], [0, -1]], "bond": [[0, 1], [1, 9]]}
GRAPH = {
    "nodes": {"charge": np.array([[1, 2, 3], [4, 5, np.nan]])},
    "edges": EDGES,
    "node_counts": [3, 2],
    "edge_counts": [2, 1],
}


def sample(x, charges, *edges):
    links = [dict(zip(("source", "target", "bond"), edge, strict=True)) for edge in edges]
    return {"x": x, "g": {"nodes": [{"charge": charge} for charge in charges], "edges": links}}


@pytest.mark.parametrize("bonds", [EDGES["bond"], [["single", "double"], ["double", ""]]])
def test_graphs_of_bonds(bonds):
    samples = [sample(1, [1, 2, 3], (0, 1, "single"), (1, 2, "double")), sample(2, [4, 5], (1, 0, "double"))]
    found = BONDS.batch({"x": np.float32([1, 2]), "g": GRAPH | {"edges": EDGES | {"bond": bonds}}})
    jax.tree.map(lambda *both: np.testing.assert_array_equal(*both, strict=True), found, BONDS.batch(samples))


def test_traced_features():
    def total(charge):
        return BONDS.apply({}, {"x": [1, 2], "g": GRAPH | {"nodes": {"charge": charge}}})["y"].sum()

    BONDS.init()
    found = jax.jit(jax.grad(total))(np.float32(GRAPH["nodes"]["charge"]))
    assert found.tolist() == [[0, 6, 4], [20, 16, 0]]


def test_traced_positions():
    at = np.random.default_rng(0).uniform(0, 2.5, (2, 4, 3))
    distances = [np.linalg.norm(own[:, None] - own, axis=-1) for own in (at[0], at[1, :3])]
    expected = [((2 - r[(r > 0) & (r < 2)]) ** 2).sum() for r in distances]

    def energy(at, **cell):
        return ATOMS.apply({}, ATOMS.batch({"g": {"nodes": {"at": at}, "node_counts": [4, 3], **cell}}))["y"]

    ATOMS.init()
    np.testing.assert_allclose(jax.jit(energy)(at), expected, rtol=1e-12)
    with pytest.raises(eqc.EqcError, match="cannot be listed while jit"):
        jax.jit(lambda at: energy(at, cell=np.stack([3 * np.eye(3)] * 2)))(at)


def test_any_number_of_leading_axes():
    model = eqc.loads("eqc 1; input x: real[2]; input k: 0..2; output y = k * x[1]", "spec.eqc")
    x, k = np.arange(12.0).reshape(2, 3, 2), np.tile([0, 1, 2], (2, 1))
    np.testing.assert_array_equal(model.apply({}, {"x": x, "k": k})["y"], k * x[..., 1], strict=True)
    each = jax.vmap(lambda x, k: model.apply({}, {"x": x, "k": k})["y"])(x[0], k[0])
    np.testing.assert_array_equal(each, [0, 3, 10])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": 1}, r"for one sample, write model.batch\(\[sample\]\)"),
        ({"x": [1, 3]}, "sample 1: 'x' is 3, outside its range"),
        ({"x": [1, 1, 1]}, r"'charge' has shape \(2, 3\), but should have \(3, any\)"),
        ({"node_count": [3, 2]}, "did you mean 'node_counts'"),
        ({"node_counts": [3, 3]}, "sample 1: 'charge' is not finite"),
        ({"node_counts": [4, 2]}, "sample 0: 'node_counts' must be in 0..3"),
        ({"node_counts": [2, 2]}, "sample 0: an edge ends at a node that is not in the graph"),
        ({"edges": EDGES | {"target": [[1, 0], [0, 0]]}}, "sample 0: an edge is listed twice"),
        ({"edges": EDGES | {"target": [[1, 2], [1, 0]]}}, "sample 1: an edge joins a node to itself"),
        ({"edges": EDGES | {"bond": [[0, 2], [0, 0]]}}, "sample 0: 'bond' is 2, which is not in 0..1"),
        ({"nodes": {"charge": [[1, 2, 3], [4, 5]]}}, "the rows of 'charge' differ in length"),
    ],
)
def test_faults_are_named(change, message):
    arrays = {"x": [1, 2], "g": GRAPH}
    with pytest.raises(eqc.EqcError, match=message):
        BONDS.batch(arrays | change if "x" in change else arrays | {"g": GRAPH | change})
