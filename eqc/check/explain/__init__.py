"""Explaining what a check found. Start at `verdicts`, which has `diagnosis` write each message.

For a violation, `blame` finds the statement, and `causes` the expression. `repairs` proposes a fix that
passes the check. `calls` finds the call of a circuit in which a fault starts.
"""
