"""Group elements as words of elementary moves: each claim's generators, and random draws."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eqc.interpret.tensor import Array
from eqc.ir import claims
from eqc.ir.program import Program
from eqc.ir.sets import GraphSet, Labels, Set
from eqc.samples.encode import PRESENT
from eqc.symmetry.permutations import family_generators

Encoded = Mapping[str, Any]

_LISTED_IMAGES = 12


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
    """By |vector| about `vector`."""

    group: claims.Rotations
    vector: Array


@dataclass(frozen=True, eq=False)
class Invert:
    group: claims.Rotations


@dataclass(frozen=True, eq=False)
class Substitute:
    """A declared generator's value maps and gates. Its set maps are a `Relabel` that comes before."""

    generator: claims.Generator


@dataclass(frozen=True, eq=False)
class Follow:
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


MIRROR = GroupElement((Invert(claims.Rotations("O(3)")),), "inverting space")
"""The inversion of space, with no action on the qubits."""


def product(*elements: GroupElement) -> GroupElement:
    """The elements one after another."""
    texts = [element.text for element in elements if element.moves]
    moves = tuple(move for element in elements for move in element.moves)
    return GroupElement(moves, ", then ".join(texts) or "the identity")


def generators(group: claims.Symmetry | claims.Group, sample: Encoded) -> list[GroupElement]:
    """Elements that generate a dense subgroup. The encoded sample gives the size of each graph."""
    match group:
        case claims.Symmetry(factors=factors):
            return [element for factor in factors for element in generators(factor, sample)]
        case claims.Translations():
            return [_translation(axis) for axis in np.eye(3)]
        case claims.Rotations(family=family):
            # An oblique axis comes first: a gate along a coordinate axis would not show its fault there.
            turns = [_rotation(group, axis) for axis in (np.array([2, 3, 6]) / 7, *np.eye(3))]
            return [*turns, inversion(group)] if family == "O(3)" else turns
        case claims.Permutations(set=GraphSet() as nodes):
            return list(_graph_generators(nodes, sample))
        case claims.Permutations(family, items):
            return [_permutation(items, np.array(p)) for p in family_generators(family, len(items.elements))]
        case claims.Wreath(inner, outer):
            return [*_inner_generators(inner, outer), *generators(outer, sample)]
        case claims.Generated(discrete, algebra):
            declared = [_declared(generator, k) for k, generator in enumerate(discrete)]
            return declared + [_flow(group, k, 1.0) for k in range(len(algebra))]
    raise TypeError(f"no generators for {group!r}")


def random_element(
    group: claims.Symmetry | claims.Group,
    program: Program,
    sample: Encoded,
    rng: np.random.Generator,
    improper: bool = False,
    exact: bool = False,
) -> GroupElement:
    """Uniform or Haar-random, in the component of O(3) that `improper` names; a random word if declared.

    An `exact` one does not round the inputs: a whole step, a turn of a cube, and no flow that moves them.
    """
    match group:
        case claims.Symmetry(factors=factors):
            return product(*(random_element(f, program, sample, rng, improper, exact) for f in factors))
        case claims.Translations() if exact:
            return _translation(rng.choice([-2.0, -1.0, 1.0, 2.0], 3))
        case claims.Translations():
            return _translation(rng.normal(size=3) * max(1.0, _extent(program, sample)))
        case claims.Rotations(family=family):
            real, *imaginary = rng.normal(size=4)
            length = np.linalg.norm(imaginary)
            vector = 2 * np.arctan2(length, real) * np.array(imaginary) / length
            turn = _rotation(group, _cube_turn(rng) if exact else vector)
            return product(turn, inversion(group)) if improper and family == "O(3)" else turn
        case claims.Permutations(set=GraphSet() as nodes):
            return _random_relabelling(nodes, sample, program.graphs[nodes.graph].directed, rng)
        case claims.Permutations(set=items):
            return _permutation(items, _random_images(group, rng))
        case claims.Wreath(inner, outer):
            rows = np.array([_random_images(inner, rng) for _ in outer.set.elements])
            text = f"permuting {inner.set} within each {outer.set}"
            each = GroupElement((Relabel({inner.set: rows}, within=outer.set),), text)
            return product(each, random_element(outer, program, sample, rng))
        case claims.Generated(discrete, algebra):
            letters = [int(rng.integers(len(discrete))) for _ in range(rng.integers(2, 6)) if discrete]
            flows = [_flow(group, k, rng.uniform(-2, 2)) for k in rng.permutation(len(algebra))[:4]]
            flows = [flow for flow in flows if not exact or is_exact(flow)]
            return product(*(_declared(discrete[k], k) for k in letters), *flows)
    raise TypeError(f"no elements for {group!r}")


def is_exact(element: GroupElement) -> bool:
    """Whether a generator can be applied to round inputs without rounding them."""
    return not any(
        isinstance(move, Rotate) or (isinstance(move, Follow) and (move.flow.inputs or move.flow.outputs))
        for move in element.moves
    )


def _cube_turn(rng: np.random.Generator) -> Array:
    """About the axis through a face, an edge or a corner."""
    parts = int(rng.integers(1, 4))
    axis = rng.permutation(np.arange(3) < parts) * rng.choice([-1, 1], 3) / parts**0.5
    return axis * np.pi * (rng.choice([0.5, 1]), 1, 2 / 3)[parts - 1]


def inversion(group: claims.Rotations) -> GroupElement:
    return GroupElement((Invert(group),), "inverting space")


def _translation(by: Array) -> GroupElement:
    return GroupElement((Translate(by),), f"translating by {_triple(by)}")


def _rotation(group: claims.Rotations, vector: Array) -> GroupElement:
    angle = np.linalg.norm(vector)
    return GroupElement(
        (Rotate(group, vector),), f"rotating by {angle:.3g} rad about {_triple(vector / angle)}"
    )


def _triple(vector: Array) -> str:
    return f"({', '.join(f'{part:.3g}' for part in vector)})"


def _extent(program: Program, sample: Encoded) -> float:
    """The largest coordinate of any position, so that a translation matters at every scale."""
    arrays = [
        sample[n] for n, given in program.inputs.items() if getattr(given, "quantity", "") == "position"
    ]
    for name, graph in program.graphs.items():
        for part, features in (("nodes", graph.nodes), ("edges", graph.edges)):
            arrays += [sample[name][part][f.name] for f in features if f.quantity == "position"]
    return max((float(np.abs(array).max(initial=0)) for array in arrays), default=0.0)


def _declared(generator: claims.Generator, number: int) -> GroupElement:
    images = {moved.set: np.array(moved.images, int) for moved in generator.sets}
    return GroupElement((Relabel(images), Substitute(generator)), f"applying generator {number + 1}")


def _flow(group: claims.Generated, number: int, time: float) -> GroupElement:
    name = f"flow {number + 1}" if group.algebra[1:] else "the flow"
    return GroupElement((Follow(group.algebra[number], time),), f"following {name} for t = {time:.3g}")


def _permutation(items: Set, images: Array) -> GroupElement:
    if np.array_equal(images, np.arange(len(images))):
        return product()
    return GroupElement((Relabel({items: images}),), _permutation_text(items, images))


def _permutation_text(items: Set, images: Array) -> str:
    moved = np.flatnonzero(images != np.arange(len(images)))
    if len(moved) == 2:
        a, b = (items.labels[k] if isinstance(items, Labels) else f"{items}[{k}]" for k in moved)
        return f"swapping {a} and {b}"
    if np.array_equal(images, (np.arange(len(images)) + images[0]) % len(images)):
        return f"shifting {items} by {images[0]}"
    listed = ", ".join(map(str, images[:_LISTED_IMAGES])) + ", ..." * (len(images) > _LISTED_IMAGES)
    return f"sending {items} to ({listed})"


def _random_images(group: claims.Permutations, rng: np.random.Generator) -> Array:
    size = len(group.set.elements)
    if group.family == "S" or size < 2:
        return rng.permutation(size)
    if group.family == "D4":
        turn, mirror = map(np.array, family_generators("D4", size))
        images = mirror if rng.integers(2) else np.arange(size)
        for _ in range(rng.integers(4)):
            images = turn[images]
        return images
    sign = -1 if group.family == "D" and rng.integers(2) else 1
    return (sign * np.arange(size) + rng.integers(size)) % size


def _inner_generators(inner: claims.Permutations, outer: claims.Permutations) -> Iterator[GroupElement]:
    size, copies = len(inner.set.elements), len(outer.set.elements)
    # One copy for each orbit of the outer group is enough, and only a grid has several orbits.
    for copy in range(copies if outer.family == "D4" else min(copies, 1)):
        for images in family_generators(inner.family, size):
            rows = np.tile(np.arange(size), (copies, 1))
            rows[copy] = images
            text = f"{_permutation_text(inner.set, rows[copy])} in {outer.set}[{copy}]"
            yield GroupElement((Relabel({inner.set: rows}, within=outer.set),), text)


def _graph_sizes(nodes: GraphSet, sample: Encoded) -> tuple[int, int]:
    return len(sample[nodes.graph]["nodes"][PRESENT]), len(sample[nodes.graph]["edges"][PRESENT])


def _graph_generators(nodes: GraphSet, sample: Encoded) -> Iterator[GroupElement]:
    (size, count), edges = _graph_sizes(nodes, sample), GraphSet(nodes.graph, "edges")
    if count > 1:
        # A reversal changes the order of every two edges at once.
        yield GroupElement((Relabel({edges: np.arange(count)[::-1]}),), f"listing {edges} in reverse")
    if count:
        flips = {nodes.graph: np.ones(count, bool)}
        yield GroupElement((Relabel({}, flips),), f"exchanging the ends of each of {edges}")
    yield from (_permutation(nodes, np.array(images)) for images in family_generators("S", size))


def _random_relabelling(
    nodes: GraphSet, sample: Encoded, directed: bool, rng: np.random.Generator
) -> GroupElement:
    (size, count), edges = _graph_sizes(nodes, sample), GraphSet(nodes.graph, "edges")
    images: dict[Set, Array] = {nodes: rng.permutation(size), edges: rng.permutation(count)}
    move = Relabel(images, {} if directed else {nodes.graph: rng.random(count) < 0.5})
    return GroupElement((move,), f"{_permutation_text(nodes, images[nodes])} and shuffling the edges")
