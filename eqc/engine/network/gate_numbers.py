"""The complex numbers that stand for each kind of stage, in JAX. Matrices are flat, by rows."""

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.dense_evolution import evolved
from eqc.engine.plan.stages import EvolutionStage, GateSite
from eqc.interpret.operators import LETTERS
from eqc.interpret.tensor import Namespace, Tensor, combine, constant, where
from eqc.ir.gates import PauliRotation
from eqc.portable.arrays import Array
from eqc.portable.paulis import letters_matrix

MOST_DENSE_WIRES = 4
"""Of an `evolve` whose terms do not commute."""

_ABOUT_A_VECTOR = PauliRotation(("X", "Y", "Z"), 2, (0, 1, 2))
_PAULIS = np.stack([letters_matrix(letter) for letter in LETTERS])
_NONE = -1


def turns(angles: Tensor) -> Tensor:
    """exp(iθ), from which the kernel fills in a rotation's matrix."""
    theta = _guarded(angles.data)
    return Tensor(jax.lax.complex(jnp.cos(theta), jnp.sin(theta)), angles.axes)


def axis_angle(vectors: Tensor) -> Tensor:
    return Tensor(_ABOUT_A_VECTOR.matrix(_guarded(vectors.data)), vectors.axes).reshape(4)


def support(stage: EvolutionStage, count: int) -> Tensor:
    """The highest `count` of the wires that its terms act on, and -1 in place of any that are lacking."""

    def highest(xp: Namespace, wires: Array, letters: Array) -> Array:
        rest, found = xp.where(letters != 0, wires, _NONE), []
        for _ in range(count):
            found.append(rest.max(axis=(-2, -1)))
            rest = xp.where(rest == found[-1][..., None, None], _NONE, rest)
        return xp.stack(found, axis=-1)

    return combine(highest, stage.site.wires, stage.letters)


def wire_count(stage: EvolutionStage) -> int:
    """The most wires that it acts on where it may be active, counted up to one past the limit."""
    wires, active = support(stage, MOST_DENSE_WIRES + 1), stage.site.active
    if active and active.is_static:
        wires = where(active, wires, constant(_NONE))
    return int((wires.data != _NONE).sum(axis=-1).max(initial=0))


def evolution(stage: EvolutionStage, count: int, idle: int) -> tuple[GateSite, Tensor]:
    """Its matrices on `count` wires, of which those that it lacks are the `idle` one. NaN if it has more."""
    if stage.site.wires.is_static and stage.letters.is_static:
        count = max(1, wire_count(stage))
    wires = support(stage, count + 1)

    def strings(xp: Namespace, found: Array, wires: Array, letters: Array) -> Array:
        product = xp.where(found[..., count, None] == _NONE, 1, np.nan)[..., None]
        for k in range(count):
            letter = xp.sum(letters * (wires == found[..., k, None]), axis=-1)
            product = xp.einsum("...ac,...bd->...abcd", product, xp.asarray(_PAULIS)[letter])
            product = product.reshape(*product.shape[:-4], 2 << k, 2 << k)
        return product

    terms = combine(strings, wires, stage.site.wires, stage.letters)
    angles = Tensor(_guarded(stage.angles.data)[..., None, None], stage.angles.axes)
    matrices = combine(
        lambda _, a, p: evolved(jnp.sum(a * p, axis=-3), abs(a).sum(axis=-3)), angles, terms
    ).reshape(4**count)
    own = combine(lambda xp, found: xp.where(found == _NONE, idle, found)[..., :count], wires)
    return GateSite(own, stage.site.active), matrices


def _guarded(angles: Array) -> Array:
    """The same values. Those of padding need not be finite, and must then not spoil the gradient."""
    angles = jnp.asarray(angles, float)
    return jnp.where(jnp.isfinite(angles), angles, jnp.nan)
