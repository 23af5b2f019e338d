# A baseline for water that keeps rotation but not exchange: water_untied with the readout and start of water.
eqc: 1
name: water_unshared
extends: water

symmetry: {exchange: null}

# Ordering the hydrogens by geometry would give back the exchange symmetry that this baseline goes without.
data: {atom_order: file}

params:
  alpha[depth + 1, copy, H]: 1
  across[depth, H]: normal(0, 0.1)

encodings:
  encode(d):
    - rv(alpha[d, c, h] * (hydrogen[h] - oxygen)) q[c, h] for c in copy, h in H

blocks:
  mix(d):
    - heisenberg(within[d, c]) q[c, 0], q[c, 1] for c in copy
    - heisenberg(across[d, h]) q[0, h], q[1, 1 - h] for h in H

circuit:
  - encode(0)
  - for d in depth:
      - mix(d)
      - encode(d + 1)
