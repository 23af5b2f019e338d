"""A forced method, and the limit on a sample's size, from the command line to a run's record."""

import json

import pytest

import eqc
from eqc.engine.memory import LIMIT_VARIABLE
from eqc.train import sweep_workers

CHAINS = """
eqc: 1
inputs: {g: {nodes: {x: real}}}
qubits: q[g.nodes]
params: {w: 0.5}
circuit: ["ry(w * v.x) q[v] for v in g.nodes"]
outputs: {y: "mean(expval(Z(q[v])) for v in g.nodes)"}
train: {epochs: 1, split: {validation: 0, test: 0}}
"""
SAMPLES = [{"g": {"nodes": [{"x": 1.0}] * n, "edges": []}, "y": 0.1 * n} for n in (2, 16, 3)]


def test_a_run_keeps_the_limit_that_left_a_sample_out(tmp_path, monkeypatch, no_plots):
    model = eqc.loads(CHAINS).using(method="statevector")
    monkeypatch.setenv(LIMIT_VARIABLE, "0.001")
    run = model.train(SAMPLES, tmp_path, skip_invalid=True, progress=False)
    [skipped] = run.info["skipped"]
    assert "too large: it has 16 qubits" in skipped and run.info["memory_gb"] == 0.001
    monkeypatch.delenv(LIMIT_VARIABLE)
    assert model.train(SAMPLES, tmp_path, resume=True, progress=False).info["data"]["samples"] == 2


def test_a_setting_fixes_the_limit_on_any_machine():
    model = eqc.loads(CHAINS, **{"data.memory_gb": 0.001}).using(method="statevector")
    with pytest.raises(eqc.EqcError, match=r"16 qubits and needs 0.0021 GB.*0.001 GB is usable"):
        model.train(SAMPLES, progress=False)


def test_a_sweep_passes_its_method_on(wave, cli, monkeypatch, no_plots):
    monkeypatch.setattr(sweep_workers, "_in_child", lambda job, *_: sweep_workers.train_job(job))
    assert (
        cli("sweep", "wave.yaml", "--method", "lightcone", "--set", "train.epochs=0", "-o", "out").exit_code
        == 0
    )
    [record] = wave.glob("out/*/run.json")
    assert json.loads(record.read_text())["method"] == "lightcone"
