"""Real sums of Pauli words, and how commutators and unitaries move them.

Start at `eqc.portable.paulis`, which has the words themselves, and which emitted modules carry too.

- `sentences`: sums of words as sparse vectors, with commutators and inner products.
- `propagation`: U A U†, gate by gate, at any width.
- `bloch`: one qubit as a Bloch vector.
"""
