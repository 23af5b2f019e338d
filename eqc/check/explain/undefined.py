"""Finding the expression that first gave NaN or infinity."""

from collections.abc import Mapping

import numpy as np

from eqc.check.inputs.watchpoints import tap, watch
from eqc.diagnostics import EqcError, Span
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Tensor, both, combine, constant
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node
from eqc.ir.program import Program, reachable, rewritten
from eqc.portable.arrays import Array
from eqc.symmetry.elements import Encoded

_RESTRICTED = ("sqrt", "log", "log2", "log10", "log1p", "arcsin", "arccos", "asin", "acos", "power")


class UndefinedError(EqcError):
    """A spec without a finite value at a sample. `overflow` is set where a milder sample might have one."""

    overflow = True
    involves_weights = True
    involves_state = True


def undefined(
    program: Program,
    weights: Mapping[str, Array],
    sample: Encoded,
    fallback: Span | None,
    measurement: Measurement = lambda _: constant(0.5),
) -> UndefinedError:
    found: list[tuple[ex.Expr, float]] = []

    def tapped(node: Node) -> Node:
        return tap(node) if isinstance(node, ex.Call) and node.type.kind == "real" else node

    def note(request: Request, value: Tensor) -> None:
        bad = both(combine(lambda _, v: ~np.isfinite(v), value), request.mask)
        if bad and bad.data.any() and request.node.outcome:
            found.append(
                (request.node.outcome, combine(lambda _, v, b: np.where(b, v, 0), value, bad).data.sum())
            )

    with np.errstate(all="ignore"):
        watch(rewritten(program, tapped), weights, sample, note, measurement=measurement)
    culprit, value = found[0] if found else (None, np.nan)
    error = UndefinedError(
        "the spec is undefined for some inputs that it allows",
        culprit.span if culprit else fallback,
        f"this gives {'NaN' if np.isnan(value) else 'infinity'} there",
        "guard the expression, or narrow the input's type, as in 'positive real' or 'real(-1, 1)'",
    )
    error.overflow = not (
        isinstance(culprit, ex.Call) and culprit.function in _RESTRICTED and np.isnan(value)
    )
    parts = reachable(program.defines, *filter(None, [culprit]))
    roles = {"measurement" if type(part) is ex.Measure else getattr(part, "role", "") for part in parts}
    error.involves_state = not culprit or "measurement" in roles
    error.involves_weights = bool(program.params) and (
        error.involves_state or bool(roles & {"param", "variable"})
    )
    return error
