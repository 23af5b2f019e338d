"""The evaluator, which gives the IR its meaning on NumPy and JAX arrays."""
