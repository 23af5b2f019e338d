"""Moved to `eqc.check.nonfinite`."""

from eqc.check.nonfinite import NotFinite, first_not_finite, not_finite, require_finite, undefined

__all__ = ["NotFinite", "first_not_finite", "not_finite", "require_finite", "undefined"]
