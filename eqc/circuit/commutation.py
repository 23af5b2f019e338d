"""Which ops commute, and the rewrites that this allows.

An op has the direction n on a wire if it commutes with n·σ there, so that it is block diagonal in that basis.
Two ops that have the same direction on every wire they share commute, which settles most pairs with no
product of matrices. Every test here errs only one way: it may fail to see that two ops commute.

Circuits are compared up to a global phase, so ops count as commuting if they do up to a phase, like X and Z.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache, reduce

import numpy as np

from eqc.circuit.ops import DenseGate, Direction, Op, PauliEvolution, StatePrep, letters_by_wire, product
from eqc.circuit.statevector import local_distance
from eqc.limits import NEGLIGIBLE
from eqc.pauli.bloch import SIGMA
from eqc.portable.arrays import Array
from eqc.portable.commuting import CommutingRuns
from eqc.portable.paulis import PauliWord, anticommute, pauli_terms, word_of

_DIRECTIONS = {"X": (1.0, 0.0, 0.0), "Y": (0.0, 1.0, 0.0), "Z": (0.0, 0.0, 1.0)}
_FORWARD = np.array([0.31, 0.57, 0.76])
"""Of n and -n, the one on this vector's side stands for both."""
_WIDEST_PAIR = 8
_MOST_WORD_PAIRS = 10_000


def directions(ops: Sequence[Op]) -> list[Sequence[Direction | None]]:
    """For each op, its direction on each of its wires. The gates of one width are analysed together."""
    by_width = defaultdict(list)
    for op in ops:
        if isinstance(op, DenseGate) and not op.directions:
            by_width[len(op.wires)].append(op)
    for width, gates in by_width.items():
        matrices = np.array([gate.matrix for gate in gates])
        for gate, *found in zip(gates, *(_directions_on(w, matrices) for w in range(width)), strict=True):
            gate.directions = tuple(found)
    return [op.directions if isinstance(op, DenseGate) else _directions_by_letters(op) for op in ops]


def _directions_on(wire: int, matrices: Array) -> list[Direction | None]:
    count, size = matrices.shape[:2]
    blocks = matrices.reshape(count, 2**wire, 2, size // 2, 2, -1).transpose(0, 2, 4, 1, 3, 5)
    # Each 2 x 2 block on this wire is c + v·σ. The real and imaginary parts of all v must lie on one line.
    vectors = (SIGMA.conj().reshape(3, 4) @ blocks.reshape(count, 4, -1)).view(float)
    longest = vectors[np.arange(count), :, (vectors * vectors).sum(axis=1).argmax(axis=1)]
    length = np.copysign(np.linalg.norm(longest, axis=1), longest @ _FORWARD)
    n = longest / np.where(length == 0, 1, length)[:, None]
    off = np.abs(vectors - n[:, :, None] * (n[:, None, :] @ vectors)).max(axis=(1, 2))
    aligned = ((off < NEGLIGIBLE) & (length != 0)).tolist()
    return [tuple(row) if ok else None for row, ok in zip(n.round(11).tolist(), aligned, strict=True)]


def _directions_by_letters(op: PauliEvolution | StatePrep) -> list[Direction | None]:
    letters = letters_by_wire(op.hamiltonian if isinstance(op, PauliEvolution) else {})
    return [_DIRECTIONS.get("".join(letters[wire])) for wire in op.wires]


def commute(first: Op, second: Op) -> bool:
    """By simulating both orders or, on many wires, word by word. False may also mean too wide to tell."""
    if isinstance(first, StatePrep) or isinstance(second, StatePrep):
        return False
    if len({*first.wires, *second.wires}) <= _WIDEST_PAIR:
        return local_distance([first, second], [second, first]) < NEGLIGIBLE
    ours, theirs = _words_in(first), _words_in(second)
    few = len(ours) * len(theirs) <= _MOST_WORD_PAIRS
    return few and not any(anticommute(a, b) for a in ours for b in theirs)


def _words_in(op: DenseGate | PauliEvolution) -> list[PauliWord]:
    """Pauli words that the op is a function of."""
    if isinstance(op, PauliEvolution):
        return [word_of(string) for string in op.hamiltonian]
    return [word_of(string) for _, string in pauli_terms(op.matrix, op.wires)]


class CommutationDAG(CommutingRuns[Op]):
    """A circuit from which ops that can move to the front are removed. `depths` has those that are left."""

    def __init__(self, ops: Sequence[Op]) -> None:
        super().__init__()
        self.directions = dict(zip(ops, directions(ops), strict=True))
        for op in ops:
            self.add(op, op.wires, self.directions[op])
        self._front: dict[int, int] = defaultdict(int)
        """On each wire, how many runs are known to be empty."""
        self._tests_left = 4_000 + 4 * len(ops)
        """The budget for calls of `commute`."""

    def is_free(self, op: Op) -> bool:
        """Whether it commutes with every op that is left before it."""
        for wire, depth in zip(op.wires, self.depths[op], strict=True):
            runs, own = self.on_wire[wire], self.on_wire[wire][depth].axis
            while not runs[self._front[wire]].gates:
                self._front[wire] += 1
            for k in range(self._front[wire], depth):
                if own is not None and runs[k].axis == own:
                    continue
                for other in runs[k].gates:
                    self._tests_left -= 1
                    if self._tests_left < 0 or not commute(other, op):
                        # One op that is stuck blocks most that follow, so failures end the testing sooner.
                        self._tests_left -= 100 + self._tests_left // 50
                        return False
        return True


def merged(ops: Sequence[Op]) -> list[Op]:
    """The same circuit, with gates on the same wires multiplied where they can meet, and no identities.

    Two gates can meet if they share their run on each wire, or if nothing stands between them.
    """
    in_runs: dict[Hashable, list[DenseGate]] = {}
    last_on: dict[int, object] = {}
    slots: list[list[DenseGate] | Op] = []
    for op, depths in CommutationDAG(ops).depths.items():
        before = last_on.get(op.wires[0])
        if not isinstance(op, DenseGate):
            slots.append(op)
        elif (op.wires, depths) in in_runs:
            in_runs[op.wires, depths].append(op)
            continue
        elif isinstance(before, list) and before[0].wires == op.wires and _is_last(before, last_on):
            before.append(op)
            continue
        else:
            slots.append(in_runs.setdefault((op.wires, depths), [op]))
        last_on |= dict.fromkeys(op.wires, slots[-1])
    products = (product(slot) if isinstance(slot, list) else slot for slot in slots)
    return [op for op in products if not is_identity(op)]


def _is_last(group: list[DenseGate], last_on: dict[int, object]) -> bool:
    return all(last_on[wire] is group for wire in group[0].wires)


def is_identity(op: Op) -> bool:
    """Up to a phase."""
    if isinstance(op, StatePrep):
        return False
    if isinstance(op, PauliEvolution):
        return len(op.hamiltonian) == 1 and abs(np.sin(sum(op.hamiltonian.values()))) < NEGLIGIBLE
    phase = op.matrix.item(0)
    # Two entries rule out most gates, far sooner than NumPy can.
    if abs(abs(phase) - 1) > NEGLIGIBLE or abs(phase - op.matrix.item(1, 1)) > NEGLIGIBLE:
        return False
    return bool(np.abs(op.matrix - phase * np.eye(len(op.matrix))).max() < NEGLIGIBLE)


def with_front_split(ops: Sequence[Op]) -> list[Op]:
    """The same circuit, with the commuting gates at its front in a normal form.

    A gate with a direction on every wire is diagonal in a product basis. Up to a phase, it is in exactly one
    way a product of controlled phases, one for each subset of its wires. So CZ and RZZ with two RZ agree.
    """
    dag = CommutationDAG(ops)
    front = {op: _controlled_phases(op, dag.directions[op]) for op in ops if not any(dag.depths[op])}
    return [part for op in ops for part in front.get(op, [op])]


def _controlled_phases(op: Op, on_wires: Sequence[Direction | None]) -> Iterator[Op]:
    along = [direction for direction in on_wires if direction]
    if not isinstance(op, DenseGate) or len(op.wires) == 1 or len(along) < len(op.wires):
        yield op
        return
    basis = _eigenbasis(tuple(along))
    phases = np.einsum("ji,jk,ki->i", basis.conj(), op.matrix, basis).reshape((2,) * len(along))
    # Möbius inversion: each subset's phase, less those of its own subsets.
    for axis in range(len(along)):
        halves = np.moveaxis(phases, axis, 0)
        halves[1] /= halves[0]
    for subset in list(np.ndindex(phases.shape))[1:]:
        if abs(phases[subset] - 1) > NEGLIGIBLE:
            ones = _eigenbasis(tuple(n for n, bit in zip(along, subset, strict=True) if bit))[:, -1]
            wires = tuple(wire for wire, bit in zip(op.wires, subset, strict=True) if bit)
            matrix = np.eye(len(ones)) + (phases[subset] - 1) * np.outer(ones, ones.conj())
            yield DenseGate(wires, matrix, op.source)


@lru_cache(maxsize=1024)
def _eigenbasis(along: tuple[Direction, ...]) -> Array:
    return reduce(np.kron, (np.linalg.eigh(-np.tensordot(n, SIGMA, 1))[1] for n in along))
