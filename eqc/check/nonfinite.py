"""Finding the expression that makes a result NaN or infinite.

The sample is evaluated again with an observer, and the innermost call whose value is not finite is blamed.
`undefined` reports it for a sample that the checker made up, and `not_finite` for one of the user's.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from eqc.check.measuring import bounded_call
from eqc.check.observers import Trace
from eqc.circuit.instance import Instance
from eqc.circuit.operations import PrepareOperation
from eqc.circuit.reference import measure, run
from eqc.circuit.states import zeros
from eqc.diagnostics import EqcError, Span
from eqc.interpret.scope import Measurement, Scope
from eqc.interpret.tensor import Tensor, both, combine
from eqc.ir import expressions as ex
from eqc.ir.dependencies import Origin
from eqc.ir.functions import FUNCTIONS
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.samples.decode import unpadded
from eqc.samples.dry_run import dry_run, stand_in
from eqc.samples.encode import Batch, as_batch, select
from eqc.samples.ragged import any_in_sample
from eqc.samples.retry import UndefinedError
from eqc.samples.scaling import as_weight, deriving
from eqc.samples.trees import Nested, tree_leaves, tree_map
from eqc.samples.weights import Weights

# Wider circuits would keep the user waiting, so their measurements get made-up values.
_MOST_QUBITS = 20
# XLA rounds otherwise than NumPy, and may do so in float32, so a near miss counts if there is no hit.
_NUDGES = (1e-15, 1e-6)
# A NaN from one of these means an argument outside its domain. Any other may come from an overflow.
_RESTRICTED = ("sqrt", "log", "log2", "log10", "log1p", "arcsin", "arccos", "asin", "acos", "power")
_ORIGINS: dict[str, Origin] = {"input": "real input", "param": "weight"}
_FOR_A_VALUE = "guard the expression with a condition, or keep its argument inside its domain"
_FOR_A_DERIVATIVE = "guard the expression with a condition, or use a form that is smooth there"


class NotFinite(EqcError):
    """A result that would have been NaN or infinite."""


def first_not_finite(results: Any) -> int | None:
    """The first row in which an array, or any array of a nested dict, is not finite."""
    faults = (
        any_in_sample(array, lambda x: ~np.isfinite(np.asarray(x))) for array in tree_leaves({"": results})
    )
    return min((int(rows.argmax()) for rows in faults if rows.any()), default=None)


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
    """The error for one encoded sample. If a derivative failed, `by` says with respect to what."""
    weights = {name: np.asarray(x, float) for name, x in params.items() if name[0] != "_"}
    weights |= {as_weight(name): np.asarray(x) for name, x in params.items() if name[0] == "_"}
    sample = unpadded(program, as_batch(tree_map(np.asarray, sample)), 0)
    with np.errstate(all="ignore"):
        suspects = _suspects(Instance(deriving(program, params), weights, sample), by)
        span, label = next(suspects, (fallback, "this is not finite there" if fallback else ""))
    return NotFinite(title, span, label, _FOR_A_DERIVATIVE if by else _FOR_A_VALUE)


def undefined(
    program: Program,
    weights: Weights,
    sample: Nested,
    fallback: Span | None,
    measurement: Measurement = stand_in,
) -> UndefinedError:
    """The error for a spec that is not finite at a sample which its types allow."""
    calls: list[_CallValue] = []
    scope = Scope(program, weights, sample, measurement=measurement, calls=bounded_call)
    with np.errstate(all="ignore"):
        dry_run(replace(scope, observer=_recorder(calls)))
    first = next((seen for seen in calls if seen.fault), None)
    error = UndefinedError(
        "the spec is undefined for some inputs that it allows",
        (first and first.call.span) or fallback,
        f"this gives {first.fault if first else 'NaN'} there",
        "guard the expression, or narrow the input's type, as in 'positive real' or 'real(-1, 1)'",
    )
    error.involves_weights = bool(program.params)
    if first:
        depends = program.dependencies(first.call)
        error.overflow = first.call.function not in _RESTRICTED or first.fault != "NaN"
        error.involves_state = depends.on("measurement")
        # A variable may be a block's argument, and so stand for a weight.
        error.involves_weights &= depends.on("measurement", "weight") or bool(depends.variables)
    return error


@dataclass(frozen=True)
class _CallValue:
    """A call of a real function, as it was evaluated."""

    call: ex.Call
    value: Tensor
    arguments: list[Tensor]
    mask: Tensor | None

    @property
    def fault(self) -> str | None:
        if self._anywhere(np.isnan, self.value):
            return "NaN"
        return "infinity" if self._anywhere(np.isinf, self.value) else None

    def breaks_off(self, argument: int, step: float) -> bool:
        """Whether a small step in one argument leaves the function's domain, or makes its value jump."""

        def broken(value: Array, *given: Array) -> Array:
            moved = list(given)
            moved[argument] = given[argument] + step * np.maximum(1, abs(given[argument]))
            return ~(abs(FUNCTIONS[self.call.function].evaluate(np, *moved) - value) < 1 + abs(value) / 8)

        return self._anywhere(broken, self.value, *self.arguments)

    def _anywhere(self, condition: Callable[..., Array], *values: Tensor) -> bool:
        counted = both(combine(lambda _, *arrays: condition(*arrays), *values), self.mask)
        return bool(counted and counted.data.any())


def _recorder(calls: list[_CallValue]) -> Trace:
    """An observer that appends each call of a real function, innermost first."""

    def record(expr: ex.Expr, trace: Trace) -> None:
        if isinstance(expr, ex.Call) and expr.type.kind == "real":
            arguments = list(map(trace.value, expr.arguments))
            calls.append(_CallValue(expr, trace.value(expr), arguments, trace.scope(expr).mask))

    return Trace(record)


def _suspects(instance: Instance, by: tuple[ex.Role, ...]) -> Iterator[tuple[Span | None, str]]:
    """Places in the spec with what is wrong there, the likeliest cause first."""
    calls, refusal = _simulated(instance)
    yield from ((seen.call.span, f"this gives {seen.fault} there") for seen in calls if seen.fault)
    if refusal:
        yield refusal.diagnostic.span, refusal.diagnostic.title
    dependencies = instance.program.dependencies

    def varies(expr: ex.Expr) -> bool:
        depends = dependencies(expr)
        may_be_argument = expr.type.kind == "real" and bool(depends.variables)
        return may_be_argument or depends.on("measurement", *(_ORIGINS[role] for role in by or _ORIGINS))

    label = "this has no finite derivative there" if by else "rounding takes this out of its domain there"
    restricted = [seen for seen in calls if FUNCTIONS[seen.call.function].partial]
    for nudge, seen in product(_NUDGES, restricted):
        moving = [k for k, argument in enumerate(seen.call.arguments) if varies(argument)]
        if any(seen.breaks_off(k, sign * nudge) for k in moving for sign in (1, -1)):
            yield seen.call.span, label
    for seen in calls if by else ():
        if not np.isfinite(seen.value.data).all():
            yield seen.call.span, "this overflows in a branch that is not taken, which spoils the derivative"


def _simulated(instance: Instance) -> tuple[list[_CallValue], EqcError | None]:
    """The calls, with measurements of the circuit's final state, and any error that cut them short."""
    calls: list[_CallValue] = []

    @cache
    def measurement() -> Measurement:
        if any(seen.fault == "NaN" for seen in calls):
            return stand_in
        for step in instance.operations:
            if isinstance(step, PrepareOperation) and not np.isfinite(step.amplitudes).all():
                raise EqcError("these amplitudes cannot be normalised there", step.statement.span)
        if instance.qubits > _MOST_QUBITS:
            return stand_in
        return measure(run(zeros(instance.qubits), instance.operations))

    try:
        dry_run(replace(instance.scope, measurement=lambda r: measurement()(r), observer=_recorder(calls)))
    except EqcError as error:
        return calls, error
    return calls, None
