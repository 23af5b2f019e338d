"""Moved to eqc.chem.geometry."""

from eqc.chem.geometry import without_cell as without_cell
