"""One sample's circuit as read from an SDK: matrices, Pauli sums and measurements, with their origins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from eqc.check.sdk.origins import Origin
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliString, PauliTerm


@dataclass(frozen=True, eq=False)
class Instruction:
    kind: Literal["gate", "channel", "load", "evolution"]
    name: str
    """As the SDK calls it."""
    origin: Origin
    wires: tuple[int, ...]
    numbers: Array
    """A unitary, a stack of Kraus operators, amplitudes, or the coefficients of `strings` in exp(-i H)."""
    strings: tuple[PauliString, ...] = ()
    measured: tuple[int, ...] = ()
    """The control wires that stand for the outcome of a mid-circuit measurement."""

    @property
    def value(self) -> bytes:
        """A key that is equal for the same gate on any wires."""
        return bytes(self.numbers.tobytes())


@dataclass(frozen=True, eq=False)
class Readout:
    """The mean or variance of `terms`, the probabilities of the bits on `wires`, or what `compute` gives."""

    kind: Literal["mean", "variance", "bits", "other"]
    origin: Origin
    wires: tuple[int, ...]
    terms: tuple[PauliTerm, ...] = ()
    compute: Callable[[Array], Array] | None = None
    """Gives the result from a state vector whose first axes are the declared qubits."""


@dataclass(frozen=True, eq=False)
class ReadCircuit:
    instructions: Sequence[Instruction]
    readouts: Sequence[Readout]
    ancillas: int = 0
    """Wires after the declared ones. They start as zeros, and no symmetry acts on them."""
    collapsed: Readout | None = None
    """The wires that are left in the outcome of a measurement."""
    single_precision: bool = False

    @property
    def has_channels(self) -> bool:
        return any(instruction.kind == "channel" for instruction in self.instructions)


@dataclass(frozen=True, eq=False)
class Reading:
    """All that an SDK would run for one sample and one set of weights."""

    circuits: Sequence[ReadCircuit]
    """There are several if a PennyLane transform runs different gates."""
    combine: Callable[[Sequence[Array]], Array] | None = None
    """A transform's postprocessing, from the values of all readouts to the results."""
