"""Choosing the inputs that a check tries. Start at `selection`.

Random inputs miss the faults that show only at a tie, under a rare condition or on a large graph.

- Inputs that need no reading of the model: `standard`, `graphs`, `enumeration`, `repeated_values`, `orbits`.
- Coverage-guided search, as in software testing: `watchpoints` names the expressions that branch,
  `branch_distances` says how near a sample is to each outcome, and `coverage` keeps the score. `search`
  feeds it batches of candidates, with the help of `hill_climbing` and `tie_solver`.
- `screen` picks the candidates at which a symmetry seems to fail, by the cheap stand-in of `mean_field`.
- `data` picks among the user's samples in the same way.
- `out_of_reach` deals with conditions that only a graph too large to try would meet.
"""
