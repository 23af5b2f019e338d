"""`check_function`: a verdict on every claim about a function that builds a circuit in an SDK."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from numbers import Integral
from typing import Any

import numpy as np

from eqc.check.driver import MOST_SAMPLES, Driver, numerical_settings, plain_verdict
from eqc.check.findings import UNDECIDED, in_order, short
from eqc.check.inputs import graphs, selection
from eqc.check.inputs.cases import Case
from eqc.check.report import Report, Verdict
from eqc.check.sdk.trial import CircuitFamily, MakeExecution, SdkTrial
from eqc.check.symmetry_check import Budgets, Failure, SymmetryCheck
from eqc.check.vacuity import acts_on_nothing, warning
from eqc.diagnostics import Diagnostic, EqcError
from eqc.frontend.load import parse_spec
from eqc.interpret.scope import Scope
from eqc.ir.program import Program
from eqc.limits import SDK_BUDGET
from eqc.samples.batches import map_inputs
from eqc.samples.domains import has_reals, scaled
from eqc.samples.draw import random_sample
from eqc.samples.encode import Sample

_BUDGETS = Budgets(per_symmetry=SDK_BUDGET, special_cases=SDK_BUDGET, total=np.inf)
_WIDE_SCALES = (3.0, 8.0) * 4
_MOST_GRAPH_QUBITS = 12


def check_function(
    program: Program, build: MakeExecution, seed: int, samples: Sequence[Sample] | None, layer: bool | None
) -> Report:
    """`program` declares the inputs, qubits, weights and symmetries, and has no statements."""
    if samples is None:
        cases = _made_up(program, seed)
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
    tried = max(check.samples for check in checks)
    conditions.append(f"{tried:,} of {len(samples):,} given samples" if samples else "random inputs")
    warnings = [found for check in checks for found in (*check.warnings, *acts_on_nothing(check))]
    warnings += [
        warning(f"symmetry '{name}' holds for the measured bits, but not for the state's phases")
        for name, verdict in verdicts.items()
        if verdict.holds and name in family.phases_differ
    ]
    return Report(program.name, seed, verdicts, tuple(warnings), tuple(conditions))


def _made_up(program: Program, seed: int) -> list[Case]:
    """The extra cases of each kind take turns, so that a slow circuit still gets some of every kind."""
    cases, rng = selection.blind(program, seed).cases, np.random.default_rng([seed, 5])
    tied = [case for case in cases if case.special and case.degenerate]
    discrete = [case for case in cases if case.special and not case.degenerate]
    turns = zip_longest(tied, discrete, _large_reals(program, rng), _large_graphs(program, rng))
    return [*(case for case in cases if not case.special), *filter(None, chain(*turns))]


def _large_reals(program: Program, rng: np.random.Generator) -> Iterator[Case]:
    """For a threshold or a clip, which cannot be read from the function."""
    for scale in _WIDE_SCALES if has_reals(program) else ():
        sample = random_sample(program, rng, min(5, graphs.largest_usual(program)))
        yield Case(map_inputs(program, sample, partial(scaled, scale=scale)), extreme=True, special=True)


def _large_graphs(program: Program, rng: np.random.Generator) -> Iterator[Case]:
    """For a condition on a size or a degree. The function may refuse them, as it may any degenerate case."""
    for size in range(4, _MOST_GRAPH_QUBITS + 1) if program.graphs else ():
        for shape in (graphs.with_edges(size, 2 * size, rng), graphs.star(size), graphs.complete(size)):
            sample = random_sample(program, rng)
            sample |= {name: graphs.instantiated(graph, shape, rng) for name, graph in program.graphs.items()}
            if Scope(program, {}, sample).qubits <= _MOST_GRAPH_QUBITS:
                yield Case(sample, extreme=True, special=True, degenerate=True)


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


def claimed_program(name: str, sections: Mapping[str, Any], shapes: Mapping[str, Any]) -> Program:
    """Those sections, read as a spec in JSON, with a table of weights for each shape and no circuit."""
    symmetry, qubits = sections["symmetry"], sections["qubits"]
    if not isinstance(symmetry, Mapping) or not symmetry:
        raise EqcError("'symmetry' must be a dict with at least one claim, such as {'relabel': 'S(site)'}")
    # The user's names for weights need not be names in a spec.
    params = {f"weights_{k}{_dimensions(*entry)}": 0 for k, entry in enumerate(shapes.items())}
    spec = {"eqc": 1, **sections, "params": params, "outputs": {"unused": 0}}
    if isinstance(qubits, Integral):
        spec["qubits"] = f"q[{qubits}]"
    program = parse_spec(_as_json(spec), "<check_circuit>").program
    if not program.registers:
        raise EqcError("'qubits' must be a number, or registers such as 'q[site]'")
    if any(claim.outputs_only for claim in program.symmetries.values()):
        raise EqcError("a circuit has no outputs, so a claim cannot be 'on outputs'")
    return replace(program, name=name, outputs={})


def _dimensions(name: str, shape: Any) -> str:
    lengths = list(shape) if isinstance(shape, tuple | list) else [shape]
    # A name stands for a set or a constant.
    if not all(isinstance(n, str) or (isinstance(n, Integral) and int(n) > 0) for n in lengths):
        subject = f"params[{name!r}]" if name else "'params'"
        help = "the weights are drawn at random, so give a shape such as 24, (2, 3) or weights.shape"
        raise EqcError(f"{subject} is not a shape", help=help)
    return f"[{', '.join(map(str, lengths))}]" if lengths else ""


def _as_json(spec: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, range):
            return list(value)
        return dict(value) if isinstance(value, Mapping) else value.tolist()

    def is_empty(section: Any) -> bool:
        return section is None or (isinstance(section, Mapping) and not section)

    written = {key: section for key, section in spec.items() if not is_empty(section)}
    try:
        return json.dumps(written, indent=2, ensure_ascii=False, default=plain)
    except (TypeError, AttributeError) as error:
        help = "write them as in a spec, as in inputs={'x': 'real[site]'}"
        raise EqcError("the claims may hold only text, numbers, lists and dicts", help=help) from error
