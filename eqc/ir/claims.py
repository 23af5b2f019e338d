"""Symmetry claims as declared. The kinds of group are in `eqc.symmetry.groups`."""

from dataclasses import dataclass
from typing import ClassVar

from eqc.ir.expressions import Expr
from eqc.ir.nodes import Node
from eqc.ir.sets import Set
from eqc.ir.statements import Body


@dataclass(frozen=True)
class PermutedSet:
    """A set that a group permutes, and how."""

    set: Set
    family: str
    """The name of a permutation group, such as "S". Empty for a declared generator, which has `images`."""
    images: tuple[int, ...] = ()
    copies: int = 1
    """How many copies of the set are permuted independently: more than one inside a wreath product."""


@dataclass(frozen=True)
class Group(Node):
    """One factor of a claim. Its properties say what it moves, which by default is nothing."""

    translates: ClassVar[bool] = False
    rotates: ClassVar[bool] = False

    @property
    def reflects(self) -> bool:
        return False

    @property
    def permutations(self) -> tuple[PermutedSet, ...]:
        return ()

    @property
    def output_maps(self) -> tuple["ValueMap", ...]:
        return ()


@dataclass(frozen=True)
class SetMap(Node):
    """The element at position k of `set` moves to position `images[k]`, and what it indexes moves along."""

    set: Set
    images: tuple[int, ...]


@dataclass(frozen=True)
class ValueMap(Node):
    """An expression for the whole of the input or output `name`, in terms of the old ones."""

    name: str
    value: Expr


@dataclass(frozen=True)
class Generator(Node):
    """A discrete generator: first `sets` moves what it indexes, then the maps and `qubits` apply."""

    sets: tuple[SetMap, ...] = ()
    inputs: tuple[ValueMap, ...] = ()
    qubits: Body = ()
    outputs: tuple[ValueMap, ...] = ()


@dataclass(frozen=True)
class Flow(Node):
    """A Lie generator: exp(-i t `qubits`) on the qubits, while each map gives its value's rate d/dt."""

    inputs: tuple[ValueMap, ...] = ()
    qubits: Expr | None = None
    outputs: tuple[ValueMap, ...] = ()


@dataclass(frozen=True)
class Symmetry(Node):
    """A claim about the group that all the factors generate together."""

    name: str
    factors: tuple[Group, ...]
    outputs_only: bool = False

    @property
    def translates(self) -> bool:
        return any(factor.translates for factor in self.factors)

    @property
    def rotates(self) -> bool:
        return any(factor.rotates for factor in self.factors)

    @property
    def reflects(self) -> bool:
        return any(factor.reflects for factor in self.factors)

    @property
    def permutations(self) -> list[PermutedSet]:
        return [permuted for factor in self.factors for permuted in factor.permutations]

    @property
    def permuted_sets(self) -> list[Set]:
        return list(dict.fromkeys(permuted.set for permuted in self.permutations))

    @property
    def output_maps(self) -> list[ValueMap]:
        return [mapped for factor in self.factors for mapped in factor.output_maps]
