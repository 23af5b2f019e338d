"""Explaining what a check found. Start at `verdicts`.

For a violation, `diagnosis` writes the message: `blame` finds the statement, and `causes` the expression.
`repairs` proposes a fix that passes the check, such as `ties` between weights.
"""
