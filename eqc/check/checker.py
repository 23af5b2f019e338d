"""`check`: a verdict on every claim of a program. It chooses the cases and weights, and runs the driver."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from eqc.check.continuity import jumps_at_cutoffs
from eqc.check.driver import MOST_SAMPLES, Driver, numerical_settings, plain_verdict
from eqc.check.explain.verdicts import verdict
from eqc.check.inputs import selection
from eqc.check.inputs.cases import Place
from eqc.check.instance import CheckedInstance
from eqc.check.report import Report, Verdict
from eqc.check.residue import residue_clearer
from eqc.check.symmetry_check import Budgets, SymmetryCheck
from eqc.check.trial import Trial
from eqc.check.vacuity import Influence, acts_on_nothing
from eqc.diagnostics import Diagnostic, EqcError, warning
from eqc.ir.claims import Symmetry
from eqc.ir.program import Program
from eqc.limits import SAMPLING_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch, Sample
from eqc.samples.retry import DRAWS, Draw, any_weights, given_weights, until_defined
from eqc.samples.weights import Weights

_QUICK_SAMPLES = 48


def check(
    program: Program,
    *,
    seed: int = 0,
    samples: Sequence[Sample] | Batch | None = None,
    params: Mapping[str, Array] | None = None,
    limit: int | None = None,
    place: Place = "sample {}".format,
    name: str | None = None,
    command: str | None = None,
    quick: bool = False,
    explain: bool = True,
    simulate: bool = True,
    advise: bool = True,
) -> Report:
    r"""One verdict per symmetry. Raises EqcError if the spec is undefined somewhere in its domains.

    `samples` (dicts, or a batch) and `params` replace the random ones, and `limit` is how many samples to
    try. For messages, `place` names a sample by its position, and `command` reproduces the check.
    A `quick` check tries fewer samples, the most telling first, and gives no warnings.
    Without `explain`, a symmetry's check ends at its first violation, with no diagnosis or warning.
    Without `advise`, it warns only of a jump at a cutoff, and spares the search for what has no effect.
    Without `simulate`, the model is checked as if it were too wide to simulate.

    >>> from eqc.frontend.load import parse_spec
    >>> spec = "eqc: 1\nsets: {s: 2}\ninputs: {x: 'real[s]'}\nsymmetry: {swap: S(s)}\noutputs: {y: 'x[0]'}"
    >>> check(parse_spec(spec, "first.yaml").program).symmetries["swap"].holds
    False
    """
    if seed < 0:
        raise EqcError(f"a seed cannot be negative, but this one is {seed}")
    if limit is not None and limit < 1:
        raise EqcError(f"a check needs at least one sample, not {limit}")
    options = quick, explain, simulate, advise
    checker = partial(_Checker, program, seed, samples, limit, place, command, *options)
    draws = DRAWS if params is None else {"given": given_weights(program, params)}
    with numerical_settings():
        return until_defined(lambda kind, draw: checker(kind, draw).report(name or program.name), draws)


@dataclass(eq=False)
class _Checker:
    program: Program
    seed: int
    samples: Sequence[Sample] | Batch | None
    limit: int | None
    place: Place
    command: str | None
    quick: bool
    explain: bool
    simulate: bool
    advise: bool
    distribution: str
    """How the weights are drawn, in words: "" for the usual distribution, and "given" for the user's."""
    draw: Draw

    def weights(self, number: int) -> Weights:
        return self.draw(self.program, np.random.default_rng([self.seed, 1, number]), number)

    @cached_property
    def selected(self) -> selection.Selection:
        program, weights = self.program, self.weights(0)
        if self.samples is None:
            return selection.generated(program, weights, self.seed, self.distribution != "given")
        most = self.limit or (_QUICK_SAMPLES if self.quick else MOST_SAMPLES)
        return selection.from_samples(program, self.samples, most, self.seed, self.place, weights)

    @cached_property
    def budgets(self) -> Budgets:
        budgets = Budgets() if self.explain else Budgets(after_failure=0)
        if self.limit is not None:
            return replace(budgets, per_symmetry=np.inf, total=np.inf)
        if self.selected.varied and not self.quick:
            return replace(budgets, per_symmetry=10 * SAMPLING_BUDGET)
        return budgets

    def driver(self, tie: Callable[[Weights], Weights] = lambda weights: weights) -> Driver:
        def make_instance(number: int) -> CheckedInstance:
            case = self.selected.cases[number]
            # The search ran at the first draw of the weights, and its branches may depend on them.
            weights = tie({**self.weights(0 if case.searched else number), **case.weights})
            observer = residue_clearer() if case.degenerate else None
            return CheckedInstance(self.program, weights, case.sample, observer=observer)

        make_trial = partial(Trial, simulate=self.simulate)
        return Driver(self.program, self.selected.cases, make_instance, make_trial, self.budgets, self.seed)

    def report(self, name: str) -> Report:
        checks = self.driver().run(list(self.program.symmetries.values()))
        errors = [check.error for check in checks if check.error]
        if errors and not any(check.failures or check.inconsistent for check in checks):
            raise errors[0]
        verdicts = {check.symmetry.name: self._verdict(check) for check in checks}
        warnings = tuple(self._warnings(checks)) if self.explain and not self.quick else ()
        return Report(name, self.seed, verdicts, warnings, tuple(self._conditions(checks)))

    def _conditions(self, checks: Sequence[SymmetryCheck]) -> Iterator[str]:
        yield "given weights" if self.distribution == "given" else "random weights"
        if not self.program.inputs:
            return
        if (samples := self.samples) is None:
            yield "random inputs"
        else:
            tried = max((check.samples for check in checks), default=0)
            given = len(samples[SAMPLES] if isinstance(samples, Mapping) else samples)
            yield f"{tried:,} of {given:,} given samples"

    def _verdict(self, check: SymmetryCheck) -> Verdict:
        if check.failures and not self.explain:
            return plain_verdict(check)
        bounded = self.distribution == "given" or not self.program.params
        verify = partial(self._holds, check.symmetry)
        return verdict(check, verify, self.command, bounded, self.selected.out_of_reach)

    def _holds(self, symmetry: Symmetry, program: Program, tie: Callable[[Weights], Weights]) -> bool:
        """Whether a repair works: an edited program, or weights tied to each other."""
        # An edited program has other branches and ties, so it needs cases of its own.
        checker = self if program is self.program else replace(self, program=program)
        try:
            (check,) = checker.driver(tie).run([symmetry], fail_fast=True)
        except EqcError:
            return False
        return bool(check.finding.holds)

    def _warnings(self, checks: Sequence[SymmetryCheck]) -> Iterator[Diagnostic]:
        yield from jumps_at_cutoffs(self.program, self.selected.cases, self.weights)
        if not self.advise:
            return
        if not checks:
            yield warning("the spec claims no symmetry, so there is nothing to check")
        if self.distribution not in ("", "given"):
            yield warning(
                f"the spec is undefined for some weights, so it was checked with weights {self.distribution}"
            )
        for check in checks:
            yield from check.warnings
            yield from acts_on_nothing(check)
            yield from self._too_few_cases(check)
        yield from self.selected.warnings
        # The effect of a weight is a property of the spec, not of one run.
        checker = replace(self, draw=any_weights) if self.distribution == "given" else self
        influence = Influence(self.program, self.selected.cases, checker.weights, self.seed)
        yield from influence.warnings(simulate=not self.selected.warnings)
        yield from influence.chirality([c.symmetry for c in checks if c.finding.holds and not c.breaking])

    def _too_few_cases(self, check: SymmetryCheck) -> Iterator[Diagnostic]:
        symmetry, tried, wanted = check.symmetry, check.samples, self.selected.needed
        if check.finding.holds and self.samples is None and self.selected.varied and tried < wanted:
            title = f"symmetry '{symmetry.name}' was checked on fewer samples than usual"
            label = f"the model is so large that {tried} of the {wanted} kinds of sample were tried"
            yield warning(title, symmetry.span, label)
