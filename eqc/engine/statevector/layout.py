"""A state vector's size and indexing: wire w is bit w of an amplitude's index.

A Pauli string becomes the masks (x, z) of eqc.portable.paulis. A gate that is off gets the empty word.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from eqc.engine.plan.stages import AxisAngleStage, CircuitPlan, GateSite, LeafStage
from eqc.interpret.operators import letter_bits
from eqc.interpret.tensor import Tensor, combine, constant, where

MAX_WIRES = 30
"""A word's masks are 32-bit integers."""
AMPLITUDE_BYTES = 16

_X = constant([1])


class Footprint(NamedTuple):
    """The state vectors that a value and its gradient take: a fixed number, and more for each sample."""

    fixed: int
    per_sample: int


def letters_of(leaf: LeafStage) -> Tensor:
    """An axis-angle rotation is marked by an X on its wire."""
    return _X if isinstance(leaf, AxisAngleStage) else leaf.letters


def site_bits(site: GateSite) -> Tensor:
    """`1 << wire` for each of the site's wires, or 0 where it is not active."""
    bits = combine(lambda _, wires: 1 << wires, site.wires)
    return where(site.active, bits, constant(0)) if site.active else bits


def read_masks(plan: CircuitPlan) -> list[tuple[Tensor, Tensor]]:
    """The masks of each group of reads."""
    return [word_masks(GateSite(wires, None), letters) for wires, letters in plan.reads]


def word_masks(site: GateSite, letters: Tensor) -> tuple[Tensor, Tensor]:
    """The masks of the letters on the site's wires: X on wire 0 and Y on wire 2 give (0b101, 0b100)."""
    bits = site_bits(site)
    x, z = (_mask(bits, Tensor(chosen, letters.axes)) for chosen in letter_bits(letters.data))
    return x, z


def _mask(bits: Tensor, chosen: Tensor) -> Tensor:
    places: Sequence[int] = range(chosen.shape[-1])
    if chosen.is_static and chosen.data.ndim == 1:
        # One gate's word. If it has no X or no Z, that mask is a constant even where its wires are traced.
        places = np.flatnonzero(chosen.data).tolist()
    if not places:
        return Tensor(np.zeros(chosen.data.shape[:-1], int), chosen.axes)
    # XLA compiles this chain faster than a reduction.
    return combine(lambda _, b, c: reduce(or_, (b[..., k] * c[..., k] for k in places)), bits, chosen)
