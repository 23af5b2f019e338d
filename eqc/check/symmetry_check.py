"""One symmetry's check: which group elements to try on each case, and what the trials have found so far."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_

import numpy as np

from eqc.check.breaking import declared_break
from eqc.check.calls.breaks import without_breaks
from eqc.check.equivalence.segments import Segmenter
from eqc.check.findings import EXACT, UNDECIDED, Finding
from eqc.check.inputs.cases import Case
from eqc.check.instance import CheckedInstance
from eqc.check.representation import InconsistentError, action_warnings, action_within_domains
from eqc.check.trial import Trial
from eqc.diagnostics import Diagnostic, EqcError
from eqc.ir.claims import Symmetry
from eqc.ir.program import Program
from eqc.limits import CHECK_BUDGET, GENERATORS_BUDGET, SAMPLING_BUDGET, TOLERANCE
from eqc.samples.retry import UndefinedError
from eqc.symmetry import elements as el

MakeTrial = Callable[..., Trial]
"""Called as (symmetry, cut, before, action, number), like `Trial`."""

_GENERATORS_PER_CASE = 6
"""The first case gets every generator, and each later one this many."""
_CASES_FOR_ACTION = 3
"""On how many cases the declared action is tested for being a representation."""
_LATER_FAILURES = 12


@dataclass(frozen=True)
class Budgets:
    """The amounts of work after which no more cases are started, in the units of `eqc.limits`."""

    per_symmetry: float = SAMPLING_BUDGET
    optional_cases: float = SAMPLING_BUDGET
    """For the cases that are marked `optional`."""
    after_failure: float = SAMPLING_BUDGET / 5
    """For a symmetry that is known to fail, where more trials can only improve the diagnosis."""
    total: float = CHECK_BUDGET


@dataclass(frozen=True)
class Failure:
    """A trial in which one part of the model was not equivariant."""

    part: str
    finding: Finding
    trial: Trial
    case: Case


@dataclass(eq=False)
class SymmetryCheck:
    program: Program
    symmetry: Symmetry
    seed: int
    budgets: Budgets
    make_trial: MakeTrial
    found: dict[str, Finding] = field(default_factory=dict)
    """For each part of the model, the findings of all trials combined."""
    failures: dict[str, Failure] = field(default_factory=dict)
    """The first failure of each part."""
    later: list[Failure] = field(default_factory=list)
    """A few further failures of the circuit, which may be easier to explain."""
    inconsistent: Diagnostic | None = None
    """Why the declared action is not a representation of a group."""
    warnings: list[Diagnostic] = field(default_factory=list)
    error: EqcError | None = None
    """Raised by a sample that the model refuses. It is reported only if no other sample shows a violation."""
    samples: int = 0
    trials: int = 0
    work: float = 0.0
    moves_anything: bool = False

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng([self.seed, zlib.crc32(self.symmetry.name.encode())])
        self.cut = Segmenter(self.program, self.symmetry)
        self.breaking = declared_break(self.program, self.symmetry.name)
        self._intact = without_breaks(self.program, self.symmetry.name)

    @property
    def finding(self) -> Finding:
        return reduce(and_, self.found.values(), EXACT)

    def wants(self, case: Case) -> bool:
        """Whether there is a reason, and a budget, to try this case."""
        return self._wants_more and not (case.optional and self.work > self.budgets.optional_cases)

    @property
    def _wants_more(self) -> bool:
        budget = self.budgets.after_failure if self.failures else self.budgets.per_symmetry
        return not self.inconsistent and self.work < budget

    def try_case(self, case: Case, instance: CheckedInstance) -> None:
        try:
            if self.samples < _CASES_FOR_ACTION and not case.extreme:
                warnings = action_warnings(self.symmetry, self.program, case.sample)
                self.warnings += [warning for warning in warnings if warning not in self.warnings]
            for element in self._elements(case):
                if element.moves:
                    self._try_element(element, case, instance)
        except InconsistentError as error:
            self.inconsistent, self.found["action"] = error.diagnostic, Finding(False, 1.0, "witness")
        except UndefinedError as error:
            if not (case.degenerate or (case.extreme and error.overflow)):
                raise
        except EqcError as error:
            if not case.degenerate:
                self.error = self.error or error
                self._record("outputs", UNDECIDED)
        self.samples += 1

    def give_up(self) -> None:
        """There is no budget left. A symmetry that has not been tried at all is undecided."""
        if not self.samples:
            self._record("circuit", UNDECIDED)

    def _elements(self, case: Case) -> Iterator[el.GroupElement]:
        """The case's own elements, then generators, then random elements."""
        yield from (element for name, element in case.elements if name == self.symmetry.name)
        exact = case.degenerate and case.optional
        for generator in self._generators(case, exact):
            if self.failures and not self._wants_more:
                return
            if self.work > GENERATORS_BUDGET:
                self._record("circuit", UNDECIDED)
                return
            yield generator
        for k in range(1 if self.samples else 2):
            if self._wants_more or (k == 0 and not self.failures):
                improper = (self.samples + k) % 2 == 1
                yield el.random_element(self.symmetry, self.program, case.sample, self.rng, improper, exact)

    def _generators(self, case: Case, exact: bool) -> list[el.GroupElement]:
        generators = [g for g in el.generators(self.symmetry, case.sample) if g.moves]
        generators = [g for g in generators if not exact or el.is_exact(g)]
        if not self.samples:
            return generators
        # A random element of a connected group says all that its generators would.
        generators = [g for g in generators if not isinstance(g.moves[0], el.Translate | el.Rotate)]
        if len(generators) <= _GENERATORS_PER_CASE:
            return generators
        start = _GENERATORS_PER_CASE * self.samples
        return [generators[(start + k) % len(generators)] for k in range(_GENERATORS_PER_CASE)]

    def _try_element(self, element: el.GroupElement, case: Case, instance: CheckedInstance) -> None:
        action = action_within_domains(element, self.program, case.sample)
        if action is None:
            if not self.trials:
                self.found["action"] = UNDECIDED
            return
        if self.found.get("action") is UNDECIDED:
            del self.found["action"]
        trial = as_run = self.make_trial(self.symmetry, self.cut, instance, action, self.trials)
        if self._intact is not self.program:
            trial = as_run.on(replace(instance, program=self._intact))
        for part, finding in trial.findings().items():
            lost_in_rounding = case.extreme and finding.holds is None and trial.tolerance > TOLERANCE
            if not lost_in_rounding:
                self._record(part, finding)
            if finding.holds is False:
                self._keep(Failure(part, finding, trial, case))
        if self.breaking:
            self.breaking.measure(as_run)
        self.moves_anything |= trial.moves_anything
        self.trials += 1
        self.work += trial.work

    def _keep(self, failure: Failure) -> None:
        if failure.part not in self.failures:
            self.failures[failure.part] = failure
        elif failure.part == "circuit" and len(self.later) < _LATER_FAILURES:
            self.later.append(failure)

    def _record(self, part: str, finding: Finding) -> None:
        self.found[part] = self.found[part] & finding if part in self.found else finding
