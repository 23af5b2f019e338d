"""From a Program to a plan of Pauli rotations."""
