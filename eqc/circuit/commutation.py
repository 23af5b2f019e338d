"""Which pieces commute, and the rewriting that this allows."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce

import numpy as np

from eqc.check.equivalence.symmetry_unitary import SIGMA
from eqc.circuit import statevector
from eqc.circuit.ops import DenseGate, Direction, Op, PauliEvolution, StatePrep, product, rewired, wires_of
from eqc.circuit.reference import commute as strings_commute
from eqc.circuit.reference import zeros
from eqc.interpret.tensor import Array
from eqc.limits import NEGLIGIBLE

_LETTERS = {"X": (1.0, 0.0, 0.0), "Y": (0.0, 1.0, 0.0), "Z": (0.0, 0.0, 1.0)}
_FORWARD = np.array([0.31, 0.57, 0.76])
_WIDEST_PAIR = 8
_MOST_STRING_PAIRS = 10_000


def directions(pieces: Sequence[Op]) -> list[Sequence[Direction | None]]:
    """For each piece, one for each wire. Pieces that agree on every wire they share commute."""
    by_width = defaultdict(list)
    for piece in pieces:
        if isinstance(piece, DenseGate) and not piece.directions:
            by_width[len(piece.wires)].append(piece)
    for width, group in by_width.items():
        matrices = np.array([piece.matrix for piece in group])
        for piece, *found in zip(group, *(_directions_on(w, matrices) for w in range(width)), strict=True):
            piece.directions = tuple(found)
    return [piece.directions if isinstance(piece, DenseGate) else _letters_of(piece) for piece in pieces]


def _directions_on(wire: int, matrices: Array) -> list[Direction | None]:
    count, size = matrices.shape[:2]
    blocks = matrices.reshape(count, 2**wire, 2, size // 2, 2, -1).transpose(0, 2, 4, 1, 3, 5)
    # Each 2 x 2 block on this wire has a Pauli vector, and they must all lie on one line.
    vectors = (SIGMA.conj().reshape(3, 4) @ blocks.reshape(count, 4, -1)).view(float)
    longest = vectors[np.arange(count), :, (vectors * vectors).sum(axis=1).argmax(axis=1)]
    length = np.copysign(np.linalg.norm(longest, axis=1), longest @ _FORWARD)
    n = longest / np.where(length == 0, 1, length)[:, None]
    off = np.abs(vectors - n[:, :, None] * (n[:, None, :] @ vectors)).max(axis=(1, 2))
    aligned = ((off < NEGLIGIBLE) & (length != 0)).tolist()
    return [tuple(row) if ok else None for row, ok in zip(n.round(11).tolist(), aligned, strict=True)]


def _letters_of(piece: PauliEvolution | StatePrep) -> list[Direction | None]:
    letters = defaultdict(set)
    for string in piece.weights if isinstance(piece, PauliEvolution) else ():
        for wire, letter in string:
            letters[wire].add(letter)
    return [_LETTERS[min(letters[wire])] if len(letters[wire]) == 1 else None for wire in piece.wires]


def local_distance(first: Sequence[Op], second: Sequence[Op], from_zeros: bool = False) -> float:
    """How far apart two circuits send a random state, or zeros, on the wires they touch."""
    local = {wire: k for k, wire in enumerate(wires_of([*first, *second]))}
    start = zeros(len(local)) if from_zeros else statevector.generic_state(len(local))
    a, b = (statevector.run(start, (rewired(piece, local) for piece in side)) for side in (first, second))
    return statevector.distance(a, b)


def commute(first: Op, second: Op) -> bool:
    """False may also mean that they are too wide to tell."""
    if isinstance(first, StatePrep) or isinstance(second, StatePrep):
        return False
    qubits = len({*first.wires, *second.wires})
    if qubits <= _WIDEST_PAIR:
        return local_distance([first, second], [second, first]) < NEGLIGIBLE
    ours, theirs = (list(statevector.strings_in(piece)) for piece in (first, second))
    small = len(ours) * len(theirs) <= _MOST_STRING_PAIRS
    return small and all(strings_commute(a, b) for a in ours for b in theirs)


@dataclass(eq=False, slots=True)
class CommutingRun:
    """Consecutive pieces on one wire that share a direction there."""

    direction: Direction | None
    pieces: dict[Op, None] = field(default_factory=dict)


class CommutationDAG:
    """A circuit as layers on each wire, from which pieces that can move to the front are taken."""

    def __init__(self, pieces: Sequence[Op]) -> None:
        self.layers: dict[int, list[CommutingRun]] = defaultdict(list)
        self.first: dict[int, int] = defaultdict(int)
        self.directions = dict(zip(pieces, directions(pieces), strict=True))
        self.depths = {piece: self._add(piece) for piece in pieces}
        self.tests_left = 4_000 + 4 * len(pieces)

    def _add(self, piece: Op) -> tuple[int, ...]:
        depths = []
        for wire, direction in zip(piece.wires, self.directions[piece], strict=True):
            lane = self.layers[wire]
            if not lane or direction is None or lane[-1].direction != direction:
                lane.append(CommutingRun(direction))
            lane[-1].pieces[piece] = None
            depths.append(len(lane) - 1)
        return tuple(depths)

    def is_free(self, piece: Op) -> bool:
        """Whether it commutes with every piece that is left before it."""
        for wire, depth in zip(piece.wires, self.depths[piece], strict=True):
            lane, own = self.layers[wire], self.layers[wire][depth].direction
            for k in range(self.first[wire], depth):
                if own is not None and lane[k].direction == own:
                    continue
                for other in lane[k].pieces:
                    self.tests_left -= 1
                    if self.tests_left < 0 or not commute(other, piece):
                        # One piece that is stuck blocks most that follow, so failures end the testing sooner.
                        self.tests_left -= 100 + self.tests_left // 50
                        return False
        return True

    def take(self, piece: Op) -> None:
        for wire, depth in zip(piece.wires, self.depths.pop(piece), strict=True):
            lane = self.layers[wire]
            del lane[depth].pieces[piece]
            while self.first[wire] < len(lane) and not lane[self.first[wire]].pieces:
                self.first[wire] += 1


def merged(pieces: Sequence[Op]) -> list[Op]:
    """Multiply pieces on the same wires that can meet, and drop those that come to nothing."""
    in_layers: dict[Hashable, list[DenseGate]] = {}
    last_on: dict[int, object] = {}
    slots: list[list[DenseGate] | Op] = []
    for piece, depths in CommutationDAG(pieces).depths.items():
        before = last_on.get(piece.wires[0])
        if not isinstance(piece, DenseGate):
            slots.append(piece)
        elif (piece.wires, depths) in in_layers:
            in_layers[piece.wires, depths].append(piece)
            continue
        elif isinstance(before, list) and before[0].wires == piece.wires and _is_last(before, last_on):
            before.append(piece)
            continue
        else:
            slots.append(in_layers.setdefault((piece.wires, depths), [piece]))
        last_on |= dict.fromkeys(piece.wires, slots[-1])
    whole = (product(slot) if isinstance(slot, list) else slot for slot in slots)
    return [piece for piece in whole if not is_identity(piece)]


def _is_last(group: list[DenseGate], last_on: dict[int, object]) -> bool:
    return all(last_on[wire] is group for wire in group[0].wires)


def is_identity(piece: Op) -> bool:
    if isinstance(piece, PauliEvolution):
        return len(piece.weights) == 1 and abs(np.sin(sum(piece.weights.values()))) < NEGLIGIBLE
    if isinstance(piece, StatePrep) or abs(abs(piece.matrix.item(0)) - 1) > NEGLIGIBLE:
        return False
    if abs(piece.matrix.item(0) - piece.matrix.item(1, 1)) > NEGLIGIBLE:
        return False
    return bool(np.abs(piece.matrix - piece.matrix[0, 0] * np.eye(len(piece.matrix))).max() < NEGLIGIBLE)


def with_front_split(pieces: Sequence[Op]) -> list[Op]:
    """The commuting front of a circuit in its one normal form: a phase for each set of wires."""
    lanes = CommutationDAG(pieces)
    front = {
        piece: _phases(piece, lanes.directions[piece]) for piece in pieces if not any(lanes.depths[piece])
    }
    return [part for piece in pieces for part in front.get(piece, [piece])]


def _phases(piece: Op, on_wires: Sequence[Direction | None]) -> Iterator[Op]:
    along = [direction for direction in on_wires if direction]
    if not isinstance(piece, DenseGate) or len(piece.wires) == 1 or len(along) < len(piece.wires):
        yield piece
        return
    basis = _eigenbasis(tuple(along))
    phases = np.einsum("ji,jk,ki->i", basis.conj(), piece.matrix, basis).reshape((2,) * len(along))
    for axis in range(len(along)):
        halves = np.moveaxis(phases, axis, 0)
        halves[1] /= halves[0]
    for chosen in list(np.ndindex(phases.shape))[1:]:
        if abs(phases[chosen] - 1) > NEGLIGIBLE:
            ones = _eigenbasis(tuple(n for n, bit in zip(along, chosen, strict=True) if bit))[:, -1]
            wires = tuple(wire for wire, bit in zip(piece.wires, chosen, strict=True) if bit)
            matrix = np.eye(len(ones)) + (phases[chosen] - 1) * np.outer(ones, ones.conj())
            yield DenseGate(wires, matrix, piece.source)


@lru_cache(maxsize=1024)
def _eigenbasis(along: tuple[Direction, ...]) -> Array:
    return reduce(np.kron, (np.linalg.eigh(-np.tensordot(n, SIGMA, 1))[1] for n in along))
