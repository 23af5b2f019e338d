"""What a large file goes through, at thresholds that a small one passes."""

import os
import pickle

import numpy as np
import pytest

import eqc
from eqc import parallel
from eqc.data import blocks
from eqc.data.inputs import FileInputs
from eqc.data.load import load_dataset
from eqc.data.sharing import reading_once
from eqc.ir.sets import GraphSet
from eqc.samples import spool, stacking
from eqc.samples.ragged import any_in_sample, stacked
from eqc.samples.trees import tree_leaves

SPEC = """
eqc: 1
constants: {hydrogen: 1}
inputs:
  mol: {nodes: {mass: real, hydrogens: real}}
params: {w: 1}
outputs: {y: w * sum(v.mass + hydrogen * v.hydrogens for v in mol.nodes)}
"""
SMILES = ["CCO", "C.O", "bad", "c1ccccc1", "N", "CC(=O)O", "[Na+].[Cl-]", "also bad", "CCN"] * 3


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("smiles,y\n" + "".join(f"{smiles},{k}.5\n" for k, smiles in enumerate(SMILES)))
    return path


@pytest.fixture
def every_core(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 2)
    monkeypatch.setattr(parallel, "_SECONDS_FOR_A_PROCESS", 1e-12)


def test_other_processes_map_in_order_and_pass_on_errors(every_core):
    found = list(parallel.forked_map(lambda k: (k, os.getpid()), range(20)))
    assert [k for k, _ in found] == list(range(20))
    assert found[-1][1] != os.getpid() or os.uname().sysname != "Linux"
    with pytest.raises(ZeroDivisionError):
        list(parallel.forked_map(lambda k: 1 / (k - 7), range(20)))


def test_a_file_read_on_every_core_and_kept_on_disk_is_the_same(table, every_core, monkeypatch):
    spec = eqc.loads(SPEC).spec
    plain = load_dataset(spec, table, skip_invalid=True)
    monkeypatch.setattr(blocks, "_ROWS_AT_ONCE", 2)
    monkeypatch.setattr(spool, "_MOST_BYTES_IN_MEMORY", 200)
    large = load_dataset(spec, table, skip_invalid=True)
    nodes = large.stored.inputs["mol"]["nodes"]
    assert isinstance(nodes["mass"].flat, np.memmap)
    assert nodes["hydrogens"].flat.dtype == np.int8
    assert (large.digest, large.skipped, large.notes) == (plain.digest, plain.skipped, plain.notes)
    assert "6 of the molecules are salts" in str(large.notes[0])
    assert nodes["mass"].take([3, 0])[1].round().tolist() == [12, 12, 16]
    for ours, expected in zip(tree_leaves(large.batch), tree_leaves(plain.batch), strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("most", [0, 40, 10**6])
def test_stacking_and_taking_lose_no_value(most, monkeypatch):
    monkeypatch.setattr(spool, "_MOST_BYTES_IN_MEMORY", most)
    rng, stack = np.random.default_rng(most), stacking.Stack()
    samples = [rng.choice([0.0, 1.0, x], (rng.integers(4), 2)) for x in (2, -0.0, 300, 1e9, 0.1, np.nan) * 4]
    for sample in samples:
        stack.append({"x": stacked([sample], [GraphSet("g", "nodes")])})
    first, second = rng.integers(-24, 24, 30), rng.random(30) < 0.5
    taken = stack.joined()["x"].take(first).take(second)
    expected = [samples[k] for k in first[second]]
    assert [taken[k].tobytes() for k in range(len(taken))] == [x.tobytes() for x in expected]
    assert pickle.loads(pickle.dumps(taken)).values.tobytes() == np.concatenate(expected).tobytes()
    assert any_in_sample(taken).tolist() == [x.any() for x in expected]


def test_runs_that_read_alike_featurise_once(table, monkeypatch):
    rows, read = [], FileInputs.read
    monkeypatch.setattr(FileInputs, "read", lambda self, row: rows.append(row) or read(self, row))

    def loaded(**settings):
        rows.clear()
        return load_dataset(eqc.loads(SPEC, **settings).spec, table, skip_invalid=True)

    with reading_once():
        first = loaded()
        again = loaded(**{"train.seed": 1, "train.split.folds": 3})
        assert not rows
        assert (again.digest, again.skipped, again.notes) == (first.digest, first.skipped, first.notes)
        assert loaded(**{"data.explicit_hydrogens": True}).digest != first.digest
        table.write_text("smiles,y\nC,1\n")
        assert len(loaded()) == 1


def test_runs_do_not_share_labels_that_their_losses_read_differently():
    text = "eqc: 1\ninputs: {x: real}\nparams: {w: 1}\noutputs: {y: w * x}"
    columns = {"x": [0.5, 1.5, 2.5], "y": [0, 1, 1]}
    with reading_once():
        numbers = load_dataset(eqc.loads(text, **{"train.loss": "mse"}).spec, columns)
        classes = load_dataset(eqc.loads(text).spec, columns)
    assert not numbers.classes
    assert classes.classes["y"].tolist() == [0, 1, 1]
