"""Checking a state that something other than a spec prepares: ψ(g·x) = U(g) ψ(x), up to a phase."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eqc.check import sampling
from eqc.check.examination import Examination
from eqc.check.findings import short
from eqc.check.instance import Instance, Weights
from eqc.check.report import Report, Verdict
from eqc.check.states import MOST_QUBITS
from eqc.check.undefined import UndefinedError
from eqc.check.vacuity import acts_on_nothing
from eqc.diagnostics import Diagnostic, EqcError
from eqc.ir import statements as st
from eqc.ir.decode import decode
from eqc.ir.expressions import integer
from eqc.ir.operations import Operation, PrepareOperation
from eqc.ir.program import Program
from eqc.ir.samples import Sample
from eqc.ir.tensor import Array

Prepare = Callable[[Weights, Mapping[str, Any], int], Array]
"""From weights, a sample as a user writes it, and the number of qubits, to the amplitudes."""

_MOST_SAMPLES = 50


@dataclass(frozen=True, eq=False)
class _Prepared(Instance):
    prepare: Prepare

    @cached_property
    def operations(self) -> tuple[list[Operation], list[Operation]]:
        if self.qubits > MOST_QUBITS:
            raise EqcError(f"the limit for a circuit from an SDK is {MOST_QUBITS} qubits, not {self.qubits}")
        amplitudes = self.prepare(self.weights, decode(self.program, self.sample), self.qubits)
        if not np.isfinite(amplitudes).all():
            help = "narrow the input's type, as in 'positive real' or 'real(-1, 1)'"
            error = UndefinedError(
                "the circuit's state is not finite for some of the declared inputs", help=help
            )
            error.overflow = False
            raise error
        (statement,) = self.program.state
        assert isinstance(statement, st.Prepare)
        return [PrepareOperation(statement, (), tuple(range(self.qubits)), amplitudes)], []


def check_prepared(program: Program, prepare: Prepare, seed: int, samples: Sequence[Sample] | None) -> Report:
    """`program` declares the inputs, qubits, weights and symmetries, and has no statements."""
    if any(symmetry.outputs_only for symmetry in program.symmetries.values()):
        raise EqcError("a circuit has no outputs, so a claim cannot be 'on outputs'")
    program = replace(program, state=(st.Prepare(integer(0), ()),))
    rng = np.random.default_rng(seed)
    if samples is None:
        cases = list(sampling.standard_cases(program, rng))
    else:
        cases = sampling.given_cases(program, samples, _MOST_SAMPLES, seed)
    examinations = [Examination(program, symmetry, seed) for symmetry in program.symmetries.values()]
    for number, case in enumerate(cases):
        instance = _Prepared(program, sampling.any_weights(program, rng, number), case.sample, prepare)
        for examination in examinations:
            if examination.wants_more and not examination.failures:
                examination.examine(case, instance)
            if examination.error:
                raise examination.error
    warnings = [found for e in examinations for found in (*e.warnings, *acts_on_nothing(e))]
    conditions = ("random weights",) * bool(program.params) + (
        "given samples" if samples else "random inputs",
    )
    verdicts = {examination.symmetry.name: _verdict(examination) for examination in examinations}
    return Report(program.name, seed, verdicts, tuple(warnings), conditions)


def _verdict(examination: Examination) -> Verdict:
    name, finding, failure = examination.symmetry.name, examination.finding, examination.failures.get("state")
    parts = {part: found for part, found in examination.found.items() if part in ("action", "state")}
    verdict = Verdict(name, finding, parts, examination.samples, examination.trials)
    if examination.inconsistent:
        return replace(verdict, diagnostics=(examination.inconsistent,))
    if failure:
        element, found = str(failure.trial.action.element), failure.finding
        label = f"{element} changes the state by {found.residual:.2g} (tolerance {short(found.tolerance)})"
        diagnostic = Diagnostic(f"the circuit breaks symmetry '{name}'", None, label)
        return replace(verdict, diagnostics=(diagnostic,), element=element)
    return (
        verdict
        if finding.holds
        else replace(verdict, diagnostics=(Diagnostic(f"symmetry '{name}' is undecided"),))
    )
