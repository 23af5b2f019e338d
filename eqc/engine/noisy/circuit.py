"""The means of a noisy circuit's observables, as a differentiable function of its angles.

The state is the vector of all Pauli words' expectations. Gates on one wire turn its X, Y and Z as they turn a
Bloch vector, a CX permutes words, and depolarising noise shrinks those that touch its wires. The angles are
one sample's, in NumPy, in JAX under `vmap`, or `Traced`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import isqrt

import numpy as np

from eqc.diagnostics import EqcError
from eqc.engine.noisy.channels import NOISE, ErrorRates
from eqc.engine.noisy.runs import Run, bloch_matrices
from eqc.engine.subspace.launch import Job, outputs_of, run_on_host
from eqc.limits import NOISY_QUBITS
from eqc.portable.arrays import Array, namespace
from eqc.portable.blocks import FIXED_MATRICES
from eqc.portable.observables import Observable
from eqc.portable.paulis import letters_matrix
from eqc.portable.synthesis import euler_rotations
from eqc.portable.tape import Instruction
from eqc.portable.tracing import Traced, computed

_LETTERS = "IXYZ"
_LONGEST_RUN = 4
"""The most rotations that are multiplied into one matrix."""
_MOST_ENTRIES_IN_LANES, _FEWEST_IN_LANES = 4**7, 3


def refuse_wide_noise(qubits: int, place: str = "the circuit") -> None:
    if qubits > NOISY_QUBITS:
        raise EqcError(
            f"{place} has {qubits} qubits, and eqc simulates noise on up to {NOISY_QUBITS}",
            help="`--backend qiskit --shots N` samples the noise instead",
        )


@dataclass(frozen=True, eq=False)
class TransferCircuit:
    """The tables of `eqc.engine.noisy.kernel`. Its inputs are the entries of the matrices."""

    qubits: int
    steps: Array
    moves: Array
    """For each permutation, where its 16 words are, and where they go."""
    factors: Array
    read: Array

    @property
    def job(self) -> Job:
        return Job(size=4**self.qubits, angles=9 * int((self.steps[:, 2] < 0).sum()), outputs=len(self.read))

    @property
    def _interval(self) -> int:
        return isqrt(len(self.steps)) + 1

    @property
    def tables(self) -> tuple[Array, ...]:
        bits = np.arange(2**self.qubits)[:, None] >> np.arange(self.qubits) & 1
        ones = bits @ (_LETTERS.index("Z") * 4 ** np.arange(self.qubits))
        fixed = self.steps, self.moves, self.factors, ones, self.read, np.array(self._interval)
        return tuple(table.ravel() for table in fixed)

    @property
    def effort(self) -> int:
        return len(self.steps) * self.job.size

    def lanes(self, samples: int) -> int:
        from eqc.engine.statevector.native.lanes import WIDTH

        return WIDTH if samples >= _FEWEST_IN_LANES and self.job.size <= _MOST_ENTRIES_IN_LANES else 1

    def memory(self, job: Job) -> list[int]:
        vector, kept = job.size << job.order, 2 * self._interval if job.backward else 2
        return [
            job.angles * (job.order + 1),
            job.angles,
            job.outputs,
            kept * vector,
            2 * vector * job.backward,
        ]

    def kernel(self, lanes: int) -> Callable[..., None]:
        from eqc.engine.noisy.kernel import compiled

        return compiled(lanes)


def noisy_means(
    gates: Iterable[Instruction], qubits: int, observables: Sequence[Observable], rates: ErrorRates
) -> Array:
    """`gates` are as `with_noise` gives them."""
    refuse_wide_noise(qubits)
    read, weights = _readout(observables, rates.readout)
    steps = _Steps(gates, rates)
    circuit = TransferCircuit(
        qubits, np.array(steps.steps), np.array(steps.moves, int), np.array(steps.factors), read
    )
    entries = bloch_matrices(steps.runs)
    if namespace(entries) is not np:
        return weights @ outputs_of(circuit, qubits, entries[None], np.zeros(0))[0]

    def backward(_: int, cotangents: Array, totals: Array, result: Array, rows: Array) -> None:
        for cotangent, total in zip(cotangents, totals, strict=True):
            total += run_on_host(circuit, qubits, np.broadcast_to(rows, total.shape), cotangent)

    means = computed(partial(run_on_host, circuit, qubits), backward, entries)
    return weights @ (means if isinstance(entries, Traced) else means.rows[0])


def _readout(observables: Sequence[Observable], misread: float) -> tuple[Array, Array]:
    """The words to read, and each observable's weights on them. A misread bit negates a word on its wire."""
    weights: dict[int, Array] = defaultdict(lambda: np.zeros(len(observables)))
    for k, observable in enumerate(observables):
        if observable.is_entangled:
            raise ValueError("under noise, a 'probability' whose terms do not commute may have up to 4 wires")
        for weight, string in observable.terms():
            word = sum(_LETTERS.index(letter) << 2 * int(wire) for wire, letter in string)
            weights[word][k] += weight * (1 - 2 * misread) ** len(string)
    return np.array(list(weights)), np.array(list(weights.values())).T


@cache
def _transfer(gate: str) -> tuple[Array, Array]:
    """The word that a Clifford gate makes of each of two wires' words, and its sign."""
    words, matrix = (
        np.array([letters_matrix(a + b) for a in _LETTERS for b in _LETTERS]),
        FIXED_MATRICES[gate],
    )
    overlaps = np.einsum("aij,bji->ab", matrix @ words @ matrix.T, words).real / 4
    return np.abs(overlaps).argmax(axis=1), overlaps.sum(axis=1)


class _Steps:
    """Gathers each wire's rotations and their noise into one matrix, until a gate on two wires comes."""

    def __init__(self, gates: Iterable[Instruction], rates: ErrorRates) -> None:
        self.steps: list[tuple[int, int, int]] = []
        self.moves: list[Array] = []
        self.factors: list[Array] = []
        self.runs: list[Run] = []
        self._open: dict[int, Run] = defaultdict(Run, {0: Run()})
        self._rates = rates
        for gate in gates:
            if len(gate.wires) == 2:
                self._permute(gate)
            elif gate.name == NOISE:
                self._open[gate.wires[0]].kept *= 1 - rates.depolarising(1)
            else:
                for rotation in euler_rotations(gate) if gate.name == "rot" else [gate]:
                    if len(self._open[gate.wires[0]].gates) == _LONGEST_RUN:
                        self._close(gate.wires[0])
                    self._open[gate.wires[0]].gates.append(rotation)
        for wire in list(self._open):
            self._close(wire)
        order = sorted(range(len(self.runs)), key=lambda k: -len(self.runs[k].gates))
        self.runs, ranks = [self.runs[k] for k in order], np.argsort(order)
        self.steps = [(number if b >= 0 else int(ranks[number]), a, b) for number, a, b in self.steps]

    def _close(self, wire: int) -> None:
        if wire in self._open:
            self.steps.append((len(self.runs), 2 * wire, -1))
            self.runs.append(self._open.pop(wire))

    def _permute(self, gate: Instruction) -> None:
        for wire in gate.wires:
            self._close(wire)
        first, second = (2 * wire for wire in gate.wires)
        (images, signs), words = _transfer(gate.name), np.arange(16)
        places = (words // 4 << first) + (words % 4 << second)
        self.steps.append((len(self.moves), min(first, second), max(first, second)))
        self.moves.append(np.concatenate([places, places[images]]))
        self.factors.append(signs * (1 - self._rates.depolarising(2) * (words > 0)))
