"""One sample's flat circuit, its commutation graph, and simulation in NumPy.

The flat circuit has two levels, and `ops.ops_of` lowers the first to the second.

- `operations`: an `Operation` is a gate as the spec wrote it, with its record and angles. Start here.
  `instance` has those of one sample, and `reference` runs them one by one, as the oracle for faster paths.
- `ops`: an `Op` is only numbers, mostly a small matrix, so it can be multiplied, conjugated and compared.
  `commutation` reorders and merges ops, and `statevector` runs them and says what that costs.

`batched` simulates all the runs of a called circuit at once, and `calls` records the calls of an instance.

Both simulators do their arithmetic with `states`. `deferral` has the rule for wires that have been measured.
"""
