"""A compiler for equivariant quantum machine-learning models."""
