eqc: 1
name: water

constants: {depth: 6}
sets: {H: 2, copy: 2}

inputs:
  oxygen: position
  hydrogen: position[H]

qubits: q[copy, H]

symmetry:
  translation: T(3)
  rotation: SO(3) as spin(q)
  exchange: S(H)

params:
  alpha[depth + 1, copy]: 1
  within[depth, copy]: normal(0, 0.1)
  across[depth]: normal(0, 0.1)
  scale: 1
  shift: 0

encodings:
  encode(d):
    - rv(alpha[d, c] * (hydrogen[h] - oxygen)) q[c, h] for c in copy, h in H

state:
  - singlet q[c, 0], q[c, 1] for c in copy

circuit:
  - encode(0)
  - for d in depth:
      - heisenberg(within[d, c]) q[c, 0], q[c, 1] for c in copy
      - heisenberg(across[d]) q[0, h], q[1, 1 - h] for h in H
      - encode(d + 1)

outputs:
  energy: shift + scale * expval(SS(q[0, 0], q[0, 1]))

data:
  file: eqc:water.extxyz
  units: {energy: eV, length: angstrom}

train:
  epochs: 30
  batch_size: 32
  refine: 600
  refine_samples: 100
