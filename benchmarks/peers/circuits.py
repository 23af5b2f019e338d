"""Models as lists of gates, for the simulators that have adjoint gradients."""

from itertools import combinations
from typing import NamedTuple

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

CELLS = [0, 2, 6, 8], [1, 3, 5, 7], [4]
LINKS = (
    [(0, 1), (0, 3), (2, 1), (2, 5), (6, 3), (6, 7), (8, 5), (8, 7)],
    [(cell, 4) for cell in CELLS[1]],
    [(4, cell) for cell in CELLS[0]],
)


class Gate(NamedTuple):
    """A PennyLane rotation by `offset + factor * weights[index]`, or a Hadamard."""

    name: str
    wires: tuple[int, ...]
    index: int = 0
    factor: float = 1.0
    offset: float = 0.0


class Circuit(NamedTuple):
    """One sample. Its outputs are `readout @ expectations` of the words, such as ("Z", (0, 1))."""

    wires: int
    gates: list[Gate]
    words: list[tuple[str, tuple[int, ...]]]
    readout: np.ndarray
    target: np.ndarray | None = None
    """The loss is the mean squared error from this, or else the one output itself."""


def indices(params):
    """Where each weight is in the flat vector of all."""
    flat, unravel = ravel_pytree(params)
    return jax.tree.map(lambda array: np.asarray(array, int), unravel(np.arange(len(flat), dtype=float)))


def tictactoe(params, boards, targets):
    at, readout = indices(params), np.array([np.isin(range(9), CELLS[k]) / len(CELLS[k]) for k in (0, 2, 1)])

    def gates(board):
        for turn, link in zip(at["turn"], at["link"], strict=True):
            for k, cells in enumerate(CELLS):
                yield from (Gate("RX", (c,), turn[k, 0], offset=2 * np.pi / 3 * board[c]) for c in cells)
                yield from (Gate("RY", (c,), turn[k, 1]) for c in cells)
            yield from (Gate("CRY", pair, link[k]) for k, pairs in enumerate(LINKS) for pair in pairs)

    words = [("Z", (cell,)) for cell in range(9)]
    return [Circuit(9, list(gates(b)), words, readout, t) for b, t in zip(boards, targets, strict=True)]


def alternating(params, couplings, field):
    at, gates = indices(params), [Gate("Hadamard", (wire,)) for wire in range(len(field))]
    for gamma, beta in zip(at["gamma"], at["beta"], strict=True):
        gates += [Gate("IsingZZ", pair, gamma, factor) for pair, factor in couplings.items()]
        gates += [Gate("RX", (wire,), beta, factor) for wire, factor in enumerate(field)]
    return gates


def tsp(params, distance, free, targets):
    n = free.shape[1]
    pairs = list(combinations(range(n), 2))

    def circuit(distance, free, target):
        readout = np.zeros((n, n, len(pairs)))
        for k, (i, j) in enumerate(pairs):
            readout[i, j, k] = readout[j, i, k] = distance[i, j]
        gates = alternating(params, {pair: distance[pair] for pair in pairs}, free)
        return Circuit(n, gates, [("Z", pair) for pair in pairs], readout.reshape(n * n, -1), target.ravel())

    return list(map(circuit, distance, free, targets))


def ising(params, n):
    ring = [(wire, (wire + 1) % n) for wire in range(n)]
    words = [("Z", pair) for pair in ring] + [("X", (wire,)) for wire in range(n)]
    return [Circuit(n, alternating(params, dict.fromkeys(ring, 2.0), [2.0] * n), words, -np.ones((1, 2 * n)))]
