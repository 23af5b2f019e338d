"""Verdicts on a program's symmetry claims. Start at `checker.check`.

A claim says that f(g·x) = g·f(x) for every element g of a group. `driver` runs a `symmetry_check` for each
claim on a list of cases. A `trial` compares the two `sides`, an `instance` at x and one at g·x, and gives
`findings`: one for each part of the model.

inputs          choosing the cases
equivalence     deciding whether two circuits are equal, without simulating them
layers          proving that loop by loop, for circuits that are too long to unroll
readouts        deciding whether the measurements transform as declared
calls           deciding whether a called circuit is equivariant, run by run
representation  whether the declared action is that of a group
measuring       measurements of a state vector or of product states
rounding        how much of a difference rounding explains; `residue` restores exact zeros and ties
observers       recording and replacing values while an expression is evaluated
costs           the work of an evaluation, for the budgets
breaking        the size of a deliberate break
continuity      outputs that jump at a graph's cutoff
vacuity         passes that say little, as for a constant output
nonfinite       the expression behind a NaN or an infinity
explain         finding the faulty line, and a repair
fix             writing that repair into the spec
sdk             the same check on a circuit from PennyLane, Qiskit or Cirq
report          the verdicts as data; `formats` writes them for CI, and `gate` requires them before compiling
"""
