"""Chemistry on arrays and RDKit molecules. Nothing here knows of files or columns: eqc.data binds those.

- `molecules` makes graphs of SMILES, with the `features` that a spec names. `elements` describes
  atoms, and `units` converts.
- `layout` gives each atom an entry of the position inputs, with the help of `attachments` and `geometry`.
- For force fields: `forces` is the layout of positions and forces in a batch, `consistency` tests forces
  against energies, and `trained_range` or, with a cutoff, `contacts` notices structures
  unlike the training set.
"""
