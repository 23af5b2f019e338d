"""From what the check of one symmetry found to its verdict, with the diagnoses that matter and a repair."""

from collections.abc import Sequence
from dataclasses import replace

from eqc.check.driver import plain_verdict
from eqc.check.explain.diagnosis import diagnose
from eqc.check.explain.ordering import propose_ordering
from eqc.check.explain.repairs import Verify
from eqc.check.explain.tying import TieSearch
from eqc.check.findings import UNDECIDED, Finding, in_order
from eqc.check.inputs.out_of_reach import OutOfReach
from eqc.check.report import Verdict
from eqc.check.symmetry_check import SymmetryCheck
from eqc.circuit.statevector import MOST_QUBITS
from eqc.diagnostics import Diagnostic
from eqc.limits import CHECKED_GATES


def verdict(
    check: SymmetryCheck,
    verify: Verify,
    command: str | None,
    bounded: bool,
    out_of_reach: Sequence[OutOfReach],
) -> Verdict:
    """`bounded` says whether the weights are the ones that the bound of a `breaks` is meant for."""
    found = replace(plain_verdict(check), breaking=check.breaking)
    if check.inconsistent:
        found = replace(found, diagnostics=(check.inconsistent,))
    elif check.failures:
        found = _diagnosed(found, check, verify)
    elif found.holds is None:
        found = replace(found, diagnostics=(check.error.diagnostic if check.error else _undecided(check),))
    else:
        found = _against_bound(found) if bounded else found
        found = _on_large_graphs(found, out_of_reach, verify) if found.holds else found
    if found.holds is False and command:
        first = found.diagnostics[0]
        first = replace(first, notes=(*first.notes, f"reproduce with `{command}`"))
        found = replace(found, diagnostics=(first, *found.diagnostics[1:]))
    return found


def _on_large_graphs(found: Verdict, out_of_reach: Sequence[OutOfReach], verify: Verify) -> Verdict:
    for branch in out_of_reach:
        if not verify(branch.stand_in, lambda weights: weights):
            diagnostic = Diagnostic(
                f"symmetry '{found.name}' is undecided",
                branch.span,
                "this changes only on graphs too large to try, and it fails with a lower threshold",
                "lower the threshold to see the fault",
            )
            return replace(found, finding=UNDECIDED, diagnostics=(diagnostic,))
    return found


def _diagnosed(found: Verdict, check: SymmetryCheck, verify: Verify) -> Verdict:
    failures = list(in_order(check.failures).values())
    # Wrong outputs follow from any other fault, and a wrong state from a wrong encoding in it.
    primary = [failure for failure in failures if failure.part != "outputs"] or failures
    diagnoses = [diagnose(failure) for failure in primary]
    if (fault := diagnoses[0].fault) and fault.out_of_order:
        proposed = propose_ordering(failures, fault, verify)
    else:
        proposed = TieSearch(failures, verify).repair()
    if not proposed and primary[0].part == "circuit" and diagnoses[0].blames_order:
        # A wrong gate can look like a wrong order. If no sorting helps, prefer a failure that blames a gate.
        retried = ((failure, diagnose(failure)) for failure in check.later)
        plainer = (pair for pair in retried if not pair[1].blames_order)
        primary[0], diagnoses[0] = next(plainer, (primary[0], diagnoses[0]))
    by_place = {diagnosis.diagnostic.span: diagnosis.diagnostic for diagnosis in diagnoses}
    first, *others = by_place.values()
    diagnostics = (replace(first, help=proposed.text) if proposed else first, *others)
    element = str(primary[0].trial.action.element)
    return replace(found, diagnostics=diagnostics, element=element, repair=proposed)


def _undecided(check: SymmetryCheck) -> Diagnostic:
    parts = [part for part, finding in in_order(check.found).items() if finding.holds is None]
    if parts[0] == "action":
        label, help = "its flow leaves the inputs' domains at once", "widen the inputs' types"
    elif check.found[parts[0]].tolerance > UNDECIDED.tolerance:
        label, help = "the angles are so large that rounding hides any fault", "scale the angles down"
    else:
        label = f"there is no proof and no counterexample for the {parts[0]}"
        help = (
            f"check a smaller instance, with --set: up to {MOST_QUBITS} qubits are simulated, "
            f"and up to {CHECKED_GATES:,} gates are compared one by one"
        )
        if parts[0] == "observables":
            help += "; a readout may also be too small to show a fault"
    return Diagnostic(f"symmetry '{check.symmetry.name}' is undecided", check.symmetry.span, label, help)


def _against_bound(found: Verdict) -> Verdict:
    breaking = found.breaking
    if breaking is None or breaking.tightest is None or breaking.bound is None:
        return found
    size, bound, span = breaking.size, breaking.bound, breaking.tightest.span
    if size is None:
        title = f"the break of '{found.name}' is too large to measure against its bound"
        return replace(found, finding=UNDECIDED, diagnostics=(Diagnostic(title, span),))
    if size <= max(bound, found.finding.tolerance):
        return found
    title = f"the deliberate break of symmetry '{found.name}' exceeds its bound"
    exceeded = Diagnostic(title, span, f"it comes to {size:.2g} (bound {bound:g})")
    return replace(found, finding=Finding(False, size, "simulation", bound), diagnostics=(exceeded,))
