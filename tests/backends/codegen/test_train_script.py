import runpy

import numpy as np

import eqc
from eqc.backends.codegen.train_script import harness_source

# The loss is finite everywhere, but its gradient is not where x is 0.
ROOT = """eqc: 1
inputs: {x: real}
params: {w: 1}
outputs:
  y: sqrt(w * x)
train: {epochs: 2, refine: 0, scaling: none}
"""


def test_it_names_the_sample_at_which_training_stops(tmp_path, capsys):
    (tmp_path / "spec.yaml").write_text(ROOT)
    (tmp_path / "data.csv").write_text("x,y,split\n1,2,train\n4,3,train\n0,1,train\n")
    (tmp_path / "train.py").write_text(harness_source(eqc.loads(ROOT).spec))
    _, params = runpy.run_path(str(tmp_path / "train.py"))["train"](tmp_path / "data.csv")
    printed = capsys.readouterr()
    assert "stopped: the loss is not finite" in printed.out
    assert "data.csv:4" in printed.err and "sqrt(w * x)" in printed.err
    assert np.asarray(params["w"]) == 1
