"""`check_function`: a verdict on every claim about a circuit that is built in an SDK."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from eqc.check.driver import Driver, numerical_settings, plain_verdict
from eqc.check.findings import UNDECIDED, in_order, short
from eqc.check.inputs.cases import Case
from eqc.check.report import Report, Verdict
from eqc.check.sdk import ties
from eqc.check.sdk.blame import FaultyGate, GateLocaliser
from eqc.check.sdk.instance import CircuitFamily, Read, SdkInstance
from eqc.check.sdk.trial import SdkTrial
from eqc.check.sdk.vacuity import empty_passes
from eqc.check.sdk.weights import WeightTables
from eqc.check.symmetry_check import Budgets, Failure, SymmetryCheck
from eqc.check.vacuity import acts_on_nothing
from eqc.circuit.statevector import MOST_QUBITS
from eqc.diagnostics import Diagnostic, EqcError, Span, warning
from eqc.ir.claims import Symmetry
from eqc.ir.program import Program
from eqc.limits import SDK_BUDGET
from eqc.samples.retry import Draw, until_defined
from eqc.samples.weights import Weights

_BUDGETS = Budgets(per_symmetry=SDK_BUDGET, optional_cases=SDK_BUDGET, after_failure=0, total=float("inf"))
_SUBJECTS = {"state": "the state", "circuit": "the circuit", "observables": "the measurement"}


def check_function(
    program: Program,
    read: Read,
    weights: WeightTables,
    cases: Sequence[Case],
    *,
    given: int,
    seed: int,
    layer: bool | None,
    home: Span | None,
) -> Report:
    """`program` has the claims, `given` counts the user's samples, and `home` is the circuit's place."""

    def report(distribution: str, draw: Draw) -> Report:
        family = CircuitFamily(program, read, cases, seed, draw, layer)
        return _Checker(family, weights, home).report(distribution, given)

    with numerical_settings():
        return until_defined(report)


@dataclass(frozen=True)
class _Checker:
    family: CircuitFamily
    weights: WeightTables
    home: Span | None

    def _run(
        self, symmetries: Sequence[Symmetry], instance: Callable[[int], SdkInstance]
    ) -> list[SymmetryCheck]:
        family = self.family
        driver = Driver(family.program, family.cases, instance, SdkTrial, _BUDGETS, family.seed)
        return driver.run(symmetries, fail_fast=True)

    def report(self, distribution: str, given: int) -> Report:
        family, program = self.family, self.family.program
        claims = list(program.symmetries.values())
        if any(claim.outputs_only for claim in claims) and not family.instance(0).read.readouts:
            help = "measure something in the circuit, or pass observables=..."
            raise EqcError(
                "the circuit has no outputs, so a claim cannot be 'on outputs'", self.home, help=help
            )
        checks = self._run(claims, family.instance)
        warnings = tuple(self._warnings(checks, given))
        verdicts = {check.symmetry.name: self._verdict(check) for check in checks}
        conditions = ["as a layer, on every state" if family.is_layer else "from zeros"]
        conditions += [f"random weights {distribution}".strip()] if program.params else []
        tried = max(check.samples for check in checks)
        conditions.append(f"{tried:,} of {given:,} given samples" if given else "random inputs")
        return Report(program.name, family.seed, verdicts, warnings, tuple(conditions))

    def _warnings(self, checks: Sequence[SymmetryCheck], given: int) -> Iterator[Diagnostic]:
        family = self.family
        usual = 0 if given or not family.program.inputs else sum(not case.optional for case in family.cases)
        for check in checks:
            yield from (*check.warnings, *acts_on_nothing(check))
            name, tried = check.symmetry.name, check.samples
            if check.finding.holds and name in family.phases_differ:
                yield warning(
                    f"symmetry '{name}' holds for the measured bits, but not for the state's phases"
                )
            if check.finding.holds and tried < usual:
                label = f"the circuit is so large that {tried} of the {usual} kinds of sample were tried"
                yield warning(f"symmetry '{name}' was checked on fewer samples than usual", self.home, label)
        if any(check.finding.holds for check in checks):
            yield from empty_passes(family, self.weights.tables, self.home)

    def _verdict(self, check: SymmetryCheck) -> Verdict:
        verdict = plain_verdict(check)
        if check.inconsistent:
            return replace(verdict, diagnostics=(check.inconsistent,))
        if check.failures:
            return self._diagnosed(verdict, check)
        undecided = f"symmetry '{verdict.name}' is undecided"
        if check.trials and not check.found:
            label = "of several circuits, only the combined results can be compared, and no input moves"
            return replace(verdict, finding=UNDECIDED, diagnostics=(Diagnostic(undecided, self.home, label),))
        if verdict.holds:
            return verdict
        part = next(part for part, finding in verdict.parts.items() if finding.holds is None)
        label = f"there is no proof and no counterexample for the {part}"
        help = f"check a smaller instance: up to {MOST_QUBITS} qubits are simulated, or half that if mixed"
        return replace(verdict, diagnostics=(Diagnostic(undecided, self.home, label, help),))

    def _diagnosed(self, verdict: Verdict, check: SymmetryCheck) -> Verdict:
        failures = in_order(check.failures)
        # Wrong outputs follow from any other fault, and a circuit is not judged from a wrong state.
        gates = [failures[part] for part in ("state", "circuit") if part in failures][:1]
        primary = gates + [failures[part] for part in failures if part == "observables"]
        first, *others = map(self._diagnostic, primary or failures.values())
        trial = _trial((primary or [*failures.values()])[0])
        names = self.weights.entries(trial.before.weights)
        repair = ties.repair(trial, names, partial(self._recheck, check.symmetry))
        diagnostics = (replace(first, help=repair.text) if repair else first, *others)
        return replace(verdict, diagnostics=diagnostics, element=str(trial.action.element), repair=repair)

    def _recheck(self, symmetry: Symmetry, tie: Callable[[Weights], Weights]) -> SdkTrial | bool:
        def tied(number: int) -> SdkInstance:
            instance = self.family.instance(number)
            return replace(instance, weights=tie(instance.weights))

        try:
            (check,) = self._run([symmetry], tied)
        except EqcError:
            return False
        return _trial(next(iter(check.failures.values()))) if check.failures else bool(check.finding.holds)

    def _diagnostic(self, failure: Failure) -> Diagnostic:
        trial, found, part = _trial(failure), failure.finding, failure.part
        title = f"{_SUBJECTS.get(part, 'an output')} breaks symmetry '{trial.symmetry.name}'"
        changed = {"observables": "its results", "outputs": "the results"}.get(part, "the state")
        changed = "a random state" if part == "circuit" and trial.is_layer else changed
        size = f"{found.residual:.2g} (tolerance {short(found.tolerance)})"
        place = (f"this is at {failure.case.place}",) if failure.case.place else ()
        base = Diagnostic(
            title, self.home, f"{trial.action.element} changes {changed} by {size}", notes=place
        )
        if part == "outputs":
            parts = {} if trial.before.reading.circuits[1:] else trial.structure()
            part = next((name for name, finding in parts.items() if finding.holds is False), part)
        if part in ("state", "circuit"):
            return _at_gate(base, trial, part)
        read = (
            trial.before.read
            if trial.before.read.readouts or trial.before.read.collapsed
            else trial.after.read
        )
        help = "measure something invariant, or all that the group maps it to; or leave the measurement out"
        readout = trial.faulty_readout() or read.collapsed
        span = readout.origin.span if readout else self.home
        return replace(base, span=span, help=help if part == "observables" else "")


def _trial(failure: Failure) -> SdkTrial:
    assert isinstance(failure.trial, SdkTrial)
    return failure.trial


def _faulty_gate(trial: SdkTrial, part: str) -> FaultyGate | None:
    first, second = trial.circuits
    circuit = GateLocaliser(trial, "circuit", from_zeros=False, pure=trial.is_pure)
    circuit.segments = trial.cut(first.rest, second.rest)
    from_zeros = not trial.is_layer and not (part == "circuit" and trial.state_says_nothing)
    if (trial.is_pure and circuit.skip_preparation()) if from_zeros else part == "circuit":
        return circuit.faulty_gate()
    state = GateLocaliser(trial, "state", from_zeros=True)
    state.segments = trial.cut(first.state, second.state)
    return state.faulty_gate()


def _at_gate(base: Diagnostic, trial: SdkTrial, part: str) -> Diagnostic:
    help, read = "", trial.before.instructions | trial.after.instructions
    if trial.is_layer and not trial.before.family.layer:
        help = "it leaves zeros as they are, so it is judged as a layer; layer=False judges only its state"
    elif not trial.is_layer and part == "state" and trial.as_layer().holds:
        help = "if it is a layer, which acts on other states than zeros, pass layer=True"
    fault = _faulty_gate(trial, part)
    if fault is None or fault.op.source not in read:
        return replace(
            base, help=help or "|0⟩ is not invariant here: prepare every wire that the symmetry turns"
        )
    gate = read[fault.op.source]
    notes = [f"in the call of '{call.function}' at {call.span}" for call in reversed(gate.origin.calls)]
    wires = [wire for wire in gate.wires if wire < trial.before.qubits]
    notes.append(
        f"the gate is {gate.name} on {'wires' if wires[1:] else 'wire'} {', '.join(map(str, wires))}"
    )
    if fault.out_of_order:
        notes.append("these gates do not commute, so their order matters, and the symmetry changes it")
    if others := [str(op.source.statement.span) for op in fault.others]:
        notes.append(f"gates at {', '.join(others)} are not equivariant alone either")
    notes += filter(None, [gate.origin.note])
    return replace(base, span=gate.origin.span, help=help, notes=(*notes, *base.notes))
