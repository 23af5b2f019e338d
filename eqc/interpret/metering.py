"""A count of the array entries that evaluation makes, so that an oversized spec is refused quickly."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod

from eqc.diagnostics import EqcError
from eqc.limits import COMPUTED_ENTRIES

_spent: ContextVar[int | None] = ContextVar("spent", default=None)


@contextmanager
def metered() -> Iterator[None]:
    """Hold all evaluation inside to COMPUTED_ENTRIES, which bounds its time and memory whatever the spec."""
    token = _spent.set(0)
    try:
        yield
    finally:
        _spent.reset(token)


def is_metering() -> bool:
    return _spent.get() is not None


def spend(shape: tuple[int, ...]) -> None:
    """Account for an array that is about to be made."""
    if (spent := _spent.get()) is not None:
        _spent.set(spent + prod(shape))
        if spent + prod(shape) > COMPUTED_ENTRIES:
            raise EqcError(f"the spec computes more than {COMPUTED_ENTRIES:,} values for one sample")
