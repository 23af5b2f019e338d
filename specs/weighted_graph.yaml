# The ground-state energy of an Ising model on a weighted graph, by evolving under graph Hamiltonians.
# After Verdon et al., "Quantum graph neural networks". The terms of each Hamiltonian do not commute.
eqc: 1
name: weighted_graph

constants: {depth: 3}

inputs:
  graph:
    edges:
      weight: real(0, 1)

qubits: q[graph.nodes]

symmetry:
  relabel: S(graph.nodes)
  flip:
    generators:
      - qubits: x q[v] for v in graph.nodes

params:
  couple[depth]: uniform(0, 0.4)
  mix[depth]: uniform(-0.4, 0)
  r[2]: 1

define:
  coupling: sum(e.weight * Z(q[e.source]) * Z(q[e.target]) for e in graph.edges)
  drive: sum(X(q[v]) for v in graph.nodes)

state:
  - h q[v] for v in graph.nodes

circuit:
  - evolve(couple[d] * coupling + mix[d] * drive) for d in depth

outputs:
  energy: r[0] * expval(coupling) - r[1] * expval(drive)

data:
  file: eqc:weighted_graph.jsonl.gz

train:
  scaling: none
  epochs: 50
  batch_size: 32
