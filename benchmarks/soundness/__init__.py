"""Two studies of `eqc check` against a brute-force oracle. See "How well it does" in docs/checking.md.

generated   new specs, composed by `layouts` and `parts`
mutations   single `edits` of the shipped specs
oracle      the truth for both, from `inputs`, `elements` and `simulator`
scoring     the checker's two runs, and the tables
"""
