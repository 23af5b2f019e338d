import jax
import numpy as np
import pytest
from ase import Atoms
from ase.neighborlist import neighbor_list

import eqc
from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate, evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.ir.program import NEIGHBOURS
from eqc.portable.neighbours import neighbour_pairs
from eqc.samples.encode import encode, stack
from eqc.samples.neighbours import NeighbourList

CUTOFF = 2.5
GRAPH = "eqc: 1\ninputs: {g: {nodes: {kind: 2, at: position}, cutoff: 2.5}}\n"
FIELD = f"""{GRAPH}
params: {{"w[2, 3]": "normal(0, 1)"}}
define:
  radial[e in g.arcs, c in 3]: w[e.target.kind, c] * (2.5 - norm(e.vector)) ** (3 + c)
  moment[v in g.nodes, c in 3]: sum(radial[e, c] * e.vector / norm(e.vector) for e in v.arcs)
outputs:
  energy: >-
    sum(sin(dot(moment[v, c], moment[v, 0])) for v in g.nodes, c in 3) + sum(radial[e, 0] for e in g.arcs)
"""


def structure(rng, count, pbc, size=3.0):
    cell = size * (np.eye(3) + rng.uniform(-0.3, 0.3, (3, 3)))
    positions = rng.uniform(-1, 2, (count, 3)) @ cell if any(pbc) else rng.normal(size=(count, 3))
    return Atoms(numbers=rng.integers(1, 3, count), positions=positions, cell=cell, pbc=pbc)


def sample(atoms):
    nodes = [{"kind": int(atom.number) - 1, "at": atom.position} for atom in atoms]
    return {"g": {"nodes": nodes, "cell": atoms.cell.array, "pbc": atoms.pbc}}


def energy_by_ase(w, atoms):
    source, target, vector = neighbor_list("ijD", atoms, CUTOFF)
    length = np.linalg.norm(vector, axis=1, keepdims=True)
    radial = np.asarray(w)[atoms.numbers[target] - 1] * (CUTOFF - length) ** np.arange(3, 6)
    moment = np.zeros((len(atoms), 3, 3))
    np.add.at(moment, source, radial[:, :, None] * (vector / length)[:, None])
    return np.sin(np.einsum("vcx,vx->vc", moment, moment[:, 0])).sum() + radial[:, 0].sum()


def on_host(program, given, params=None, observer=None):
    scope = Scope(program, params or {}, encode(program, given), observer=observer)
    return {name: value.data for name, value in evaluate_outputs(scope).items()}


def moved(batch, positions, cell=None):
    graph = batch["g"] | {"nodes": batch["g"]["nodes"] | {"at": positions}}
    return batch | {"g": graph if cell is None else graph | {"cell": cell}}


@pytest.fixture(scope="module")
def field():
    model, rng = eqc.loads(FIELD), np.random.default_rng(0)
    structures = [structure(rng, 1, [False] * 3), structure(rng, 5, [False] * 3)]
    structures += [structure(rng, 2, [True] * 3, size=2.0), structure(rng, 4, [True, False, True])]
    params = {"w": 0.1 * model.init()["w"]}
    return model, params, structures, model.batch(map(sample, structures))


@pytest.mark.parametrize("seed", range(16))
def test_neighbours_are_those_of_ase(seed):
    rng = np.random.default_rng(seed)
    atoms = structure(rng, rng.integers(1, 9), [bool(seed >> k & 1) for k in range(3)], rng.uniform(1, 6))
    found = np.column_stack(neighbour_pairs(atoms.positions, atoms.cell.array, atoms.pbc, CUTOFF))
    assert found.tolist() == sorted(np.column_stack(neighbor_list("ijS", atoms, CUTOFF)).tolist())


def test_a_padded_batch_gives_the_sums_over_ases_neighbours(field):
    model, params, structures, batch = field
    expected = [energy_by_ase(params["w"], atoms) for atoms in structures]
    np.testing.assert_allclose(model.apply(params, batch)["energy"], expected, rtol=0, atol=1e-11)


def test_a_supercell_has_the_energy_of_its_cells(field):
    model, params, (*_, atoms), _ = field
    weights = {"w": np.asarray(params["w"])}
    one, six = (on_host(model.program, sample(a), weights)["energy"] for a in (atoms, atoms * (2, 1, 3)))
    assert six == pytest.approx(6 * one, abs=1e-10)


def test_derivatives_by_positions_and_cell_are_those_of_finite_differences(field):
    model, params, structures, batch = field
    rng = np.random.default_rng(1)
    push, strain = rng.normal(size=batch["g"]["nodes"]["at"].shape), rng.normal(size=(3, 3))

    def energy(t):
        positions, cell = batch["g"]["nodes"]["at"] + t * push, batch["g"]["cell"] @ (np.eye(3) + t * strain)
        return model.apply(params, moved(batch, positions, cell))["energy"].sum()

    def expected(t):
        cells = (a.cell.array @ (np.eye(3) + t * strain) for a in structures)
        pushed = (a.positions + t * p[: len(a)] for a, p in zip(structures, push, strict=True))
        copies = zip(structures, pushed, cells, strict=True)
        return sum(energy_by_ase(params["w"], Atoms(a.numbers, x, cell=c, pbc=a.pbc)) for a, x, c in copies)

    slope, curvature = jax.jit(jax.value_and_grad(jax.grad(energy)))(0.0)
    low, middle, high = map(expected, (-1e-4, 0, 1e-4))
    assert slope == pytest.approx((high - low) / 2e-4, rel=1e-5)
    assert curvature == pytest.approx((high - 2 * middle + low) / 1e-8, rel=1e-4)


def test_replaced_positions_get_their_own_neighbours_or_nan(field):
    model, params, *_ = field
    chain = Atoms("H8", np.outer(np.arange(8), [3.0, 0, 0]))
    batch = model.batch([sample(chain)])

    def energy(positions):
        return model.apply(params, moved(batch, positions[None]))["energy"][0]

    jitted = jax.jit(energy)
    nearer, crowded = (Atoms("H8", chain.positions * scale) for scale in (0.6, 0.2))
    assert jitted(chain.positions) == 0
    assert jitted(nearer.positions) == pytest.approx(energy_by_ase(params["w"], nearer), abs=1e-12)
    assert np.isnan(jitted(crowded.positions))
    assert energy(crowded.positions) == pytest.approx(energy_by_ase(params["w"], crowded), abs=1e-10)


def test_a_list_with_a_skin_is_reused_and_misses_no_pair(field):
    program, rng = field[0].program, np.random.default_rng(2)
    atoms, lists, widths = structure(rng, 12, [True, True, False], 4.0), NeighbourList(program, 0.4), set()
    searches = []
    for _ in range(60):
        atoms.positions += rng.normal(0, 0.02, (12, 3))
        atoms.set_cell(atoms.cell @ (0.998 * np.eye(3) + rng.normal(0, 0.002, (3, 3))), scale_atoms=True)
        table = lists.update(stack(program, [sample(atoms)]))[NEIGHBOURS]["g"]
        source = np.indices(table["target"].shape)[1].ravel()
        listed = np.column_stack([source, table["target"].ravel(), table["shift"].reshape(-1, 3)])
        needed = np.column_stack(neighbour_pairs(atoms.positions, atoms.cell.array, atoms.pbc, CUTOFF))
        assert set(map(tuple, needed.tolist())) <= set(map(tuple, listed.tolist()))
        widths.add(table["target"].shape[-1])
        searches.append(lists.searches)
    assert 1 < searches[29] < 10
    # The cell loses a third of its volume, and the skin gives way before the table does.
    assert len(widths) == 1


@pytest.mark.parametrize(
    "term",
    [
        "outer(e.vector, [1, norm(e.vector)]) * w[e.target.kind, c]",
        "-e.vector * w[v.kind, c] / len(v.arcs) * e.target.kind",
        "e.vector[k] * w[e.source.kind, c] * outer(e.vector, e.vector) / (1 + e.vector * e.vector)",
        "w[0, c] * 2.0",
    ],
)
@pytest.mark.parametrize(
    "clause", ["for e in v.arcs", "for f in v.arcs, e in f.target.arcs if e.target != v"]
)
def test_a_matrix_product_is_the_plain_sum(term, clause):
    define = f'define: {{"y[v in g.nodes, c in 3, k in 3]": "sum({term} {clause})"}}'
    program = eqc.loads(f'{GRAPH}params: {{"w[2, 3]": 1}}\n{define}').program
    rng = np.random.default_rng(3)
    atoms = structure(rng, 5, [False] * 3) + Atoms("H", [[50, 0, 0]])
    scope = program, {"w": rng.normal(size=(2, 3))}, encode(program, sample(atoms))
    plain = evaluate(program.defines["y"], Scope(*scope, observer=lambda _, value, __: value)).data
    assert np.abs(plain).max() > 0
    np.testing.assert_allclose(evaluate(program.defines["y"], Scope(*scope)).data, plain, rtol=0, atol=1e-11)


def test_no_array_is_atoms_by_atoms_where_an_output_is_summed():
    outputs = "outputs:\n  each[v in g.nodes]: sum(1 / norm(e.vector) for e in v.arcs)\n  total: sum(each)"
    model = eqc.loads(GRAPH + outputs)
    batch = model.batch([sample(Atoms("H37", np.outer(np.arange(37), [2.0, 0, 0])))])
    traced = str(jax.make_jaxpr(lambda: model.forward({}, batch))())
    assert "37,4" in traced
    assert "37,37" not in traced


def test_edges_count_each_pair_once_and_pairs_of_arcs_each_angle():
    sums = "arcs: len(g.arcs), edges: len(g.edges), angles: sum(len(pairs(v.arcs)) for v in g.nodes)"
    atoms = structure(np.random.default_rng(4), 3, [True] * 3, size=2.0)
    degrees = np.bincount(neighbor_list("i", atoms, CUTOFF))
    expected = {"arcs": degrees.sum(), "edges": degrees.sum() / 2, "angles": degrees @ (degrees - 1) / 2}
    assert on_host(eqc.loads(f"{GRAPH}outputs: {{{sums}}}").program, sample(atoms)) == expected


@pytest.mark.parametrize(("directed", "expected"), [("false", [2, 1, -3, 0]), ("true", [2, 0, -3, 0])])
def test_a_nodes_bonds_have_their_features_and_vectors(directed, expected):
    graph = f"{{nodes: {{at: position}}, edges: {{order: real}}, directed: {directed}}}"
    output = '"y[v in g.nodes]": "sum(e.order * e.vector[0] for e in v.arcs)"'
    model = eqc.loads(f"{{eqc: 1, inputs: {{g: {graph}}}, outputs: {{{output}}}}}")
    nodes = [{"at": [x, 0, 0]} for x in range(4)]
    edges = [{"source": 0, "target": 1, "order": 2}, {"source": 2, "target": 1, "order": 3}]
    samples = [{"g": {"nodes": nodes, "edges": edges}}, {"g": {"nodes": nodes[:2], "edges": []}}]
    assert model.apply({}, model.batch(samples))["y"].tolist() == [expected, [0] * 4]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"pbc": True}, "sample 0: the cell is missing or flat"),
        ({"cell": [[1, 0, 0], [2, 0, 0], [0, 0, 1]]}, "missing or flat"),
        ({"cell": np.eye(3) / 100}, "too small for the cutoff"),
        ({"cell": np.eye(3), "pbc": "TTF"}, "must be true or false"),
        ({"cell": np.eye(2)}, "has shape"),
        ({"edges": [{"source": 0, "target": 0}]}, "finds them by its cutoff"),
    ],
)
def test_a_bad_structure_is_refused(field, extra, message):
    with pytest.raises(EqcError, match=message):
        field[0].batch([{"g": {"nodes": [{"kind": 0, "at": [0, 0, 0]}], **extra}}])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("eqc: 1\ninputs: {g: {cutoff: 2}}", "exactly one position"),
        (GRAPH.replace("2.5", "-1"), "positive length"),
        (GRAPH.replace("2.5", "2, edges: {order: real}"), "no edge features"),
        (GRAPH + "outputs: {'y[e in g.arcs]': 1}", "fixed size"),
        (GRAPH + "qubits: q[g.edges]", "fixed size"),
        (GRAPH + "define: {'y[v in g.nodes, e in v.arcs]': 1}", "fixed size"),
    ],
)
def test_a_misused_cutoff_is_refused(text, message):
    with pytest.raises(EqcError, match=message):
        eqc.loads(text)
