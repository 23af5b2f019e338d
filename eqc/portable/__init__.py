"""The bottom layer: plain Python and NumPy that eqc imports, and that emitted modules carry a copy of.

Start at `model.BoundModel`, which takes one sample from inputs to outputs:

    inputs, arrays, operators    read the weights and the sample, and evaluate the spec's expressions
    tape                         record the gates (with evolution and preparation)
    simplify, schedule,          optimise them, in this order
    synthesis, euler
    observables, shots, scaling  decide what to measure, and turn the results into outputs

`paulis`, `commuting` and `precision` serve all of eqc. `eqc.backends.codegen.link` copies the top-level
definitions that a model reaches into one file, with their docstrings cut to a summary. So each top-level
name is unique across this package, and nothing here imports the rest of eqc.
"""
