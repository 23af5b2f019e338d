"""The plain records that the tape, the scheduler and the kernels exchange.

A Pauli word is two bit masks: x marks its X and Y letters, z its Z and Y letters. The empty word
stands for a gate that a condition or padding has switched off.
"""

from typing import NamedTuple

from eqc.engine.statevector.native.machine import Pointer

# What a row of the tape says.
TURN = 0  # exp(-i θ P)
SPIN = 1  # exp(-i v·σ) on the word's one wire, with v in three slots
TERM = 2  # one term of a Hamiltonian
EVOLVE = 3  # exp(-i H) for the terms just before it
READ = 4  # one word whose expectation is wanted

# What the scheduler makes of them, besides TURN and EVOLVE.
CHAIN = 5  # turns and spins on one wire, multiplied out
PHASE = 6  # many diagonal turns at once
EXCHANGE = 7  # two or three commuting turns that move amplitudes alike
BEGIN = 8  # the initial state
MEASURE = 9  # every READ, and the state that the adjoint pass starts from


TABLE_REGISTERS = 12  # the most that a table in `Work.field` takes


class Row(NamedTuple):
    """One row of the tape. Unless `own` is -1, each sample has its own word, at that position."""

    kind: int
    x: int
    z: int
    own: int
    slot: int
    negations: int


class Item(NamedTuple):
    """A row of the tape as one sample sees it. Its angle is in `slot`, negated or not."""

    kind: int
    x: int
    z: int
    slot: int
    negations: int


class Op(NamedTuple):
    """One pass over the first `rows` registers of the state, for items `first` to `stop`."""

    kind: int
    first: int
    stop: int
    rows: int


class Work(NamedTuple):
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


class Job(NamedTuple):
    """One call of the kernel. Each table has a row of numbers for each sample.

    A row of inputs holds the `angles` and then the `given` amplitudes of an initial state. A row of
    outputs holds the `reads` and then the `taken` amplitudes of the final state. Amplitudes are real and
    imaginary parts in turn.
    """

    samples: int = 0
    wires: int = 0
    tape_length: int = 0
    own_words: int = 0
    angles: int = 0
    given: int = 0
    reads: int = 0
    taken: int = 0
    lane_bits: int = 0
    forward: int = 0
    """Whether to give the outputs."""
    backward: int = 0
    """Whether to give the gradient, by the inputs, of the outputs summed with their weights."""
    memo: int = 0
    """How many numbers of its final state each sample leaves going forward, or else finds there."""
    shared: int = 0
    """Whether the threads share one sample's state, instead of dividing the samples."""


class Tables(NamedTuple):
    """The caller's arrays besides the inputs. Those that a job has no use for are empty."""

    weights: Pointer
    memo: Pointer
    outputs: Pointer
    gradients: Pointer


# What the kernel derives from the angle in a slot.
PLAIN_SLOT, TURN_SLOT, SPIN_SLOT = range(3)
