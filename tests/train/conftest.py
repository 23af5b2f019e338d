import csv
import socket

import numpy as np
import pytest
from click.testing import CliRunner

from eqc.cli.main import main
from eqc.train import plots, sweep_workers

# One qubit gives y = a cos(w x + phase) + b, so every result can be checked in closed form.
WAVE = """\
eqc: 1
name: wave
constants: {start: 1.0}
inputs: {x: real}
qubits: q[1]
params: {w: start, phase: "normal(0, 0.1)", a: 1, b: 0}
circuit:
  - ry(w * x + phase) q[0]
outputs:
  y: a * expval(Z(q[0])) + b
data: {file: wave.csv}
train: {epochs: 6, batch_size: 16}
"""


@pytest.fixture
def wave(tmp_path, monkeypatch):
    """A folder, made current, with wave.yaml and 50 samples of 300 + 40 cos(1.3 x + 0.2) in wave.csv."""
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).uniform(-2, 2, 50)
    with (tmp_path / "wave.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("x", "y"), *zip(x, 300 + 40 * np.cos(1.3 * x + 0.2), strict=True)])
    (tmp_path / "wave.yaml").write_text(WAVE)
    return tmp_path


@pytest.fixture
def no_plots(monkeypatch):
    for name in ("loss_plot", "parity_plot"):
        monkeypatch.setattr(plots, name, lambda *_: b"")


@pytest.fixture
def in_this_process(monkeypatch, no_plots):
    """Starting a process takes longer than these runs do."""
    monkeypatch.setattr(sweep_workers, "_in_child", lambda job, *_: sweep_workers.train_job(job))


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def read_rows():
    return lambda path: list(csv.DictReader(path.read_text().splitlines()))
