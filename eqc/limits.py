"""The one table of limits, tolerances and budgets."""

# Sizes past which a spec is refused. Each is far above real use.

SPEC_BYTES = 1_000_000
NESTING = 100
"""Levels of YAML, braces, expressions, block calls or `extends`."""
NESTING_THROUGH_DEFINES = 500
"""Levels of an expression with those of the defines that it reads, as in a stack of layers."""
TREE_NODES = 200_000
"""Entries after YAML aliases are expanded, and expression nodes after blocks and functions are."""
SET_SIZE = 1_000_000
ORBIT_SIZE = 100_000
QUBITS = 4_096
WEIGHTS = 10_000_000
GATES = 1_000_000
"""Gates in the unrolled circuit of one sample."""
LOOPED_GATES = 1_000_000_000
"""The same where nothing unrolls it, as in the method `symmetric`."""
ARRAY_ENTRIES = 10_000_000
"""Entries in any one intermediate value, for one sample."""
RANK = 16
"""Axes of an array, and loops around one expression. NumPy allows 64 together."""
WRITTEN_TERMS = 2_000_000
"""Terms of an operator in a spec, before like ones are merged."""
OPERATOR_TERMS = 200_000
"""Terms of one that is worked on word by word, as in a twirl or a commutator."""
CONTROLS = 10
"""Control wires of one gate. Each doubles its Pauli rotations."""
CONTROLLED_ROTATIONS = 10_000
MATRIX_WIRES = 4
"""Wires of a gate that is given by its matrix."""
CLOSED_WORDS = 5_000_000
"""Pauli words whose expectations the method `pauli` carries through a circuit."""
NARROW_QUBITS = 10
"""Up to here, a state vector takes less time than planning anything else for each sample."""
NOISY_QUBITS = 10
"""Qubits of a circuit whose noise eqc's own engine simulates, with 4ⁿ numbers for each state."""
SHOTS = 100_000_000
"""Shots for each group of commuting terms, in an SDK."""
COMPUTED_ENTRIES = 100_000_000
"""Entries in all intermediate values together, for one sample."""
TWIRL_WORDS = 100_000
"""Pauli words that the symmetries relate to those of a twirled operator."""
TWIRL_ENTRIES = 300_000
"""Entries of the equations of a twirl, other than those that only make two coefficients equal."""
TWIRL_UNKNOWNS = 2_000
"""Coefficients in one linear system of a twirl, after those that must be equal are merged."""
CHECKED_GATES = 200_000
"""Gates and terms in one sample's circuit, for the checker. Past this, the verdict is undecided."""
LIE_ROTATIONS = 3_000
LIE_TRIALS = 1_000_000
"""Pauli rotations times trainable weights."""
LIE_WORDS = 100_000
"""Pauli words that a dynamical Lie algebra spans."""
LIE_PRODUCTS = 20_000_000
"""Those words, times the terms of the generators."""
LIE_WORK = 10**10
"""Those words, times the square of the algebra's dimension."""
SUGGEST_QUBITS = 256
SUGGEST_OPERATORS = 5_000
DIAGRAM_CELLS = 1_000_000
IMAGE_BOXES = 5_000
IMAGE_INCHES = 300

# Tolerances, for numbers near 1. Those that emitted modules apply too are in eqc.portable.precision.

ROUNDING = 1e-14
"""What a few dozen roundings can change."""
LONG_ROUNDING = 1e-13
"""What a few hundred can."""
NEGLIGIBLE = 1e-12
"""A coefficient, an amplitude or a commutator below this counts as zero."""
TOLERANCE = 1e-9
"""Two results that differ by more than this are different. It is the checker's threshold."""
UNITARITY = 1e-6
"""How far from unitary a gate's matrix may be written. The nearest unitary matrix stands in for it."""
LOOSEST_TOLERANCE = 1e-4
"""If rounding forces the checker's threshold above this, the verdict is undecided."""

# The checker's budgets. Work is counted, not timed, so that a seed gives one report on every machine.
# The unit is one amplitude touched by one gate, and 3e8 of them take about a second.

QUICK_SIMULATION = 4e6
"""Up to this cost, a simulation is simpler than a certificate, and no slower."""
END_TO_END_BUDGET = 3e7
"""Simulating the outputs, when the other parts already imply them."""
SIMULATION_BUDGET = 3e8
"""One simulation that settles what a certificate leaves open."""
MEASUREMENT_BUDGET = 2e8
"""One measurement on a state vector."""
SAMPLING_BUDGET = 3e8
"""Further samples for one symmetry, where any sample is as good as another."""
GENERATORS_BUDGET = 25 * SAMPLING_BUDGET
"""The generators of one symmetry. If some are left untried, the verdict is undecided."""
SDK_BUDGET = 10 * SAMPLING_BUDGET
"""Building and comparing the circuits of an SDK, for one symmetry."""
CHECK_BUDGET = 50 * SAMPLING_BUDGET
"""All trials of one check."""
BRANCH_SEARCH_BUDGET = 3e8
"""Searching for inputs that take rare branches or meet ties."""
SCREENING_BUDGET = 3e9
"""Screening made-up inputs for those at which a symmetry may fail."""
DATA_SEARCH_BUDGET = 6e8
"""Finding the user's samples that take rare branches or meet ties."""
DATA_SCREENING_BUDGET = 4e8
"""Screening the user's samples."""
STATE_SEARCH_BUDGET = 3e8
"""Searching for states on which a faint readout shows."""
STATE_BATCH_BUDGET = 1e7
"""One batch of that search."""
REPAIR_BUDGET = 6e8
"""Trying candidate repairs."""
INFLUENCE_BUDGET = 3e8
"""Finding weights and inputs that have no effect."""
