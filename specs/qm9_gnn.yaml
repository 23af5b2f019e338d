# The classical baselines of Ryu et al., with no qubits: GGNN layers, then GCN layers, three in all.
eqc: 1
extends: qm9_edu

constants:
  depth: null
  gcn_layers: 0    # 0 to 2
  aggregation: 1   # of the GGNN layers. 0: sum. 1: mean. 2: max.
  ggnn_layers: 3 - gcn_layers
  bound: 1 / sqrt(2)

qubits: null
encodings: null
circuit: null

params:
  node: null
  frame: null
  theta: null
  root[3, 2, 2]: uniform(-bound, bound)
  bias[3, 2]: 0
  w_hidden[ggnn_layers, 2]: uniform(-1, 1)
  b_hidden[ggnn_layers, 2]: uniform(-1, 1)
  w_link[ggnn_layers, 2, 2, 2]: uniform(-bound, bound)
  b_link[ggnn_layers, 2, 2]: uniform(-bound, bound)
  r[3]: uniform(-bound, bound)

define:
  strength[bond]: [1, 2, 3, 4]
  neurons(d, b): relu(w_hidden[d] * strength[b] + b_hidden[d])
  link[d in ggnn_layers, b in bond]: "[w_link[d, k] @ neurons(d, b) + b_link[d, k] for k in 2]"
  message(x, d, a): link[d, a.bond] @ x[a.source]
  gathered(x, d, v): >-
    sum(message(x, d, a) for a in mol.arcs if a.target == v) if aggregation == 0 else
    mean(message(x, d, a) for a in mol.arcs if a.target == v) if aggregation == 1 else
    max(message(x, d, a) for a in mol.arcs if a.target == v)
  ggnn(x, d, v): root[d] @ x[v] + gathered(x, d, v) + bias[d]

  # The adjacency has the bonds' strengths and self-loops, and is normalised by the degrees at both ends.
  scale[v in mol.nodes]: 1 / sqrt(1 + sum(strength[a.bond] for a in mol.arcs if a.target == v))
  nearby(x, v): sum(strength[a.bond] * scale[a.source] * x[a.source] for a in mol.arcs if a.target == v)
  gcn(x, d, v): root[d] @ (scale[v] * (scale[v] * x[v] + nearby(x, v))) + bias[d]

  # Centred, because on the raw counts a ReLU of width 2 can start dead on every atom.
  x0[v in mol.nodes]: "[v.outer_electrons - 5, v.hydrogens - 1]"
  x1[v in mol.nodes]: ggnn(x0, 0, v)
  x2[v in mol.nodes]: relu(gcn(x1, 1, v)) if gcn_layers == 2 else ggnn(x1, 1, v)
  x3[v in mol.nodes]: gcn(x2, 2, v) if gcn_layers else ggnn(x2, 2, v)

outputs:
  gap: r[0] + mean(r[1] * x3[v][0] + r[2] * x3[v][1] for v in mol.nodes)
