"""Checking a circuit that something other than a spec builds, case by case."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from eqc.check.findings import UNDECIDED, in_order, short
from eqc.check.inputs import sampling
from eqc.check.inputs.degenerate import blind_cases
from eqc.check.report import Report, Verdict
from eqc.check.sdk.trial import Function, Prepare, PreparedTrial
from eqc.check.symmetry_check import Failure, SymmetryCheck
from eqc.check.vacuity import acts_on_nothing, warning
from eqc.diagnostics import Diagnostic, EqcError
from eqc.ir.program import Program
from eqc.limits import SDK_BUDGET
from eqc.samples.encode import Sample

_MOST_SAMPLES = 200


def check_prepared(
    program: Program, prepare: Prepare, seed: int, samples: Sequence[Sample] | None, layer: bool | None
) -> Report:
    """`program` declares the inputs, qubits, weights and symmetries, and has no statements."""
    if any(symmetry.outputs_only for symmetry in program.symmetries.values()):
        raise EqcError("a circuit has no outputs, so a claim cannot be 'on outputs'")
    if samples is None:
        cases = blind_cases(program, np.random.default_rng(seed))
    else:
        cases = sampling.given_cases(program, samples, _MOST_SAMPLES, seed)
    function = Function(program, prepare, cases, seed, layer)
    examinations = [
        SymmetryCheck(program, s, seed, SDK_BUDGET, kind=PreparedTrial) for s in program.symmetries.values()
    ]
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        for number, case in enumerate(cases):
            instance = function.at(number)
            for examination in examinations:
                if examination.wants_more and not examination.failures:
                    examination.examine(case, instance)
                if examination.error:
                    raise examination.error
        verdicts = {examination.symmetry.name: _verdict(examination) for examination in examinations}
        conditions = (
            "as a layer, on every state" if function.is_layer else "from zeros",
            *("random weights",) * bool(program.params),
            "given samples" if samples else "random inputs",
        )
    warnings = [found for e in examinations for found in (*e.warnings, *acts_on_nothing(e))]
    warnings += [
        warning(f"symmetry '{name}' holds for the measured bits, but not for the state's phases")
        for name, verdict in verdicts.items()
        if verdict.holds and name in function.phases_differ
    ]
    return Report(program.name, seed, verdicts, tuple(warnings), conditions)


def _verdict(examination: SymmetryCheck) -> Verdict:
    name = examination.symmetry.name
    verdict = Verdict(
        name, examination.finding, in_order(examination.found), examination.samples, examination.trials
    )
    if examination.inconsistent:
        return replace(verdict, diagnostics=(examination.inconsistent,))
    if failures := list(in_order(examination.failures).values()):
        element = str(failures[0].trial.action.element)
        return replace(verdict, diagnostics=tuple(map(_diagnostic, failures)), element=element)
    if examination.trials and not examination.found:
        label = "of several circuits, only the combined results can be compared, and no input moves"
        return replace(
            verdict,
            finding=UNDECIDED,
            diagnostics=(Diagnostic(f"symmetry '{name}' is undecided", None, label),),
        )
    return (
        verdict
        if verdict.holds
        else replace(verdict, diagnostics=(Diagnostic(f"symmetry '{name}' is undecided"),))
    )


def _diagnostic(failure: Failure) -> Diagnostic:
    trial, found = failure.trial, failure.finding
    assert isinstance(trial, PreparedTrial)
    subject, changed, help = "the circuit", "the state", ""
    if failure.part == "state" and trial.as_layer().holds:
        help = "if it is a layer, which acts on other states than zeros, pass layer=True"
    elif failure.part == "circuit" and not trial.before.function.layer:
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
