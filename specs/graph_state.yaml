# Is a graph connected? The model sees only its graph state, and treats all qubits alike.
# After Schatzki et al., "Theoretical guarantees for permutation-equivariant quantum neural networks".
eqc: 1
name: graph_state

constants: {depth: 32, n: 6}
sets: {node: n}

inputs:
  psi: state[q]

qubits: q[node]

symmetry:
  relabel: S(node)

params:
  w[depth, 3]: uniform(-pi, pi)
  r[2]: [0, 4]

state:
  - prepare(psi) q

circuit:
  - for d in depth:
      - evolve(w[d, 0] * mean(X(q[i]) for i in node))
      - evolve(w[d, 1] * mean(Y(q[i]) for i in node))
      - evolve(w[d, 2] * mean(Z(q[i]) * Z(q[j]) for (i, j) in pairs(node)))

outputs:
  connected: r[0] + r[1] * expval(mean(X(q[i]) * X(q[j]) for (i, j) in pairs(node)))

data:
  file: eqc:graph_state.npz

train:
  loss: cross_entropy
  epochs: 200
  batch_size: 64
  learning_rate: 0.1
