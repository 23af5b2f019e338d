"""Runs and specs that eqc 0.1.0 stored, and the results that it gave for them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import eqc

STORED = Path(__file__).parent / "format1"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_format_1_keeps_its_order_of_atoms_and_its_files(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    # A weight for the first hydrogen alone, so that their order shows.
    spec = (run / "spec.yaml").read_text().replace("  exchange: S(H)\n", "")
    spec = spec[: spec.index("  energy: shift")] + "  energy: norm(hydrogen[0] - oxygen)\n"
    (run / "spec.yaml").write_text(spec + "data: {file: water.xyz, units: {energy: eV}}\n")
    info = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(
        json.dumps(info | {"data": {"file": "water.xyz"}, "units": {"energy": "eV"}})
    )
    np.savez(run / "params.npz", **eqc.load(run / "spec.yaml").init())
    (tmp_path / "a.xyz").write_text("3\n\nO 0 0 0\nH 0 0 1\nH 0.9 0 0\n3\n\nO 0 0 0\nH 0.9 0 0\nH 0 0 1\n")
    before = contents(run)
    assert eqc.load_run(run).predict(tmp_path / "a.xyz")["energy"] == pytest.approx([1, 0.9])
    assert eqc.load_run(run).calculator().length_unit == 1
    assert contents(run) == before


def test_a_stored_run_of_format_1_still_predicts():
    expected = json.loads((STORED / "expected.json").read_text())
    predicted = eqc.load_run(STORED / "run").predict(expected["samples"])
    assert predicted["energy"] == pytest.approx(expected["energy"], abs=1e-10)


@pytest.mark.parametrize("name", ["spec.yaml", "spec.eqc"])
def test_a_stored_spec_of_format_1_is_still_the_same_model(name):
    spec, stored = eqc.load(STORED / name).spec, eqc.load_run(STORED / "run").spec
    assert (spec.program, spec.train) == (stored.program, stored.train)


def test_an_unfinished_run_of_format_1_ends_as_it_would_have(tmp_path, cli, no_plots):
    """It is a sum over atoms, which keeps its one shift: format 2 would give it offsets."""
    run = shutil.copytree(STORED / "unfinished", tmp_path / "run")
    assert eqc.load_run(run).history[-1].step == 2
    assert cli("train", run, "--resume").exit_code == 0
    finished, expected = eqc.load_run(run), json.loads((STORED / "finished_weights.json").read_text())
    assert (finished.info["format"], finished.info["status"], finished.history[-1].step) == (1, "finished", 6)
    assert finished.params.keys() == expected.keys()
    for name, weights in expected.items():
        np.testing.assert_allclose(finished.params[name], weights, rtol=0, atol=1e-12)


def test_format_1_is_scored_beside_the_files_own_mean(capsys):
    run = eqc.load_run(STORED / "run")
    samples = [{"oxygen": [0, 0, 0], "hydrogen": [[0, 0, r], [0.93, 0, -0.24]]} for r in (0.95, 0.97)]
    energies = run.predict(samples)["energy"] + [0.1, -0.3]
    found = run.evaluate([sample | {"energy": y} for sample, y in zip(samples, energies, strict=True)])[
        "energy"
    ]
    assert (found["mae"], found["baseline"]["mae"]) == pytest.approx((0.2, np.ptp(energies) / 2))
    assert "the baseline comes from" in capsys.readouterr().err
