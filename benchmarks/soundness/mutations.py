"""Score `eqc check` on single edits of the shipped specs, against a brute-force simulation.

python -m benchmarks.soundness.mutations [--edits 520] [--seed 0] [SPEC ...]
"""

import argparse
import sys
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

import eqc
from benchmarks.soundness.edits import KINDS, Edit, edits_of
from benchmarks.soundness.oracle import truth
from benchmarks.soundness.scoring import OUTCOMES, RIGHT, WRONG, score, table
from eqc.frontend.load import examples

SMALL = {"depth": 2, "points": 3, "dimers": 3, "largest": 5}


@dataclass(frozen=True)
class Mutant:
    spec: str
    original: str
    edit: Edit
    model: eqc.Model
    truth: dict
    """Whether each symmetry holds."""
    harmful: bool
    """Whether one fails that held before the edit."""


def small_text(name):
    """The example as one file, with no more layers and sites than it takes to show a fault."""
    constants = eqc.load(name).program.constants
    return eqc.load(
        name, **{key: most for key, most in SMALL.items() if constants.get(key, 0) > most}
    ).spec.to_yaml()


def mutants(names, seed):
    """Models in turn, so that one with many variants counts no more than the others."""
    rng, families = np.random.default_rng(seed), defaultdict(list)
    for name in names:
        families[name.partition("_")[0]].append(_mutants_of(name, rng, seed))
    return _in_turn(map(_in_turn, families.values()))


def _in_turn(streams):
    waiting = deque(streams)
    while waiting:
        if mutant := next(waiting[0], None):
            yield mutant
            waiting.rotate(-1)
        else:
            waiting.popleft()


def _mutants_of(name, rng, seed):
    """Edits that load and that the oracle decides, each kind as often as the others, without repeats."""
    text, pool = small_text(name), defaultdict(list)
    program = eqc.loads(text).program
    before = truth(program, seed)
    for edit in edits_of(program, text) if before else ():
        pool[edit.kind].append(edit)
    while pool:
        if mutant := _decided(name, text, before, _drawn(pool, rng), seed):
            yield mutant


def _drawn(pool, rng):
    kind = sorted(pool)[rng.integers(len(pool))]
    edit = pool[kind].pop(rng.integers(len(pool[kind])))
    if not pool[kind]:
        del pool[kind]
    return edit


def _decided(name, text, before, edit, seed):
    try:
        model = eqc.loads(edit.applied(text), f"{name}.yaml")
        after = truth(model.program, seed)
    except eqc.EqcError:
        return None
    return after and Mutant(name, text, edit, model, after, any(before[key] > after[key] for key in after))


def names_the_line(mutant, report):
    """Whether a diagnostic points at the edit: with its caret, or in a note on the cause or the call."""
    text = "\n".join(str(d) for verdict in report.symmetries.values() for d in verdict.diagnostics)
    return any(f".yaml:{line}:" in text for line in mutant.edit.lines(mutant.original))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", default=list(examples()))
    parser.add_argument("--edits", type=int, default=520)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    counts, specs = defaultdict(Counter), set()
    for _, mutant in zip(range(arguments.edits), mutants(arguments.specs, arguments.seed), strict=False):
        report = mutant.model.check()
        outcome = score(mutant.truth, report)
        specs.add(mutant.spec)
        for row in (mutant.edit.kind, "all"):
            counts[row].update([outcome, "edits"])
            counts[row]["line named"] += mutant.harmful and names_the_line(mutant, report)
            counts[row]["harmful"] += mutant.harmful
        print(f"{counts['all']['edits']} {outcome}: {mutant.spec}, {mutant.edit}", file=sys.stderr)
        if outcome not in RIGHT or (mutant.harmful and not names_the_line(mutant, report)):
            print(report, file=sys.stderr)
    print(f"{len(specs)} specs\n")
    print(table("Edit", (*KINDS, "all"), ("edits", *OUTCOMES, "harmful", "line named"), counts))
    return any(counts["all"][outcome] for outcome in WRONG)


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
