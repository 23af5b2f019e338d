"""Molecules, structures, units and forces."""
