"""What a large file goes through, at thresholds that a small one passes."""

import gzip
import os
import pickle

import numpy as np
import pytest
from rdkit import Chem

import eqc
from eqc import parallel
from eqc.data import blocks
from eqc.data.inputs import FileInputs
from eqc.data.load import load_dataset
from eqc.data.readers import packed, text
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


def in_small_blocks(monkeypatch):
    monkeypatch.setattr(text, "_PIECE", 7)
    monkeypatch.setattr(packed, "_ROWS_IN_A_BLOCK", 2)
    monkeypatch.setattr(packed, "_BLOCKS_KEPT", 1)
    monkeypatch.setattr(spool, "_MOST_BYTES_IN_MEMORY", 50)


def molecule(smiles, y):
    block = Chem.MolToMolBlock(Chem.MolFromSmiles(smiles)) if "bad" not in smiles else "\n\n\ncut short\n"
    return f"{block}> <y>\n{y}\n\n$$$$\n"


def frame(smiles, y):
    element = "Qq" if "bad" in smiles else "CNO"[y % 3]
    return f"2\ny={y} Properties=species:S:1:pos:R:3:hydrogens:I:1\n{element} 0 0 0 1\nC 0 0 1.{y} 2\n\n"


@pytest.mark.parametrize(
    ("name", "header", "record", "line"),
    [
        ("a.csv.gz", "Título\n\nsmiles;y;note\n", '{};{},5;"two\nlines"\n'.format, 18),
        ("a.smi", "smiles y\n", "{} {}\n".format, 9),
        ("a.jsonl", "", '{{"smiles": "{}", "y": {}}}\n'.format, 8),
        ("a.sdf.gz", "", molecule, None),
        ("a.extxyz", "", frame, 36),
    ],
)
def test_a_file_that_is_parsed_in_blocks_is_the_same(
    name, header, record, line, tmp_path, every_core, monkeypatch
):
    content = (header + "".join(map(record, SMILES, range(99)))).replace("\n", "\r\n").encode("utf-8-sig")
    (path := tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    spec = eqc.loads(SPEC).spec
    whole = load_dataset(spec, path, skip_invalid=True)
    in_small_blocks(monkeypatch)
    cut = load_dataset(spec, path, skip_invalid=True)
    assert (cut.digest, cut.skipped, cut.notes) == (whole.digest, whole.skipped, whole.notes)
    assert cut.targets["y"].astype(int).tolist() == [k for k, s in enumerate(SMILES) if "bad" not in s]
    assert not line or f"{name}:{line}, " in cut.skipped[1].place


def test_a_late_byte_that_is_no_utf8_is_named_by_its_line(table, monkeypatch):
    in_small_blocks(monkeypatch)
    table.write_bytes(table.read_bytes() + b"C\xe9,1\n")
    with pytest.raises(eqc.EqcError, match="csv:29: this is not UTF-8"):
        load_dataset(eqc.loads(SPEC).spec, table)


def test_runs_map_one_copy_of_a_large_array(table, monkeypatch):
    in_small_blocks(monkeypatch)
    with reading_once():
        first, again = (load_dataset(eqc.loads(SPEC).spec, table, skip_invalid=True) for _ in range(2))
        masses = [dataset.stored.inputs["mol"]["nodes"]["mass"] for dataset in (first, again)]
        assert masses[0].flat.filename == masses[1].flat.filename
        np.testing.assert_array_equal(masses[0][:], masses[1][:])
        assert list(again.inputs.columns.values("smiles")) == SMILES
    assert not os.path.exists(masses[0].flat.filename)  # noqa: PTH110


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
