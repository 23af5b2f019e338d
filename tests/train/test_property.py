"""The example `property` on molecules of every kind, and predicting a library a part at a time."""

import csv

import numpy as np
from rdkit import Chem

import eqc
from eqc.data import blocks, joining
from eqc.train.predictor import Predictor

TRAINING = ["C" * n + end for n in range(1, 7) for end in ("", "O", "N")]
UNSEEN = ["[Na+].[Cl-]", "[U]", "O", "F[S](F)(F)(F)(F)F", "N->[Pt](<-N)(Cl)Cl", "C[N+](C)(C)C.[I-]", "[CH3]"]
STEREO = ["N[C@@H](C)C(=O)O", "N[C@H](C)C(=O)O", "C/C=C/CO", r"C/C=C\CO"]
WEIGHING = """
eqc: 1
inputs: {mol: {nodes: {mass: real, degree: real}}}
params: {w: 1}
outputs: {y: w * max(v.mass * v.degree for v in mol.nodes)}
"""


def untrained(text, **constants):
    model = eqc.loads(
        text, **constants, **{"train.epochs": 0, "train.split.test": 0, "train.split.validation": 0}
    )
    return model.train({"smiles": TRAINING, "length": [len(s) + 0.5 for s in TRAINING]}, target="length")


def test_any_molecule_has_a_prediction_that_no_spelling_changes():
    run = untrained("{eqc: 1, extends: property, symmetry: null}", width=6, copies=2)  # checked as an example
    molecules = [*UNSEEN, *STEREO]
    respelt = [Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(s), 1, randomSeed=3)[0] for s in molecules]
    first, second = run.predict([*molecules, *respelt])["length"].reshape(2, -1)
    assert np.isfinite(first).all()
    np.testing.assert_allclose(second, first, rtol=0, atol=1e-12)
    assert np.diff(np.sort(first)).min() > 1e-9  # Stereoisomers too are told apart.


def test_a_library_is_predicted_in_parts_and_keeps_its_rows(tmp_path, monkeypatch, capsys):
    run = untrained(WEIGHING)
    library = ["CCO", "CCN", "bad", "CCC", "COC", "CNC", "CCS", "CSC", "also bad"]
    whole = run.predict(library, skip_invalid=True)["length"]
    monkeypatch.setattr(blocks, "_ROWS_AT_ONCE", 2)
    monkeypatch.setattr(joining, "ROWS_IN_A_PART", 2)
    sizes, of_dataset = [], Predictor.of_dataset

    def counted(self, part, *options):
        sizes.append(len(part))
        return of_dataset(self, part, *options)

    monkeypatch.setattr(Predictor, "of_dataset", counted)
    found = run.predict(library, tmp_path / "out.csv", skip_invalid=True, progress=True)["length"]
    assert sizes == [2, 3, 2]
    assert "9/9" in capsys.readouterr().err
    np.testing.assert_allclose(found, whole, rtol=0, atol=1e-12)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    np.testing.assert_array_equal([float(row["length"] or "nan") for row in rows], found)
    assert [bool(row["skipped"]) for row in rows] == ["bad" in smiles for smiles in library]
