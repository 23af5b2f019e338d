"""Two studies of `eqc check` against a brute-force oracle. See "How well it does" in docs/checking.md.

generated   new specs, composed of `parts` on a `draft` with one of the `layouts`
mutations   single `edits` of the shipped specs
oracle      the truth for both, from `inputs`, `elements` and `simulator`
scoring     the checker's two runs, and the tables
"""
