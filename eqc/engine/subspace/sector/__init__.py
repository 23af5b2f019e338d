"""The method `sector`: amplitudes of only those basis states that have the initial state's charges.

`transitions` writes the gates as moves between bit patterns, `charges` finds what those conserve, `basis`
lists the states, and `tiling` finds each move's pairs of states. `outcomes` gives probabilities, and `method`
puts them together.
"""
