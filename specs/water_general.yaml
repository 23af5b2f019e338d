# The water force field with any number of copies of each hydrogen, and B trainable layers per encoding.
eqc: 1
name: water_general
extends: water

constants: {copies: 2, B: 2}
sets: {copy: copies}

params:
  within[depth, B, copy]: normal(0, 0.1)
  across[depth, B, copies - 1]: normal(0, 0.1)

blocks:
  mix(d):
    - for b in B:
        - heisenberg(within[d, b, c]) q[c, 0], q[c, 1] for c in copy
        # A ring through three or more copies would not survive the exchange. This ladder does.
        - heisenberg(across[d, b, c]) q[c, h], q[c + 1, 1 - h] for c in copies - 1, h in H

circuit:
  - encode(0)
  - for d in depth:
      - mix(d)
      - encode(d + 1)
