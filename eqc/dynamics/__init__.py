"""`force_field` gives a run to ASE as a calculator, and `integration` moves atoms with it."""
