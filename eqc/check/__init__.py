"""Verdicts on a Program's symmetry claims."""
