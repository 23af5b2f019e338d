"""`force_field` gives a run to ASE as a calculator, and `integration` moves atoms with it.

`moving_graph` is the calculator's quick path for a model with a cutoff.
"""
