"""Each step of the certificate, and the whole, against dense matrices of seeded random circuits."""

from dataclasses import replace

import numpy as np
import pytest

from eqc.check.equivalence.certificate import certify
from eqc.check.equivalence.matching import (
    CircuitPair,
    cancel_equal_parts,
    cancel_prefix,
    cancel_suffix,
    simplify,
)
from eqc.check.equivalence.remainders import decide_by_propagation
from eqc.check.equivalence.segments import Segment
from eqc.check.equivalence.symmetry_unitary import symmetry_unitary
from eqc.circuit.ops import inverted, ops_of
from eqc.limits import TOLERANCE
from eqc.symmetry.qubits import Rewire
from tests.random_circuits import QUBITS, equal, gate, matrix_of, permutation, random_ops, shuffled

seeded = pytest.mark.parametrize("seed", range(4))


def variants(ops, rng):
    """The circuit reordered, and then also with two neighbours exchanged, a gate lost or a tiny one added."""
    same, k = shuffled([replace(op) for op in ops], rng), rng.integers(len(ops) - 1)
    tiny = ops_of([gate("ry", [int(rng.integers(QUBITS))], 1e-7)])
    edits = same[k : k + 2], [same[k + 1], same[k]], [same[k]], [same[k], *tiny, same[k + 1]]
    return [[*same[:k], *edit, *same[k + 2 :]] for edit in edits]


def pairs(seed, wide=True):
    rng = np.random.default_rng(seed)
    circuits = [random_ops(rng, length, wide) for length in (3, 8, 14)]
    return [CircuitPair(ops, other) for ops in circuits for other in variants(ops, rng)]


def mismatch(pair):
    return matrix_of(pair.second) @ matrix_of(pair.first).conj().T


@seeded
def test_rewrites_keep_the_mismatch_and_leave_nothing_of_a_reordering(seed):
    for k, pair in enumerate(pairs(seed)):
        for rewrite in (cancel_prefix, cancel_equal_parts, simplify):
            left = rewrite(pair, TOLERANCE)
            assert equal(mismatch(left), mismatch(pair))
            assert k % 4 or not left


@seeded
def test_cancelling_at_the_end_keeps_the_mismatch_seen_from_the_start(seed):
    for k, pair in enumerate(pairs(seed)):
        left = cancel_suffix(pair, TOLERANCE)
        assert equal(*(matrix_of(p.second).conj().T @ matrix_of(p.first) for p in (left, pair)))
        assert k % 4 or not left


@seeded
def test_propagation_decides_as_the_matrices_do(seed):
    for pair in pairs(seed, wide=False)[:8]:
        first, second = matrix_of(pair.first), matrix_of(pair.second)
        assert decide_by_propagation(pair, TOLERANCE).holds == equal(first, second)
        on_zeros = decide_by_propagation(pair, TOLERANCE, from_zeros=True)
        assert on_zeros.holds == equal(first[:, 0], second[:, 0])


@seeded
def test_the_certificate_decides_as_the_matrices_do(seed):
    rng = np.random.default_rng(seed)
    images = rng.permutation(QUBITS).tolist()
    gates = [gate("rv", [0], *rng.normal(size=3)), gate("swap", [0, 3]), gate("h", [1]), gate("rz", [3], 0.4)]
    unitary = symmetry_unitary([Rewire(tuple(images)), *gates], QUBITS)
    dense, verdicts = matrix_of(ops_of(gates)) @ permutation(images), set()
    for length in (4, 8, 14):
        before = random_ops(rng, length)
        image = unitary.conjugated(before)
        assert equal(matrix_of(image) @ dense, dense @ matrix_of(before))
        for after in variants(image, rng):
            segments = [Segment(None, before[:2], after[:2]), Segment(None, before[2:], after[2:])]
            truth = equal(matrix_of(after) @ dense, dense @ matrix_of(before))
            assert certify(segments, unitary, TOLERANCE).holds == truth
            verdicts.add(truth)
    assert verdicts == {True, False}


@seeded
def test_the_certificate_under_a_unitary_that_entangles(seed):
    rng = np.random.default_rng(seed)
    gates = [gate("h", [1]), gate("cx", [1, 2]), gate("s", [2])]
    unitary, before = symmetry_unitary(gates, QUBITS), random_ops(rng, 6, wide=False)
    dense = matrix_of(ops_of(gates))
    for after in variants([*inverted(ops_of(gates)), *before, *ops_of(gates)], rng):
        truth = equal(matrix_of(after) @ dense, dense @ matrix_of(before))
        assert certify([Segment(None, before, after)], unitary, TOLERANCE).holds == truth
