"""Moved to nonfinite.py and samples/retry.py. This goes once its importers have followed."""

from eqc.check.explain.nonfinite import undefined
from eqc.samples.retry import UndefinedError

__all__ = ["UndefinedError", "undefined"]
