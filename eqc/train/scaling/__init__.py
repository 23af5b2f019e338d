"""Target scaling: the scales, shifts and offsets that take a model's outputs to the data's units.

`fitting` chooses them from the training labels, with offsets for sums over atoms. `relations` says what
each output may take, from the symmetries and from the linear combinations that `terms` finds.
`atomic` is the rule for force fields with a cutoff: reference energies, and a scale that follows the forces.
"""
