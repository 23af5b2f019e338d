# A control with the same weights as `forcefield`: a polynomial of the same arguments stands for each circuit.
eqc: 1
name: forcefield_classical
extends: forcefield_plain.yaml

define:
  sense(first, last, coupling): >-
    [concat(first[p] + last[p] + coupling * first[1 - p], [dot(first[p], last[p] + coupling * last[1 - p])]) for p in pair]
