# A force field for formaldehyde that is invariant under O(3), with its dipole as an equivariant output.
eqc: 1
name: h2co

constants: {depth: 24}
sets: {H: 2, side: 2}

inputs:
  carbon: position
  oxygen: position
  hydrogen: position[H]

# Three independent vectors have a handedness, so SO(3) does not give O(3). Each hydrogen gets a singlet
# whose sides turn in opposite directions; inverting the molecule then swaps the sides.
qubits: q[H, side]

symmetry:
  translation: T(3)
  rotation: O(3) as spin(q) with inversion swap q[h, 0], q[h, 1] for h in H
  exchange: S(H)

params:
  alpha[depth + 1, 3]: normal(0, 0.5)
  within[depth]: normal(0, 0.3)
  across[depth, side]: normal(0, 0.3)
  readout[3]: normal(0, 0.3)
  shift: 0
  polarity: 0.1
  charge[2]: 0

define:
  bonds[h in H]: "[hydrogen[h] - carbon, hydrogen[1 - h] - carbon, oxygen - carbon]"
  spin(h, s): "[expval(X(q[h, s])), expval(Y(q[h, s])), expval(Z(q[h, s]))]"

encodings:
  encode(d):
    - rv((1 - 2 * s) * (alpha[d] @ bonds[h])) q[h, s] for h in H, s in side

state:
  - singlet q[h, 0], q[h, 1] for h in H

circuit:
  - encode(0)
  - for d in depth:
      - heisenberg(within[d]) q[h, 0], q[h, 1] for h in H
      - heisenberg(across[d, k]) q[0, s], q[1, (s + k) % 2] for k in side, s in side
      - encode(d + 1)

outputs:
  energy: >-
    shift + readout[2] * expval(sum(SS(q[h, 0], q[h, 1]) for h in H))
    + sum(readout[k] * expval(sum(SS(q[0, s], q[1, (s + k) % 2]) for s in side)) for k in side)
  # A spin is a pseudovector. Inversion swaps the sides, so the difference of their spins is a vector.
  dipole: >-
    vector = charge[0] * (oxygen - carbon)
    + sum(charge[1] * (hydrogen[h] - carbon) + polarity * (spin(h, 0) - spin(h, 1)) for h in H)

data:
  file: eqc:h2co.extxyz
  units: {energy: eV, length: angstrom, dipole: e*angstrom}

train: {epochs: 50, batch_size: 32, refine: 300, refine_samples: 250}
