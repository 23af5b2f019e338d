"""The method `symmetric`: registers whose wires all do the same stay among their n + 1 Dicke states.

`layers` sorts the gates into layers without unrolling repetitions, `registers` finds the wires that those
treat alike, and `spin` has the operators on one register. `state` and `steps` run the layers in JAX. On a
CPU, `native` writes them on a `tape` for `kernel` and its `gates` instead. `outcomes` gives probabilities,
and `method` puts them together.
"""
