"""The evaluator of the IR, for NumPy and JAX alike, on one sample or a padded batch.

Start at `evaluate`, which gives an expression's value in a `scope.Scope`; `unfold` does so for statements.
A value is a `tensor.Tensor`, with a named axis for each loop around it, or an `operators.Operator`.
`reductions` folds loops, and `operator_calls` does arithmetic on operators.
`lookup` finds elements in sets, `integers` keeps whole numbers exact, and `projection` applies twirls.
`arcs` reads a node's arcs from `neighbour_tables`, and `contraction` sums over them by matrix products.
`calls` enters a called circuit, and `runs` lays out its runs as a batch. `picks` evaluates many
expressions at once.
To watch or change values, set `Scope.observer`.
"""
