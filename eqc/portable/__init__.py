"""The bottom layer: plain Python and NumPy that eqc imports, and that emitted modules carry a copy of.

Start at `model.BoundModel`, which takes one sample from inputs to outputs:

    inputs, arrays, operators      read the weights and the sample, and evaluate the spec's expressions
    tape, decompositions           record the gates
    simplify, schedule, synthesis  optimise them, in this order
    observables, scaling           decide what to measure, and turn the results into outputs

`paulis`, `commuting` and `precision` serve all of eqc. `eqc.backends.codegen.link` copies the top-level
definitions that a model reaches into one file, without their docstrings. So each top-level name is unique
across this package, and nothing here imports the rest of eqc.
"""
