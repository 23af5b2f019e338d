"""Molecular dynamics with a trained force field."""
