# Gates on per-sample wires, in an order and under conditions that the data decides, and a master node.
eqc: 1
sets: {kind: [a, b, c]}
inputs:
  g:
    nodes: {size: real, direction: vector}
    edges: {kind: kind, length: positive real}
qubits: ["q[g.nodes]", master]
params:
  w[kind, 3]: normal(0, 1)
  u[4]: normal(0, 1)
circuit:
  - rv(u[0] * v.direction) q[v] for v in g.nodes
  - for e in g.edges ordered by (e.kind, -e.length):
      - cry(w[e.kind, 0] * log(e.length)) q[e.source], q[e.target]
      - if e.source.size > 0:
          - givens(w[e.kind, 1]) q[e.target], q[e.source]
  - crx(u[1] * v.size) q[v], master for v in g.nodes if v.size < 1
outputs:
  pooled: max(tanh(u[2] * expval(Y(q[v]))) for v in g.nodes) + expval(Z(master))
  bond[e in g.edges]: expval(X(q[e.source]) * Y(q[e.target]) + u[3] * Z(q[e.source]))
