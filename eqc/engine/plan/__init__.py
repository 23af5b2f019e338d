"""From a Program to a plan for each circuit, which any simulation method can run.

`stages` defines the plan and `build.make_plans` makes it. `lowering` and `evolutions` make its stages, and
`readout` connects the outputs' measurements with the results. `rewrites` finds work that can be saved, and
`rolling` turns what is written many times into loops, as `stacks` turns many weights into an array.
`unrolled` lists every gate, and `factors` every part of the initial state. `generic` shows which angles are
equal, and `angles` reduces large ones. `host` makes plans for a concrete batch, and `projectors` turns
probabilities into reads.
"""
