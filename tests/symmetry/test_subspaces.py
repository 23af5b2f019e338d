"""Every kind of span has the rank that a singular value decomposition finds."""

import numpy as np
import pytest

from eqc.symmetry import subspaces


@pytest.mark.parametrize("seed", range(20))
def test_ranks(seed):
    rng = np.random.default_rng(seed)
    inner = rng.integers(1, 7)
    rows = (rng.integers(-3, 4, (9, inner)) @ rng.integers(-3, 4, (inner, 7))).astype(float)
    rows = rows[rows.any(axis=1)]
    rank = np.linalg.matrix_rank(rows)
    modular, orthonormal, sparse = (
        subspaces.ModularSpan(),
        subspaces.OrthonormalSpan(7),
        subspaces.SparseSpan(),
    )
    parts = np.array_split(rows, 3)
    assert sum(len(modular.add(subspaces.residues(part / 7))) for part in parts) == rank
    assert sum(bool(sparse.add({k: x for k, x in enumerate(row) if x})) for row in rows) == rank
    for basis in (
        np.concatenate([orthonormal.add(part) for part in parts]),
        np.array(list(subspaces.gram_schmidt(rows))),
        subspaces.reduced_rows(rows),
    ):
        assert len(basis) == np.linalg.matrix_rank(np.concatenate([basis, rows]), tol=1e-8) == rank


def test_a_vector_that_is_barely_outside_is_not_guessed_at():
    span = subspaces.OrthonormalSpan(2)
    span.add(np.array([[1.0, 0.0]]))
    with pytest.raises(subspaces.AmbiguousRankError):
        span.add(np.array([[1.0, 1e-6]]))
