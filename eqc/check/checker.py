"""`check`: every claim of a program, on random or given samples and weights."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from threadpoolctl import threadpool_limits

from eqc.check.explain.undefined import UndefinedError
from eqc.check.explain.verdicts import verdict
from eqc.check.inputs import degenerate, sampling
from eqc.check.inputs.branch_distances import deciding_weights
from eqc.check.inputs.branches import Search
from eqc.check.inputs.coverage import Coverage
from eqc.check.inputs.notable import notable
from eqc.check.inputs.sampling import Case, Draw
from eqc.check.instance import Instance, Weights
from eqc.check.report import Report
from eqc.check.residue import cleared
from eqc.check.symmetry_check import SymmetryCheck
from eqc.check.vacuity import Influence, acts_on_nothing, warning
from eqc.diagnostics import Diagnostic, EqcError
from eqc.interpret.tensor import Array
from eqc.ir.claims import Symmetry
from eqc.ir.program import Input, Program
from eqc.limits import CHECK_BUDGET, SAMPLING_BUDGET
from eqc.samples.encode import SAMPLES, Batch, Sample
from eqc.samples.weights import initial_weights

MOST_SAMPLES = 200
"""How many of the user's samples are tried, unless `limit` says otherwise."""

_QUICK_SAMPLES = 48
_TIED, _DISCRETE, _SEARCHED_FIRST = 3, 64, 48


def check(
    program: Program,
    *,
    seed: int = 0,
    samples: Sequence[Sample] | Batch | None = None,
    params: Mapping[str, Array] | None = None,
    limit: int | None = None,
    place: sampling.Place = "sample {}".format,
    name: str | None = None,
    command: str | None = None,
    quick: bool = False,
) -> Report:
    """One verdict per symmetry. Raises EqcError if the spec is undefined somewhere in its domains.

    `samples` (dicts, or a batch) and `params` replace the random ones. For messages, `place` names a
    sample by its position, and `command` reproduces the check. A `quick` one tries fewer samples,
    the most telling first, and gives no warnings.
    """
    if seed < 0:
        raise EqcError(f"a seed cannot be negative, but this one is {seed}")
    most = limit or (_QUICK_SAMPLES if quick else MOST_SAMPLES)
    given = None if samples is None else partial(sampling.given_cases, program, samples, most, seed, place)
    draws = sampling.DRAWS if params is None else {"given": sampling.given_weights(program, params)}
    failed: list[UndefinedError] = []
    for kind, draw in draws.items():
        checker = _Checker(program, seed, draw, given, unlimited=limit is not None, quick=quick)
        try:
            # Threads only get in each other's way on matrices this small.
            with threadpool_limits(1, "blas"):
                return checker.report(name or program.name, command, kind, _sample_count(samples))
        except UndefinedError as error:
            failed.append(error)
            if not error.involves_weights:
                break
    raise failed[0 if failed[-1].involves_weights else -1]


def _sample_count(samples: Sequence[Sample] | Batch | None) -> int:
    return len(samples[SAMPLES] if isinstance(samples, Mapping) else samples or ())


@dataclass(eq=False)
class _Checker:
    program: Program
    seed: int
    draw: Draw
    given: Callable[[Callable[[Batch], Mapping[int, Case]]], list[Case]] | None
    unlimited: bool
    quick: bool

    def weights(self, number: int) -> Weights:
        return self.draw(self.program, np.random.default_rng([self.seed, 1, number]), number)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.program, self.weights(0), np.random.default_rng([self.seed, 2]))

    @cached_property
    def cases(self) -> list[Case]:
        if self.given is not None:
            return self.given(partial(notable, self.coverage))
        rng = np.random.default_rng([self.seed, 4])
        standard = list(sampling.standard_cases(self.program, rng))
        searched = Search(self.coverage).run(standard)
        return [
            standard[0],
            *searched[:_SEARCHED_FIRST],
            *standard[1:],
            *self._at_initial_weights(standard),
            *searched[_SEARCHED_FIRST:],
            *degenerate.special_cases(self.program, standard, rng, self._tied, _DISCRETE),
        ]

    @property
    def _tied(self) -> int:
        """The standard graphs already repeat their labels."""
        reals = any(map(sampling.is_real, sampling.declared_inputs(self.program)))
        return _TIED if reals or not self.program.graphs else 0

    def _at_initial_weights(self, cases: Sequence[Case]) -> list[Case]:
        deciding = deciding_weights(self.program) if self.draw in sampling.DRAWS.values() else None
        if not deciding:
            return []
        start = {
            name: table
            for name, table in initial_weights(self.program, self.seed).items()
            if name in deciding
        }
        return [replace(case, weights=start, degenerate=True) for case in cases]

    @cached_property
    def needed(self) -> int:
        return sum(not case.special for case in self.cases)

    @cached_property
    def all_cases_count(self) -> bool:
        """Whether the cases differ in kind, so that one may show what the others cannot."""
        discrete = any(not isinstance(given, Input) or given.values for given in self.program.inputs.values())
        return discrete or self.given is not None or self.needed > len(sampling.SCALES)

    def examine(
        self,
        program: Program,
        symmetries: Sequence[Symmetry],
        tied: Callable[[Weights], Weights] = lambda w: w,
        until_failure: bool = False,
    ) -> list[SymmetryCheck]:
        thorough = self.all_cases_count and not self.quick
        budget = np.inf if self.unlimited else 10 * SAMPLING_BUDGET if thorough else SAMPLING_BUDGET
        examinations = [SymmetryCheck(program, symmetry, self.seed, budget) for symmetry in symmetries]
        spent = 0.0
        for number, case in enumerate(self.cases):
            # A branch was found at the first weights, and may depend on them.
            weights = tied({**self.weights(0 if case.searched else number), **case.weights})
            instance = Instance(program, weights, case.sample, settle=cleared if case.degenerate else None)
            for examination in examinations:
                if spent > CHECK_BUDGET and not self.unlimited:
                    examination.give_up()
                elif examination.wants_more and not (case.special and examination.work > SAMPLING_BUDGET):
                    spent -= examination.work
                    examination.examine(case, instance)
                    spent += examination.work
            if until_failure and any(examination.failures for examination in examinations):
                break
        return examinations

    def report(self, name: str, command: str | None, weights: str, supplied: int) -> Report:
        with np.errstate(all="ignore"):
            examinations = self.examine(self.program, list(self.program.symmetries.values()))
            if not any(examination.failures or examination.inconsistent for examination in examinations):
                for error in filter(None, (examination.error for examination in examinations)):
                    raise error
            bounded = weights == "given" or not self.program.params
            verdicts = {
                e.symmetry.name: verdict(e, self._verifier(e.symmetry), command, bounded)
                for e in examinations
            }
            warnings = () if self.quick else tuple(self._warnings(examinations, weights))
        tried = max((examination.samples for examination in examinations), default=0)
        samples = f"{tried:,} of {supplied:,} given samples" if supplied else "random inputs"
        conditions = "given weights" if weights == "given" else "random weights", samples
        return Report(name, self.seed, verdicts, warnings, conditions[: 2 if self.program.inputs else 1])

    def _verifier(self, symmetry: Symmetry) -> Callable[[Program, Callable[[Weights], Weights]], bool]:
        def verify(program: Program, tied: Callable[[Weights], Weights]) -> bool:
            try:
                # Another key has other ties, which only its own search finds.
                checker = self if program is self.program else replace(self, program=program)
                (examination,) = checker.examine(program, [symmetry], tied, until_failure=True)
            except EqcError:
                return False
            return bool(examination.finding.holds)

        return verify

    def _warnings(self, examinations: Sequence[SymmetryCheck], weights: str) -> Iterator[Diagnostic]:
        if not examinations:
            yield warning("the spec claims no symmetry, so there is nothing to check")
        if weights not in ("", "given"):
            yield warning(f"the spec is undefined for some weights, so it was checked with weights {weights}")
        for examination in examinations:
            yield from examination.warnings
            yield from _about(examination, self.needed if self.all_cases_count and self.given is None else 0)
        unreached = list(self.coverage.unreached()) if self.given is None else []
        for span, outcome in unreached:
            label = f"no sample made this {outcome}"
            yield warning(
                "a branch was never checked", span, label, "if your data takes it, pass that with --data"
            )
        # The effect of a weight is a property of the spec, not of one run.
        checker = replace(self, draw=sampling.any_weights) if weights == "given" else self
        influence = Influence(self.program, self.cases, checker.weights, self.seed)
        yield from influence.warnings(simulate=not unreached)
        yield from influence.chirality(
            [e.symmetry for e in examinations if e.finding.holds and not e.breaking]
        )


def _about(examination: SymmetryCheck, wanted: int) -> Iterator[Diagnostic]:
    name, span, holds = examination.symmetry.name, examination.symmetry.span, examination.finding.holds
    yield from acts_on_nothing(examination)
    if holds and examination.samples < wanted:
        label = f"the model is so large that {examination.samples} of the {wanted} kinds of sample were tried"
        yield warning(f"symmetry '{name}' was checked on fewer samples than usual", span, label)
