"""The bottom layer: plain Python and NumPy that eqc imports, and that emitted modules have a copy of.

Start at `model.BoundModel`, which takes one sample from inputs to gates:

    inputs, arrays, operators      read the weights and the sample, and evaluate the spec's expressions
    neighbours                     periodic cells, and the arcs within a cutoff
    tape, decompositions           record the gates
    control, projectors, dynamic   record inverses, controls and measurements
    simplify, schedule, synthesis  optimise them, in this order
    blocks, unitaries              join neighbours, and write each block as a device's gates
    observables, scaling           decide what to measure, and turn the results into outputs

Then go to `batches.evaluated`, which runs many samples and differentiates them:

    tracing, partials              run one sample's code on many, with reverse-mode derivatives
    tensors                        or let Torch trace that code
    rounds                         find the circuits that can run next
    sweeps, shifts, readout        make jobs of them and their shifted copies, and read the results

`paulis`, `commuting` and `precision` serve all of eqc. `eqc.backends.codegen.link` copies the top-level
definitions that a model reaches into its runtime.py. So each top-level name, imported ones included, is
unique across this package, and nothing here imports the rest of eqc.
"""
