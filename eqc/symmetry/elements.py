"""Group elements as sequences of elementary moves; the generators and random elements of a claim."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from eqc.diagnostics import Span
from eqc.ir import claims
from eqc.ir.expressions import Expr
from eqc.ir.program import Program
from eqc.ir.sets import Set
from eqc.ir.statements import Body
from eqc.portable.arrays import Array
from eqc.samples.trees import Nested


@dataclass(frozen=True, eq=False)
class Relabel:
    """Position k of each set goes to `images[set][k]`. A graph's edges in `flips` also change direction.

    With `within`, each array of images has one row per element of that set.
    """

    images: Mapping[Set, Array]
    flips: Mapping[str, Array] = field(default_factory=dict)
    within: Set | None = None


@dataclass(frozen=True, eq=False)
class Translate:
    by: Array


@dataclass(frozen=True, eq=False)
class Rotate:
    """Rotates space, and each wire of `spin` as a spin 1/2, by the angle |vector| about `vector`."""

    vector: Array
    spin: tuple[Expr, ...] = ()
    span: Span | None = None


@dataclass(frozen=True, eq=False)
class Invert:
    """Inverts space, and runs `gates` on the qubits. Those must commute with the rotations of `spin`."""

    gates: Body = ()
    spin: tuple[Expr, ...] = ()


@dataclass(frozen=True, eq=False)
class Substitute:
    """Applies a declared generator's value maps and gates. Its set maps are a `Relabel` that comes before."""

    generator: claims.Generator


@dataclass(frozen=True, eq=False)
class Follow:
    """Follows a declared flow, exp(time · generator)."""

    flow: claims.Flow
    time: float


Move = Relabel | Translate | Rotate | Invert | Substitute | Follow


@dataclass(frozen=True, eq=False)
class GroupElement:
    """Moves in the order they apply. `text` reads as the subject of a sentence: "swapping H[0] and H[1]"."""

    moves: tuple[Move, ...]
    text: str

    def __str__(self) -> str:
        return self.text


MIRROR = GroupElement((Invert(),), "inverting space")
"""The inversion of space, with no action on the qubits."""


def product(*elements: GroupElement) -> GroupElement:
    """The elements one after another."""
    texts = [element.text for element in elements if element.moves]
    moves = tuple(move for element in elements for move in element.moves)
    return GroupElement(moves, ", then ".join(texts) or "the identity")


@dataclass(frozen=True)
class ElementDraw:
    """The arguments of `random_element`."""

    program: Program
    sample: Nested
    rng: np.random.Generator
    improper: bool
    exact: bool


class GroupRecord(claims.Group, ABC):
    """What each kind of group in `eqc.symmetry.groups` provides. Every factor of a claim is one."""

    @abstractmethod
    def generating_set(self, sample: Nested) -> Iterator[GroupElement]: ...

    @abstractmethod
    def random_element(self, draw: ElementDraw) -> GroupElement: ...


def generators(symmetry: claims.Symmetry, sample: Nested) -> list[GroupElement]:
    """Elements that generate a dense subgroup. The encoded sample gives the size of each graph."""
    return [element for factor in _records(symmetry) for element in factor.generating_set(sample)]


def random_element(
    symmetry: claims.Symmetry,
    program: Program,
    sample: Nested,
    rng: np.random.Generator,
    improper: bool = False,
    exact: bool = False,
) -> GroupElement:
    """Uniform or Haar-random, in the component of O(3) that `improper` names; a random word if declared.

    An `exact` one keeps ties between inputs, because it rounds none: a translation by whole numbers, a
    rotation of a cube, and no flow that moves them.
    """
    draw = ElementDraw(program, sample, rng, improper, exact)
    return product(*(factor.random_element(draw) for factor in _records(symmetry)))


def _records(symmetry: claims.Symmetry) -> tuple[GroupRecord, ...]:
    return cast("tuple[GroupRecord, ...]", symmetry.factors)


def is_exact(element: GroupElement) -> bool:
    """Whether a generator takes inputs that are round numbers to round numbers."""
    return not any(
        isinstance(move, Rotate) or (isinstance(move, Follow) and (move.flow.inputs or move.flow.outputs))
        for move in element.moves
    )
