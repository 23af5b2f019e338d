"""The dynamical Lie algebra of a circuit."""
