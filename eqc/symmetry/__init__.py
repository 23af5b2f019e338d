"""Groups, and how they act on inputs, qubits and outputs. Start at `groups`.

groups        one record for each kind of group: its generators, a random element, and what it moves
permutations  the table of named permutation groups, and orbits
elements      a group element as a sequence of elementary moves
actions       what an element does to a sample and to the outputs (with `axes`)
qubits        its unitary U(g)
twirl         the operators that commute with it
subspaces     linear algebra for `twirl` and for `eqc.analysis`
"""
