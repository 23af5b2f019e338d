"""A slice of the mutation study, and the same edits with the certificate left to decide alone."""

from itertools import islice

import pytest

from benchmarks.soundness import mutations
from benchmarks.soundness.scoring import check_by_certificate, check_verdicts, score

SPECS = ["water", "tsp", "qm9_edu", "ising", "hamming_weight", "images"]


@pytest.fixture(scope="module")
def mutants():
    return list(islice(mutations.mutants(SPECS, seed=1), 2 * len(SPECS)))


def test_nothing_is_missed_and_no_alarm_is_false(mutants):
    assert {score(mutant.truth, check_verdicts(mutant.model)) for mutant in mutants} == {"passed", "caught"}


def test_the_certificate_agrees_without_simulating_the_model(mutants):
    reports = [check_by_certificate(mutant.model) for mutant in mutants]
    assert {score(m.truth, report) for m, report in zip(mutants, reports, strict=True)} == {
        "passed",
        "caught",
    }
    assert all(v.finding.evidence == "certificate" for r in reports if r.ok for v in r.symmetries.values())
