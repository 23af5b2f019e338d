# A baseline for water that knows nothing of rotation or exchange: every gate has weights of its own.
eqc: 1
name: water_free
extends: water

symmetry: {rotation: null, exchange: null}

params:
  alpha[depth + 1, copy, H]: 1
  across[depth, H]: normal(0, 0.1)
  turn[depth, copy, H, 3]: normal(0, 0.1)

encodings:
  encode(d):
    - rv(alpha[d, c, h] * (hydrogen[h] - oxygen)) q[c, h] for c in copy, h in H

circuit:
  - encode(0)
  - for d in depth:
      - heisenberg(within[d, c]) q[c, 0], q[c, 1] for c in copy
      - heisenberg(across[d, h]) q[0, h], q[1, 1 - h] for h in H
      - rv(turn[d, c, h]) q[c, h] for c in copy, h in H
      - encode(d + 1)
