"""Real sums of Pauli words, and how commutators and unitaries move them.

The words themselves are in `eqc.portable.paulis`, which emitted modules carry too.
"""
