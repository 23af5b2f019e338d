"""The native executor: Numba kernels that run a tape on the CPU, one block of samples at a time.

In calling order: executor (JAX), launch (memory and threads), driver (the compiled entry point), schedule
(tape to ops), blocks, passes, and then the kernels of rotations, chains, sums and dense (with its spans and
matrices). They compute with the SIMD type of lanes and vectors.

A state is an array of registers, called rows, each with several amplitudes in its lanes. Gradients use the
adjoint method: the backward pass starts from λ = 2 Σ weight P ψ over the reads, and undoes each gate on both
ψ and λ. For a gate exp(-iθP), the gradient by θ is Re⟨λ|-iP|ψ⟩, taken just after the gate.
"""
