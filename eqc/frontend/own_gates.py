"""Resolving the `gates` section: a spec's own gates, each from a constant matrix."""

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError
from eqc.frontend import typecheck as tc
from eqc.frontend.expressions import expression
from eqc.frontend.names import Context, Declaration
from eqc.frontend.syntax import parse
from eqc.ir.derived_gates import matrix_gate
from eqc.ir.gates import GATES, Gate

WITH_AN_ANGLE = "for a gate with an angle, write a block, or evolve(t * operator)"


def gate(declaration: Declaration, context: Context) -> Gate:
    name, written = declaration.name, parse(declaration.value)
    if name in (*GATES, "evolve", "prepare") or context.declared.find(name, "block"):
        raise EqcError(f"'{name}' is already a gate or a block", declaration.span, help="choose another name")
    value = tc.numeric(expression(written, context), imaginary=True)
    sides = [2**wires for wires in range(1, limits.MATRIX_WIRES + 1)]
    if tc.sizes(value.type) not in [(side, side) for side in sides]:
        listed = f"{', '.join(map(str, sides[:-1]))} or {sides[-1]}"
        raise tc.mismatch(value, f"a square matrix of {listed} rows", "give it as a list of rows")
    if not context.is_fixed(value):
        raise EqcError("a gate's matrix must be constant", value.span, help=WITH_AN_ANGLE)
    matrix = context.fixed(value, "an entry of this matrix").astype(complex)
    _require_unitary(matrix, declaration)
    # The nearest unitary matrix makes up for digits that were left off.
    left, _, right = np.linalg.svd(matrix)
    return matrix_gate(name, left @ right)


def _require_unitary(matrix: np.ndarray, declaration: Declaration) -> None:
    with np.errstate(all="ignore"):
        overlaps = matrix @ matrix.conj().T
    errors = np.nan_to_num(np.abs(overlaps - np.eye(len(matrix))), nan=np.inf)
    if errors.max() <= limits.UNITARITY:
        return
    a, b = sorted(np.unravel_index(errors.argmax(), errors.shape))
    if a == b:
        label = f"row {a} has length {np.sqrt(overlaps[a, a].real):.7g}, not 1"
    else:
        label = f"rows {a} and {b} have an overlap of {errors[a, b]:.3g}, not 0"
    help = "write the entries exactly, as in 1 / sqrt(2), or to 8 digits" if errors.max() < 0.02 else ""
    raise EqcError(f"the matrix of '{declaration.name}' is not unitary", declaration.value.span, label, help)
