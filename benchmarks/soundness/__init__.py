"""The checker against brute force. See "How well it does" in docs/checking.md and docs/circuits.md.

generated   new specs, composed of `parts` on a `draft` with one of the `layouts`
mutations   single `edits` of the shipped specs
oracle      the truth for both, from `inputs`, `elements` and `simulator`
circuits    new `scripts` in the three SDKs, for `check_circuit`, with the truth from `script_oracle`
scoring     the checker's two runs, and the tables
"""
