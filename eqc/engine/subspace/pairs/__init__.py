"""A real vector over a listed basis, and for each gate the pairs of entries that it rotates into each other.

`tiles` stores the pairs, and `circuit` says what they cost and runs them, through `driver`, `kernel`
and `joined`.
"""
