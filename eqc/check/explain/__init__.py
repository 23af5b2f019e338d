"""Explaining what a check found. Start at `verdicts`, which has `diagnosis` write each message.

For a violation, `blame` finds the statement, and `causes` the expression. `calls` finds the call of a
circuit in which a fault starts. `tying` and `ordering` propose repairs, which `repairs` tests.
"""
