"""One record for each kind of group: its generators, a random element, and what it moves.

A new named permutation group is an entry of `permutations.FAMILIES`. Any other new group is a class here,
and its spelling in `eqc.frontend.claims`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eqc.ir.claims import Flow, Generator, PermutedSet, ValueMap
from eqc.ir.expressions import Expr
from eqc.ir.program import PRESENT, Program
from eqc.ir.sets import GraphSet, Labels, Set
from eqc.ir.statements import Body
from eqc.portable.arrays import Array
from eqc.samples.trees import Nested
from eqc.symmetry import elements as el
from eqc.symmetry.elements import ElementDraw, GroupElement, GroupRecord
from eqc.symmetry.permutations import FAMILIES, family_generators, random_permutation

_LISTED_IMAGES = 12


@dataclass(frozen=True)
class Translations(GroupRecord):
    """T(3): shifts every `position`."""

    translates = True

    def generating_set(self, sample: Nested) -> Iterator[GroupElement]:
        return map(_translation, np.eye(3))

    def random_element(self, draw: ElementDraw) -> GroupElement:
        if draw.exact:
            return _translation(draw.rng.choice([-2.0, -1.0, 1.0, 2.0], 3))
        return _translation(draw.rng.normal(size=3) * max(1.0, _extent(draw.program, draw.sample)))


@dataclass(frozen=True)
class Rotations(GroupRecord):
    """SO(3), SU(2) or O(3): rotates every position, vector and pseudovector, and the `spin` wires as spins.

    The inversion of O(3) negates positions and vectors, and runs `inversion` on the qubits.
    """

    family: str
    spin: tuple[Expr, ...] = ()
    """Each is a wire or an array of wires."""
    inversion: Body = ()

    rotates = True

    @property
    def reflects(self) -> bool:
        return self.family == "O(3)"

    def generating_set(self, sample: Nested) -> Iterator[GroupElement]:
        # An oblique axis comes first: a gate along a coordinate axis would not show its fault there.
        yield from map(self._rotation, (np.array([2, 3, 6]) / 7, *np.eye(3)))
        if self.reflects:
            yield self._inversion()

    def random_element(self, draw: ElementDraw) -> GroupElement:
        # The direction of a Gaussian quaternion is Haar-random.
        real, *imaginary = draw.rng.normal(size=4)
        length = np.linalg.norm(imaginary)
        vector = 2 * np.arctan2(length, real) * np.array(imaginary) / length
        rotation = self._rotation(_cube_rotation(draw.rng) if draw.exact else vector)
        return el.product(rotation, self._inversion()) if draw.improper and self.reflects else rotation

    def _rotation(self, vector: Array) -> GroupElement:
        angle = np.linalg.norm(vector)
        text = f"rotating by {angle:.3g} rad about {_triple(vector / angle)}"
        return GroupElement((el.Rotate(vector, self.spin, self.span),), text)

    def _inversion(self) -> GroupElement:
        return GroupElement((el.Invert(self.inversion, self.spin),), el.MIRROR.text)


@dataclass(frozen=True)
class Permutations(GroupRecord):
    """One of `permutations.FAMILIES`, on a named set."""

    family: str
    set: Set

    @property
    def permutations(self) -> tuple[PermutedSet, ...]:
        return (PermutedSet(self.set, self.family),)

    def generating_set(self, sample: Nested) -> Iterator[GroupElement]:
        for images in family_generators(self.family, len(self.set.elements)):
            yield _permutation(self.set, np.array(images))

    def random_element(self, draw: ElementDraw) -> GroupElement:
        return _permutation(self.set, random_permutation(self.family, len(self.set.elements), draw.rng))


@dataclass(frozen=True)
class GraphRelabellings(Permutations):
    """S(graph.nodes): renumbers the nodes, reorders the edges, and reverses undirected ones."""

    set: GraphSet

    def generating_set(self, sample: Nested) -> Iterator[GroupElement]:
        (size, count), edges = self._sizes(sample), GraphSet(self.set.graph, "edges")
        if count > 1:
            # A reversal changes the order of every two edges at once.
            yield GroupElement((el.Relabel({edges: np.arange(count)[::-1]}),), f"listing {edges} in reverse")
        if count:
            flips = {self.set.graph: np.ones(count, bool)}
            yield GroupElement((el.Relabel({}, flips),), f"exchanging the ends of each of {edges}")
        yield from (_permutation(self.set, np.array(images)) for images in family_generators("S", size))

    def random_element(self, draw: ElementDraw) -> GroupElement:
        (size, count), graph, rng = self._sizes(draw.sample), self.set.graph, draw.rng
        nodes, edges = rng.permutation(size), rng.permutation(count)
        flips = {} if draw.program.graphs[graph].directed else {graph: rng.random(count) < 0.5}
        move = el.Relabel({self.set: nodes, GraphSet(graph, "edges"): edges}, flips)
        return GroupElement((move,), f"{_permutation_text(self.set, nodes)} and shuffling the edges")

    def _sizes(self, sample: Nested) -> tuple[int, int]:
        graph = sample[self.set.graph]
        return len(graph["nodes"][PRESENT]), len(graph["edges"][PRESENT])


@dataclass(frozen=True)
class Wreath(GroupRecord):
    """`inner wr outer`: its own element of `inner` for each element of the outer set, then `outer`."""

    inner: Permutations
    outer: Permutations

    @property
    def permutations(self) -> tuple[PermutedSet, ...]:
        inner = PermutedSet(self.inner.set, self.inner.family, copies=len(self.outer.set.elements))
        return (inner, *self.outer.permutations)

    def generating_set(self, sample: Nested) -> Iterator[GroupElement]:
        inner, outer = self.inner, self.outer
        size, copies = len(inner.set.elements), len(outer.set.elements)
        # A transitive outer group carries the generators in one copy to all the others.
        for copy in range(min(copies, 1) if FAMILIES[outer.family].transitive else copies):
            for images in family_generators(inner.family, size):
                rows = np.tile(np.arange(size), (copies, 1))
                rows[copy] = images
                yield self._within(rows, f"{_permutation_text(inner.set, rows[copy])} in {outer.set}[{copy}]")
        yield from outer.generating_set(sample)

    def random_element(self, draw: ElementDraw) -> GroupElement:
        inner, outer = self.inner, self.outer
        rows = [
            random_permutation(inner.family, len(inner.set.elements), draw.rng) for _ in outer.set.elements
        ]
        within = self._within(np.array(rows), f"permuting {inner.set} within each {outer.set}")
        return el.product(within, outer.random_element(draw))

    def _within(self, rows: Array, text: str) -> GroupElement:
        return GroupElement((el.Relabel({self.inner.set: rows}, within=self.outer.set),), text)


@dataclass(frozen=True)
class Generated(GroupRecord):
    """Any group, by its discrete generators and its Lie algebra. `U(1) as H` is the one flow H."""

    generators: tuple[Generator, ...] = ()
    algebra: tuple[Flow, ...] = ()

    @property
    def permutations(self) -> tuple[PermutedSet, ...]:
        maps = (moved for generator in self.generators for moved in generator.sets)
        return tuple(PermutedSet(moved.set, "", moved.images) for moved in maps)

    @property
    def output_maps(self) -> tuple[ValueMap, ...]:
        actions: list[Generator | Flow] = [*self.generators, *self.algebra]
        return tuple(mapped for action in actions for mapped in action.outputs)

    def generating_set(self, sample: Nested) -> Iterator[GroupElement]:
        yield from map(self._discrete, range(len(self.generators)))
        yield from (self._flow(k, 1.0) for k in range(len(self.algebra)))

    def random_element(self, draw: ElementDraw) -> GroupElement:
        """A short random word, since the group's Haar measure is not known."""
        rng, count = draw.rng, len(self.generators)
        letters = [int(rng.integers(count)) for _ in range(rng.integers(2, 6)) if count]
        flows = [self._flow(k, rng.uniform(-2, 2)) for k in rng.permutation(len(self.algebra))[:4]]
        flows = [flow for flow in flows if not draw.exact or el.is_exact(flow)]
        return el.product(*map(self._discrete, letters), *flows)

    def _discrete(self, number: int) -> GroupElement:
        generator = self.generators[number]
        images = {moved.set: np.array(moved.images, int) for moved in generator.sets}
        return GroupElement(
            (el.Relabel(images), el.Substitute(generator)), f"applying generator {number + 1}"
        )

    def _flow(self, number: int, time: float) -> GroupElement:
        name = f"flow {number + 1}" if len(self.algebra) > 1 else "the flow"
        return GroupElement((el.Follow(self.algebra[number], time),), f"following {name} for t = {time:.3g}")


def _translation(by: Array) -> GroupElement:
    return GroupElement((el.Translate(by),), f"translating by {_triple(by)}")


def _triple(vector: Array) -> str:
    return f"({', '.join(f'{part:.3g}' for part in vector)})"


def _extent(program: Program, sample: Nested) -> float:
    """The largest coordinate of any position, so that a translation matters at every scale."""
    arrays = [
        sample[n] for n, given in program.inputs.items() if getattr(given, "quantity", "") == "position"
    ]
    for name, graph in program.graphs.items():
        for part, features in (("nodes", graph.nodes), ("edges", graph.edges)):
            arrays += [sample[name][part][f.name] for f in features if f.quantity == "position"]
    return max((float(np.abs(array).max(initial=0)) for array in arrays), default=0.0)


def _cube_rotation(rng: np.random.Generator) -> Array:
    """A symmetry of a cube, about the axis through a face, an edge or a corner."""
    parts = int(rng.integers(1, 4))
    axis = rng.permutation(np.arange(3) < parts) * rng.choice([-1, 1], 3) / parts**0.5
    return axis * np.pi * (rng.choice([0.5, 1]), 1, 2 / 3)[parts - 1]


def _permutation(items: Set, images: Array) -> GroupElement:
    if np.array_equal(images, np.arange(len(images))):
        return el.product()
    return GroupElement((el.Relabel({items: images}),), _permutation_text(items, images))


def _permutation_text(items: Set, images: Array) -> str:
    moved = np.flatnonzero(images != np.arange(len(images)))
    if len(moved) == 2:
        a, b = (items.labels[k] if isinstance(items, Labels) else f"{items}[{k}]" for k in moved)
        return f"swapping {a} and {b}"
    if np.array_equal(images, (np.arange(len(images)) + images[0]) % len(images)):
        return f"shifting {items} by {images[0]}"
    more = ", ..." if len(images) > _LISTED_IMAGES else ""
    return f"sending {items} to ({', '.join(map(str, images[:_LISTED_IMAGES]))}{more})"
