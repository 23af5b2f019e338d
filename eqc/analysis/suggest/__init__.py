"""What a spec's symmetries allow, as text to paste. Start at `operators.suggest`.

`printing` writes an operator as a sum over one of the `loops`, and `states` finds invariant states.
"""
