"""`check_function`: a verdict on every claim about a function that builds a circuit in an SDK."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eqc.check.driver import MOST_SAMPLES, Driver, numerical_settings, plain_verdict
from eqc.check.findings import UNDECIDED, in_order, short
from eqc.check.inputs import selection
from eqc.check.report import Report, Verdict
from eqc.check.sdk.trial import Build, CircuitFamily, SdkTrial
from eqc.check.symmetry_check import Budgets, Failure, SymmetryCheck
from eqc.check.vacuity import acts_on_nothing, warning
from eqc.diagnostics import Diagnostic
from eqc.ir.program import Program
from eqc.limits import SDK_BUDGET
from eqc.samples.encode import Sample

_BUDGETS = Budgets(per_symmetry=SDK_BUDGET, special_cases=SDK_BUDGET, total=np.inf)


def check_function(
    program: Program, build: Build, seed: int, samples: Sequence[Sample] | None, layer: bool | None
) -> Report:
    """`program` declares the inputs, qubits, weights and symmetries, and has no statements."""
    if samples is None:
        cases = selection.blind(program, seed).cases
    else:
        cases = selection.given(program, samples, MOST_SAMPLES, seed).cases
    family = CircuitFamily(program, build, cases, seed, layer)
    driver = Driver(program, cases, family.instance, SdkTrial, _BUDGETS, seed)
    with numerical_settings():
        checks = driver.run(list(program.symmetries.values()), fail_fast=True)
        verdicts = {check.symmetry.name: _verdict(check) for check in checks}
        conditions = ["as a layer, on every state" if family.is_layer else "from zeros"]
    if program.params:
        conditions.append("random weights")
    conditions.append("given samples" if samples else "random inputs")
    warnings = [found for check in checks for found in (*check.warnings, *acts_on_nothing(check))]
    warnings += [
        warning(f"symmetry '{name}' holds for the measured bits, but not for the state's phases")
        for name, verdict in verdicts.items()
        if verdict.holds and name in family.phases_differ
    ]
    return Report(program.name, seed, verdicts, tuple(warnings), tuple(conditions))


def _verdict(check: SymmetryCheck) -> Verdict:
    verdict = plain_verdict(check)
    if check.inconsistent:
        return replace(verdict, diagnostics=(check.inconsistent,))
    if failures := list(in_order(check.failures).values()):
        element = str(failures[0].trial.action.element)
        return replace(verdict, diagnostics=tuple(map(_diagnostic, failures)), element=element)
    undecided = f"symmetry '{verdict.name}' is undecided"
    if check.trials and not check.found:
        label = "of several circuits, only the combined results can be compared, and no input moves"
        return replace(verdict, finding=UNDECIDED, diagnostics=(Diagnostic(undecided, None, label),))
    return verdict if verdict.holds else replace(verdict, diagnostics=(Diagnostic(undecided),))


def _diagnostic(failure: Failure) -> Diagnostic:
    trial, found = failure.trial, failure.finding
    assert isinstance(trial, SdkTrial)
    subject, changed, help = "the circuit", "the state", ""
    if failure.part == "state" and trial.as_layer().holds:
        help = "if it is a layer, which acts on other states than zeros, pass layer=True"
    elif failure.part == "circuit" and not trial.before.family.layer:
        changed = "a random state"
        help = "it leaves zeros as they are, so it is judged as a layer; layer=False judges only its state"
    elif failure.part == "observables":
        subject, changed = "the measurement", "its results"
        help = "measure something invariant, or all that the group maps it to; or leave the measurement out"
    elif failure.part == "outputs":
        changed = "the results"
    size = f"{found.residual:.2g} (tolerance {short(found.tolerance)})"
    label = f"{trial.action.element} changes {changed} by {size}"
    return Diagnostic(f"{subject} breaks symmetry '{trial.symmetry.name}'", None, label, help)
