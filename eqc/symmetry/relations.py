"""Moved to `twirl`."""

from eqc.symmetry.twirl import relations

__all__ = ["relations"]
