"""An `evolve` as a plan's stages: turn by turn where that is exact or asked for, and otherwise whole."""

from collections.abc import Callable
from dataclasses import replace

import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.stages import Evolve, Local, Loop, Stage, Turn
from eqc.interpret.operators import Operator
from eqc.interpret.tensor import Axis, Tensor, combine, constant, where
from eqc.interpret.unfold import EvolveStep

_MOST_TERMS_COMPARED = 2048


def evolution_stages(step: EvolveStep, ordered: Callable[[Tensor], Tensor]) -> tuple[Stage, ...]:
    """`ordered` puts a tensor in the running order of the loops around the step."""
    operator, slices, order = step.operator.map(ordered), step.statement.steps, step.statement.order
    weights, x, z = operator.bit_strings()
    if not weights.shape[0]:
        return ()
    commutes = len(letters_in(operator)) <= 1 or _commute(x, z)
    weights = combine(lambda _, w: w.real / (1 if commutes or not slices else slices * order), weights)
    if step.active:
        x, z = (where(ordered(step.active), mask, constant(0)) for mask in (x, z))
    if not commutes and not slices:
        return (Evolve(*_merged(x, z, weights)),)
    there = _term_by_term(operator, x, z, weights)
    if commutes or not slices:
        return (there,)
    return (Loop(Axis("slice", slices), (there, replace(there, backward=True))[:order]),)


def letters_in(operator: Operator) -> set[int]:
    """Which of X (1), Y (2) and Z (3) the operator may contain."""
    return set(np.unique(operator.letters.data).tolist()) - {0} if operator.letters.is_static else {1, 2, 3}


def _merged(x: Tensor, z: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Fixed words each once, and sorted, which brings together those that move amplitudes alike."""
    if x.axes or not x.is_static:
        return x, z, weights
    words, places = np.unique(np.stack([x.data, z.data], axis=-1), axis=0, return_inverse=True)
    sums = jnp.zeros((*weights.data.shape[:-1], len(words))).at[..., places.ravel()].add(weights.data)
    return constant(words[:, 0]), constant(words[:, 1]), Tensor(sums, weights.axes)


def _commute(x: Tensor, z: Tensor) -> bool:
    """Whether the words are sure to commute, in every sample and iteration."""
    if not x.is_static or x.data.size > _MOST_TERMS_COMPARED:
        return x.shape[0] == 1
    clashes = np.bitwise_count(x.data[..., None] & z.data[..., None, :])
    return not ((clashes + clashes.swapaxes(-1, -2)) & 1).any()


def _term_by_term(operator: Operator, x: Tensor, z: Tensor, weights: Tensor) -> Loop:
    term, letters, local = Axis("term", weights.shape[0]), operator.letters, None
    if letters.is_static and ((letters.data != 0).sum(axis=-1) <= 1).all():
        wire = combine(lambda _, w, k: (w * (k != 0)).sum(axis=-1), operator.wires, letters)
        local = Local(wire.unpack(term), combine(lambda _, k: k.sum(axis=-1), letters).unpack(term))
    angles, diagonal = weights.reshape(term.size, 1).unpack(term), letters_in(operator) <= {3}
    return Loop(term, (Turn(x.unpack(term), z.unpack(term), diagonal, local, angles, 0),))
