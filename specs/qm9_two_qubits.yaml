# The EDU graph circuit with two qubits per atom: one for its element and one for its hydrogens.
eqc: 1
extends: qm9_edu

qubits: q[mol.nodes, 2]

params:
  node[depth, 2, 3]: 1
  within[depth]: 1
  frame[depth, bond, 2, 2]: 1
  theta[depth, 2]: 1
  r[3]: 1

encodings:
  atoms():
    - ry((2 * v.outer_electrons - 7) * pi / 4) q[v, 0] for v in mol.nodes
    - ry(2 * pi * v.hydrogens / 5) q[v, 1] for v in mol.nodes

circuit:
  - atoms()
  - for d in depth:
      - rot(node[d, k, 0], node[d, k, 1], node[d, k, 2]) q[v, k] for v in mol.nodes, k in 2
      - rzz(within[d]) q[v, 0], q[v, 1] for v in mol.nodes
      - for e in mol.edges ordered by e.bond:
          - edu q[e.source], q[e.target]:
              basis(a):
                - rz(frame[d, e.bond, k, 0]) a[k] for k in 2
                - ry(frame[d, e.bond, k, 1]) a[k] for k in 2
              diagonal(a, b):
                - rzz(theta[d, k]) a[k], b[k] for k in 2

outputs:
  gap: r[0] + mean(expval(r[1] * Z(q[v, 0]) + r[2] * Z(q[v, 1])) for v in mol.nodes)

# States of 18 qubits are slow to simulate, so training takes few epochs of small batches.
train: {scaling: standard, batch_size: 8, learning_rate: 0.02, schedule: cosine, epochs: 5, validate_every: 1}
