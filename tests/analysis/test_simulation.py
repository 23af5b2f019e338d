"""What `eqc info` says of the method, and what it does with sizes that no method can run."""

import json
from pathlib import Path

from click.testing import CliRunner

import eqc
from eqc import limits
from eqc.analysis.instance import random_instance
from eqc.analysis.summary import summarise
from eqc.cli.main import main

ANSWERS = Path(__file__).parents[1] / "answers"
RING = ANSWERS / "wide" / "ring.yaml"


def info(*arguments):
    return CliRunner().invoke(main, ["info", *map(str, arguments)])


def test_a_polynomial_cost_is_called_classically_simulable():
    text = info(RING, "--method", "lightcone").stdout
    assert "lightcone: the outputs see only 200 light cones, of at most 7 qubits" in text
    assert "classically simulable" in text
    found = json.loads(info(ANSWERS / "water.yaml", "--json").stdout)
    assert (found["method"], found["classically_simulable"]) == ("statevector", False)


def test_a_model_that_does_not_fit_is_still_described():
    [simulation] = eqc.load(RING, depth=20).using(method="lightcone").info().simulations
    assert "one light cone has 41 qubits" in simulation.refusal and not simulation.classically_simulable


def test_gates_that_are_not_unrolled_are_counted_alike(monkeypatch):
    model = eqc.load(ANSWERS / "qm9_edu.yaml")
    expected = summarise(random_instance(model.program))
    monkeypatch.setattr(limits, "CHECKED_GATES", 10)
    counted = summarise(random_instance(model.program))
    assert (counted.gates, counted.entangling_gates) == (expected.gates, expected.entangling_gates)
    assert counted.depth is None


def test_the_variance_keeps_the_sizes_that_fit():
    result = info(
        RING, "--set", "n=4", "--variance", "n=40,3", "--draws", 2, "--method", "statevector", "--json"
    )
    refused, kept = json.loads(result.stdout)["variance"]
    assert "stops at 30 qubits" in refused["refusal"] and kept["variance"] > 0
    assert result.exit_code == eqc.EqcError.exit_code
