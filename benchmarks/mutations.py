"""Score `eqc check` on single edits of the shipped specs, against a brute-force simulation.

python benchmarks/mutations.py [--edits 520] [--seed 0] [SPEC ...]
"""

import argparse
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from mutation_edits import KINDS, Edit, edits_of
from mutation_oracle import largest_residual
from threadpoolctl import threadpool_limits

import eqc
from eqc.frontend.load import examples

HOLDS_BELOW, BROKEN_ABOVE = 1e-11, 1e-8
"""The oracle calls nothing in between, where two honest simulations could fall on either side."""
WRONG = ("missed", "false alarm")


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


def shallow_text(name):
    """The example as one file. Two layers show all that more would, in less time."""
    model = eqc.load(name)
    return (eqc.load(name, depth=2) if model.program.constants.get("depth", 0) > 2 else model).spec.to_yaml()


def mutants(names, seed):
    """Edits that load and that the oracle decides: specs in turn, kinds at random, without repeats."""
    rng, pools = np.random.default_rng(seed), {}
    for name in names:
        text, pool = shallow_text(name), defaultdict(list)
        program = eqc.loads(text).program
        for edit in edits_of(program, text) if program.symmetries else ():
            pool[edit.kind].append(edit)
        pools[name] = text, _truth(program, seed), pool
    while any(pool for *_, pool in pools.values()):
        for name, (text, before, pool) in pools.items():
            while pool and not (mutant := _decided(name, text, before, _drawn(pool, rng), seed)):
                pass
            if pool:
                yield mutant


def _drawn(pool, rng):
    kind = sorted(pool)[rng.integers(len(pool))]
    edit = pool[kind].pop(rng.integers(len(pool[kind])))
    if not pool[kind]:
        del pool[kind]
    return edit


def _truth(program, seed):
    found = {
        name: largest_residual(program, claim, seed, BROKEN_ABOVE)
        for name, claim in program.symmetries.items()
    }
    if all(residual < HOLDS_BELOW or residual > BROKEN_ABOVE for residual in found.values()):
        return {name: bool(residual < HOLDS_BELOW) for name, residual in found.items()}
    return None


def _decided(name, text, before, edit, seed):
    try:
        model = eqc.loads(edit.applied(text), f"{name}.yaml")
        truth = _truth(model.program, seed)
    except eqc.EqcError:
        return None
    return truth and Mutant(name, text, edit, model, truth, any(before[key] > truth[key] for key in truth))


def score(mutant, report):
    """An edit is right only if each of its symmetries is."""
    pairs = {(truth, report.symmetries[name].holds) for name, truth in mutant.truth.items()}
    if (False, True) in pairs or (True, False) in pairs:
        return "missed" if (False, True) in pairs else "false alarm"
    if any(verdict is None for _, verdict in pairs):
        return "undecided"
    return "caught" if (False, False) in pairs else "passed"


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
        outcome = score(mutant, report)
        specs.add(mutant.spec)
        for row in (mutant.edit.kind, "all"):
            counts[row].update([outcome, "edits"])
            counts[row]["line named"] += mutant.harmful and names_the_line(mutant, report)
            counts[row]["harmful"] += mutant.harmful
        print(f"{counts['all']['edits']} {outcome}: {mutant.spec}, {mutant.edit}", file=sys.stderr)
        if outcome not in ("caught", "passed") or (mutant.harmful and not names_the_line(mutant, report)):
            print(report, file=sys.stderr)
    columns = ("edits", "passed", "caught", *WRONG, "undecided", "harmful", "line named")
    print(f"{len(specs)} specs\n\n| Edit | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    for row in (*KINDS, "all"):
        print(f"| {row} | {' | '.join(str(counts[row][column]) for column in columns)} |")
    return any(counts["all"][outcome] for outcome in WRONG)


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
