"""The tensor-network method: each read's light cone is contracted on the circuit's own graph.

method         when it applies, and what it costs
tape           a plan as rows, with each sample's tables of wires and of numbers (tape_rows, gate_numbers)
live           one sample's own circuit, out of those tables
graph, kets    that circuit as a factor graph, and the small tensors of its factors
steps, orders  each read's light cone as products of two tensors, and the order of those
contractions   the finished steps, kept by circuit
executor       JAX's call of `launch`, which finds each sample's contraction by its circuit
kernel         the steps and their adjoints, each one call of `products`

A contraction is data, so nothing is compiled for a sample. A batch carries none of them, so padding it
anew or replacing its inputs can cost a new plan, but never a wrong number.
"""
