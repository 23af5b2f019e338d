"""Chemistry on arrays and RDKit molecules. Nothing here knows of files or columns: eqc.data binds those.

- Molecules: `molecules` parses them, `features` makes graphs of them, and `elements` describes atoms.
- Structures: `layout` gives each atom an entry of the position inputs, with the help of `attachments` and
  `ranking`. `neighbours` finds near pairs, and `boxes` takes a molecule out of its periodic cell.
- Force fields: `forces` is the layout of positions and forces in a batch, `consistency` tests forces against
  energies with the help of `potential`, and `trained_range` notices structures unlike the training set.
- `units` converts energies, lengths, forces and dipoles.
"""
