# The EDU graph circuit with a master node, linked to every atom.
eqc: 1
extends: qm9_circuits

constants:
  own_readout: 0  # 0: the master is averaged with the atoms. 1: it has a readout weight of its own

qubits: q[mol.nodes], master

params:
  master_state[2]: 1
  master_node[depth, 3]: 1
  master_frame[depth, 2]: 1
  master_theta[depth]: 1
  master_r[own_readout]: 1

state:
  - ry(master_state[0]) master
  - rz(master_state[1]) master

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
  z_atoms: sum(expval(Z(q[v])) for v in mol.nodes)
  z_master: expval(Z(master))
  local: >-
    r[0] + r[1] * z_atoms / len(mol.nodes) + master_r[0] * z_master if own_readout else
    r[0] + r[1] * (z_atoms + z_master) / (len(mol.nodes) + 1)

# After the paper's 150 epochs the loss is still falling.
train:
  epochs: 300
  schedule: cosine
