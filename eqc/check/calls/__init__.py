"""Called circuits. Their values are simulated exactly, so the rest of a trial treats a call as a function.

matching    whether the runs at g·x are those at x, moved by the unitary that a claim gives their qubits
breaks      the program without what its called circuits break on purpose

`explain.calls` finds the call, and the line in it, behind a violation.
"""
