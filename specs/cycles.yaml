# One cycle or two? Message passing cannot tell, since every node has two neighbours either way.
# After Mernyei, Meichanetzidis and Ceylan, "Equivariant quantum graph circuits".
eqc: 1
name: cycles

constants: {depth: 12, hidden: 4, largest: 12}

inputs:
  graph: graph

qubits: q[graph.nodes]

symmetry:
  relabel: S(graph.nodes)

params:
  node[depth, 3]: uniform(0, 2 * pi)
  frame[depth, 2]: uniform(0, 2 * pi)
  phase[depth, 2]: uniform(0, 2 * pi)
  w1[hidden]: normal(0, 4)
  b1[hidden]: normal(0, 2)
  w2[hidden]: normal(0, 1)
  b2: 0

define:
  ones: sum(N(q[v]) for v in graph.nodes)
  vote(fraction): dot(w2, tanh(w1 * fraction + b1)) + b2

state:
  - h q[v] for v in graph.nodes

circuit:
  - for d in depth:
      - edu q[e.source], q[e.target] for e in graph.edges:
          basis(a):
            - rz(frame[d, 0]) a
            - ry(frame[d, 1]) a
          # Every diagonal that treats the two ends alike.
          diagonal(a, b):
            - p(phase[d, 0]) a
            - p(phase[d, 0]) b
            - cp(phase[d, 1]) a, b
      - rot(node[d, 0], node[d, 1], node[d, 2]) q[v] for v in graph.nodes

outputs:
  # The log-odds of two cycles: a small network's vote, averaged over the distribution of the Hamming weight.
  two: sum(probability(ones, k) * vote(k / len(graph.nodes)) for k in 0..largest)

data:
  file: eqc:cycles.jsonl

train:
  loss: cross_entropy
  epochs: 300
  batch_size: 32
  learning_rate: 0.02
  # There are too few graphs to set any aside.
  split: {validation: 0}
