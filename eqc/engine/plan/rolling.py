"""Long runs of separately written statements, and long sums, rolled into loops.

JAX compiles each statement on its own, but a loop only once. Statements with one template become one
statement, whose holes pick their expressions by the loop's variables. The order stays as written:

    rx(a) q[0]                        for k in 2:
    rx(b) q[1]                            for j in 2:
    cz q[0], q[1]             ->              if [[1, 1], [1, 0]][k, j]:
    rx(c) q[2]                                    rx([[a, b], [c, c]][k, j]) ...
    cz q[1], q[2]                         cz [q[0], q[1]][k], [q[1], q[2]][k]
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import groupby
from math import prod
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.nodes import N, Node, children, rewrite, walk, with_children
from eqc.ir.program import Circuit, Program
from eqc.ir.templates import Template, template_of
from eqc.portable.arrays import Array

_SHORTEST = 24
"""Fewer statements or terms than this compile quickly as they are."""
_LONGEST = 2048
"""Statements in one loop."""
_MOST_IDLE = 10_000
"""Rotations in the iterations that one template sits out."""
_USUAL_SIZE = 32
"""Of a set whose size varies."""

# The dot keeps these names apart from any that a spec can write.
_ROUND, _PLACE, _TERM = (ex.Name(f"{name}.", "variable", type=ex.INT) for name in ("round", "place", "term"))
_BODIES = ("state", "body", "otherwise", "diagonal")


class _Member(NamedTuple):
    """A statement, and the number of its kind."""

    statement: st.Statement
    template: Template[st.Statement]
    kind: int


def rolled(program: Program) -> Program:
    dependencies = DependencyAnalysis(program.defines)
    # Only a product formula sees the order of an operator's terms.
    is_ordered = any(isinstance(n, st.Evolve) and n.steps for n in walk(*_roots(program)))

    def change(node: Node) -> Node:
        terms = _terms(node) if isinstance(node, ex.Expr) else []
        if len(terms) >= _SHORTEST and not _calls_circuits(node):
            assert isinstance(node, ex.Expr)
            node = _summed([with_children(term, change) for term in terms], node, is_ordered)
        else:
            node = with_children(node, change)
        if not isinstance(node, st.Statement | st.Block | Circuit):
            return node
        long = {name: body for name in _BODIES if len(body := getattr(node, name, ())) >= _SHORTEST}
        bodies: dict[str, Any] = {name: _body(body, dependencies) for name, body in long.items()}
        return replace(node, **bodies) if bodies else node

    parts: dict[str, Any] = {
        part: {name: change(node) for name, node in getattr(program, part).items()}
        for part in ("circuits", "defines", "outputs")
    }
    return replace(program, **parts)


def _roots(program: Program) -> list[Node]:
    return [*program.circuits.values(), *program.defines.values(), *program.outputs.values()]


def _calls_circuits(node: Node) -> bool:
    """In a loop, the call would run in every iteration."""
    return any(isinstance(part, ex.CircuitCall) for part in walk(node))


def _body(body: st.Body, dependencies: DependencyAnalysis) -> st.Body:
    kinds: dict[Hashable, int] = {}
    members = []
    for position, statement in enumerate(body):
        template = template_of(statement)
        # What is constant, or the same for all samples, must stay so.
        origins = tuple(dependencies(hole).origins for hole in template.holes.values())
        key = position if _calls_circuits(statement) else (template.node, origins)
        members.append(_Member(statement, template, kinds.setdefault(key, len(kinds))))
    return tuple(
        s for first in range(0, len(body), _LONGEST) for s in _run(members[first : first + _LONGEST])
    )


def _run(members: Sequence[_Member]) -> list[st.Statement]:
    counts = Counter(member.kind for member in members)
    if len(members) < max(_SHORTEST, 2 * len(counts)):
        return [member.statement for member in members]
    tables, last = _tables([member.kind for member in members]), {member.kind: member for member in members}
    apart = {
        kind
        for kind, table in tables.items()
        if (table.size - counts[kind]) * _rotations(last[kind].statement) > _MOST_IDLE
        or (counts[kind] == 1 and _calls_circuits(last[kind].statement))
    }
    if apart:
        runs = [(alone, list(run)) for alone, run in groupby(members, lambda member: member.kind in apart)]
        parts = (_of_one_kind(run) if alone else _run(run) for alone, run in runs)
        return [statement for part in parts for statement in part]
    templates = [member.template for member in members]
    body = tuple(_statement(templates, table) for table in tables.values())
    return [_loop(_ROUND, len(tables[members[0].kind]), body)]


def _of_one_kind(members: Sequence[_Member]) -> list[st.Statement]:
    runs = [list(run) for _, run in groupby(members, lambda member: member.kind)]
    return [statement for run in runs for statement in _run(run)]


def _tables(kinds: Sequence[int]) -> dict[int, Array]:
    """For each kind in the loop's body, which statement runs in each round and place, or -1 for none."""
    runs = [(kind, len(list(run))) for kind, run in groupby(kinds)]
    order = {kind: rank for rank, kind in enumerate(dict.fromkeys(kinds))}
    widths = {kind: mode(length for own, length in runs if own == kind) for kind in order}
    slots, rounds, previous, place = [], 0, kinds[0], -1
    for kind in kinds:
        place = place + 1 if kind == previous else 0
        if order[kind] < order[previous] or place == widths[kind]:
            rounds, place = rounds + 1, 0
        slots.append((rounds, place))
        previous = kind
    tables = {kind: np.full((rounds + 1, widths[kind]), -1) for kind in order}
    for number, (kind, slot) in enumerate(zip(kinds, slots, strict=True)):
        tables[kind][slot] = number
    return tables


def _statement(templates: Sequence[Template[st.Statement]], table: Array) -> st.Statement:
    numbers, is_on = table[table >= 0], table >= 0
    positions, at = np.maximum(is_on.cumsum().reshape(table.shape) - 1, 0), [_ROUND, _PLACE]
    if table.shape[1] == 1:
        positions, is_on, at = positions[:, 0], is_on[:, 0], [_ROUND]
    statement = _filled([templates[number] for number in numbers], positions, at)
    if not is_on.all():
        bit = _pick([ex.integer(0), ex.integer(1)], is_on.astype(int), at)
        statement = st.If(ex.Call("equal", (bit, ex.integer(1)), type=ex.BOOL), (statement,))
    return statement if table.shape[1] == 1 else _loop(_PLACE, table.shape[1], (statement,))


def _loop(variable: ex.Name, size: int, body: st.Body) -> st.For:
    return st.For(ex.Binder((variable.name,), ex.axis_of(size)), (), body, span=body[0].span)


def _filled(templates: Sequence[Template[N]], positions: Array, at: Sequence[ex.Expr]) -> N:
    picks = {hole: _pick([t.holes[hole] for t in templates], positions, at) for hole in templates[0].holes}
    return rewrite(templates[0].node, lambda n: picks.get(n, n) if isinstance(n, ex.Name) else n)


def _pick(items: Sequence[ex.Expr], positions: Array, at: Sequence[ex.Expr]) -> ex.Expr:
    if all(item == items[0] for item in items):
        return items[0]
    table = tuple(map(tuple, positions.tolist()) if positions.ndim > 1 else positions.tolist())
    return ex.Pick(tuple(items), table, tuple(at), type=items[0].type, span=items[0].span)


def _rotations(node: Node) -> int:
    """Roughly how many it unrolls to."""
    if isinstance(node, st.Apply):
        return len(node.gate.rotations)
    parts = list(children(node))
    loops = prod(part.set.size or _USUAL_SIZE for part in parts if isinstance(part, ex.Binder))
    return loops * (isinstance(node, ex.NamedOperator) + sum(map(_rotations, parts)))


def _terms(expr: ex.Expr) -> list[ex.Expr]:
    """Those of a sum of reals or of operators, in order and with their signs."""
    terms, pending = [], [(expr, False)]
    while pending:
        term, negated = pending.pop()
        is_sum = isinstance(term, ex.Call) and term.function in ("add", "subtract")
        if isinstance(term, ex.Call) and is_sum and term.type == expr.type in (ex.REAL, ex.OPERATOR):
            left, right = term.arguments
            pending += [(right, negated != (term.function == "subtract")), (left, negated)]
        else:
            kind = replace(term.type, member_of=None)
            terms.append(ex.Call("negative", (term,), type=kind, span=term.span) if negated else term)
    return terms


def _summed(terms: Sequence[ex.Expr], whole: ex.Expr, is_ordered: bool) -> ex.Expr:
    """A sum over a loop for the terms of each template."""
    groups: dict[Hashable, list[tuple[ex.Expr, Template[ex.Expr]]]] = {}
    for run, (node, pairs) in enumerate(groupby(((t, template_of(t)) for t in terms), lambda p: p[1].node)):
        groups.setdefault(run if is_ordered and whole.type == ex.OPERATOR else node, []).extend(pairs)
    parts: list[ex.Expr] = []
    for group in groups.values():
        if len(group) == 1:
            parts.append(group[0][0])
            continue
        body = _filled([template for _, template in group], np.arange(len(group)), [_TERM])
        binder = ex.Binder((_TERM.name,), ex.axis_of(len(group)))
        parts.append(ex.Reduce("sum", (binder,), None, body, type=replace(body.type, member_of=None)))
    return _added(parts, whole)


def _added(parts: Sequence[ex.Expr], whole: ex.Expr) -> ex.Expr:
    """As a balanced tree."""
    if len(parts) == 1:
        return parts[0]
    halves = _added(parts[: len(parts) // 2], whole), _added(parts[len(parts) // 2 :], whole)
    is_operator = any(half.type.kind == "operator" for half in halves)
    return ex.Call("add", halves, type=ex.OPERATOR if is_operator else ex.REAL, span=whole.span)
