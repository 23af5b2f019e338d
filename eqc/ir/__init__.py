"""The intermediate representation: a resolved, typed spec as frozen nodes, with no framework in it.

Start at `program.Program`. Its circuits hold `statements`, which hold `expressions` over index `sets`;
`claims` are its symmetries, and `nodes` walks and rewrites any of these.
A new gate is one record in `gates`, and a new function one record in `functions`.
`derived_gates` makes the records of inverses, controlled gates and matrices.
`dependencies` says what a node depends on, `uses` which outputs use others, and `squares` is a pass
that keeps derivatives right at a length of zero, or else `kinks` makes them NaN.
`templates` finds what is written alike.
"""
