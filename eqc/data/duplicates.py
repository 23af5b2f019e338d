"""Moved to eqc.data.audit."""

from eqc.data.audit import fingerprints as fingerprints
