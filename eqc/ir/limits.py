"""Sizes past which a spec is refused. Each is far above real use."""

SPEC_BYTES = 1_000_000
NESTING = 100
"""Levels of YAML, braces, expressions, block calls or `extends`."""
TREE_NODES = 200_000
"""Entries after YAML aliases are expanded, and expression nodes after blocks and functions are."""
SET_SIZE = 1_000_000
ORBIT_SIZE = 100_000
QUBITS = 4_096
WEIGHTS = 10_000_000
GATES = 1_000_000
"""Gates in the unrolled circuit of one sample."""
ARRAY_ENTRIES = 10_000_000
"""Entries in any one intermediate value, for one sample."""
OPERATOR_TERMS = 200_000
