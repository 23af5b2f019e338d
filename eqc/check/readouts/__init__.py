"""Comparing outputs on chosen states."""
