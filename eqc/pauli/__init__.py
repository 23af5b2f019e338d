"""Real sums of Pauli words, and how commutators and unitaries move them.

The words themselves are in `eqc.backends.runtime.paulis`, which emitted modules carry too.
"""
