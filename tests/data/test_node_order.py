"""A structure as a graph: the model sees one order of atoms, and the user sees the file's."""

import ase.io
import numpy as np
import pytest
from ase.build import molecule

import eqc
from eqc.data.audit import audit
from eqc.data.load import load_dataset
from eqc.data.write import in_file_order, without_padding, write_predictions
from eqc.samples.trees import tree_leaves
from eqc.train.trained import TrainedModel

CLOUD = """
inputs: {g: {nodes: {element: [H, C, O], r: position, tag: real}, directed: %s}}
outputs:
  energy: sum(norm(v.r) for v in g.nodes)
  q[v in g.nodes]: 2 * v.tag
  pair[e in g.edges]: e.source.tag * e.target.tag
data: {cutoff: 1.7}
"""


def shuffled(name, seed, directed):
    """Labelled as the spec's outputs are, with edges in the order of the file's atoms."""
    atoms = molecule(name)
    atoms.new_array("tag", np.arange(1.0, len(atoms) + 1) ** 2)
    atoms = atoms[np.random.default_rng(seed).permutation(len(atoms))]
    near = (atoms.get_all_distances() < 1.7) & ~np.eye(len(atoms), dtype=bool)
    source, target = atoms.arrays["tag"][np.argwhere(near if directed else np.triu(near)).T]
    atoms.arrays |= {"q": 2 * atoms.arrays["tag"], "forces": -atoms.positions}
    atoms.info = {"energy": 1.0, "pair": source * target}
    return atoms


@pytest.mark.parametrize("directed", [False, True])
def test_the_model_sees_one_order_and_the_user_the_files(spec, tmp_path, directed):
    model = spec(CLOUD % directed)
    frames = [shuffled(name, seed, directed) for name in ("CH3CH2OH", "H2O") for seed in range(4)]
    dataset = load_dataset(model, frames)
    for leaf in tree_leaves({"inputs": dataset.batch, "labels": dataset.targets, "forces": dataset.forces}):
        assert (leaf[:4] == leaf[0]).all()
        assert (leaf[4:] == leaf[4]).all()

    nodes, edges = dataset.batch["g"]["nodes"], dataset.batch["g"]["edges"]
    source, target = (np.take_along_axis(nodes["tag"], edges[end], 1) for end in ("source", "target"))
    present = edges["_present"]
    np.testing.assert_array_equal(dataset.targets["q"], 2 * nodes["tag"] * nodes["_present"])
    np.testing.assert_array_equal(dataset.targets["pair"], source * target * present)

    outputs = model.program.outputs
    results = in_file_order(dataset, outputs, {**dataset.targets, "forces": dataset.forces})
    write_predictions(model, dataset, tmp_path / "out.xyz", dataset.targets, dataset.forces)
    for k, (atoms, written) in enumerate(zip(frames, ase.io.read(tmp_path / "out.xyz", ":"), strict=True)):
        for name in outputs.keys() - {"energy"}:
            expected = (atoms.info | atoms.arrays)[name]
            assert np.array_equal(
                without_padding(outputs[name].dims, results[name], dataset.batch, k), expected
            )
            assert np.array_equal((written.info | written.arrays)[name], expected)
        assert np.array_equal(results["forces"]["g"]["nodes"]["r"][k, : len(atoms)], -atoms.positions)
        assert np.array_equal(written.get_forces(), -atoms.positions)
    assert "ranked by geometry" in "".join(map(str, audit(model, dataset)))


@pytest.mark.parametrize("reason", ["1.7, atom_order: file}", "1.7}\nsymmetry: {s: S(g.nodes)}"])
def test_a_claim_or_the_setting_keeps_the_files_order(spec, reason):
    model = spec((CLOUD % False).replace("1.7}", reason))
    atoms = shuffled("CH3CH2OH", 0, False)
    dataset = load_dataset(model, [atoms])
    assert np.array_equal(dataset.batch["g"]["nodes"]["r"][0], atoms.positions)
    assert np.array_equal(dataset.targets["pair"][0], atoms.info["pair"])


ONE_WAY = """eqc: 1
inputs: {g: {nodes: {atomic_number: 1..9, r: position}}}
outputs:
  energy: sum(e.source.atomic_number * norm(e.source.r - e.target.r) for e in g.edges)
  z[v in g.nodes]: norm(v.r)
"""


def test_predictions_move_with_the_atoms_though_the_model_depends_on_their_order(file):
    model = eqc.load(file("one_way.yaml", ONE_WAY))
    trained = TrainedModel(model.spec, model.settings, {}, {}, [], {})
    (atoms := molecule("H2CO")).rattle(0.05)
    order = [2, 0, 3, 1]
    results = trained.predict([atoms, atoms[order]], forces=True)
    assert results["energy"][0] == results["energy"][1]
    for values in (results["z"], results["forces"]["g"]["nodes"]["r"]):
        assert len(np.unique(values[0], axis=0)) == 4
        np.testing.assert_array_equal(values[1], values[0][order])
