import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import eqc
from eqc.backends.codegen.emit import model_source

ANSWERS = sorted((Path(__file__).parents[1] / "answers").glob("*.answers.json"))

# It runs in a process that cannot import eqc.
SCRIPT = """
import json, runpy, sys
sys.modules["eqc"] = None
results = []
for module, answers in json.loads(sys.argv[1]):
    predict, given = runpy.run_path(module)["predict"], json.load(open(answers))
    found = [predict(given["params"], **sample) for sample in given["inputs"]]
    results.append([{name: value.tolist() for name, value in outputs.items()} for outputs in found])
print(json.dumps(results))
"""


@pytest.mark.parametrize("sdk", ["pennylane", "cirq", "qiskit"])
def test_standalone_modules_give_the_reference_answers(sdk, tmp_path):
    assert len(ANSWERS) == 6
    jobs = []
    for path in ANSWERS:
        name = path.name.partition(".")[0]
        source = model_source(eqc.load(path.with_name(f"{name}.yaml")).program, sdk)
        (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
        jobs.append([str(tmp_path / f"{name}.py"), str(path)])
    done = subprocess.run([sys.executable, "-c", SCRIPT, json.dumps(jobs)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for path, found in zip(ANSWERS, json.loads(done.stdout), strict=True):
        for outputs, expected in zip(found, json.loads(path.read_text())["outputs"], strict=True):
            assert outputs.keys() == expected.keys()
            for name, value in expected.items():
                np.testing.assert_allclose(outputs[name], value, rtol=0, atol=1e-10)
