# The EDU graph circuit with switches for the simple EDU, re-uploading and the global readout.
eqc: 1
extends: qm9_edu

# Each is 0 or 1. With all three at 0, this is qm9_edu.
constants: {simple: 0, reupload: 0, global_readout: 0}

params:
  node[depth, 1 if simple else 3]: 1
  frame[depth, bond, 1 if simple else 2]: 1
  r[2 + global_readout]: 1

blocks:
  layer(d):
    - for v in mol.nodes:
        - if simple:
            - ry(node[d, 0]) q[v]
        - else:
            - rot(node[d, 0], node[d, 1], node[d, 2]) q[v]
    - for e in mol.edges ordered by e.bond:
        - edu q[e.source], q[e.target]:
            basis:
              - rz(frame[d, e.bond, 0]) if not simple
              - ry(frame[d, e.bond, 0 if simple else 1])
            diagonal:
              - rzz(theta[d])

circuit:
  - atoms()
  - for d in depth:
      - layer(d)
      - atoms() if reupload

define:
  local: r[0] + r[1] * mean(expval(Z(q[v])) for v in mol.nodes)

outputs:
  gap: local + r[2] * expval(prod(Z(q[v]) for v in mol.nodes)) if global_readout else local
