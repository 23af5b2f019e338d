# Exact evolution under a graph's Hamiltonian, a product formula, and the distribution of the Hamming weight.
eqc: 1
inputs:
  g:
    nodes: {field: real}
    edges: {coupling: real}
qubits: q[g.nodes]
params:
  w[3]: normal(0, 1)
define:
  hopping: sum(e.coupling * (X(q[e.source]) * X(q[e.target]) + Z(q[e.source]) * Z(q[e.target])) for e in g.edges)
  drive: sum(v.field * Y(q[v]) for v in g.nodes)
circuit:
  - evolve(w[0] * drive)
  - evolve(4 * w[1] * hopping + drive)
  - evolve(w[2] * hopping + drive, steps=2, order=2)
outputs:
  energy: expval(hopping)
  ones[k in 3]: probability(sum(N(q[v]) for v in g.nodes), k)
