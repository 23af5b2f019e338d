"""A rough potential of pairs and bond angles, linear in its weights, for testing forces against energies.

It depends on no unit, placement or order of atoms. Structures come as frames × atoms × 3, with one list of
elements. Each term comes with its gradient.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from eqc.portable.arrays import Array

Terms = dict[tuple[int, ...], tuple[Array, Array]]
"""For two or three elements: values as frames × terms, and gradients as frames × atoms × 3 × terms."""

_CENTRES, _SPACING = np.linspace(-0.3, 2.1, 21, retstep=True)
_BONDED, _UNBONDED = 1.2, 1.45
"""A bond fades out between these multiples of its usual length."""


def terms_of(structures: Sequence[tuple[Array, Array]]) -> list[tuple[Array, Array]]:
    """For each list of elements with its frames, the values and gradients of one common list of terms."""
    from ase.data import covalent_radii

    arms = [positions[:, :, None] - positions[:, None] for _, positions in structures]
    lengths = [np.linalg.norm(arm, axis=-1) + np.diag(np.full(arm.shape[1], 1e9)) for arm in arms]
    usual = [np.add.outer(covalent_radii[numbers], covalent_radii[numbers]) for numbers, _ in structures]
    nearest = [(length / bond).min(axis=-1).ravel() for length, bond in zip(lengths, usual, strict=True)]
    unit = np.median(np.concatenate(nearest))
    found = []
    for (numbers, _), arm, length, bond in zip(structures, arms, lengths, usual, strict=True):
        geometry = numbers, arm / length[..., None], length, length / (unit * bond)
        found.append(_pairs(*geometry) | _angles(*geometry))
    widths = {kind: values.shape[-1] for terms in found for kind, (values, _) in terms.items()}
    joined = []
    for (_, positions), terms in zip(structures, found, strict=True):
        blank = np.zeros(len(positions)), np.zeros(positions.shape)
        parts = [
            terms.get(kind) or [np.stack([zero] * n, -1) for zero in blank] for kind, n in widths.items()
        ]
        values, gradients = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        joined.append((values, gradients))
    return joined


def _pairs(numbers: Array, directions: Array, lengths: Array, stretches: Array) -> Terms:
    """Gaussians in the logarithm of the distance."""
    offsets = (np.log(stretches)[..., None] - _CENTRES) / (1.5 * _SPACING)
    bumps = np.exp(-(offsets**2) / 2)
    rates = -bumps * offsets / (1.5 * _SPACING * lengths[..., None])
    frames, count = lengths.shape[:2]
    terms: Terms = defaultdict(
        lambda: (np.zeros((frames, len(_CENTRES))), np.zeros((frames, count, 3, len(_CENTRES))))
    )
    for own, other in product(np.unique(numbers).tolist(), repeat=2):
        rows, columns = np.flatnonzero(numbers == own), np.flatnonzero(numbers == other)
        block = slice(None), rows[:, None], columns
        values, gradients = terms[min(own, other), max(own, other)]
        values += bumps[block].sum(axis=(1, 2)) / 2
        gradients[:, rows] = directions[block].swapaxes(2, 3) @ rates[block]
    return dict(terms)


def _angles(numbers: Array, directions: Array, lengths: Array, stretches: Array) -> Terms:
    """Powers of the cosine between two bonds, and its products with how far they are stretched."""
    bonded = stretches < _UNBONDED
    frame, centre, first = np.nonzero(bonded)
    bond, second = np.nonzero(bonded[frame, centre] & (np.arange(len(numbers)) > first[:, None]))
    frame, centre, ends = frame[bond], centre[bond], np.stack([first[bond], second])
    inwards, length, stretch = (values[frame, centre, ends] for values in (directions, lengths, stretches))
    cosine = np.sum(inwards[0] * inwards[1], axis=-1)
    phase = np.pi * np.clip((stretch - _BONDED) / (_UNBONDED - _BONDED), 0, 1)
    fade, fading = (1 + np.cos(phase)) / 2, -np.sin(phase) * np.pi / (2 * (_UNBONDED - _BONDED))
    (a, b), one, zero = stretch - 1, np.ones(len(cosine)), np.zeros(len(cosine))
    shapes = np.stack([one, cosine, cosine**2, cosine**3, a + b, a * b, (a + b) * cosine], -1)
    by_cosine = np.stack([zero, one, 2 * cosine, 3 * cosine**2, zero, zero, a + b], -1)
    weight = (fade[0] * fade[1])[:, None]
    pulls = []
    for own, other in ((0, 1), (1, 0)):
        by_stretch = weight * np.stack([zero, zero, zero, zero, one, stretch[other] - 1, cosine], -1)
        by_stretch += (fading[own] * fade[other])[:, None] * shapes
        along = inwards[own] * (stretch[own] / length[own])[:, None]
        across = (inwards[other] - cosine[:, None] * inwards[own]) / length[own][:, None]
        pulls.append(
            along[..., None] * by_stretch[:, None] + across[..., None] * (weight * by_cosine)[:, None]
        )
    kinds, kind = np.unique([numbers[centre], *np.sort(numbers[ends], axis=0)], axis=1, return_inverse=True)
    values = np.zeros((kinds.shape[1], len(lengths), shapes.shape[-1]))
    gradients = np.zeros((kinds.shape[1], *lengths.shape[:2], 3, shapes.shape[-1]))
    np.add.at(values, (kind.ravel(), frame), weight * shapes)
    for atom, pull in ((centre, pulls[0] + pulls[1]), (ends[0], -pulls[0]), (ends[1], -pulls[1])):
        np.add.at(gradients, (kind.ravel(), frame, atom), pull)
    return {tuple(elements): (values[k], gradients[k]) for k, elements in enumerate(kinds.T.tolist())}
