# An EH-QGC: each layer evolves exactly under a graph Hamiltonian whose terms do not commute.
eqc: 1
extends: qm9_edu

params:
  frame: null
  theta: null
  coupling[depth, bond, 3]: normal(0, 0.1)

define:
  link(c, a, b): c[0] * X(a) * X(b) + c[1] * Y(a) * Y(b) + c[2] * Z(a) * Z(b)

circuit:
  - atoms()
  - for d in depth:
      - rot(node[d, 0], node[d, 1], node[d, 2]) q[v] for v in mol.nodes
      - evolve(sum(link(coupling[d, e.bond], q[e.source], q[e.target]) for e in mol.edges))

# Exact evolution is slow to simulate, so training takes few epochs of small batches.
train: {scaling: standard, batch_size: 8, learning_rate: 0.02, schedule: cosine, epochs: 5, validate_every: 1}
