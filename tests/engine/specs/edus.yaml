# EDUs whose basis depends on the sort key alone, and so is shared, beside ones where it does not.
eqc: 1
sets: {kind: [a, b, c]}
inputs:
  g:
    nodes: {element: 0..2}
    edges: {kind: kind, length: real}
qubits: ["q[g.nodes]", master]
params:
  start[3, 2]: normal(0, 1)
  frame[2, kind, 2]: normal(0, 1)
  theta[2, kind]: normal(0, 1)
circuit:
  - rot(0, start[v.element, 0], start[v.element, 1]) q[v] for v in g.nodes
  - ry(theta[1, b]) q[v] for v in g.nodes
  - ry(theta[1, c]) master for v in g.nodes
  - h q[v] for v in g.nodes if v.element == 1
  - for d in 2:
      - for e in g.edges ordered by e.kind:
          - edu q[e.source], q[e.target]:
              basis:
                - rz(frame[d, e.kind, 0])
                - ry(frame[d, e.kind, 1])
              diagonal:
                - cp(theta[d, e.kind] * e.length)
  - for v in g.nodes:
      - edu q[v], master:
          basis:
            - rx(start[v.element, 0])
          diagonal:
            - rzz(theta[0, a])
outputs:
  y: mean(expval(Z(q[v])) for v in g.nodes) + expval(X(master))
