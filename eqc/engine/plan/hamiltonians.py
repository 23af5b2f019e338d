"""An `evolve` as a plan's stages.

It is one rotation for each term if the terms commute, or if the spec asks for a product formula. Otherwise
it stays whole, and the method must find exp(-iH) itself.
"""

from dataclasses import replace
from itertools import combinations

import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.stages import EvolutionStage, GateSite, LoopStage, RotationStage, Stage
from eqc.interpret.operators import Operator, pauli_strings
from eqc.interpret.tensor import Axis, Tensor, combine, constant, joint_axes, sizes
from eqc.ir import statements as st
from eqc.portable.paulis import anticommute, word_of

_MOST_TERMS_COMPARED = 2048


def evolution_stages(statement: st.Evolve, written: Operator, active: Tensor | None) -> tuple[Stage, ...]:
    operator, count = written.normal_form(), written.letters.shape[0]
    if not count:
        return ()
    exact = len(written.alphabet) <= 1 or _terms_commute(operator)
    slices, order = (1, 1) if exact or not statement.steps else (statement.steps, statement.order)
    angles = combine(lambda _, c: c.real / (slices * order), operator.coefficients)
    if not exact and not statement.steps:
        wires, letters, angles = _merged(operator.wires, operator.letters, angles)
        return (EvolutionStage(GateSite(wires, active), letters, angles),)
    term = Axis("term", count)
    site, letters = GateSite(operator.wires.unpack(term), active), operator.letters.unpack(term)
    rotation = RotationStage(
        site, letters, written.alphabet <= {"Z"}, angles.reshape(count, 1).unpack(term), 0
    )
    forth = LoopStage(term, (rotation,))
    if exact:
        return (forth,)
    body = (forth,) if order == 1 else (forth, replace(forth, backward=True))
    return (LoopStage(Axis("slice", slices), body),)


def _terms_commute(operator: Operator) -> bool:
    """Whether they are sure to, in every sample and iteration."""
    wires, letters, count = operator.wires, operator.letters, operator.letters.shape[0]
    total = count * np.prod(sizes(joint_axes(wires, letters)))
    if not (wires.is_static and letters.is_static) or total > _MOST_TERMS_COMPARED:
        return count == 1
    words = [word_of(string) for string in pauli_strings(wires, letters)]
    iterations = (set(words[first : first + count]) for first in range(0, len(words), count))
    return not any(anticommute(a, b) for terms in iterations for a, b in combinations(terms, 2))


def _merged(wires: Tensor, letters: Tensor, angles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Fixed strings each once, sorted so that those which flip the same wires stand together."""
    if joint_axes(wires, letters) or not (wires.is_static and letters.is_static):
        return wires, letters, angles
    words = [word_of(string) for string in pauli_strings(wires, letters)]
    row_of = {word: row for row, word in enumerate(words)}
    place_of = {word: place for place, word in enumerate(sorted(row_of))}
    rows, places = [row_of[word] for word in place_of], np.array([place_of[word] for word in words])
    sums = jnp.zeros((*sizes(angles.axes), len(rows))).at[..., places].add(angles.data)
    return constant(wires.data[rows]), constant(letters.data[rows]), Tensor(sums, angles.axes)
