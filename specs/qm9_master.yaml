# The EDU graph circuit with a master node, linked to every atom.
eqc: 1
extends: qm9_circuits

qubits: q[mol.nodes], master

params:
  master_node[depth, 3]: 1
  master_frame[depth, 2]: 1
  master_theta[depth]: 1

state:
  - h master  # no atom is encoded on the equator

circuit:
  - atoms()
  - for d in depth:
      - rot(master_node[d, 0], master_node[d, 1], master_node[d, 2]) master
      - layer(d)
      - for v in mol.nodes:
          - edu master, q[v]:
              basis:
                - rz(master_frame[d, 0])
                - ry(master_frame[d, 1])
              diagonal:
                - rzz(master_theta[d])
      - atoms() if reupload

define:
  local: r[0] + r[1] * expval(Z(master) + sum(Z(q[v]) for v in mol.nodes)) / (len(mol.nodes) + 1)
