# The water force field with a small symmetry-breaking RZ layer: frozen, or trained with --set trained=1.
eqc: 1
name: water_breaking
extends: water_general

constants: {strength: 0.001, trained: 0}

params:
  epsilon[depth, copy, H]: normal(0, strength) frozen if not trained

circuit:
  - encode(0)
  - for d in depth:
      - mix(d)
      - breaks rotation, exchange:
          - rz(epsilon[d, c, h]) q[c, h] for c in copy, h in H
      - encode(d + 1)
