"""Splits by scaffold, group and stratum, and folds."""

import numpy as np
import pytest
from rdkit import Chem

import eqc
from eqc.data.load import load_dataset
from eqc.train.split import assign_parts

LINE = "{eqc: 1, inputs: {x: real}, params: {w: 1}, outputs: {y: w * x}}"
MOLECULES = """
eqc: 1
inputs: {mol: {nodes: {hydrogens: 0..4}}}
params: {w: 1}
outputs: {y: w * sum(v.hydrogens for v in mol.nodes)}
data: {elements: {mol: any}}
"""


def parts_of(data, text=LINE, **split):
    spec = eqc.loads(text, **{"train.split": split}).spec
    return assign_parts(spec, load_dataset(spec, data))


@pytest.mark.parametrize("seed", range(3))
def test_groups_stay_together_and_folds_test_each_sample_once(seed):
    rng = np.random.default_rng(seed)
    groups = rng.zipf(1.3, 200) % 40
    data = {"x": rng.random(200), "y": rng.random(200), "Lab, site": groups, "split": ["train"] * 200}
    drawn = parts_of(data, group="Lab, site", seed=seed)
    folds = [parts_of(data, group="Lab, site", seed=seed, folds=4, fold=k) for k in range(4)]
    assert 16 <= (drawn == "test").sum() <= 20
    assert all(len(set(parts[groups == group])) == 1 for parts in (drawn, *folds) for group in groups)
    assert (sum(parts == "test" for parts in folds) == 1).all()


def test_strata_keep_their_shares():
    y = np.random.default_rng(0).permutation(200) < 20
    data = {"x": np.arange(200), "y": 1 * y}
    for seed in range(5):
        parts = parts_of(data, by="stratified", seed=seed)
        assert [y[parts == part].sum() for part in ("train", "validation", "test")] == [16, 2, 2]
        assert y[parts_of(data, by="stratified", folds=5, fold=seed) == "test"].sum() == 4


def test_a_scaffold_is_in_one_part_with_its_salts():
    rings = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "C1CCCC1", "c1ccsc1", "C1CCNCC1"]
    smiles = [
        side + ring + salt for ring in rings for side, salt in (("C", ""), ("NCC", ".C1CC1"), ("O", ""))
    ]
    data = {"smiles": smiles, "y": np.linspace(0.1, 3, 18)}
    parts = parts_of(data, MOLECULES, by="scaffold", test=0.34, validation=0.17).reshape(6, 3)
    assert (parts == parts[:, :1]).all()
    assert sorted(parts[:, 0]) == ["test", "test", "train", "train", "train", "validation"]


def test_two_spellings_of_a_molecule_are_in_one_part():
    first = ["Nc1ccc(N)c([N+](=O)[O-])c1", "CCOc1ccc2nc(S(N)(=O)=O)sc2c1", "Nc1ccccc1C(=O)Oc1ccc2ccccc2c1"]
    second = [Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(s), 1, randomSeed=3)[0] for s in first]
    charged = MOLECULES.replace("0..4", "0..4, partial_charge: real")
    parts = parts_of({"smiles": first + second, "y": np.arange(6)}, charged, test=0.34, validation=0.34)
    assert sorted(parts[:3]) == ["test", "train", "validation"]
    assert (parts[:3] == parts[3:]).all()


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ({"by": "scaffold"}, "needs molecules"),
        ({"group": "lab"}, "all samples have the same group"),
        ({"group": "site"}, "no column for 'site'"),
        ({"folds": 11}, "the data has 10"),
        ({"folds": 2, "fold": 2}, "no fold 2"),
    ],
)
def test_refusals(split, message):
    with pytest.raises(eqc.EqcError, match=message):
        parts_of({"x": np.arange(10), "y": np.arange(10), "lab": ["a"] * 10}, **split)
