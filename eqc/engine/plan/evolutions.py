"""The stages of an `evolve`. Parts of its sum that commute with each other evolve one after another."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from eqc.engine.plan.readout import totals_by
from eqc.engine.plan.stages import AxisAngleStage, EvolutionStage, GateSite, LoopStage, RotationStage, Stage
from eqc.engine.plan.unrolled import is_shared
from eqc.interpret.operators import Operator, letter_bits, pauli_strings
from eqc.interpret.tensor import Axis, Tensor, combine, constant, joint_axes, sizes, take
from eqc.ir import statements as st
from eqc.portable.arrays import Array
from eqc.portable.paulis import word_of

_MOST_PAIRS_COMPARED = 2048**2


def evolution_stages(
    statement: st.Evolve, written: Operator, active: Tensor | None, sample: Axis
) -> tuple[Stage, ...]:
    operator, count = written.normal_form(), written.letters.shape[0]
    if not count:
        return ()
    operator = replace(operator, coefficients=combine(lambda _, c: c.real, operator.coefficients))
    is_diagonal = written.alphabet <= {"Z"}
    if count == 1 or len(written.alphabet) <= 1 or (_links(operator, sample)[0] == 0).all():
        return (_rotations(operator, active, is_diagonal),)
    if statement.steps:
        share = constant(1 / (statement.steps * statement.order))
        forth = _rotations(operator.scaled(share), active, is_diagonal)
        body = (forth,) if statement.order == 1 else (forth, replace(forth, backward=True))
        return (LoopStage(Axis("slice", statement.steps), body),)
    return tuple(_parts(_merged(operator), active, sample))


def _rotations(terms: Operator, active: Tensor | None, is_diagonal: bool) -> LoopStage:
    term = Axis("term", terms.letters.shape[0])
    site, angle = GateSite(terms.wires.unpack(term), active), terms.coefficients.reshape(term.size, 1)
    return LoopStage(
        term, (RotationStage(site, terms.letters.unpack(term), is_diagonal, angle.unpack(term), 0),)
    )


def _parts(operator: Operator, active: Tensor | None, sample: Axis) -> Iterator[Stage]:
    """Terms that flip one wire stay in one part, since XX and YY conserve a charge only together."""
    anticommute, flip_together = _links(operator, sample)
    if len(anticommute) != operator.letters.shape[0]:
        yield _evolution(operator, active)
        return
    from scipy.sparse.csgraph import connected_components

    is_free = ~anticommute.any(axis=1)
    letters = np.moveaxis(operator.letters.data, -2, 0).reshape(len(is_free), -1)
    if (free := np.flatnonzero(is_free & letters.any(axis=1))).size:
        yield _rotations(_selected(operator, free), active, bool(np.isin(letters[free], (0, 3)).all()))
    bound = np.flatnonzero(~is_free)
    count, labels = connected_components((anticommute | flip_together)[np.ix_(bound, bound)], directed=False)
    alike = defaultdict[tuple[int, bool], list[Array]](list)
    for terms in (bound[labels == label] for label in range(count)):
        alike[len(terms), _is_on_one_wire(_selected(_strings_of(operator), terms))].append(terms)
    for (_, is_on_one_wire), tables in alike.items():
        stage, part = _axis_angle if is_on_one_wire else _evolution, Axis("part", len(tables))
        if part.size == 1:
            yield stage(_selected(operator, tables[0]), active)
        else:
            yield LoopStage(part, (stage(_selected(operator, np.array(tables), part), active),))


def _strings_of(operator: Operator) -> Operator:
    return replace(operator, coefficients=constant(np.ones(operator.letters.shape[0])))


def _selected(operator: Operator, terms: Array, *axes: Axis) -> Operator:
    term = Axis("term", terms.shape[-1])
    return operator.map(lambda table: take(table, [Tensor(terms, (*axes, term))]).pack([term]))


def _evolution(terms: Operator, active: Tensor | None) -> Stage:
    return EvolutionStage(GateSite(terms.wires, active), terms.letters, terms.coefficients)


def _highest_wire(terms: Operator) -> Tensor:
    return combine(lambda _, w, letters: (w * (letters != 0)).max(axis=(-2, -1)), terms.wires, terms.letters)


def _is_on_one_wire(terms: Operator) -> bool:
    others = combine(
        lambda _, w, p, one: (p != 0) & (w != one), terms.wires, terms.letters, _highest_wire(terms)
    )
    return not others.data.any()


def _axis_angle(terms: Operator, active: Tensor | None) -> Stage:
    axes = combine(lambda _, letters: letters.sum(axis=-1, keepdims=True) == np.arange(1, 4), terms.letters)
    weights = terms.coefficients.reshape(*terms.coefficients.shape, 1)
    vector = combine(lambda xp, weight, axis: xp.sum(weight * axis, axis=-2), weights, axes)
    return AxisAngleStage(GateSite(_highest_wire(terms).reshape(1), active), vector)


def _links(operator: Operator, sample: Axis) -> tuple[Array, Array]:
    """Which terms anticommute in some iteration, and which flip a common wire. If unknown, one True."""
    axes, (count, width) = joint_axes(operator.wires, operator.letters), operator.letters.shape
    rounds = prod(sizes(axes))
    if not is_shared(sample, operator.wires, operator.letters) or rounds * count**2 > _MOST_PAIRS_COMPARED:
        return np.ones((1, 1), bool), np.ones((1, 1), bool)
    wires, letters = (
        t.spread(axes).reshape(rounds, count, width) for t in (operator.wires, operator.letters)
    )
    iteration, term, _ = found = np.nonzero(letters)
    # Each iteration numbers its own wires from 0, which keeps the tables narrow.
    stride = int(wires.max(initial=0)) + 1
    distinct, number = np.unique(iteration * stride + wires[found], return_inverse=True)
    column = number - distinct.searchsorted(iteration * stride)
    x, z = np.zeros((2, rounds, count, column.max(initial=0) + 1), np.float32)
    x[iteration, term, column], z[iteration, term, column] = letter_bits(letters[found])
    crossings = x @ z.mT
    return ((crossings + crossings.mT).astype(int) & 1).any(axis=0), (x @ x.mT).any(axis=0)


def _merged(terms: Operator) -> Operator:
    """Fixed strings each once, sorted so that those which flip the same wires stand together."""
    wires, letters, angles = terms.wires, terms.letters, terms.coefficients
    if joint_axes(wires, letters) or not (wires.is_static and letters.is_static):
        return terms
    words = [word_of(string) for string in pauli_strings(wires, letters)]
    row_of = {word: row for row, word in enumerate(words)}
    place_of = {word: place for place, word in enumerate(sorted(row_of))}
    rows, places = [row_of[word] for word in place_of], np.array([place_of[word] for word in words])
    sums = Tensor(totals_by(angles.data, places, len(rows)), angles.axes)
    return Operator(sums, constant(wires.data[rows]), constant(letters.data[rows]))
