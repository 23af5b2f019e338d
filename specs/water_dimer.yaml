# A force field for two waters, invariant under O(3) and under exchange within and between the molecules.
eqc: 1
name: water_dimer

constants: {depth: 8}
sets: {molecule: 2, H: 2, side: 2}

inputs:
  oxygen: position[molecule]
  hydrogen: position[molecule, H]

# As in h2co, the sides of each hydrogen's singlet turn in opposite directions.
qubits: q[molecule, H, side]

symmetry:
  translation: T(3)
  rotation: O(3) as spin(q) with inversion swap q[m, h, 0], q[m, h, 1] for m in molecule, h in H
  exchange: S(H) wr S(molecule)

params:
  alpha[depth + 1, k in 7]: normal(0, 0.5 if k < 4 else 0.1)
  within[depth]: normal(0, 0.3)
  across[depth, side]: normal(0, 0.3)
  between: normal(0, 0.1)
  readout[3]: normal(0, 0.3)
  shift: 0

define:
  # A bond's departure from its usual length, magnified: it holds most of the energy.
  stretch(r): 5 * r * (1 - 0.97 / norm(r))
  field(r): 12 * r / (1 + dot(r, r)) ** 2
  bond[m in molecule, h in H]: hydrogen[m, h] - oxygen[m]
  # What a hydrogen sees: the bonds of its own molecule, and the fields of the other's atoms.
  view[m in molecule, h in H]: >-
    [bond[m, h], bond[m, 1 - h], stretch(bond[m, h]), stretch(bond[m, 1 - h]),
     field(oxygen[m] - oxygen[1 - m]), field(hydrogen[m, h] - oxygen[1 - m]),
     sum(field(hydrogen[m, h] - hydrogen[1 - m, k]) for k in H)]

encodings:
  encode(d):
    - rv((1 - 2 * s) * (alpha[d] @ view[m, h])) q[m, h, s] for m in molecule, h in H, s in side

blocks:
  layer(d):
    - for m in molecule:
        - heisenberg(within[d]) q[m, h, 0], q[m, h, 1] for h in H
        - heisenberg(across[d, k]) q[m, 0, s], q[m, 1, (s + k) % 2] for k in side, s in side
    - encode(d + 1)

state:
  - singlet q[m, h, 0], q[m, h, 1] for m in molecule, h in H

circuit:
  - encode(0)
  - layer(d) for d in depth - 1
  # These terms do not commute, and any order of them would break the exchange within a molecule.
  - evolve(between * sum(SS(q[0, h, s], q[1, k, s]) for h in H, k in H)) for s in side
  - layer(depth - 1)

outputs:
  energy: >-
    shift + sum(readout[2] * expval(sum(SS(q[m, h, 0], q[m, h, 1]) for h in H))
    + sum(readout[k] * expval(sum(SS(q[m, 0, s], q[m, 1, (s + k) % 2]) for s in side)) for k in side)
    for m in molecule)

data:
  file: eqc:water_dimer.extxyz
  units: {energy: eV, length: angstrom}

train: {epochs: 5, batch_size: 32, refine: 200, refine_samples: 80}
