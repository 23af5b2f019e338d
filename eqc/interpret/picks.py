"""Many expressions at once. Those that are written alike take one array operation, not one each."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from eqc.interpret.integers import carried
from eqc.interpret.operators import LETTERS, Operator
from eqc.interpret.scope import Scope, Value
from eqc.interpret.tensor import Axis, Tensor, concatenate, constant, stack, take
from eqc.ir import expressions as ex
from eqc.ir.templates import Template, factors_of, template_of

Evaluate = Callable[[ex.Expr, Scope], Tensor]


def picked(pick: ex.Pick, scope: Scope, evaluate: Evaluate) -> Value:
    position = take(constant(pick.positions), [evaluate(index, scope) for index in pick.at])
    if pick.type.kind == "operator":
        return _strings(pick.items, scope, evaluate).at([position])
    return _listed(pick.items, scope, evaluate, position)


def _listed(items: Sequence[ex.Expr], scope: Scope, evaluate: Evaluate, position: Tensor | None) -> Tensor:
    """The value of the item at `position`, or without one, of all items stacked. They have one shape."""
    groups: dict[ex.Expr, list[tuple[int, Template[ex.Expr]]]] = {}
    plain: dict[ex.Expr, list[int]] = {}
    for number, item in enumerate(items):
        # An observer must see each expression as it is written.
        template = None if scope.observer or isinstance(item, ex.Number | ex.Name) else template_of(item)
        if template and template.holes:
            groups.setdefault(template.node, []).append((number, template))
        else:
            plain.setdefault(item, []).append(number)
    for node, members in list(groups.items()):
        if all(items[number] == items[members[0][0]] for number, _ in members):
            plain[items[members[0][0]]] = [number for number, _ in groups.pop(node)]
    parts, places, count = [], np.zeros(len(items), int), len(plain)
    for place, numbers in enumerate(plain.values()):
        places[numbers] = place
    if plain:
        parts.append(carried(lambda *each: stack(each), *(evaluate(item, scope) for item in plain)))
    for members in groups.values():
        places[[number for number, _ in members]] = count + np.arange(len(members))
        parts.append(_alike([template for _, template in members], scope, evaluate))
        count += len(members)
    table = carried(lambda *each: concatenate(each), *parts)
    if position:
        return carried(partial(take, positions=[take(constant(places), [position])]), table)
    axis = Axis("item", len(items))
    return carried(lambda whole: take(whole, [Tensor(places, (axis,))]).pack([axis]), table)


def _alike(templates: Sequence[Template[ex.Expr]], scope: Scope, evaluate: Evaluate) -> Tensor:
    axis, values = Axis("item", len(templates)), dict[str, Value]()
    position = Tensor(np.arange(axis.size), (axis,))
    for hole, first in templates[0].holes.items():
        column = [template.holes[hole] for template in templates]
        if hole.type.kind == "operator":
            values[hole.name] = _strings(column, scope, evaluate).at([position])
        elif all(item == first for item in column):
            values[hole.name] = evaluate(first, scope)
        else:
            values[hole.name] = _listed(column, scope, evaluate, position)
    return carried(lambda value: value.pack([axis]), evaluate(templates[0].node, scope.bind(values)))


def _strings(products: Sequence[ex.Expr], scope: Scope, evaluate: Evaluate) -> Operator:
    """A table of products of X, Y and Z, each padded with identities on its own first wire."""
    rows = [[f for f in factors_of(product) if isinstance(f, ex.NamedOperator)] for product in products]
    letters, places, count = *np.zeros((2, len(rows), 1, max(map(len, rows))), int), 0
    for number, row in enumerate(rows):
        letters[number, 0, : len(row)] = [LETTERS.index(factor.name) for factor in row]
        places[number] = count + np.arange(places.shape[-1]) * (letters[number, 0] > 0)
        count += len(row)
    wires = _listed([factor.wires[0] for row in rows for factor in row], scope, evaluate, None)
    return Operator(
        constant(np.ones((len(rows), 1))), Tensor(wires.data[..., places], wires.axes), constant(letters)
    )
