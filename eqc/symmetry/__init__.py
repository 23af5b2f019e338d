"""Groups by their generators, and how they act on inputs, qubits and outputs."""
