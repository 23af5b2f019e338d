"""The checker's main loop: every symmetry on one case after another, for a spec or for an SDK's circuit."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController

from eqc.check.findings import in_order
from eqc.check.inputs.cases import Case
from eqc.check.instance import CheckedInstance
from eqc.check.report import Verdict
from eqc.check.symmetry_check import Budgets, MakeTrial, SymmetryCheck
from eqc.ir.claims import Symmetry
from eqc.ir.program import Program

MOST_SAMPLES = 200
"""How many of the user's samples are tried by default."""


@dataclass(frozen=True)
class Driver:
    program: Program
    cases: Sequence[Case]
    make_instance: Callable[[int], CheckedInstance]
    """Builds the model at case k. All symmetries share the instance, so it is simulated only once."""
    make_trial: MakeTrial
    budgets: Budgets
    seed: int

    def run(self, symmetries: Sequence[Symmetry], fail_fast: bool = False) -> list[SymmetryCheck]:
        """With `fail_fast`, a violated symmetry gets no more cases, and a model's error is raised at once."""
        checks = [
            SymmetryCheck(self.program, s, self.seed, self.budgets, self.make_trial) for s in symmetries
        ]
        for number, case in enumerate(self.cases):
            wanting = [check for check in checks if check.wants(case) and not (fail_fast and check.failures)]
            if not wanting:
                continue
            instance = self.make_instance(number)
            for check in wanting:
                if sum(each.work for each in checks) > self.budgets.total:
                    check.give_up()
                else:
                    check.try_case(case, instance)
                if fail_fast and check.error:
                    raise check.error
        return checks


def plain_verdict(check: SymmetryCheck) -> Verdict:
    """What was found, with no explanation."""
    found = in_order(check.found)
    return Verdict(check.symmetry.name, check.finding, found, check.samples, check.trials)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Cached by the number of imported modules: the search is slow, and only an import adds a library."""
    return ThreadpoolController()


@contextmanager
def numerical_settings() -> Iterator[None]:
    """One BLAS thread, which is fastest on small matrices, and no warnings: NaNs are looked for instead."""
    with _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield
