"""A slice of the study of generated specs: a short faulty one and a short sound one of every kind."""

from collections import Counter

import pytest

import eqc
from benchmarks.soundness.generated import CHECKS, examine, meets_target
from benchmarks.soundness.oracle import truth
from benchmarks.soundness.parts import KINDS, generate


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_missed_and_no_alarm_is_false(kind):
    specs = [generate(seed) for seed in range(KINDS.index(kind), 10 * len(KINDS), len(KINDS))]
    specs.sort(key=lambda spec: len(spec.text))
    for holds, outcome in ((False, "caught"), (True, "passed")):
        meant = (spec for spec in specs if spec.flawed != holds)
        spec = next(s for s in meant if all(truth(eqc.loads(s.text).program, s.seed).values()) == holds)
        checks = ["as it is"] if "on outputs" in spec.text else CHECKS
        assert examine(spec.seed).outcomes == dict.fromkeys(checks, outcome), spec.text


def test_a_seed_gives_one_spec_and_seeds_differ():
    texts = [generate(seed).text for seed in range(30)]
    assert len(set(texts)) == len(texts)
    assert generate(7).text == texts[7]


def test_one_miss_or_false_alarm_fails_the_study_and_so_does_one_percent_undecided():
    assert meets_target(Counter({"passed": 100, "caught": 99, "undecided": 1}))
    for wrong in ({"missed": 1}, {"false alarm": 1}, {"undecided": 2}):
        assert not meets_target(Counter({"passed": 99, "caught": 99, **wrong}))
