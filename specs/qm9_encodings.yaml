# The EDU graph circuit with each fixed atom encoding of Ryu et al., or with none.
eqc: 1
extends: qm9_edu

constants:
  # 1: the element. 2: element and hydrogens, as in qm9_edu. 3: element, aromaticity and hybridisation.
  # 0: every atom is |1⟩, so the circuit sees only the bonds.
  encoding: 1

inputs:
  mol:
    nodes:
      outer_electrons: 4..7
      hydrogens: 0..4
      aromatic: 0..1
      hybridisation: 1..3
    edges:
      bond: bond

define:
  latitude(v): (2 * v.outer_electrons - 7) * pi / 4
  # C, N, O and F are the corners of a tetrahedron.
  corner(v): "[0, 0] if v.outer_electrons == 4 else [acos(-1 / 3), 2 * pi * (v.outer_electrons - 5) / 3]"
  by_hydrogens(v): "[latitude(v), 2 * pi * v.hydrogens / 5]"
  by_bonding(v): "[latitude(v), (1 - 2 * v.aromatic) * (2 * v.hybridisation - 1) * pi / 6]"
  angles(v): >-
    [[pi, 0], corner(v), by_hydrogens(v), by_bonding(v)][encoding]

encodings:
  atoms():
    - ry(angles(v)[0]) q[v] for v in mol.nodes
    - rz(angles(v)[1]) q[v] for v in mol.nodes
