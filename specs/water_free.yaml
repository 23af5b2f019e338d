# A baseline for water that knows nothing of rotation or exchange: each qubit also turns about a learned axis.
eqc: 1
name: water_free
extends: water_unshared

symmetry: {rotation: null}

params:
  turn[depth, copy, H, 3]: normal(0, 0.1)

circuit:
  - encode(0)
  - for d in depth:
      - mix(d)
      - rv(turn[d, c, h]) q[c, h] for c in copy, h in H
      - encode(d + 1)
