"""The operators that a group allows, from its generators alone.

For each Pauli word P, an invariant operator is orthogonal to g P g† - P for a discrete generator g, and to
[H, P] for a Lie generator H. Most of these relations just tie two coefficients together up to a sign, as
those of a permutation all do. The few others are one small null space. No group element is ever listed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain, pairwise
from math import inf
from operator import or_
from typing import NamedTuple

import numpy as np

from eqc import limits
from eqc.circuit.operations import exponents
from eqc.diagnostics import EqcError
from eqc.interpret.scope import Scope
from eqc.ir.expressions import MAIN
from eqc.ir.nodes import Node
from eqc.ir.program import Program
from eqc.limits import NEGLIGIBLE, TOLERANCE
from eqc.pauli.propagation import conjugated
from eqc.pauli.sentences import PauliSentence, combination, commutator, dot, moved, sentence_of, total, weight
from eqc.portable.paulis import PauliWord, word_of
from eqc.samples.draw import random_sample
from eqc.samples.trees import Nested
from eqc.symmetry.elements import Follow, GroupElement, Invert, Move, Rotate, Substitute, generators
from eqc.symmetry.qubits import Rewire, charge, qubit_steps, spin_wires
from eqc.symmetry.subspaces import gram_schmidt

Relation = Callable[[PauliWord], PauliSentence]
"""For one generator: from a word to an operator that every invariant is orthogonal to."""

_ZERO: PauliWord = (-1, -1)
"""Stands for a coefficient that is 0."""
_DIGITS = 14


class _Gate(NamedTuple):
    rotations: list[PauliSentence]
    wires: int
    """As a mask. A generator may have a gate on every wire, of which a word meets only a few."""


def relations(
    program: Program, names: Iterable[str], sample: Nested | None = None, circuit: str = MAIN
) -> list[Relation]:
    """A relation for each generator that acts on the circuit's qubits. The sample gives each graph's size."""
    sample = random_sample(program, np.random.default_rng(0)) if sample is None else sample
    scope = Scope(program, {}, sample, circuit=circuit)
    found = (_relation(element, scope) for element in fixed_generators(scope, names))
    return [relation for relation in found if relation]


def fixed_generators(scope: Scope, names: Iterable[str]) -> Iterator[GroupElement]:
    """The generators of those symmetries, whose action on the qubits must not depend on an input."""
    dependencies = scope.program.dependencies
    for name in names:
        for element in generators(scope.program.symmetries[name], scope.inputs):
            for node in (node for move in element.moves for node in _on_qubits(move)):
                if dependencies(node).on("real input", "discrete input"):
                    title = f"what '{name}' does to the qubits depends on an input"
                    raise EqcError(f"{title}, so it allows no fixed operators", node.span)
            yield element


def _on_qubits(move: Move) -> Sequence[Node]:
    match move:
        case Rotate(spin=spin):
            return spin
        case Invert(gates):
            return gates
        case Substitute(generator):
            return generator.qubits
        case Follow(flow) if flow.qubits:
            return [flow.qubits]
    return []


def _relation(element: GroupElement, scope: Scope) -> Relation | None:
    match element.moves:
        case [Rotate(vector, spin)]:
            axis = list(zip("XYZ", vector.tolist(), strict=True))
            spins = spin_wires(spin, scope)
            return _lie(total((word_of([(wire, letter)]), part) for wire in spins for letter, part in axis))
        case [Follow(flow)]:
            return _lie(sentence_of(charge(flow, scope)))
    steps = [step for move in element.moves for step in qubit_steps(move, scope)]
    parts = [step if isinstance(step, Rewire) else _gate(exponents(step)) for step in steps]
    return partial(_discrete, parts) if parts else None


def _lie(generator: PauliSentence) -> Relation | None:
    scale = max(map(abs, generator.values()), default=0)
    return (lambda word: commutator(generator, {word: 0.5 / scale})) if generator else None


def _gate(rotations: list[PauliSentence]) -> _Gate:
    return _Gate(rotations, _wires(chain.from_iterable(rotations)))


def _wires(words: Iterable[PauliWord]) -> int:
    return reduce(or_, (x | z for x, z in words), 0)


def _discrete(steps: list[Rewire | _Gate], word: PauliWord) -> PauliSentence:
    image, wires = {word: 1.0}, _wires([word])
    for step in steps:
        if isinstance(step, Rewire):
            image = {moved(part, step.images): coefficient for part, coefficient in image.items()}
        elif step.wires & wires:
            image = conjugated(image, step.rotations)
        else:
            continue
        wires = _wires(image)
    return total([*image.items(), (word, -1.0)])


def invariants(
    relations: Sequence[Relation], words: Iterable[PauliWord], widest: float = inf
) -> list[PauliSentence]:
    """An orthogonal basis for the twirls of the words, each with a largest coefficient of 1.

    With `widest`, only invariants whose every term acts on at most that many wires count.

    >>> from eqc.pauli.sentences import commutator
    >>> x, z = (1, 0), (0, 1)
    >>> invariants([lambda word: commutator({z: 0.5}, {word: 1.0})], [x, z])  # under rotations about z
    [{(0, 1): 1}]
    """
    seeds = list(dict.fromkeys(words))
    ties, others = _tie(relations, seeds, widest)
    classes = ties.classes()
    distinct = {tuple(sorted(ties.in_classes(other).items())) for other in others} - {()}
    rows, linked = [dict(row) for row in sorted(distinct)], _SignedUnionFind(classes)
    for row in rows:
        for first, second in pairwise(row):
            linked.join(first, second, None)
    rows_of: dict[PauliWord, list[PauliSentence]] = defaultdict(list)
    seeds_of: dict[PauliWord, dict[PauliWord, None]] = defaultdict(dict)
    for row in rows:
        rows_of[linked.find(min(row))[0]].append(row)
    for root in (ties.find(seed)[0] for seed in seeds):
        if root != _ZERO:
            seeds_of[linked.find(root)[0]][root] = None
    blocks = linked.classes()
    return [
        invariant
        for block, wanted in seeds_of.items()
        for invariant in _solve({root: classes[root] for root in blocks[block]}, rows_of[block], wanted)
    ]


def projected(operator: PauliSentence, basis: Iterable[PauliSentence]) -> PauliSentence:
    return combination((dot(operator, element) / dot(element, element), element) for element in basis)


class _SignedUnionFind:
    """Classes of words whose coefficients agree up to a sign."""

    def __init__(self, words: Iterable[PauliWord]) -> None:
        self.parents = {word: (word, 1) for word in (_ZERO, *words)}

    def find(self, word: PauliWord) -> tuple[PauliWord, int]:
        """The root of a word's class, and the word's coefficient where the root's is 1."""
        sign = 1
        while (above := self.parents[word])[0] != word:
            grandparent, step = self.parents[above[0]]
            self.parents[word] = grandparent, above[1] * step
            word, sign = grandparent, sign * above[1] * step
        return word, sign

    def join(self, first: PauliWord, second: PauliWord, ratio: int | None) -> None:
        """Say that the first coefficient is `ratio` times the second, or with None, only link the two."""
        (low, a), (high, b) = sorted((self.find(first), self.find(second)))
        if low != high:
            self.parents[high] = low, a * b * (ratio or 1)
        elif ratio and a != ratio * b:
            self.parents[low] = _ZERO, 1

    def classes(self) -> dict[PauliWord, PauliSentence]:
        found: dict[PauliWord, PauliSentence] = defaultdict(dict)
        for word in self.parents:
            root, sign = self.find(word)
            found[root][word] = sign
        del found[_ZERO]
        return found

    def in_classes(self, relation: PauliSentence) -> PauliSentence:
        found: PauliSentence = defaultdict(float)
        for word, coefficient in relation.items():
            root, sign = self.find(word)
            found[root] += sign * coefficient
        return {root: value for root, value in found.items() if root != _ZERO and abs(value) > NEGLIGIBLE}


def _tie(
    relations: Sequence[Relation], seeds: list[PauliWord], widest: float
) -> tuple[_SignedUnionFind, list[PauliSentence]]:
    """Reach every word that the seeds are related to. Returns their ties, and the other relations."""
    ties, others, pending, entries = _SignedUnionFind(seeds), [], list(seeds), 0
    while pending:
        word = pending.pop()
        is_inside = weight(word) <= widest
        if not is_inside:
            ties.join(word, _ZERO, 1)
        for relate in relations:
            relation = {w: c for w, c in relate(word).items() if is_inside or weight(w) <= widest}
            for new in (reached for reached in relation if reached not in ties.parents):
                ties.parents[new] = new, 1
                pending.append(new)
            match list(relation.items()):
                case [(only, _)]:
                    ties.join(only, _ZERO, 1)
                case [(first, a), (second, b)] if abs(abs(a / b) - 1) < NEGLIGIBLE:
                    ties.join(first, second, -1 if a * b > 0 else 1)
                case [_, *_]:
                    others.append(relation)
                    entries += len(relation)
        if entries > limits.TWIRL_ENTRIES:
            raise EqcError(f"the symmetries give equations with more than {limits.TWIRL_ENTRIES:,} entries")
        if len(ties.parents) > limits.TWIRL_WORDS:
            raise EqcError(f"the symmetries spread this over more than {limits.TWIRL_WORDS:,} Pauli words")
    return ties, others


def _solve(
    classes: dict[PauliWord, PauliSentence], rows: list[PauliSentence], wanted: Iterable[PauliWord]
) -> Iterator[PauliSentence]:
    """The twirls of some of the classes, made orthogonal, where the rows relate all of them."""
    if not rows:
        yield from classes.values()
        return
    if len(classes) > limits.TWIRL_UNKNOWNS:
        raise EqcError(f"the symmetries relate more than {limits.TWIRL_UNKNOWNS:,} coefficients of this")
    position = {root: k for k, root in enumerate(classes)}
    lengths = np.sqrt([len(members) for members in classes.values()])
    gram = np.zeros((len(classes), len(classes)))
    for row in rows:
        at = [position[root] for root in row]
        entries = np.array(list(row.values())) / lengths[at]
        gram[np.ix_(at, at)] += np.outer(entries, entries) / (entries @ entries)
    values, vectors = np.linalg.eigh(gram)
    null = vectors[:, values < TOLERANCE]
    for direction in gram_schmidt(null[[position[root] for root in wanted]]):
        coefficients = null @ direction / lengths
        coefficients = np.round(coefficients / np.abs(coefficients).max(), _DIGITS)
        yield combination(zip(coefficients.tolist(), classes.values(), strict=True))
