"""Real sums of Pauli words, and how commutators and unitaries move them.

Start at `eqc.portable.paulis`, which has the words themselves, and which emitted modules carry too.

- `sentences`: sums of words as sparse vectors, with commutators and inner products.
- `propagation`: U A U†, gate by gate, at any width.
- `closure`: the words that rotations can reach, and the pairs of them that each one mixes.
- `clifford`: moving quarter turns to the end of a circuit.
- `tapering`: words that a conserved parity makes equal.
- `bloch`: one qubit as a Bloch vector.
"""
