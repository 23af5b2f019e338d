# A control with the same weights as `property`: a classical message of the same arguments stands for each circuit.
eqc: 1
name: property_classical
extends: property

circuits: null
define:
  exchange(own, other, coupling): concat(silu(own + 8 / pi * coupling * other), [tanh(dot(own, other))])
