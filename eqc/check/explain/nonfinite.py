"""Refusing a result that is NaN or infinite, with the sample and the expression that made it so."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from eqc.check.inputs.watchpoints import tap, watch
from eqc.circuit.operations import PrepareOperation, operations
from eqc.circuit.reference import measure, run, zeros
from eqc.diagnostics import EqcError, Span
from eqc.interpret.scope import Measurement, Request, Scope
from eqc.interpret.tensor import Tensor, both, combine, constant
from eqc.ir import expressions as ex
from eqc.ir.functions import FUNCTIONS
from eqc.ir.nodes import Node
from eqc.ir.program import PRESENT, Program, reachable, rewritten
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.samples.scaling import as_weight, deriving

# Past this, the plain simulator would keep the user waiting, and a stand-in answers the measurements.
_MOST_QUBITS = 20
# XLA rounds otherwise than NumPy, and may do so in float32, so a near miss counts if there is no hit.
_NUDGES = (1e-15, 1e-6)
_FOR_A_VALUE = "guard the expression with a condition, or keep its argument inside its domain"
_FOR_A_DERIVATIVE = "guard the expression with a condition, or use a form that is smooth there"


class NotFinite(EqcError):
    """A result that would have been NaN or infinite."""


def first_not_finite(results: Any) -> int | None:
    """The first row in which any array of a nested dict is not finite."""
    if isinstance(results, Mapping):
        return min((row for row in map(first_not_finite, results.values()) if row is not None), default=None)
    finite = np.isfinite(np.asarray(results))
    return None if finite.all() else int(np.argwhere(~finite)[0, 0])


def require_finite(
    program: Program,
    params: Mapping[str, Array],
    batch: Batch,
    outputs: Mapping[str, Array],
    forces: Batch | None = None,
    place: Callable[[int], str] = "sample {}".format,
) -> None:
    """`outputs` and `forces` are the results for the batch, and `place` names one of its rows."""
    for name, values in outputs.items():
        if (row := first_not_finite(values)) is not None:
            whole = program.outputs[name].value.span if name in program.outputs else None
            title = f"'{name}' is not finite for {place(row)}"
            raise not_finite(title, program, params, select(batch, row), fallback=whole)
    if (row := first_not_finite(forces or {})) is not None:
        title = f"the forces are not finite for {place(row)}"
        raise not_finite(title, program, params, select(batch, row), by=("input",))


def not_finite(
    title: str,
    program: Program,
    params: Mapping[str, Array],
    sample: Batch,
    by: tuple[ex.Role, ...] = (),
    fallback: Span | None = None,
) -> NotFinite:
    """The error for one encoded sample. `by` has what the failed derivative, if it was one, was taken by."""
    weights = {name: np.asarray(x, float) for name, x in params.items() if name[0] != "_"}
    weights |= {as_weight(name): np.asarray(x) for name, x in params.items() if name[0] == "_"}
    with np.errstate(all="ignore"):
        suspects = _suspects(deriving(program, params), weights, _unpadded(program, sample), by)
        span, label = next(suspects, (fallback, "this is not finite there" if fallback else ""))
    return NotFinite(title, span, label, _FOR_A_DERIVATIVE if by else _FOR_A_VALUE)


@dataclass(frozen=True)
class _Evaluated:
    call: ex.Call
    value: Tensor
    arguments: list[Tensor]
    mask: Tensor | None

    def anywhere(self, condition: Tensor) -> bool:
        counted = both(condition, self.mask)
        return bool(counted and counted.data.any())

    def breaks_off(self, argument: int, step: float) -> bool:
        """Whether a small step in one argument leaves the function's domain, or makes its value jump."""

        def broken(xp: Any, value: Array, *given: Array) -> Array:
            moved = [x + step * np.maximum(1, abs(x)) * (k == argument) for k, x in enumerate(given)]
            return ~(abs(FUNCTIONS[self.call.function].evaluate(xp, *moved) - value) < 1 + abs(value) / 8)

        return self.anywhere(combine(broken, self.value, *self.arguments))


def _suspects(
    program: Program, weights: Mapping[str, Array], sample: Batch, by: tuple[ex.Role, ...]
) -> Iterator[tuple[Span | None, str]]:
    """Places in the spec with what is wrong there, the likeliest cause first."""
    calls, fault = _evaluated_calls(program, weights, sample)
    for seen in calls:
        if seen.anywhere(combine(lambda _, v: ~np.isfinite(v), seen.value)):
            kind = "NaN" if seen.anywhere(combine(lambda _, v: np.isnan(v), seen.value)) else "infinity"
            yield seen.call.span, f"this gives {kind} there"
    if fault:
        yield fault.diagnostic.span, fault.diagnostic.title
    label = "this has no finite derivative there" if by else "rounding takes this out of its domain there"
    restricted = [seen for seen in calls if FUNCTIONS[seen.call.function].partial]
    for nudge, seen in product(_NUDGES, restricted):
        moving = [
            k for k, x in enumerate(seen.call.arguments) if _varies(program, x, by or ("input", "param"))
        ]
        if any(seen.breaks_off(k, sign * nudge) for k in moving for sign in (1, -1)):
            yield seen.call.span, label
    for seen in calls if by else ():
        if not np.isfinite(seen.value.data).all():
            yield seen.call.span, "this overflows in a branch that is not taken, which spoils the derivative"


def _varies(program: Program, expr: ex.Expr, by: tuple[ex.Role, ...]) -> bool:
    return any(
        type(node) is ex.Measure
        or (isinstance(node, ex.Name) and node.type.kind == "real" and node.role in (*by, "variable"))
        or (isinstance(node, ex.Feature) and node.type.kind == "real" and "input" in by)
        for node in reachable(program.defines, expr)
    )


def _evaluated_calls(
    program: Program, weights: Mapping[str, Array], sample: Batch
) -> tuple[list[_Evaluated], EqcError | None]:
    """Each real function call, innermost first, and the fault that stopped the evaluation, if any."""
    calls: list[_Evaluated] = []
    latest: dict[int, Tensor] = {}

    def tapped(node: Node) -> Node:
        if not isinstance(node, ex.Call) or node.type.kind != "real":
            return node
        # Only a tap that has no span stands for an argument.
        return tap(replace(node, arguments=tuple(replace(tap(x), span=None) for x in node.arguments)))

    def note(request: Request, value: Tensor) -> None:
        latest[id(request.node)], call = value, request.node.outcome
        if isinstance(call, ex.Call) and request.node.span:
            calls.append(_Evaluated(call, value, [latest[id(x)] for x in call.arguments], request.mask))

    @cache
    def final() -> Measurement:
        scope = Scope(program, weights, sample)
        if any(seen.anywhere(combine(lambda _, v: np.isnan(v), seen.value)) for seen in calls):
            return lambda _: constant(0.5)
        circuit = operations(program.main.statements, scope)
        for step in circuit:
            if isinstance(step, PrepareOperation) and not np.isfinite(step.amplitudes).all():
                raise EqcError("these amplitudes cannot be normalised there", step.statement.span)
        if scope.qubits > _MOST_QUBITS:
            return lambda _: constant(0.5)
        return measure(run(zeros(scope.qubits), circuit))

    try:
        watch(rewritten(program, tapped), weights, sample, note, measurement=lambda request: final()(request))
    except EqcError as error:
        return calls, error
    return calls, None


def _unpadded(program: Program, sample: Batch) -> Batch:
    def concrete(item: Any) -> Any:
        return {k: concrete(x) for k, x in item.items()} if isinstance(item, Mapping) else np.asarray(item)

    found: Batch = concrete({name: sample[name] for name in program.inputs})
    for name in program.graphs:
        found[name] = {key: select(part, part[PRESENT]) for key, part in found[name].items()}
    return found
