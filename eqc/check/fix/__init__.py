"""`eqc check --fix`: writing a repair into the text of a spec. Start at `fixer`.

edits       changes to the text of a file, which keep its encoding and line ends
outline     where declarations stand in either spelling, and how to add or remove one
ties        the ways to write that weights are tied
ordering    adding `ordered by` to loops
"""
