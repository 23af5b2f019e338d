# A force field for lithium hydride. Each atom, seen from the bond's midpoint, turns one half of a singlet.
eqc: 1
name: lih

constants: {depth: 4}
sets: {atom: [Li, H], copy: 2}

inputs:
  lithium: position
  hydrogen: position

qubits: q[copy, atom]

symmetry:
  translation: T(3)
  rotation: SO(3) as spin(q)
  # One vector can always be inverted by a rotation.
  reflection: O(3) on outputs

params:
  alpha[depth + 1, copy, atom]: 1
  within[depth, copy]: normal(0, 0.1)
  across[depth, 2]: normal(0, 0.1)
  scale: 1
  shift: 0

define:
  arm[a in atom]: ((lithium if a == Li else hydrogen) - (lithium + hydrogen) / 2)

encodings:
  encode(d):
    - rv(alpha[d, c, a] * arm[a]) q[c, a] for c in copy, a in atom

state:
  - singlet q[c, Li], q[c, H] for c in copy

circuit:
  - encode(0)
  - for d in depth:
      - heisenberg(within[d, c]) q[c, Li], q[c, H] for c in copy
      - heisenberg(across[d, c]) q[c, H], q[1 - c, Li] for c in copy
      - encode(d + 1)

outputs:
  energy: shift + scale * expval(SS(q[0, Li], q[0, H]))

data:
  file: eqc:lih.extxyz
  units: {energy: eV, length: angstrom}

train: {epochs: 100, batch_size: 32, refine: 200}
