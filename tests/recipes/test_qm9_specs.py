"""The QM9 specs against the paper's formulas, its weight counts and their symmetry."""

import numpy as np
import pytest

import eqc
from eqc.circuit.operations import operations
from eqc.circuit.reference import run, simulate, zeros
from eqc.interpret.scope import Scope
from eqc.samples.encode import encode
from eqc.samples.weights import initial_weights
from eqc.train.claims import check_spec

FEATURES = ("outer_electrons", "hydrogens", "aromatic", "hybridisation")
ATOMS = [(4, 1, 1, 2), (5, 0, 0, 1), (6, 2, 0, 3), (7, 3, 0, 2)]
BONDS = [(0, 1, "double"), (2, 1, "single"), (1, 3, "triple"), (3, 0, "aromatic")]
STRENGTH = {"single": 1, "aromatic": 2, "double": 3, "triple": 4}

VARIANTS = [
    *[("qm9_encodings", {"encoding": k}, 38) for k in (0, 1, 3)],
    ("qm9_angles", {"encoding": 2}, 38 + 50),
    ("qm9_angles", {"encoding": 3}, 38 + 46),
    ("qm9_circuits", {"simple": 1}, 20),
    ("qm9_circuits", {"reupload": 1, "global_readout": 1}, 39),
    ("qm9_master", {}, 58),
    ("qm9_master", {"own_readout": 1}, 59),
    ("qm9_hamiltonian", {}, 47),
    ("qm9_two_qubits", {}, 78),
    ("qm9_gnn", {"gcn_layers": 0, "aggregation": 0}, 69),
    ("qm9_gnn", {"gcn_layers": 1, "aggregation": 1}, 53),
    ("qm9_gnn", {"gcn_layers": 2, "aggregation": 2}, 37),
    ("qm9_best", {}, 921),
    ("qm9_best", {"entangle": 0}, 751),
    ("qm9_best_classical", {}, 925),
]


def molecule(atoms=ATOMS, bonds=BONDS):
    nodes = [dict(zip(FEATURES, atom, strict=True)) for atom in atoms]
    return {"mol": {"nodes": nodes, "edges": [{"source": a, "target": b, "bond": k} for a, b, k in bonds]}}


def random_weights(program):
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=table.shape) for name, table in initial_weights(program, 0).items()}


def gap(model, weights, sample=None):
    return simulate(model.program, weights, encode(model.program, sample or molecule()))["gap"]


def final_state(model, weights, sample):
    scope = Scope(model.program, weights, encode(model.program, sample))
    return run(zeros(scope.qubits), operations(model.program.main.statements, scope))


def encoded(encoding, atom):
    model = eqc.load("qm9_encodings", encoding=encoding, depth=0)
    return final_state(model, random_weights(model.program), molecule([atom], []))


@pytest.mark.parametrize(("name", "constants", "weights"), VARIANTS)
def test_each_variant_has_its_weight_count_and_its_symmetry(name, constants, weights):
    model = eqc.load(name, **constants)
    assert list(model.program.outputs) == ["gap"]
    assert sum(table.size for table in initial_weights(model.program, 0).values()) == weights
    if model.program.constants.get("depth", 0) > 2:
        model = eqc.load(name, **constants, depth=2)
    # Advice is slow and changes no verdict, so only the first variant of each spec gets it.
    first = next(variant for spec, variant, _ in VARIANTS if spec == name)
    assert check_spec(model.spec, advise=constants == first).ok


@pytest.mark.parametrize(("name", "constants"), [("qm9_circuits", {}), ("qm9_encodings", {"encoding": 2})])
def test_the_switches_can_give_the_baseline(name, constants):
    baseline = eqc.load("qm9_edu")
    weights = random_weights(baseline.program)
    assert gap(eqc.load(name, **constants), weights) == pytest.approx(gap(baseline, weights), abs=1e-12)


def test_the_elements_are_encoded_as_a_tetrahedron():
    states = np.array([encoded(1, atom) for atom in ATOMS])
    np.testing.assert_allclose(np.abs(states.conj() @ states.T) ** 2, (1 + 2 * np.eye(4)) / 3, atol=1e-12)


@pytest.mark.parametrize("atom", ATOMS)
def test_the_bonding_encoding_and_the_control(atom):
    z, _, a, h = atom
    down, around = (2 * z - 7) * np.pi / 4, (-1) ** a * (2 * h - 1) * np.pi / 6
    expected = [np.cos(down / 2), np.exp(1j * around) * np.sin(down / 2)]
    assert abs(np.vdot(expected, encoded(3, atom))) == pytest.approx(1, abs=1e-12)
    assert abs(encoded(0, atom)[1]) == pytest.approx(1, abs=1e-12)


def test_the_global_readout_adds_the_parity_of_all_qubits():
    model = eqc.load("qm9_circuits", global_readout=1)
    weights = random_weights(model.program)
    chances = np.abs(final_state(model, weights, molecule())) ** 2
    spins = 1 - 2 * np.indices(chances.shape)
    terms = [1, np.sum(chances * spins.mean(axis=0)), np.sum(chances * spins.prod(axis=0))]
    assert gap(model, weights) == pytest.approx(weights["r"] @ terms, abs=1e-12)


@pytest.mark.parametrize(("entangle", "sees_bonds"), [(0, False), (1, True)])
def test_the_best_model_sees_the_bonds_only_through_two_qubit_gates(entangle, sees_bonds):
    model = eqc.load("qm9_best", entangle=entangle)
    weights = random_weights(model.program)
    assert (abs(gap(model, weights) - gap(model, weights, molecule(bonds=[]))) > 1e-9) == sees_bonds


@pytest.mark.parametrize("gcn_layers", range(3))
@pytest.mark.parametrize(("aggregation", "reduction"), [*enumerate((np.sum, np.mean, np.max))])
def test_the_classical_baselines_follow_their_matrix_formulas(gcn_layers, aggregation, reduction):
    model = eqc.load("qm9_gnn", gcn_layers=gcn_layers, aggregation=aggregation)
    w, links = random_weights(model.program), np.zeros((4, 4))
    for a, b, bond in BONDS:
        links[a, b] = links[b, a] = STRENGTH[bond]
    x, looped = np.array(ATOMS, float)[:, :2] - [5, 1], links + np.eye(4)
    for d in range(3):
        if d < 3 - gcn_layers:
            hidden = np.maximum(links[..., None] * w["w_hidden"][d] + w["b_hidden"][d], 0)
            matrices = np.einsum("ijh,vuh->vuij", w["w_link"][d], hidden) + w["b_link"][d]
            messages = np.einsum("vuij,uj->vui", matrices, x)
            x = x @ w["root"][d].T + [reduction(messages[v, links[v] > 0], axis=0) for v in range(4)]
            x += w["bias"][d]
        else:
            x = looped / np.sqrt(np.outer(looped.sum(0), looped.sum(0))) @ x @ w["root"][d].T + w["bias"][d]
            x = np.maximum(x, 0) if d < 2 else x
    assert gap(model, w) == pytest.approx(w["r"] @ [1, *x.mean(axis=0)], rel=1e-10)
