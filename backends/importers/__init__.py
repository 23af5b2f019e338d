"""Reading circuits that were written in an SDK, for `eqc.check_circuit`.

`function` calls the user's function and hands its circuit to the reader for that SDK: `pennylane`, `qiskit`
or `cirq`. Each reader has one function, `execution`. What they share is in `common`.
"""
