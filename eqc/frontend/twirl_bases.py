"""The basis of each twirl, from the Pauli words that it is given in a dry run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

from eqc.diagnostics import EqcError
from eqc.frontend.dry_run import check_hermitian, dry_run
from eqc.interpret.evaluate import evaluate_outputs, value_of
from eqc.interpret.operators import written_terms
from eqc.interpret.projection import unit_terms
from eqc.interpret.scope import Request, Scope
from eqc.interpret.tensor import Axis, Tensor, constant, joint_axes
from eqc.interpret.unfold import unfold
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir import statements as st
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Program, reachable, rewritten
from eqc.pauli.sentences import PauliSentence, sentence_of, terms_of
from eqc.portable.paulis import PauliWord, word_of
from eqc.samples.draw import random_sample, random_weights
from eqc.samples.encode import select
from eqc.symmetry.relations import relations
from eqc.symmetry.twirl import invariants, projected

_OPEN = "_open"


class _Listener(ex.Measure):
    """The dry run's own measurement of a twirl's operator. Its outcome is the twirl's number."""


def with_twirls(program: Program) -> Program:
    """The program with a basis for each twirl, or the result itself where nothing in the operator varies."""
    for node in reachable(program.defines, *program.symmetries.values()):
        if isinstance(node, ex.Projection):
            raise EqcError("a symmetry's own action cannot use 'twirl'", node.span)
    roots = (*program.defines.values(), *program.main.statements, *program.outputs.values())
    twirls = [node for node in walk(*roots) if isinstance(node, ex.Projection)]
    if not twirls:
        return program

    @cache
    def solve(symmetries: tuple[str, ...], words: frozenset[PauliWord]) -> list[PauliSentence]:
        return invariants(relations(program, symmetries), sorted(words))

    bases: dict[int, list[PauliSentence]] = defaultdict(list)
    dry_run(_each_twirl(program, lambda _, node: replace(node, basis=())))
    # A twirl of a twirl sees its words only once the inner one has its basis.
    while True:
        seen, before = _dry_run(program, bases), dict(bases)
        for number, (node, requests) in seen.items():
            with _blaming(node):
                bases[number] = solve(node.symmetries, frozenset(_words(requests)))
        if bases == before:
            break

    def finish(number: int, node: ex.Projection) -> ex.Expr:
        reached = [request for request in seen[number][1] if request.mask is None or request.mask.data.any()]
        if reached and _is_closed(node.operator, program):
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
    """Rewrite every twirl. Their numbers are the same on each call."""
    numbers = count()
    return rewritten(program, lambda n: change(next(numbers), n) if isinstance(n, ex.Projection) else n)


def _with_basis(node: ex.Projection, basis: list[PauliSentence]) -> ex.Projection:
    return replace(node, basis=tuple(_literal(element, node) for element in basis))


def _literal(operator: PauliSentence, node: ex.Projection) -> ex.OperatorLiteral:
    terms = tuple(
        (c.real, "".join(letter for _, letter in string), tuple(wire for wire, _ in string))
        for c, string in terms_of(operator)
    )
    return ex.OperatorLiteral(terms or ((0.0, "", ()),), type=ex.OPERATOR, span=node.span)


def _dry_run(
    program: Program, bases: Mapping[int, list[PauliSentence]]
) -> dict[int, tuple[ex.Projection, list[Request]]]:
    """What each twirl is given, in every iteration. It is overheard by measuring it."""
    seen: dict[int, tuple[ex.Projection, list[Request]]] = {}
    sample = Axis("sample", 1)

    def listen(number: int, node: ex.Projection) -> ex.Expr:
        seen[number] = node, []
        listener = _Listener(node.operator, ex.integer(number), type=ex.REAL)
        return ex.Call("multiply", (_with_basis(node, bases[number]), listener), type=ex.OPERATOR)

    def overhear(request: Request) -> Tensor:
        if isinstance(request.node, _Listener) and request.outcome:
            node, requests = seen[int(request.outcome.data)]
            if sample in joint_axes(request.operator.wires, request.operator.letters):
                raise EqcError("a twirled wire cannot depend on an input", node.span)
            check_hermitian(request.operator.masked(request.mask), node.operator.span)
            requests.append(request)
        return constant(1.0)

    listening = rewritten(_each_twirl(program, listen), _taking_both_branches)
    rng = np.random.default_rng(0)
    batch = select(random_sample(program, rng), np.newaxis)
    given = {_OPEN: Tensor(np.ones(1, bool), (Axis(_OPEN, 1),))}
    scope = Scope(listening, random_weights(program, rng), batch, sample, overhear, given)
    unfold(listening.main.statements, scope)
    evaluate_outputs(scope)
    for name, value in listening.defines.items():
        value_of(ex.Name(name, "define", type=value.type), scope)
    return seen


def _taking_both_branches(node: Node) -> Node:
    """Unfolding drops a branch that one value of a weight rules out, unless its condition has an axis."""
    if not isinstance(node, st.If):
        return node
    true_along_an_axis = ex.Name(_OPEN, "output", type=ex.BOOL)
    return replace(node, condition=ex.Call("logical_and", (node.condition, true_along_an_axis), type=ex.BOOL))


def _words(requests: list[Request]) -> Iterator[PauliWord]:
    for request in requests:
        for terms in unit_terms(request.operator):
            yield from (word_of(string) for phase, string in terms if phase.real)


def _is_closed(operator: ex.Expr, program: Program) -> bool:
    bound = {name for node in walk(operator) if isinstance(node, ex.Binder) for name in node.names}
    used = {node.name for node in walk(operator) if isinstance(node, ex.Name) and node.role == "variable"}
    return used <= bound and not any(
        isinstance(node, ex.Measure | sets.GraphSet | sets.SetArgument)
        or (isinstance(node, ex.Name) and node.role in ("param", "input", "output"))
        for node in reachable(program.defines, operator)
    )
