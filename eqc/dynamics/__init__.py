"""Molecular dynamics with a trained force field.

`force_field` gives a run to ASE as a calculator, `start` reads the first structure, and
`integration` moves it.
"""
