"""A slice of benchmarks/mutations.py, and the same edits with the certificate left to decide alone."""

from importlib import import_module
from itertools import islice
from pathlib import Path

import pytest

from eqc.check import trial

SPECS = ["water", "tsp", "qm9_edu", "ising", "hamming_weight", "images"]


@pytest.fixture(scope="module")
def study():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        return import_module("mutations")


@pytest.fixture(scope="module")
def mutants(study):
    return list(islice(study.mutants(SPECS, seed=1), 2 * len(SPECS)))


def test_nothing_is_missed_and_no_alarm_is_false(study, mutants):
    assert {study.score(mutant, mutant.model.check()) for mutant in mutants} == {"passed", "caught"}


def test_the_certificate_agrees_without_simulating_the_model(study, mutants, monkeypatch):
    for limit in ("QUICK", "END_TO_END", "AFFORDABLE"):
        monkeypatch.setattr(trial, limit, 0)
    reports = [mutant.model.check() for mutant in mutants]
    assert set(map(study.score, mutants, reports)) == {"passed", "caught"}
    assert all(v.finding.evidence == "certificate" for r in reports if r.ok for v in r.symmetries.values())
