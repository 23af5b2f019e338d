"""The checker on a circuit that was written in an SDK. Start at `checker.check_function`.

claims    the keywords of `eqc.check_circuit` as a program, and the cases
reading   one sample's gates and measurements, free of any SDK; `eqc.backends.importers` makes it
builder   what the importers write to, which defers mid-circuit measurements
origins   the line of Python that makes a gate, recorded as it runs; `guesses` searches the source instead
weights   the user's structure of weights, or a circuit's symbols, as tables
instance  the circuit at one sample and one set of weights, which `flat` makes eqc's flat circuit of
trial     the parts of the model for one group element, with `readouts`, and `mixed` for channels and ancillas
pairing   which gate at g·x stands for which at x, and so where to cut the two circuits
blame     the faulty gate; `ties` finds the weights to tie, and `vacuity` the passes that say little
"""
