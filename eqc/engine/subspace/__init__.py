"""Three methods for circuits that stay in a small subspace. Each finds its structure from the gates.

sector/      basis states with conserved charges, such as the Hamming weight
words        a closed set of Pauli words, whose first values come from `products`
symmetric/   states that are symmetric within each of some registers

The first two start from `rotations` and `preparation`, and run on the kernel of pairs/. All three share
`method`, `launch`, which connects a kernel to JAX, and the kernels' own `rows`.
"""
