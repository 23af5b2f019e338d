"""Reading circuits that were written in an SDK, for `eqc.check_circuit`.

`function` calls the user's function and hands its circuit, with a `request`, to the importer for that SDK:
`pennylane`, `qiskit` or `cirq`. Each has `watch`, which logs where gates are made, `symbols`, and `read`,
which gives an `eqc.check.sdk.reading.Reading`. `workflows` runs PennyLane's transforms, and `conditions`
evaluates Qiskit's classical expressions.
"""
