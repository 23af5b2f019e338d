"""The plan that both executors run: a tree of a few kinds of Pauli rotation, no larger than the spec.

A Pauli word is a pair of bit masks with bit `1 << wire` set: in x for X and Y, in z for Z and Y. The
empty word stands where a condition or padding switches a gate off. Global phases are left out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from eqc.interpret.tensor import Axis, Tensor, combine
from eqc.portable.arrays import Array


@dataclass(frozen=True, eq=False)
class Local:
    """Where a one-qubit gate acts unless it is switched off, and for a turn, about which axis (1 to 3)."""

    wire: Tensor
    letter: Tensor
    harmless: bool = False
    """It is switched off only on padding's own wires, which nothing reads, so it may as well run."""


@dataclass(frozen=True, eq=False)
class Turn:
    """exp(-i θ P) for θ = ±angles[column]. Turns that share a tensor of angles share their work."""

    x: Tensor
    z: Tensor
    is_diagonal: bool
    local: Local | None
    angles: Tensor
    column: int
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Spin:
    """exp(-i v·σ) for v = ±angles, on the one wire in x."""

    x: Tensor
    local: Local
    angles: Tensor
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Evolve:
    """exp(∓i Σ angles[t] P[t]) for words that need not commute."""

    x: Tensor
    z: Tensor
    angles: Tensor
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Loop:
    """The body for each position along the axis, whose tensors are already in running order."""

    axis: Axis
    body: tuple["Stage", ...]
    backward: bool = False


Leaf = Turn | Spin | Evolve
Stage = Leaf | Loop


@dataclass(frozen=True, eq=False)
class Plan:
    """From `initial` (or all zeros) through the stages to the expectations of the words read.

    Amplitudes are indexed by the same bits as words, so wire 0 is the least significant.
    """

    sample: Axis
    wires: int
    initial: Tensor | None
    stages: tuple[Stage, ...]
    reads: tuple[tuple[Tensor, Tensor], ...]
    """Vectors of x and z masks, in groups. Those that are the same for every sample are static."""
    mixture: Tensor | None
    """If the outputs need only one combination of the expectations, its weights, which have no derivative."""
    keeps_state: bool
    """Whether the outputs need the final state itself as well."""

    @property
    def read_count(self) -> int:
        return sum(x.shape[0] for x, _ in self.reads)

    @property
    def has_evolution(self) -> bool:
        return any(isinstance(leaf, Evolve) for leaf in leaves(self.stages))


@dataclass(frozen=True)
class Results:
    """Arrays with a row for each sample. With a mixture, that is the only expectation."""

    expectations: Array
    state: Array | None


def inverse(stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
    return tuple(
        Loop(stage.axis, inverse(stage.body), not stage.backward)
        if isinstance(stage, Loop)
        else replace(stage, negated=not stage.negated)
        for stage in reversed(stages)
    )


def leaves(stages: tuple[Stage, ...]) -> Iterator[Leaf]:
    for stage in stages:
        yield from leaves(stage.body) if isinstance(stage, Loop) else (stage,)


def is_on(leaf: Leaf) -> Tensor:
    return combine(lambda _, x, z: (x | z) != 0, leaf.x, leaf.x if isinstance(leaf, Spin) else leaf.z)


def is_diagonal(stages: tuple[Stage, ...]) -> bool:
    return all(isinstance(leaf, Turn) and leaf.is_diagonal for leaf in leaves(stages))


def is_local(stages: tuple[Stage, ...]) -> bool:
    return all(isinstance(leaf, Spin) or (isinstance(leaf, Turn) and leaf.local) for leaf in leaves(stages))
