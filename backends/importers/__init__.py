"""Reading circuits that were written in an SDK, for `eqc.check_circuit`.

`function` calls the user's function and hands its circuit to the reader for that SDK: `pennylane`, `qiskit`
or `cirq`. Each reader's `execution` gives an `eqc.check.sdk.executions.Execution`.
"""
