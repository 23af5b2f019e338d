"""Sizes past which a spec is refused. Each is far above real use."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod

from eqc.diagnostics import EqcError

SPEC_BYTES = 1_000_000
NESTING = 100
"""Levels of YAML, braces, expressions, block calls or `extends`."""
TREE_NODES = 200_000
"""Entries after YAML aliases are expanded, and expression nodes after blocks and functions are."""
SET_SIZE = 1_000_000
ORBIT_SIZE = 100_000
QUBITS = 4_096
WEIGHTS = 10_000_000
GATES = 1_000_000
"""Gates in the unrolled circuit of one sample."""
ARRAY_ENTRIES = 10_000_000
"""Entries in any one intermediate value, for one sample."""
RANK = 16
"""Axes of an array, and loops around one expression. NumPy allows 64 together."""
OPERATOR_TERMS = 200_000
COMPUTED_ENTRIES = 100_000_000
"""Entries in all intermediate values together, for one sample."""
TWIRL_WORDS = 100_000
"""Pauli words that the symmetries relate to those of a twirled operator."""
TWIRL_ENTRIES = 300_000
"""Entries of the equations of a twirl, other than those that only make two coefficients equal."""
TWIRL_UNKNOWNS = 2_000
"""Coefficients in one linear system of a twirl, after those that must be equal are merged."""

_spent: ContextVar[int | None] = ContextVar("spent", default=None)


@contextmanager
def metered() -> Iterator[None]:
    """Hold all evaluation inside to COMPUTED_ENTRIES, which bounds its time and memory whatever the spec."""
    token = _spent.set(0)
    try:
        yield
    finally:
        _spent.reset(token)


def spend(shape: tuple[int, ...]) -> None:
    """Account for an array that is about to be made."""
    if (spent := _spent.get()) is not None:
        _spent.set(spent + prod(shape))
        if spent + prod(shape) > COMPUTED_ENTRIES:
            raise EqcError(f"the spec computes more than {COMPUTED_ENTRIES:,} values for one sample")
