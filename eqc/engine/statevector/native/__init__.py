"""The native executor: Numba kernels that run a plan on the CPU, one block of samples at a time."""
