"""Choosing the inputs that a check tries. Start at `selection`, which also picks among the user's samples.

Random inputs miss the faults that show only at a tie, under a rare condition or on a large graph.

- Inputs that need no reading of the model: the standard `cases`, `graphs`, periodic `structures` and
  `degenerate` ones.
- Coverage-guided search, as in software testing: `watchpoints` names the expressions that branch,
  `branch_distances` says how near a sample is to each outcome, and `coverage` keeps the score. `search`
  feeds it batches of candidates, with the help of `local_search`.
- `screen` picks the candidates at which a symmetry seems to fail, by a cheap stand-in for the circuit.
- `out_of_reach` deals with conditions that only a graph too large to try would meet.
"""
