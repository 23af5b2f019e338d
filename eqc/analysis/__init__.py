"""Tools that look at a model. `inspection` chooses the sample that they look at.

summary     counts of qubits, weights and gates (`eqc info`)
simulation  the method that simulates a sample, and its cost
lie         the dimension of the dynamical Lie algebra
variance    the variance of the gradient
draw        circuit diagrams (`eqc draw`)
suggest     the operators and states that the symmetries allow (`eqc suggest`)
gate_table  the reference page of gates (`eqc gates`)
"""
