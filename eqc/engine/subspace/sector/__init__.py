"""The method `sector`: amplitudes of only those basis states that have the initial state's charges.

`transitions` writes the gates as moves between bit patterns, `charges` finds what those conserve, `basis`
lists the states, `tiling` finds each move's pairs of states, and `method` puts them together.
"""
