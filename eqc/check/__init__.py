"""Verdicts on a program's symmetry claims. Start at `checker.check`.

`driver` runs a `symmetry_check` for each claim on a list of cases. A `trial` is one group element at one
`instance`, and gives a finding for each part of the model.

inputs          choosing the cases
equivalence     deciding whether two circuits are equal, without simulating them
layers          proving that loop by loop, for circuits that are too long to unroll
readouts        deciding whether the measurements transform as declared
calls           deciding whether a called circuit is equivariant, run by run
representation  whether the declared action is that of a group
measuring       measurements of a state vector or of product states
continuity      outputs that jump at a graph's cutoff
nonfinite       the expression behind a NaN or an infinity
explain         finding the faulty line, and a repair
fix             writing that repair into the spec
sdk             the same check on a circuit from PennyLane, Qiskit or Cirq
report          the verdicts as data; `formats` writes them for CI, and `gate` requires them before compiling
"""
