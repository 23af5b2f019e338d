"""Example specs and their data."""
