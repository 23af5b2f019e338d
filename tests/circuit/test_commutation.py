"""The commutation graph and its rewrites, against dense matrices of seeded random circuits."""

from itertools import combinations

import numpy as np
import pytest

from eqc.circuit import commutation
from eqc.circuit.commutation import CommutationDAG, directions, merged, with_front_split
from eqc.circuit.ops import ops_of
from tests.random_circuits import commute, equal, gate, matrix_of, pauli_sum, random_ops

seeded = pytest.mark.parametrize("seed", range(6))


@seeded
def test_an_op_commutes_with_the_spin_along_its_direction(seed):
    ops = random_ops(np.random.default_rng(seed), 20)
    found = [
        (op, *on)
        for op, own in zip(ops, directions(ops), strict=True)
        for on in zip(op.wires, own, strict=True)
    ]
    assert {n is None for _, _, n in found} == {True, False}
    for op, wire, n in found:
        if n is not None:
            spin = pauli_sum([(part, ((wire, letter),)) for part, letter in zip(n, "XYZ", strict=True)])
            np.testing.assert_allclose(spin @ matrix_of([op]), matrix_of([op]) @ spin, atol=1e-10)


@seeded
def test_pairs_commute_as_their_matrices_and_the_wide_test_errs_only_one_way(seed, monkeypatch):
    pairs = list(combinations(random_ops(np.random.default_rng(seed), 10), 2))
    truth = np.array([commute(*pair) for pair in pairs])
    assert [commutation.commute(*pair) for pair in pairs] == truth.tolist()
    monkeypatch.setattr(commutation, "_WIDEST_PAIR", 0)
    by_words = np.array([commutation.commute(*pair) for pair in pairs])
    assert by_words.any()
    assert truth[by_words].all()


@seeded
def test_an_op_is_free_exactly_if_it_commutes_with_all_that_is_left_before_it(seed):
    rng = np.random.default_rng(seed)
    left = random_ops(rng, 10)
    blocked = {(a, b) for a, b in combinations(left, 2) if not commute(a, b)}
    dag = CommutationDAG(left)
    while left:
        free = [op for op in left if not any((other, op) in blocked for other in left)]
        dag._tests_left = 10**6
        assert [op for op in left if dag.is_free(op)] == free
        taken = free[rng.integers(len(free))]
        dag.remove(taken, taken.wires)
        left = [op for op in left if op is not taken]
        assert list(dag.depths) == left


@seeded
@pytest.mark.parametrize("rewrite", [merged, with_front_split])
def test_a_rewrite_keeps_the_unitary(rewrite, seed):
    rng = np.random.default_rng(seed)
    circuits = [random_ops(rng, 20) for _ in range(8)]
    assert all(equal(matrix_of(rewrite(ops)), matrix_of(ops)) for ops in circuits)
    assert any(len(rewrite(ops)) != len(ops) for ops in circuits)


def test_gates_meet_across_those_that_they_commute_with():
    ops = ops_of([gate("rz", [0], 0.3), gate("cx", [0, 1]), gate("rz", [0], -0.3)])
    assert merged(ops) == [ops[1]]
    ops = ops_of([gate("rz", [1], 0.3), gate("cx", [0, 1]), gate("rz", [1], -0.3)])
    assert merged(ops) == ops
