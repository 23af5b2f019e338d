"""Score `eqc check` on new specs, about half of them faulty, against a brute-force simulation.

python -m benchmarks.soundness.generated [--specs 2000] [--first 0] [--processes 1]
python -m benchmarks.soundness.generated --show SEED > spec.yaml

It exits with 1 if a fault is missed, an alarm is false, or 1% of the specs or more are undecided.
"""

import argparse
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

import eqc
from benchmarks.soundness.oracle import truth
from benchmarks.soundness.parts import KINDS, generate
from benchmarks.soundness.scoring import (
    OUTCOMES,
    RIGHT,
    WRONG,
    check_by_certificate,
    check_verdicts,
    score,
    table,
)

CHECKS = {"as it is": check_verdicts, "certificate alone": check_by_certificate}
PLANTED, ALARMED = 12, 100
"""The oracle's rounds, if more than one: where a flaw was planted, and where the checker sees one.

A violation ends them early. Only the effort depends on either, never the verdict.
"""
MOST_UNDECIDED = 0.01


@dataclass(frozen=True)
class Result:
    seed: int
    kind: str
    outcomes: dict
    """For each of CHECKS that applies. It is empty if the oracle cannot call the spec."""


def examine(seed):
    spec = generate(seed)
    model = eqc.loads(spec.text, f"seed{seed}.yaml")
    with threadpool_limits(1):
        # A certificate cannot refute a claim on outputs, or prove one that the other parts do not imply.
        on_outputs = any(symmetry.outputs_only for symmetry in model.program.symmetries.values())
        reports = {name: CHECKS[name](model) for name in (["as it is"] if on_outputs else CHECKS)}
        alarms = {
            name: ALARMED for r in reports.values() for name, v in r.symmetries.items() if v.holds is False
        }
        planted = dict.fromkeys(model.program.symmetries, PLANTED if spec.flawed else 1)
        holds = truth(model.program, seed, alarms or planted)
    return Result(seed, spec.kind, {name: score(holds, report) for name, report in reports.items() if holds})


def results(seeds, processes):
    if processes == 1:
        yield from map(examine, seeds)
        return
    with get_context("spawn").Pool(processes) as pool:
        yield from pool.imap(examine, seeds, len(KINDS))


def meets_target(counts):
    return not any(counts[wrong] for wrong in WRONG) and counts["undecided"] < MOST_UNDECIDED * counts.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--specs", type=int, default=2000, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first; the others follow")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--show", type=int, metavar="SEED", help="print this spec and stop")
    arguments = parser.parse_args()
    if arguments.show is not None:
        print(generate(arguments.show).text, end="")
        return 0
    counts, left_out = {name: defaultdict(Counter) for name in CHECKS}, 0
    for result in results(range(arguments.first, arguments.first + arguments.specs), arguments.processes):
        left_out += not result.outcomes
        if not result.outcomes or not set(result.outcomes.values()) <= set(RIGHT):
            print(f"seed {result.seed}, {result.kind}: {result.outcomes or 'left out'}", file=sys.stderr)
        for name, outcome in result.outcomes.items():
            for row in (result.kind, "all"):
                counts[name][row][outcome] += 1
    print(f"{arguments.specs} specs from seed {arguments.first}, of which the oracle left out {left_out}")
    for name in CHECKS:
        print(f"\n{table(name.capitalize(), (*KINDS, 'all'), OUTCOMES, counts[name])}")
    return not all(meets_target(counts[name]["all"]) for name in CHECKS)


if __name__ == "__main__":
    sys.exit(main())
