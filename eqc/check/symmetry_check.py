"""Trying one symmetry on one sample after another, within a budget that does not depend on the clock."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import and_

import numpy as np

from eqc.check.breaking import declared_break
from eqc.check.equivalence.segments import Cutter
from eqc.check.explain.undefined import UndefinedError
from eqc.check.findings import EXACT, UNDECIDED, Finding
from eqc.check.inputs.sampling import Case
from eqc.check.instance import Instance
from eqc.check.representation import InconsistentError, action_warnings, action_within_domains
from eqc.check.trial import Trial
from eqc.diagnostics import Diagnostic, EqcError
from eqc.ir.claims import Symmetry
from eqc.ir.program import Program
from eqc.limits import GENERATORS_BUDGET, SAMPLING_BUDGET, TOLERANCE
from eqc.symmetry import elements as el

_GENERATORS_AGAIN = 6
_CHECKED_ACTIONS = 3
_LATER_FAILURES = 12


@dataclass(frozen=True)
class Failure:
    part: str
    finding: Finding
    trial: Trial
    case: Case


@dataclass(eq=False)
class SymmetryCheck:
    program: Program
    symmetry: Symmetry
    seed: int
    budget: float = SAMPLING_BUDGET
    kind: Callable[..., Trial] = Trial
    found: dict[str, Finding] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    """The first for each part."""
    later: list[Failure] = field(default_factory=list)
    """A few more in the circuit, which may show its fault more plainly."""
    inconsistent: Diagnostic | None = None
    warnings: list[Diagnostic] = field(default_factory=list)
    error: EqcError | None = None
    """A sample that the model refuses. A violation on another sample is the better news to give."""
    samples: int = 0
    trials: int = 0
    work: float = 0.0
    moves_anything: bool = False

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng([self.seed, zlib.crc32(self.symmetry.name.encode())])
        self.cut = Cutter(self.program, self.symmetry)
        self.breaking = declared_break(self.program, self.symmetry.name)

    @property
    def finding(self) -> Finding:
        return reduce(and_, self.found.values(), EXACT)

    @property
    def wants_more(self) -> bool:
        return not self.inconsistent and self.work <= (SAMPLING_BUDGET / 5 if self.failures else self.budget)

    def examine(self, case: Case, instance: Instance) -> None:
        try:
            if self.samples < _CHECKED_ACTIONS and not case.extreme:
                self.warnings += [
                    w
                    for w in action_warnings(self.symmetry, self.program, case.sample)
                    if w not in self.warnings
                ]
            for element in self._elements(case):
                self._try(element, case, instance)
        except InconsistentError as error:
            self.inconsistent, self.found["action"] = error.diagnostic, Finding(False, 1.0, "witness")
        except UndefinedError as error:
            if not (case.degenerate or (case.extreme and error.overflow)):
                raise
        except EqcError as error:
            if not case.degenerate:
                self.error = self.error or error
                self._note("outputs", UNDECIDED)
        self.samples += 1

    def give_up(self) -> None:
        """There is no budget left. What has not been tried at all is undecided."""
        if not self.samples:
            self._note("circuit", UNDECIDED)

    def _elements(self, case: Case) -> Iterator[el.GroupElement]:
        yield from (element for name, element in case.elements if name == self.symmetry.name)
        exact = case.degenerate and case.special
        generators = [g for g in el.generators(self.symmetry, case.sample) if g.moves]
        generators = [g for g in generators if not exact or el.is_exact(g)]
        if self.samples:
            # A random element of a connected group says all that its generators would.
            generators = [g for g in generators if not isinstance(g.moves[0], el.Translate | el.Rotate)]
            start = _GENERATORS_AGAIN * self.samples if len(generators) > _GENERATORS_AGAIN else 0
            generators = [
                generators[(start + k) % len(generators)] for k in range(len(generators[:_GENERATORS_AGAIN]))
            ]
        for generator in generators:
            if self.failures and not self.wants_more:
                return
            if self.work > GENERATORS_BUDGET:
                self._note("circuit", UNDECIDED)
                return
            yield generator
        for k in range(1 if self.samples else 2):
            if self.wants_more or not (k or self.failures):
                yield el.random_element(
                    self.symmetry, self.program, case.sample, self.rng, (self.samples + k) % 2 == 1, exact
                )

    def _try(self, element: el.GroupElement, case: Case, instance: Instance) -> None:
        action = action_within_domains(element, self.program, case.sample) if element.moves else None
        if action is None:
            if element.moves and not self.trials:
                self.found["action"] = UNDECIDED
            return
        if self.found.get("action") is UNDECIDED:
            del self.found["action"]
        trial = self.kind(self.symmetry, self.cut, instance, action, self.trials)
        for part, finding in trial.findings().items():
            too_coarse = case.extreme and finding.holds is None and trial.tolerance > TOLERANCE
            if not too_coarse:
                self._note(part, finding)
            if finding.holds is False:
                self._keep(Failure(part, finding, trial, case))
        if self.breaking:
            self.breaking.measure(trial)
        self.moves_anything |= trial.moves_anything
        self.trials, self.work = self.trials + 1, self.work + trial.work

    def _keep(self, failure: Failure) -> None:
        if failure.part not in self.failures:
            self.failures[failure.part] = failure
        elif failure.part == "circuit" and len(self.later) < _LATER_FAILURES:
            self.later.append(failure)

    def _note(self, part: str, finding: Finding) -> None:
        self.found[part] = self.found[part] & finding if part in self.found else finding
