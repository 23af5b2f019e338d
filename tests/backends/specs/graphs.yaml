# Graph features, arcs, tables over nodes and edges, and a long EDU on two qubits per node.
eqc: 1
sets:
  bond: [single, double]
inputs:
  g:
    nodes: {charge: -1..1, place: position, real: real, class: bond}
    edges: {bond: bond, weight: positive real}
  d:
    nodes: {}
    directed: true
qubits: q[g.nodes, 2], master
params:
  w[bond, 3]: normal(0, 1)
  t[-1..1]: normal(0, 1)
define:
  degree[v in g.nodes]: sum(1 for a in g.arcs if a.source == v)
  message[v in g.nodes]: sum(a.weight * (a.target.place - v.place) for a in g.arcs if a.source == v)
  field[v in g.nodes]: v.real * X(q[v, 0]) + Z(q[v, 1])
  rank[e in g.edges]: e.source.charge * e.target.charge
blocks:
  load(v, others):
    - ry(v.charge * t[v.charge] + w[v.class, 0] + len(others)) q[v, 0]
    - rv(message[v] / degree[v]) q[v, 1]
    - crx(u.real) q[v, 0], q[u, 1] for u in others if u < v
circuit:
  - h master
  - load(v, g.nodes) for v in g.nodes
  - for e in g.edges ordered by (e.bond, -e.weight):
      - edu e.source, e.target:
          basis(a):
            - ry(w[e.bond, 1] + a.real) q[a, 0]
            - cx q[a, 0], q[a, 1]
            - s q[a, 1]
            - rv([w[e.bond, 2], 1, a.charge]) q[a, 1]
          diagonal(a, b):
            - rzz(e.weight) q[a, 0], q[b, 1]
            - cp(w[e.bond, 0]) q[a, 1], q[b, 0]
  - for e in g.edges ordered by rank[e]:
      - edu q[e.source], q[e.target]:
          basis(a):
            - evolve(t[rank[e]] * X(a[0]) * X(a[1]) + Z(a[0]))
          diagonal(a, b):
            - cz a[0], b[0]
  - cry(a.real - b.real) q[a, 1], q[b, 0] for (a, b) in pairs(g.nodes) ordered by b.charge - a.charge
  - crz(p[0].real + [p[0], p[1]][1].charge) master, q[p[1], 0] for p in pairs(g.nodes)
outputs:
  node[v in g.nodes]: expval(field[v]) + degree[v]
  flow[e in g.edges]: vector = expval(X(master) * Z(q[e.source, 0])) * (e.source.place - e.target.place)
  whole: mean(expval(field[v]) for v in g.nodes) + sum(degree) + g.nodes[0].real + sum(a.source - a.target for a in d.arcs) + len(d.edges)
