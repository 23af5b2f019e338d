"""The light cones of one sample's circuit, in time linear in their total size.

Carried backwards through exp(-iH), an observable becomes a sum of products of itself and the strings of H. So
an earlier gate that commutes with the observable, and with every gate kept so far, changes nothing and is
left out. Observables whose cones share no wire are independent, and their product's expectation factorises.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from eqc.circuit.ops import components

Word = tuple[int, ...]
"""A Pauli string, as 4 * wire + letter for each letter other than I."""


class Step(NamedTuple):
    """One exp(-iH): the rows of the unrolled plan that make up H, and their words."""

    rows: tuple[int, ...]
    words: tuple[Word, ...]


@dataclass(eq=False)
class Cone:
    """A circuit of its own: some of the steps, by number, and the words that are read after them."""

    wires: set[int]
    steps: set[int]
    reads: list[Word] = field(default_factory=list)


class Cones(NamedTuple):
    cones: list[Cone]
    factors: list[list[Word]]
    """For each read, the words whose expectations multiply to its own."""
    levels: dict[int, int]
    """By step. Steps of one level commute, and a higher level runs earlier."""


class TooWide(Exception):
    def __init__(self, width: int) -> None:
        self.width = width


Price = Callable[[int, int], float]
"""The time of a cone with so many wires and steps."""


def find_cones(
    steps: Sequence[Step], reads: Sequence[Word], prepared: Sequence[list[int]], widest: int, price: Price
) -> Cones:
    """`prepared` has the wires of each factor of the initial state, which a cone takes whole or not at all.

    >>> rx, rzz = Step((0,), ((1,),)), [Step((k,), ((4 * k + 3, 4 * k + 7),)) for k in range(9)]
    >>> find_cones([*rzz, rx], [(3,)], [], 30, lambda wires, steps: 2**wires).cones
    [Cone(wires={0, 1}, steps={0, 9}, reads=[(3,)])]
    """
    groups = ({wire for k in part for wire in prepared[k]} for part in components(prepared))
    together = {wire: group for group in groups for wire in group}
    letters, levels = _walk_back(steps, list(dict.fromkeys(code for read in reads for code in read)), widest)
    for cone in letters.values():
        cone.wires.update(*(together[wire] for wire in cone.wires & together.keys()))

    def independent(read: Word) -> list[Word]:
        if len(read) < 2:
            return [read] if read else []
        return [tuple(read[k] for k in part) for part in components([letters[code].wires for code in read])]

    factors = [independent(read) for read in reads]
    cones = []
    for word in dict.fromkeys(word for factor in factors for word in factor):
        cones.append(_union([letters[code] for code in word], [word]))
        if len(cones[-1].wires) > widest:
            raise TooWide(len(cones[-1].wires))
    return Cones(_whole_where_cheaper(_without_nested(cones), widest, price), factors, levels)


def commuting_parts(step: Step) -> list[Step]:
    """Terms that are not linked by anticommutation can be applied one after the other."""
    index, links = _WordIndex(), []
    for word in step.words:
        links.append({word, *index.against(word)})
        index.add(word)
    return [
        Step(tuple(step.rows[k] for k in part), tuple(step.words[k] for k in part))
        for part in components(links)
    ]


class _WordIndex:
    """Words by the letters that they do not commute with."""

    def __init__(self) -> None:
        self._clashes: defaultdict[int, set[Word]] = defaultdict(set)

    def add(self, word: Word) -> None:
        for code in word:
            for letter in (1, 2, 3):
                if letter != code & 3:
                    self._clashes[code & ~3 | letter].add(word)

    def against(self, word: Word) -> set[Word]:
        """Those that anticommute with it, as they clash on an odd number of wires."""
        odd: set[Word] = set()
        for code in word:
            odd ^= self._clashes[code]
        return odd


def _walk_back(
    steps: Sequence[Step], codes: list[int], widest: int
) -> tuple[dict[int, Cone], dict[int, int]]:
    """The cone of each one-letter word, all in one pass, and the level of each step that is in any."""
    cones = {code: Cone({code >> 2}, set()) for code in codes}
    index, levels = _WordIndex(), {}
    # For each word that is read or turned about: the cones that have it, and its highest level.
    holders: dict[Word, set[Cone]] = {(code,): {cone} for code, cone in cones.items()}
    level_of = dict.fromkeys(holders, 0)
    for word in holders:
        index.add(word)
    for number in reversed(range(len(steps))):
        words = steps[number].words
        later = [other for word in words for other in index.against(word)]
        if not later:
            continue
        reached = set[Cone]().union(*[holders[other] for other in later])
        level = levels[number] = 1 + max([level_of[other] for other in later])
        for word in words:
            if word not in holders:
                index.add(word)
            holders[word] = reached.union(holders.get(word, ()))
            level_of[word] = max(level, level_of.get(word, 0))
        wires = {code >> 2 for word in words for code in word}
        for cone in reached:
            cone.steps.add(number)
            cone.wires |= wires
            if len(cone.wires) > widest and len(cones) > 1:
                # Alone, it can be followed to its end at little cost.
                alone, _ = _walk_back(steps, [next(code for code in codes if cones[code] is cone)], widest)
                raise TooWide(len(alone.popitem()[1].wires))
    return cones, levels


def _union(cones: Sequence[Cone], reads: list[Word]) -> Cone:
    """Another cone's steps do a read no harm: they commute with all that follows them in its own."""
    return Cone(
        set[int]().union(*(c.wires for c in cones)), set[int]().union(*(c.steps for c in cones)), reads
    )


def _without_nested(cones: list[Cone]) -> list[Cone]:
    """A cone whose wires another has is read from that one's state."""
    kept, on_wire = [], defaultdict[int, list[Cone]](list)
    for cone in sorted(cones, key=lambda cone: -len(cone.wires)):
        around = [other for other in on_wire[cone.reads[0][0] >> 2] if cone.wires <= other.wires]
        if around:
            host = min(around, key=lambda other: len(other.reads))
            host.steps |= cone.steps
            host.reads += cone.reads
        else:
            kept.append(cone)
            for wire in cone.wires:
                on_wire[wire].append(cone)
    return kept


def _whole_where_cheaper(cones: list[Cone], widest: int, price: Price) -> list[Cone]:
    """Each independent part of the circuit runs either as its cones, or as one."""
    chosen = []
    for numbers in components([cone.wires for cone in cones]):
        part = [cones[k] for k in numbers]
        whole = _union(part, [read for cone in part for read in cone.reads])
        apart = sum(price(len(cone.wires), len(cone.steps)) for cone in part)
        is_cheaper = len(whole.wires) <= widest and price(len(whole.wires), len(whole.steps)) < apart
        chosen += [whole] if is_cheaper else part
    return chosen
