# Two qubits per node, loaded with amplitudes, and EDUs with an entangling basis.
eqc: 1
inputs:
  g:
    nodes: {pixels: "amplitude[4]"}
    edges: {rank: 0..20}
qubits: q[g.nodes, 2]
params:
  w[4]: normal(0, 1)
state:
  - prepare(v.pixels) q[v] for v in g.nodes
circuit:
  - for e in g.edges ordered by e.rank:
      - edu q[e.source], q[e.target]:
          basis(a):
            - ry(w[k]) a[k] for k in 2
            - cx a[0], a[1]
          diagonal(a, b):
            - rzz(w[2 + k]) a[k], b[k] for k in 2
outputs:
  y: sum(expval(SS(q[v, 0], q[v, 1])) for v in g.nodes)
