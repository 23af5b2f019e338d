"""The message for one failure: what breaks the symmetry, where it is written, and at which sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from textwrap import shorten

import numpy as np

from eqc.check.explain.blame import Fault, FaultLocaliser
from eqc.check.explain.calls import FaultyStatements, faulty_call
from eqc.check.explain.causes import causes
from eqc.check.findings import CALLED, ENCODING, UNDECIDED, Finding, TooLargeError, short
from eqc.check.symmetry_check import Failure
from eqc.check.trial import Trial
from eqc.diagnostics import Diagnostic, Span
from eqc.ir import statements as st
from eqc.ir.expressions import Expr, Table
from eqc.ir.program import Program, reachable
from eqc.limits import TOLERANCE
from eqc.samples.decode import decode
from eqc.symmetry.elements import Invert, Rotate

_LONGEST_VALUE = 160
_SUBJECTS = {
    "state": "the state",
    "circuit": "the circuit",
    "observables": "an observable",
    "outputs": "an output",
}


@dataclass(frozen=True)
class Diagnosis:
    diagnostic: Diagnostic
    fault: Fault | None = None

    @property
    def blames_order(self) -> bool:
        return self.fault is not None and self.fault.out_of_order


def diagnose(failure: Failure) -> Diagnosis:
    trial, part = failure.trial, failure.part
    subject = _SUBJECTS.get(part) or "{} '{}'".format(*part.split())
    title = f"{subject} breaks symmetry '{trial.symmetry.name}'"
    size = f"by {failure.finding.residual:.2g} (tolerance {short(failure.finding.tolerance)})"
    where = _where(failure)
    behind, finding = _part_behind(trial) if part == "outputs" else (part, failure.finding)
    if behind in ("observables", "outputs") or part.startswith(CALLED):
        if in_call := _in_call(failure, size):
            return in_call
        if part.startswith(CALLED):
            label = f"{trial.action.element} changes which runs there are"
            return Diagnosis(Diagnostic(title, trial.symmetry.span, label, notes=where))
    if behind in ("observables", "outputs"):
        name, span, notes = _in_outputs(trial, behind)
        label = f"{trial.action.element} puts '{name}' off {size}"
        return Diagnosis(Diagnostic(title, span, label, notes=notes + where))
    changed = "the outputs" if part == "outputs" else "the state"
    label = f"{trial.action.element} changes {changed} {size}"
    from_zeros = behind == "state" or _only_in_state(trial, behind)
    localiser = FaultLocaliser(trial, behind, from_zeros, finding.opens)
    fault = localiser.fault()
    if fault is None:
        state = trial.before.program.main.state
        help = "|0⟩ is not invariant here: prepare every wire that the symmetry turns, under 'state'"
        span = state[-1].span if state else trial.symmetry.span
        return Diagnosis(Diagnostic(title, span, label, help, where))
    uses_call = trial.before.program.dependencies(fault.statement).on("measurement")
    if uses_call and (in_call := _in_call(failure, size)):
        return in_call
    span, notes = _in_statement(localiser, fault)
    return Diagnosis(Diagnostic(title, span, label, notes=notes + where), fault)


def _in_call(failure: Failure, size: str) -> Diagnosis | None:
    """The diagnosis, if the fault starts in a call of a circuit."""
    trial = failure.trial
    found = faulty_call(trial) if trial.before.program.called else None
    if found is None:
        return None
    name, symmetry = found.call.circuit.name, trial.symmetry.name
    called = f"in the call of '{name}' at {found.call.span}"
    if isinstance(found, FaultyStatements):
        inner = diagnose(Failure(found.part, found.finding, found.trial, failure.case))
        title = f"circuit '{name}' breaks symmetry '{symmetry}'"
        notes = (called, *inner.diagnostic.notes)
        return replace(inner, diagnostic=replace(inner.diagnostic, title=title, notes=notes))
    is_value = found.expr is found.call.value
    title = f"{'the value' if is_value else 'an argument'} of circuit '{name}' breaks symmetry '{symmetry}'"
    changed = "the state" if failure.part not in ("observables", "outputs") else "the outputs"
    span, notes = _narrowed(found.expr.span, found.causes)
    notes += ((called,) if is_value else ()) + _where(failure)
    return Diagnosis(Diagnostic(title, span, f"{trial.action.element} changes {changed} {size}", notes=notes))


def _where(failure: Failure) -> tuple[str, ...]:
    """A note on the failing sample: its place in the user's data, or its values if it is an unusual one."""
    case = failure.case
    if case.place:
        return (f"this is at {case.place}",)
    if case.weights:
        return (f"this is at the initial values of {', '.join(case.weights)}",)
    if not (case.searched or case.optional):
        return ()
    program = failure.trial.before.program
    values = [f"{name} = {_written(value)}" for name, value in decode(program, case.sample).items()]
    for k, name in enumerate(program.inputs):
        if len(values[k]) > _LONGEST_VALUE and name in program.graphs:
            nodes, edges = failure.trial.before.graph_sizes[name]
            values[k] = f"{name} with {nodes} nodes and {edges} edges"
    return (f"this is at {'; '.join(shorten(text, _LONGEST_VALUE, placeholder=' ...') for text in values)}",)


def _written(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key}: {_written(item)}' for key, item in value.items())}}}"
    if isinstance(value, list) or np.ndim(value):  # type: ignore[arg-type]
        return f"[{', '.join(map(_written, value))}]"  # type: ignore[call-overload]
    return f"{value + 0.0:.4g}" if isinstance(value, float | complex) else str(value)


def _only_in_state(trial: Trial, part: str) -> bool:
    uses = trial.uses_of(part.removeprefix(ENCODING)) if part.startswith(ENCODING) else ()
    return bool(uses) and all(in_state or trial.compare(at, moved).holds for at, moved, in_state in uses)


def _part_behind(trial: Trial) -> tuple[str, Finding]:
    """For a claim `on outputs`, the part of the model that explains the failure, with its finding."""
    try:
        failed = {part: finding for part, finding in trial.structure().items() if finding.holds is False}
    except TooLargeError:
        return "outputs", UNDECIDED
    rotates = any(isinstance(move, Rotate | Invert) for move in trial.action.element.moves)
    moves_space_only = rotates and trial.unitary.is_trivial
    if "observables" in failed and (len(failed) == 1 or trial.unitary.is_trivial):
        return "observables", UNDECIDED
    return ("outputs", UNDECIDED) if moves_space_only or not failed else next(iter(failed.items()))


def _in_outputs(trial: Trial, part: str) -> tuple[str, Span | None, tuple[str, ...]]:
    program = trial.before.program
    outputs = program.outputs
    failing = [name for name, apart in trial.differences[part].items() if not apart <= TOLERANCE]
    # An output that uses a faulty one is not itself at fault.
    name = next(name for name in failing if not any(_uses(program, name, other) for other in failing))
    value = outputs[name].value

    def holds(variant: Trial) -> bool:
        variant.observables()
        return any(found[name] <= TOLERANCE for found in variant.differences.values())

    searchable = (part == "observables" or not trial.before.qubits) and trial.before.size < 50_000
    found = causes(trial, [value], holds) if searchable else []
    body = value.body if isinstance(value, Table) else value
    own = body.span if body.span and _same_entry(body.span, outputs[name].span) else outputs[name].span
    return name, *_narrowed(own, found)


def _uses(program: Program, output: str, other: str) -> bool:
    """Whether the other output's value is a proper part of this one's."""
    whole, part = program.outputs[output].value, program.outputs[other].value
    return whole != part and part in reachable(program.defines, whole)


def _same_entry(value: Span, header: Span | None) -> bool:
    """Whether the value is written on the line of the output's name."""
    if header is None or header.source != value.source or header.end > value.start:
        return False
    return "\n" not in value.source.text[header.end : value.start]


def _in_statement(localiser: FaultLocaliser, fault: Fault) -> tuple[Span | None, tuple[str, ...]]:
    statement, found = fault.statement, []
    notes = tuple(f"in {_named(outer)} at {outer.span}" for outer in reversed(fault.around))
    places = [str(span) for span in dict.fromkeys(fault.partners) if span != statement.span]
    notes += tuple(
        f"{place} is not equivariant alone either, and may be meant to pair with it" for place in places[:3]
    )
    if fault.out_of_order:
        notes += ("these gates do not commute, so their order matters, and the symmetry changes it",)
        if getattr(statement, "keys", ()):
            notes += ("iterations with equal keys run in the order of their set",)
    elif localiser.is_small:

        def holds(variant: Trial) -> bool:
            return replace(localiser, trial=variant).closes_at(fault.segment)

        found = causes(localiser.trial, _values_in(statement), holds)
    span, elsewhere = _narrowed(statement.span, found)
    return span, elsewhere + notes


def _named(statement: st.Statement) -> str:
    if isinstance(statement, st.CallBlock):
        return f"the call of '{statement.block.name}'"
    if isinstance(statement, st.Control) and not statement.measured:
        return "the control"
    return {st.For: "the loop", st.Edu: "the EDU", st.Inverse: "the inverse"}.get(
        type(statement), "the branch"
    )


def _values_in(statement: st.Statement) -> tuple[Expr, ...]:
    match statement:
        case st.Apply(arguments=arguments):
            return arguments
        case st.Evolve(value) | st.Prepare(value):
            return (value,)
    return ()


def _narrowed(whole: Span | None, found: Sequence[Expr]) -> tuple[Span | None, tuple[str, ...]]:
    """The span of the innermost cause inside `whole`, and a note if a deeper cause is written elsewhere."""
    spans = [cause.span for cause in found if cause.span]
    if whole is None or not spans:
        return whole, ()
    here = [s for s in spans if s.source == whole.source and whole.start <= s.start and s.end <= whole.end]
    note = f"the cause is `{' '.join(spans[-1].text.split())}` at {spans[-1]}"
    return [whole, *here][-1], () if spans[-1] in here else (note,)
