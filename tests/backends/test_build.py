import json
import runpy
import subprocess
import sys

import numpy as np
import pytest
import qiskit.qasm3
from click.testing import CliRunner
from qiskit.quantum_info import Operator

import eqc
from eqc.backends import build as compiling
from eqc.backends.targets import BACKENDS
from eqc.cli.main import main
from eqc.run_files import PARAMS
from eqc.train.folder import RunFolder
from eqc.train.migration import FORMAT

TINY = """eqc: 1
constants: {n: 2}
inputs: {x: real}
qubits: q[n]
params: {w: 1}
circuit:
  - ry(w * x) q[0]
outputs:
  y: expval(Z(q[0]))
"""
CHAIN = TINY.replace("ry(w * x) q[0]", "evolve(sum(w * Z(q[i]) * Z(q[i + 1]) + X(q[i]) for i in n - 1))")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.yaml").write_text(TINY)
    return tmp_path


def compile_(spec, backend, *options):
    return CliRunner().invoke(main, ["compile", spec, "--backend", backend, *options], catch_exceptions=False)


@pytest.mark.parametrize("backend", BACKENDS)
def test_it_writes_a_folder_and_runs_what_it_wrote(backend, here):
    done = compile_("tiny.yaml", backend)
    assert done.exit_code == 0 and "agrees with eqc to" in done.stdout
    folder = here / "build" / f"tiny-{backend}"
    written = {path.name for path in folder.iterdir()} - {".eqc-build.json", "model.qasm"}
    assert written - {"runtime.py"} == {"model.py", "train.py", "spec.yaml", "check.txt", "check.json"}
    assert ("runtime.py" in written) == (backend != "jax")
    assert (folder / "model.qasm").exists() == (backend == "qasm3")
    assert json.loads((folder / "check.json").read_text())["ok"]
    assert eqc.load(folder / "spec.yaml").program == eqc.load("tiny.yaml").program


@pytest.mark.parametrize("backend", ["pennylane", "cirq", "qiskit", "jax"])
def test_a_run_compiles_with_its_weights_and_units(backend, here):
    run = RunFolder(here / "run")
    run.begin({"format": FORMAT, "status": "finished"}, eqc.load("tiny.yaml").spec.to_yaml())
    run.write_arrays(PARAMS, {"w": np.array(0.5), "_scale_y": np.array(3.0), "_shift_y": np.array(-2079.0)})
    assert compile_("run", backend, "-o", "out").exit_code == 0
    module = runpy.run_path("out/model.py")
    for path in ("out/params.npz", "run"):
        found = module["predict"](module["load_params"](path), x=0.8)["y"]
        assert found == pytest.approx(3 * np.cos(0.4) - 2079, abs=1e-11)


def test_a_broken_claim_is_refused(here):
    done = compile_("water_untied", "qiskit", "--set", "depth=1")
    assert done.exit_code == 1 and "breaks symmetry 'exchange'" in done.stderr
    assert not (here / "build").exists()
    assert compile_("water_untied", "qiskit", "--set", "depth=1", "--unchecked", "-o", "out").exit_code == 0
    assert not json.loads((here / "out/check.json").read_text())["ok"]


def test_edits_are_never_lost(here):
    def again(*options):
        return compile_("tiny.yaml", "cirq", "-o", "out", *options)

    model, harness = here / "out/model.py", here / "out/train.py"
    assert again().exit_code == again("--set", "n=3").exit_code == 0
    harness.write_text("# mine")
    assert "kept your train.py" in again("--set", "n=4").stdout and "n = 4" in model.read_text()
    model.write_text("# mine too")
    refused = again("--set", "n=5")
    assert refused.exit_code == 2 and "model.py" in refused.stderr and "--force" in refused.stderr
    assert (model.read_text(), harness.read_text()) == ("# mine too", "# mine")
    assert eqc.load("out/spec.yaml").program.constants["n"] == 4
    assert again("--force").exit_code == 0 and "optax" in harness.read_text()


def test_an_edited_train_script_outlasts_an_upgrade_but_not_new_settings(here, monkeypatch):
    right = compiling.harness_source
    with monkeypatch.context() as earlier:
        earlier.setattr(compiling, "harness_source", lambda *given: right(*given) + "# an earlier version\n")
        assert compile_("tiny.yaml", "qasm3", "-o", "out").exit_code == 0
    (here / "out/train.py").write_text("# mine")
    assert "kept your train.py" in compile_("tiny.yaml", "qasm3", "-o", "out").stdout
    assert "train.py" in compile_("tiny.yaml", "qasm3", "-o", "out", "--set", "train.epochs=7").stderr
    (here / "out/spec.yaml").write_text(TINY + "train: {epochs: 7}\n")
    assert "train.py" in compile_("out/spec.yaml", "qasm3", "-o", "out").stderr
    assert (here / "out/train.py").read_text() == "# mine"


def test_nothing_outside_the_folder_changes(here):
    (here / "out").mkdir()
    (here / "out/model.py").symlink_to(here / "tiny.yaml")
    assert compile_("tiny.yaml", "cirq", "-o", "out").exit_code == 2
    assert compile_("tiny.yaml", "cirq", "-o", "out", "--force").exit_code == 0
    assert (here / "tiny.yaml").read_text() == TINY
    (here / "far.yaml").write_text(TINY + "name: ../../far\n")
    assert compile_("far.yaml", "cirq").exit_code == 2
    (here / "spec.yaml").write_text("# my notes\n" + TINY)
    assert compile_("spec.yaml", "cirq", "-o", ".", "--force").exit_code == 0
    assert (here / "spec.yaml").read_text().startswith("# my notes")


def test_it_needs_no_sdk(here):
    block = "import sys; sys.modules.update(dict.fromkeys(['qiskit', 'cirq', 'pennylane', 'jax']))"
    script = f"{block}; from eqc.cli.main import main; main()"
    command = [sys.executable, "-c", script, "compile", "tiny.yaml", "--backend", "qiskit"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "qiskit is not installed" in done.stdout, done.stderr
    assert (here / "build/tiny-qiskit/model.py").exists()


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (("w * x", "log(x) + acos(x)"), "agrees with eqc"),
        (("w * x", "sqrt(x - 100)"), "undefined at each random input"),
        (("n: 2", "n: 60"), "60 qubits and 1 gates would take too long"),
    ],
)
def test_it_says_when_it_could_not_compare(change, verdict):
    assert verdict in eqc.loads(TINY.replace(*change)).compile("qiskit").agreement.text


def test_a_wrong_module_is_noticed(monkeypatch):
    def wrong(*given, right=compiling.module_sources):
        return {name: text.replace("qc.ry(", "qc.ry(1e-6 + ") for name, text in right(*given).items()}

    monkeypatch.setattr(compiling, "module_sources", wrong)
    with pytest.raises(eqc.EqcError, match="differs from eqc's own result"):
        eqc.load("tiny.yaml").compile("qiskit")


def test_qasm_for_one_sample_or_with_inputs(here):
    (here / "sample.json").write_text('{"x": 0.5}')
    for sample in ('{"x": 0.5}', "sample.json"):
        assert compile_("tiny.yaml", "qasm3", "--sample", sample, "-o", "out").exit_code == 0
        bound = qiskit.qasm3.loads((here / "out/model.qasm").read_text())
        assert Operator(bound).data[1, 0] == pytest.approx(np.sin(0.25))
    assert compile_("tiny.yaml", "qasm3", "-o", "out").exit_code == 0
    assert "input float[64] a0;" in (here / "out/model.qasm").read_text()
    assert "is missing" in compile_("tiny.yaml", "qasm3", "--sample", "{}").stderr
    assert "--sample" in compile_("cycles", "qasm3").stderr
    assert "did you mean 'sample.json'?" in compile_("tiny.yaml", "qasm3", "--sample", "sampel.json").stderr


def test_qasm_for_a_smiles_that_is_also_the_name_of_a_folder(here):
    (here / "CCO").mkdir()
    options = ("--sample", "CCO", "--set", "depth=1", "-o", "out")
    assert compile_("qm9_edu", "qasm3", *options).exit_code == 0
    assert qiskit.qasm3.loads((here / "out/model.qasm").read_text()).num_qubits == 3


@pytest.mark.parametrize(
    ("backend", "n", "limit"), [("qasm3", 6, "for OpenQASM the limit is 4"), ("cirq", 12, "10 wires")]
)
def test_exact_evolution_past_a_limit_asks_for_a_product_formula(backend, n, limit, here):
    (here / "chain.yaml").write_text(CHAIN)
    done = compile_("chain.yaml", backend, "--set", f"n={n}")
    assert done.exit_code == 2 and limit in done.stderr
    assert "chain.yaml:7" in done.stderr and "steps=4" in done.stderr
    (here / "chain.yaml").write_text(CHAIN.replace("n - 1))", "n - 1), steps=2)"))
    assert "agrees with eqc" in compile_("chain.yaml", backend, "--set", f"n={n}").stdout


def test_weights_from_before_the_spec_changed_are_pointed_out(here):
    assert compile_("tiny.yaml", "qasm3", "-o", "out").exit_code == 0
    np.savez(here / "out" / PARAMS, w=2.0)
    assert "params.npz" not in compile_("tiny.yaml", "qasm3", "-o", "out").stdout
    (here / "tiny.yaml").write_text(TINY.replace("w * x", "2 * w * x"))
    assert "params.npz is from before the spec changed" in compile_("tiny.yaml", "qasm3", "-o", "out").stdout
    assert dict(np.load(here / "out" / PARAMS)) == {"w": 2.0}


def test_two_builds_import_side_by_side_from_another_folder_without_eqc(here):
    for backend in ("qiskit", "qasm3"):
        eqc.load("tiny.yaml").compile(backend, backend + "_build")
    script = """
import os, runpy, sys
sys.modules["eqc"] = None
text = runpy.run_path("qasm3_build/model.py")
sys.path.insert(0, os.path.abspath("qiskit_build"))
os.chdir("qasm3_build")
import model
print(type(model.circuit({"w": 1}, x=0)).__name__, text["circuit"]({"w": 1}, x=0)[:8])
print(model.predict_many({"w": 1}, [{"x": 0}, {"x": 3.141592653589793}])["y"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "QuantumCircuit OPENQASM\n[ 1. -1.]\n", done.stderr
