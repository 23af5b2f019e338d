"""`check`, `compile`, `train` and `sweep` give one answer about a spec's claims."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import eqc
from eqc.api.calculator import RunWarning
from eqc.check import report
from eqc.check.findings import UNDECIDED
from eqc.cli.main import main
from eqc.train import claims, plots, sweep_workers

SPEC = """eqc: 1
sets: {site: 2}
inputs: {x: "real[site]"}
qubits: q[site]
symmetry: {swap: S(site)}
params: {w: 1}
circuit:
  - ry(ANGLE) q[i] for i in site
outputs:
  y: sum(expval(Z(q[i])) for i in site)
data: {file: data.csv}
train: {epochs: 0, refine: 0}
"""
ROWS = "x_0,x_1,y\n1,2,0.1\n3,4,0.2\n2,14.5,0.3\n"
# No search finds these: a sine of a large multiple is this close to a value only by design.
NEAR = "abs(sin(1e4 * {}) - sin(1e4 * {})) < 1e-9".format
AT_THE_DATA = f"w * x[i] + (i if {NEAR('x[i]', '(14 + 0.5)')} and {NEAR('x[1 - i]', '(1.5 + 0.5)')} else 0)"
AT_THE_WEIGHT = f"w * x[i] + (i if {NEAR('w', 0.7)} else 0)"
STORED = Path(__file__).parents[1] / "train/format1/run"


def cli(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def write(angle):
    Path("spec.yaml").write_text(SPEC.replace("ANGLE", angle))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(ROWS)
    for name in ("loss_plot", "parity_plot"):
        monkeypatch.setattr(plots, name, lambda *_: b"")


def undecided(program, **_):
    doubt = (eqc.EqcError("too large").diagnostic,)
    return report.Report(program.name, 0, {"swap": report.Verdict("swap", UNDECIDED, {}, 0, 0, doubt)})


@pytest.mark.parametrize(
    ("angle", "code", "recorded"),
    [("w * x[i] + i", 1, False), ("w * log(x[i])", 2, None), ("x[i] * w", 3, None)],
)
def test_the_commands_agree_and_unchecked_is_recorded(angle, code, recorded, monkeypatch):
    write(angle)
    if code == 3:
        monkeypatch.setattr(claims, "check", undecided)
    assert cli("check spec.yaml").exit_code == code
    for command in ("compile spec.yaml --backend jax -o out", "train spec.yaml -o run"):
        refused = cli(command)
        assert (refused.exit_code, "--unchecked" in refused.stderr) == (code, True)
        assert not Path(command.split()[-1]).exists()
        assert cli(f"{command} --unchecked").exit_code == 0
    assert json.loads(Path("out/check.json").read_text())["symmetries"]["swap"]["holds"] is recorded
    info = eqc.load_run("run").info
    assert (info["unchecked"], info["symmetries"]) == (True, {"swap": recorded})
    for command in (
        "predict run data.csv -o a.csv",
        "train run --resume",
        "compile run --backend jax --unchecked",
    ):
        done = cli(command)
        assert (done.exit_code, "unchecked: symmetry 'swap' is" in done.stderr) == (0, True)
    assert cli("check run").exit_code == cli("compile run --backend jax").exit_code == code


def test_a_sweep_exits_as_its_runs_do(monkeypatch):
    write("w * x[i] + i")
    refused = cli("sweep spec.yaml -q -o out")
    assert (refused.exit_code, "'swap' is violated" in refused.stderr) == (1, True)
    assert not list(Path("out").rglob("params.npz"))
    monkeypatch.setattr(sweep_workers, "_in_child", lambda job, *_: sweep_workers.train_job(job))
    done = cli("sweep spec.yaml -q -o out --unchecked")
    assert (done.exit_code, "unchecked: symmetry 'swap'" in done.stderr) == (0, True)


def test_a_violation_that_only_the_data_shows():
    write(AT_THE_DATA)
    assert cli("check spec.yaml").exit_code == 0
    refused = cli("train spec.yaml -o run")
    assert (refused.exit_code, "data.csv" in refused.stderr) == (1, True)
    assert cli("train spec.yaml -o run --unchecked").exit_code == 0
    assert "data.csv" in cli("compile spec.yaml --params run --backend jax").stderr
    Path("data.csv").unlink()
    assert cli("check run").exit_code == cli("compile run --backend jax").exit_code == 1


def test_a_violation_that_only_the_weights_show():
    write(AT_THE_WEIGHT)
    model = eqc.load("spec.yaml")
    model.compile("jax", params={"w": 0.6})
    with pytest.raises(eqc.EqcError, match="'swap' is violated"):
        model.compile("jax", params={"w": 0.7})


def test_a_sound_run_compiles_without_its_data_and_says_so():
    write("w * x[i]")
    eqc.load("spec.yaml").train([{"x": [1, k], "y": k / 9} for k in range(4)], "run", progress=False)
    for command in ("check run", "compile run --backend jax"):
        done = cli(command)
        assert (done.exit_code, "not checked on its training data" in done.output) == (0, True)


def test_a_run_of_format_1_with_a_violated_claim_predicts_and_says_so():
    info = shutil.copytree(STORED, Path("run")) / "run.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"symmetries": {"exchange": False}}))
    done = cli("md run --time 0.001 -q")
    assert (done.exit_code, done.stderr.count("'exchange' is violated")) == (0, 1)
    with pytest.warns(RunWarning, match="'exchange' is violated"):
        eqc.load_run("run").calculator()
