"""Operators on the Dicke states |k⟩ of n wires, of which k are 1. All are accurate to rounding at any n."""

from functools import lru_cache
from math import comb, log

import numpy as np

from eqc.portable.arrays import Array


@lru_cache(maxsize=8)
def hadamard(n: int) -> Array:
    """H on every wire. Its columns are the eigenvectors of ΣX, which is tridiagonal."""
    from scipy.linalg import eigh_tridiagonal

    k = np.arange(n + 1)
    vectors = eigh_tridiagonal(np.zeros(n + 1), np.sqrt(k[1:] * (n + 1.0 - k[1:])))[1][:, ::-1]
    # Rounding loses the corners, so the signs come from ΣZ, which links neighbours positively.
    links = np.einsum("k,kj,kj->j", n - 2.0 * k, vectors[:, :-1], vectors[:, 1:])
    return vectors * np.cumprod(np.sign([vectors[:, 0].sum(), *links]))


def folded_hadamard(n: int) -> Array:
    """The even and the odd columns of H, which are symmetric and antisymmetric, down to their middles."""
    half = n // 2 + 1
    columns = np.pad(hadamard(n)[:half], [(0, 0), (0, 2 * half - n - 1)])
    columns[-1] /= 2 - n % 2
    return np.stack([columns[:, ::2], columns[:, 1::2]])


@lru_cache(maxsize=64)
def eigenvalues(n: int, count: int) -> Array:
    """Of the sum of all products of `count` Z: a Krawtchouk polynomial, by its exact recurrence."""
    linear = np.array([n - 2 * k for k in range(n + 1)], object)
    before, values = 0 * linear, 0 * linear + 1
    for j in range(count):
        before, values = values, (linear * values - (n - j + 1) * before) // (j + 1)
    return values.astype(float)


@lru_cache(maxsize=64)
def _log_binomials(n: int) -> Array:
    value, logs = 1, []
    for k in range(n + 1):
        logs.append(log(value))
        value = value * (n - k) // (k + 1)
    return np.array(logs)


@lru_cache(maxsize=256)
def bands(n: int, counts: tuple[int, int, int]) -> dict[int, Array]:
    """⟨k + shift| P |k⟩ by shift, for a string P with this many X, Y and Z.

    The sum runs over how many of the ones of |k⟩ lie on flipped wires and on those with Z. Its terms are
    roots of hypergeometric probabilities, so none is large.
    """
    x, y, z = counts
    flips, own, rest = x + y, _log_binomials(n), _log_binomials(n - x - y - z)
    found = {}
    for ones in range(flips + 1):
        ways = sum((-1) ** j * comb(y, j) * comb(x, ones - j) for j in range(min(y, ones) + 1))
        if ways:
            band, shift = np.zeros(n + 1), flips - 2 * ones
            for signs, log_ways in enumerate(_log_binomials(z) + log(abs(ways))):
                k = ones + signs + np.arange(len(rest))
                band[k] += (-1) ** signs * np.exp(log_ways + rest - (own[k] + own[k + shift]) / 2)
            found[shift] = band * (1, 1j, -1, -1j)[y % 4] * (1 if ways > 0 else -1)
    return found


def matrix(n: int, counts: tuple[int, int, int]) -> Array:
    """Of one such string."""
    entries = np.zeros((n + 1, n + 1), complex)
    for shift, band in bands(n, counts).items():
        k = np.flatnonzero(band)
        entries[k + shift, k] = band[k]
    return entries
