"""Exact simulation of the emitted circuit under depolarising noise and readout error.

`channels` says where the noise acts. `circuit` turns gates, and their `runs` on one wire, into steps on the
expectations of all 4ⁿ Pauli words, which `kernel` takes and differentiates.
`eqc.backends.execution.noisy_model` does so for a whole model.
"""
