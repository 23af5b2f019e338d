"""The plain records that the scheduler and the kernels exchange."""

from typing import NamedTuple

from eqc.engine.statevector.native.machine import Pointer
from eqc.engine.statevector.tape_rows import READ

# The scheduler makes ops of these kinds, besides the tape's ROTATION and EVOLVE.
CHAIN = READ + 1  # one-qubit rotations on one wire, multiplied out
PHASE = READ + 2  # many diagonal rotations at once
EXCHANGE = READ + 3  # two or three commuting rotations that flip the same wires
BEGIN = READ + 4  # the initial state
MEASURE = READ + 5  # every READ, and the state that the adjoint pass starts from
DENSE = READ + 6  # evolutions on a few wires, multiplied out

TABLE_REGISTERS = 12  # the most that a table of coefficients in `Workspace.field` takes


class TapeItem(NamedTuple):
    """A row of the tape as one sample sees it. Its angle is in `slot`, negated or not."""

    kind: int
    x: int
    z: int
    slot: int
    negations: int


class KernelOp(NamedTuple):
    """One pass over the first `rows` registers of the state, for items `first` to `stop`."""

    kind: int
    first: int
    stop: int
    rows: int


class Workspace(NamedTuple):
    """One thread's view of a block: a sample, or as many small samples as a register has lanes.

    In the first case the lowest `lane_bits` bits of an amplitude's index pick its lane and the
    others its row. In the second `lane_bits` is 0.
    """

    lane_bits: int
    items: Pointer
    angles: Pointer
    cosines: Pointer
    sines: Pointer
    field: Pointer
    """Scratch: a real number for each row of a tile, or a table of coefficients that parities pick from."""
    state: Pointer
    adjoint: Pointer
    spare: Pointer
    evolves: bool | None
    """None leaves the evolutions' kernels uncompiled."""


class KernelJob(NamedTuple):
    """One call of the kernel. Each table has a row of numbers for each sample.

    A row of inputs holds the `angles`, and then `n_initial` numbers of an initial state. A row of outputs
    holds the `reads`, and then `n_final` numbers of the final state. Real and imaginary parts alternate.
    """

    samples: int = 0
    wires: int = 0
    tape_length: int = 0
    own_words: int = 0
    angles: int = 0
    n_initial: int = 0
    reads: int = 0
    n_final: int = 0
    lane_bits: int = 0
    forward: int = 0
    """Whether to give the outputs."""
    backward: int = 0
    """Whether to give the gradient, by the inputs, of the outputs summed with their weights."""
    n_saved: int = 0
    """How many numbers of its final state each sample saves going forward, or else finds saved."""
    shared: int = 0
    """Whether the threads share one sample's state, instead of dividing the samples."""


class JobTables(NamedTuple):
    """The caller's arrays besides the inputs. Those that a job has no use for are empty."""

    weights: Pointer
    saved: Pointer
    outputs: Pointer
    gradients: Pointer
