"""The state-vector method. Start at `method`.

Only here do wires become bits of an amplitude's index (`layout`), and the initial state a dense array
(`initial`). `native` runs a plan, unrolled into a `tape`, in Numba kernels; `arrays` runs it in plain JAX.
Both drop gates by the rule of `light_cone`, which `pruning` applies to a plan. `work` estimates their time,
and `outcomes` gives probabilities.
"""
