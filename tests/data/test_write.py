"""Predictions as files."""

import csv
import gzip
import json

import ase.io
import numpy as np
import pytest
from ase import Atoms

from eqc.data.load import load_dataset
from eqc.data.write import wants_forces, write_predictions
from eqc.diagnostics import EqcError

POSITIONS = np.array([[0.1, 0.9, 0], [0, 0, 1 / 3], [0.9, 0, 0.2]])


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_skipped_rows_keep_their_place(qm9, file, tmp_path):
    path = file("in.csv", "name;smiles;Gap\na;C;9\nb;C(;9\nc;CO;9\n")
    dataset = load_dataset(qm9, path, labels=False, skip_invalid=True)
    write_predictions(qm9, dataset, tmp_path / "out.csv", {"gap": np.array([1 / 3, -2.0])})
    written = rows(tmp_path / "out.csv")
    assert list(written[0]) == ["name", "smiles", "gap", "skipped"]
    assert [(row["name"], row["gap"]) for row in written] == [("a", repr(1 / 3)), ("b", ""), ("c", "-2.0")]
    assert "invalid" in written[1]["skipped"]


def test_no_text_becomes_a_formula(qm9, file, tmp_path):
    names = ["=1+1", "+cmd", "-A1", "@SUM(A1)", "-1.5"]
    path = file("in.csv", "=name,smiles\n" + "".join(f"{name},C\n" for name in names) + "x,=C\n")
    dataset = load_dataset(qm9, path, skip_invalid=True)
    write_predictions(qm9, dataset, tmp_path / "out.csv", {"gap": np.zeros(5)})
    written = rows(tmp_path / "out.csv")
    assert [row["'=name"] for row in written[:5]] == ["'=1+1", "'+cmd", "'-A1", "'@SUM(A1)", "-1.5"]
    assert written[5]["smiles"] == "'=C"


def test_extxyz_has_the_inputs_atom_order_and_full_precision(water, tmp_path):
    frames = [
        Atoms(symbols, POSITIONS, info={"note": 'a "b" \\'}) for symbols in ("HOH", "HSH", "H2O", "OH2")
    ]
    frames[3].positions[0, 0] = np.nan
    dataset = load_dataset(water, frames, labels=False, skip_invalid=True)
    assert wants_forces(dataset, "out.xyz")
    assert not wants_forces(dataset, "out.csv")
    forces = {name: -dataset.batch[name] for name in ("oxygen", "hydrogen")}
    write_predictions(water, dataset, tmp_path / "out.xyz", {"energy": np.array([1 / 3, 2.0])}, forces)
    first, wrong, third, broken = ase.io.read(tmp_path / "out.xyz", ":")
    for atoms, given, energy in ((first, frames[0], 1 / 3), (third, frames[2], 2.0)):
        assert (list(atoms.symbols), atoms.get_potential_energy()) == (list(given.symbols), energy)
        assert np.array_equal(atoms.positions, POSITIONS)
        assert np.array_equal(atoms.get_forces(), -POSITIONS)
        assert atoms.info["note"] == given.info["note"]
    assert (wrong.calc, len(wrong), len(broken)) == (None, 3, 0)
    assert "H2S" in wrong.info["skipped"]


def test_forces_go_back_in_their_declared_unit(variant, tmp_path):
    model = variant("water", units={"energy": "hartree", "forces": "hartree/bohr"})
    atoms = Atoms("HOH", POSITIONS, info={"energy": 1.0})
    atoms.new_array("forces", 2 * POSITIONS)
    dataset = load_dataset(model, [atoms])
    write_predictions(model, dataset, tmp_path / "out.xyz", dataset.targets, dataset.forces)
    np.testing.assert_allclose(ase.io.read(tmp_path / "out.xyz").get_forces(), 2 * POSITIONS, rtol=1e-14)
    again = load_dataset(model, tmp_path / "out.xyz")
    np.testing.assert_allclose(again.forces["oxygen"], dataset.forces["oxygen"], rtol=1e-14)


def test_outputs_on_atoms_follow_the_inputs_order(spec, tmp_path):
    model = spec(
        "sets: {atom: [O, H1, H2]}\ninputs: {r: 'position[atom]'}\n"
        "outputs: {dipole: 'vector = r[O]', 'q[a in atom]': 'norm(r[a])'}\ndata: {atom_order: file}"
    )
    dataset = load_dataset(model, [Atoms("HOH", POSITIONS)])
    outputs = {"dipole": np.array([[1.0, 2, 3]]), "q": np.array([[-2.0, 0.5, 1.5]])}
    for name in ("out.xyz", "out.csv"):
        write_predictions(model, dataset, tmp_path / name, outputs)
    atoms = ase.io.read(tmp_path / "out.xyz")
    assert (atoms.arrays["q"].tolist(), atoms.get_dipole_moment().tolist()) == ([0.5, -2, 1.5], [1, 2, 3])
    expected = {"dipole_x": "1.0", "dipole_y": "2.0", "dipole_z": "3.0", "q": "[0.5, -2.0, 1.5]"}
    assert rows(tmp_path / "out.csv") == [expected]


def test_outputs_on_nodes_lose_their_padding(spec, tmp_path):
    model = spec("inputs: {mol: {nodes: {hydrogens: 5}}}\noutputs: {'h[v in mol.nodes]': v.hydrogens}")
    dataset = load_dataset(model, ["C", "OC"])
    write_predictions(model, dataset, tmp_path / "out.jsonl.gz", {"h": np.array([[4.0, 0], [1, 3]])})
    lines = gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).splitlines()
    assert [json.loads(line) for line in lines] == [{"mol": "C", "h": [4]}, {"mol": "OC", "h": [1, 3]}]


@pytest.mark.parametrize(("name", "expected"), [("a.xyz", "no structures"), ("a.png", ".csv")])
def test_a_kind_of_file_that_cannot_take_the_predictions(qm9, file, tmp_path, name, expected):
    dataset = load_dataset(qm9, file("in.csv", "smiles\nC\n"))
    with pytest.raises(EqcError, match=expected):
        write_predictions(qm9, dataset, tmp_path / name, {"gap": np.zeros(1)})


@pytest.mark.parametrize(
    ("outputs", "heading", "label"), [("{cat: x, dog: -x}", "winner", "dog"), ("{cat: x}", "Target", "0.7")]
)
def test_labels_under_another_name_do_not_pass_for_predictions(spec, file, outputs, heading, label):
    model = spec(f"inputs: {{x: real}}\noutputs: {outputs}\n")
    path = file("in.csv", f"id,x,{heading}\na,1,{label}\n")
    assert load_dataset(model, path).targets
    values = dict.fromkeys(model.program.outputs, np.zeros(1))
    write_predictions(model, load_dataset(model, path, labels=False), path.with_stem("out"), values)
    assert list(rows(path.with_stem("out"))[0]) == ["id", "x", *values]
