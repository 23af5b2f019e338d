"""Solving each twirl: the projection of an operator onto those that its symmetries leave unchanged.

A dry run shows which Pauli words a twirl is given. The invariant operators that overlap those words are its
basis, onto which the evaluator then projects, whatever the coefficients are.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from eqc.diagnostics import EqcError
from eqc.frontend.numeric_checks import check_hermitian, check_numerically, evaluate_defines
from eqc.interpret.evaluate import evaluate_operator
from eqc.interpret.operators import Operator, written_terms
from eqc.interpret.projection import unit_terms
from eqc.interpret.scope import Scope, Value
from eqc.interpret.tensor import Axis, Tensor, joint_axes
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Program, reachable, rewritten
from eqc.pauli.sentences import PauliSentence, sentence_of, terms_of
from eqc.portable.paulis import PauliWord, word_of
from eqc.samples.draw import random_sample, random_weights
from eqc.samples.dry_run import dry_call, dry_run, stand_in
from eqc.samples.encode import as_batch
from eqc.symmetry.twirl import invariants, projected, relations

_OPEN = "_open"


class _Use(NamedTuple):
    """The operator that a twirl was given, over all iterations of the loops around it."""

    operator: Operator
    mask: Tensor | None


def with_twirls(program: Program) -> Program:
    """The program with a basis for each twirl, or the result itself where nothing in the operator varies."""
    for node in reachable(program.defines, *program.symmetries.values()):
        if isinstance(node, ex.Projection):
            raise EqcError("a symmetry's own action cannot use 'twirl'", node.span)
    roots = (*program.defines.values(), *program.main.statements, *program.outputs.values())
    if not any(isinstance(node, ex.Projection) for node in walk(*roots)):
        return program

    @cache
    def solve(symmetries: tuple[str, ...], circuit: str, words: frozenset[PauliWord]) -> list[PauliSentence]:
        return invariants(relations(program, symmetries, circuit=circuit), sorted(words))

    bases: dict[int, list[PauliSentence]] = defaultdict(list)
    check_numerically(_each_twirl(program, lambda _, node: replace(node, basis=())))
    # A twirl of a twirl sees its words only once the inner one has its basis.
    while True:
        seen, before = _observe(program, bases), dict(bases)
        for number, (node, uses) in seen.items():
            with _blaming(node):
                bases[number] = solve(node.symmetries, node.circuit, frozenset(_words(uses)))
        if bases == before:
            break

    def finish(number: int, node: ex.Projection) -> ex.Expr:
        reached = [use for use in seen[number][1] if use.mask is None or use.mask.data.any()]
        if reached and _is_constant(node.operator, program):
            return _literal(projected(sentence_of(written_terms(reached[0].operator)), bases[number]), node)
        return _with_basis(node, bases[number])

    return _each_twirl(program, finish)


@contextmanager
def _blaming(node: ex.Projection) -> Iterator[None]:
    try:
        yield
    except EqcError as error:
        if error.diagnostic.span:
            raise
        help = "twirl an operator on fewer wires, or write the invariant one out with sum(...)"
        raise EqcError("this twirl is too large", node.span, error.diagnostic.title, help) from None


def _each_twirl(program: Program, change: Callable[[int, ex.Projection], ex.Expr]) -> Program:
    """Rewrite every twirl by `change(number, node)`. The numbering is the same on each call."""
    numbers = count()
    return rewritten(program, lambda n: change(next(numbers), n) if isinstance(n, ex.Projection) else n)


def _with_basis(node: ex.Projection, basis: list[PauliSentence]) -> ex.Projection:
    return replace(node, basis=tuple(_literal(element, node) for element in basis))


def _literal(operator: PauliSentence, node: ex.Projection) -> ex.OperatorLiteral:
    return ex.operator_literal(terms_of(operator), node.span)


def _observe(
    program: Program, bases: Mapping[int, list[PauliSentence]]
) -> dict[int, tuple[ex.Projection, list[_Use]]]:
    """Each twirl by its number, with its uses in a dry run with these bases."""
    twirls: dict[int, ex.Projection] = {}
    uses: dict[int, list[_Use]] = defaultdict(list)
    sample = Axis("sample", 1)

    def numbered(number: int, node: ex.Projection) -> ex.Expr:
        twirls[number] = _with_basis(node, bases[number])
        return twirls[number]

    def observer(node: ex.Expr, value: Value, scope: Scope) -> Value:
        if isinstance(node, ex.Projection):
            operator = evaluate_operator(node.operator, scope)
            if sample in joint_axes(operator.wires, operator.letters):
                raise EqcError("a twirled wire cannot depend on an input", node.span)
            check_hermitian(operator.masked(scope.mask), node.operator.span)
            uses[id(node)].append(_Use(operator, scope.mask))
        return value

    observed = _each_twirl(rewritten(program, _taking_both_branches), numbered)
    rng = np.random.default_rng(0)
    batch, weights = as_batch(random_sample(program, rng)), random_weights(program, rng)
    given = {_OPEN: Tensor(np.ones(1, bool), (Axis(_OPEN, 1),))}
    scope = Scope(observed, weights, batch, sample, stand_in, given, observer=observer, calls=dry_call)
    dry_run(scope)
    evaluate_defines(scope)
    return {number: (node, uses[id(node)]) for number, node in twirls.items()}


def _taking_both_branches(node: Node) -> Node:
    """Give a condition an axis, so that `unfold` keeps both branches, whatever the weights choose."""
    if not isinstance(node, st.If):
        return node
    true_along_an_axis = ex.Name(_OPEN, "output", type=ex.BOOL)
    return replace(node, condition=ex.Call("logical_and", (node.condition, true_along_an_axis), type=ex.BOOL))


def _words(uses: list[_Use]) -> Iterator[PauliWord]:
    for use in uses:
        for terms in unit_terms(use.operator):
            yield from (word_of(string) for phase, string in terms if phase.real)


def _is_constant(operator: ex.Expr, program: Program) -> bool:
    found = program.dependencies(operator)
    return not found.variables and found.origins <= {"wire"}
