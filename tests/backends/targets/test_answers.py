import json
import runpy
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import eqc
from eqc.backends.codegen.emit import module_sources
from eqc.backends.targets import SDKS

ANSWERS = Path(__file__).parents[2] / "answers"
NAMES = ["ising", "qm9_edu", "tictactoe", "tsp", "water", "water_untied"]


@cache
def program(name):
    return eqc.load(ANSWERS / f"{name}.yaml").program


@pytest.mark.parametrize("sdk", SDKS)
@pytest.mark.parametrize("name", NAMES)
def test_standalone_modules_give_the_reference_answers(name, sdk, monkeypatch, tmp_path):
    for file, source in module_sources(program(name), sdk).items():
        (tmp_path / file).write_text(source, encoding="utf-8")
    answers = json.loads((ANSWERS / f"{name}.answers.json").read_text())
    with monkeypatch.context() as without_eqc:
        for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == "eqc"]:
            without_eqc.setitem(sys.modules, loaded, None)
        module = runpy.run_path(tmp_path / "model.py")
        found = [module["predict"](answers["params"], **sample) for sample in answers["inputs"]]
        batch = module["predict_many"](answers["params"], answers["inputs"])
    found += [{key: values[k] for key, values in batch.items()} for k in range(len(found))]
    for outputs, expected in zip(found, answers["outputs"] * 2, strict=True):
        assert outputs.keys() == expected.keys()
        for key, value in expected.items():
            np.testing.assert_allclose(outputs[key], value, rtol=0, atol=1e-10)
