# The most accurate QM9 model: one qubit per atom, angles learned from the features, and a small head.
eqc: 1
extends: qm9_edu

constants:
  depth: 10
  entangle: 1  # 0 leaves out every two-qubit gate, as a control
  features: 13
  atom_width: 14
  molecule_width: 8

inputs:
  mol:
    nodes:
      outer_electrons: 4..7
      hydrogens: 0..4
      aromatic: 0..1
      hybridisation: 1..3
    edges:
      bond: bond

params:
  node: null
  frame: null
  start[2, features]: normal(0, 0.7)
  turn[depth, 2, features]: normal(0, 0.3)
  theta[depth * entangle, bond]: normal(0, 0.5)
  theta_atom[depth * entangle, features]: 0
  w_atom[atom_width, 3 + features]: normal(0, 0.4)
  w_molecule[molecule_width, 2 * atom_width]: normal(0, 0.2)
  b_molecule[molecule_width]: 0
  r[molecule_width]: normal(0, 0.2)
  offset: 0

define:
  kind[v in mol.nodes]: >-
    concat(onehot(v.outer_electrons), onehot(v.hydrogens), [v.aromatic], onehot(v.hybridisation))
  share[d in depth * entangle, v in mol.nodes]: theta_atom[d] @ kind[v]
  coupling(d, e): theta[d, e.bond] + share[d, e.source] + share[d, e.target]

  # The head sees each atom alone and then the pool, so only the circuit knows the bonds.
  bloch(v): "[expval(X(q[v])), expval(Y(q[v])), expval(Z(q[v]))]"
  atom[v in mol.nodes]: silu(w_atom @ concat(2 * bloch(v), kind[v]))
  pool: concat(mean(atom[v] for v in mol.nodes), max(atom[v] for v in mol.nodes))

encodings:
  atoms():
    - ry(pi / 2 + start[0] @ kind[v]) q[v] for v in mol.nodes
    - rz(start[1] @ kind[v]) q[v] for v in mol.nodes

circuit:
  - atoms()
  - for d in depth:
      - rzz(coupling(d, e)) q[e.source], q[e.target] for e in mol.edges if entangle
      - ry(turn[d, 0] @ kind[v]) q[v] for v in mol.nodes
      - rz(turn[d, 1] @ kind[v]) q[v] for v in mol.nodes

outputs:
  gap: offset + r @ silu(w_molecule @ pool + b_molecule)

train:
  scaling: standard
  schedule: cosine
  batch_size: 64
  epochs: 100
  validate_every: 5
