"""Three methods for circuits that stay in a small subspace. Each finds its structure from the gates.

sector/      basis states with conserved charges, such as the Hamming weight
words        a closed set of Pauli words
symmetric/   states that are symmetric within each of some registers

The first two start from `rotations` and `preparation`, and end in `pairs`: a real vector over a listed basis,
and for each gate the pairs of entries that it rotates into each other. `kernel` runs those.
"""
