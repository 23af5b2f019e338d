"""The plan of one circuit: a product state, a tree of Pauli rotations, and the Pauli strings to read.

Loops stay loops, so a plan is no larger than its spec, and each tensor has the axes (loops and sample)
along which it varies. A Pauli string is a vector of wires and a vector of letters, which number I, X, Y
and Z from 0. Global phases are left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from eqc.interpret.operators import is_one_qubit
from eqc.interpret.scope import Observer, Request
from eqc.interpret.tensor import Axis, Tensor, both, combine, constant
from eqc.portable.arrays import Array


@dataclass(frozen=True, eq=False)
class GateSite:
    """Where a gate acts. All stages of one gate share one site, so a method can tell where gates end."""

    wires: Tensor
    active: Tensor | None
    """Where conditions and padding leave the gate switched on. None means everywhere."""
    safe_on_padding: bool = False
    """It is off only on the wires of padding, which nothing reads, so a method may ignore `active`."""


@dataclass(frozen=True, eq=False)
class RotationStage:
    """exp(∓i θ P) for θ = angles[column], and the string P with these letters on the site's wires."""

    site: GateSite
    letters: Tensor
    is_diagonal: bool
    """Whether P is sure to have no X or Y, even if its letters are traced."""
    angles: Tensor
    column: int
    negated: bool = False


@dataclass(frozen=True, eq=False)
class AxisAngleStage:
    """exp(∓i v·σ) for v = angles, on the site's one wire."""

    site: GateSite
    angles: Tensor
    negated: bool = False


@dataclass(frozen=True, eq=False)
class EvolutionStage:
    """exp(∓i Σ angles[t] P[t]) for strings that need not commute. `letters` has a row for each."""

    site: GateSite
    letters: Tensor
    angles: Tensor
    negated: bool = False


@dataclass(frozen=True, eq=False)
class LoopStage:
    """The body for each position along the axis. Its tensors are already in running order."""

    axis: Axis
    body: tuple["Stage", ...]
    backward: bool = False


LeafStage = RotationStage | AxisAngleStage | EvolutionStage
Stage = LeafStage | LoopStage


class StateFactor(NamedTuple):
    """Normalised amplitudes on the site's wires, the first most significant, for each point of its axes."""

    site: GateSite
    amplitudes: Tensor


class ReadGroup(NamedTuple):
    """Pauli strings whose expectations are wanted, one to a row. Their only axis, if any, is the sample."""

    wires: Tensor
    letters: Tensor


@dataclass(frozen=True, eq=False)
class CircuitPlan:
    sample: Axis
    qubits: int
    initial: tuple[StateFactor, ...]
    """The factors of a product state. Wires that none covers start in |0⟩."""
    stages: tuple[Stage, ...]
    reads: tuple[ReadGroup, ...]
    """The first group is static and the same for every sample. The others are traced."""
    read_weights: Tensor | None
    """If the outputs need only one weighted sum of the expectations, its weights. They have no derivative."""
    probabilities: tuple[Request, ...]
    """The requests that `PlanResults.probability` will get. Only their axes and strings are final."""
    reevaluate: Callable[[Observer], tuple[tuple[StateFactor, ...], tuple[Stage, ...]]] | None = None
    """Gives `initial` and `stages` once more, from the values that the observer returns."""

    @property
    def read_count(self) -> int:
        return sum(group.letters.shape[0] for group in self.reads)

    @property
    def has_evolution(self) -> bool:
        return any(isinstance(leaf, EvolutionStage) for leaf in leaves(self.stages))


@dataclass(frozen=True)
class PlanResults:
    expectations: Array
    """A row for each sample: of the reads in order, or of their one sum if the plan has `read_weights`."""
    probability: Callable[[Request], Tensor] | None = None
    """Answers the plan's `probabilities` in their order, if it has any."""
    columns: Array | None = None
    """If many reads have one expectation, which is then given once, the column of each read."""


def inverse(stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
    return tuple(
        LoopStage(stage.axis, inverse(stage.body), not stage.backward)
        if isinstance(stage, LoopStage)
        else replace(stage, negated=not stage.negated)
        for stage in reversed(stages)
    )


def leaves(stages: tuple[Stage, ...]) -> Iterator[LeafStage]:
    for stage in stages:
        yield from leaves(stage.body) if isinstance(stage, LoopStage) else (stage,)


def string_tensors(stages: tuple[Stage, ...]) -> Iterator[Tensor]:
    """The wires and letters that say what the leaves turn about."""
    for leaf in leaves(stages):
        yield leaf.site.wires
        if not isinstance(leaf, AxisAngleStage):
            yield leaf.letters


def unrolled_count(stages: tuple[Stage, ...]) -> int:
    """How many leaves run, counting every iteration of the loops."""
    return sum(s.axis.size * unrolled_count(s.body) if isinstance(s, LoopStage) else 1 for s in stages)


def is_on(leaf: LeafStage) -> Tensor:
    """For each of its strings, whether the leaf is active and more than a global phase."""
    acts = constant(True)
    if not isinstance(leaf, AxisAngleStage):
        acts = combine(lambda _, letters: (letters != 0).any(axis=-1), leaf.letters)
    return both(acts, leaf.site.active) or acts


def is_diagonal(stages: tuple[Stage, ...]) -> bool:
    return all(isinstance(leaf, RotationStage) and leaf.is_diagonal for leaf in leaves(stages))


def is_local(stages: tuple[Stage, ...]) -> bool:
    """Whether each leaf is sure to act on one qubit."""
    return all(
        isinstance(leaf, AxisAngleStage) or (isinstance(leaf, RotationStage) and is_one_qubit(leaf.letters))
        for leaf in leaves(stages)
    )
