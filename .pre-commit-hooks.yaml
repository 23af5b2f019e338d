- id: eqc-check
  name: eqc check
  description: Check that every symmetry a spec claims holds.
  entry: eqc check --specs-only
  language: python
  files: \.(eqc|ya?ml)$
