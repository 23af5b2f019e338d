# The EDU graph circuit on drug-size molecules of any elements, which a tensor network simulates exactly.
eqc: 1
name: drugs
extends: qm9_edu

inputs:
  mol:
    nodes:
      outer_electrons: 1..8
      hydrogens: 0..4
    edges:
      bond: bond

data:
  elements: {mol: any}
