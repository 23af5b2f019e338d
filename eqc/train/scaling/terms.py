"""An output as a linear combination: whether it sums over a graph, and which outputs are its terms.

`r[0] + 2 * sum(z[v] for v in g.nodes)` has two terms: `r[0]`, and with the coefficient 2, a sum over `g`.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.ir import expressions as ex
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.nodes import Node
from eqc.ir.program import Program, reachable
from eqc.ir.sets import GraphSet, Pairs, Set

_PRODUCTS = ("multiply", "inner", "dot", "matvec", "vecmat", "matmul")

Term = tuple[float | None, ex.Expr]
"""A coefficient, which is None unless the spec fixes it, and what it multiplies."""


class Summand(NamedTuple):
    """Another output as a term: itself, or its sum or mean over `items`."""

    output: str
    coefficient: float
    how: Literal["itself", "sum", "mean"]
    items: Set | None = None


def summed_graphs(program: Program, expr: ex.Expr) -> list[str | None]:
    """For each term, the graph whose nodes, edges or pairs it sums over, or None if it is no such sum."""
    return [_summed_graph(program, leaf) for _, leaf in _terms(program, expr)]


def output_summands(program: Program, expr: ex.Expr) -> list[Summand | None]:
    """For each term, the output that it is, if any. The program has its uses of outputs named."""
    summands: list[Summand | None] = []
    for coefficient, leaf in _terms(program, expr):
        match leaf:
            case ex.Name(name, "output") if coefficient:
                summands.append(Summand(name, coefficient, "itself"))
            case ex.Reduce("sum" | "mean" as how, (ex.Binder(_, GraphSet() as items),), None, body):
                for share, entry in _terms(program, body, coefficient):
                    match entry:
                        case ex.Index(ex.Name(name, "output"), (ex.Position(_, (ex.Name(),)),)) if share:
                            summands.append(Summand(name, share, how, items))
                        case _:
                            summands.append(None)
            case _:
                summands.append(None)
    return summands


def _terms(program: Program, expr: ex.Expr, coefficient: float | None = 1.0) -> Iterator[Term]:
    dependencies = DependencyAnalysis(program.defines)

    def times(factor: float | None, inner: ex.Expr) -> Iterator[Term]:
        return _terms(program, inner, None if factor is None or coefficient is None else factor * coefficient)

    def fixed(*nodes: Node) -> bool:
        """Whether they can be a coefficient: the same for every graph and every state."""
        return not dependencies(*nodes).on("graph", "measurement", "output", "wire")

    match expr:
        case ex.Number(0):
            return
        case ex.Name(name, "define"):
            yield from times(1, program.defines[name])
        case ex.Measure(operator, None):
            yield from times(1, operator)
        case ex.Call("negative", (inner,)):
            yield from times(-1, inner)
        case ex.Call("add" | "subtract" as function, (first, second)):
            yield from times(1, first)
            yield from times(1 if function == "add" else -1, second)
        case ex.Call("divide", (inner, divisor)) if fixed(divisor):
            yield from times(1 / number if (number := _number(program, divisor)) else None, inner)
        case ex.Call(function, (first, second)) if function in _PRODUCTS and (fixed(first) or fixed(second)):
            factor, inner = (first, second) if fixed(first) else (second, first)
            if (number := _number(program, factor)) != 0:
                yield from times(number, inner)
        case ex.Conditional(condition, then, otherwise) if fixed(condition):
            if (holds := _number(program, condition)) is not None:
                yield from times(1, then if holds else otherwise)
            else:
                yield from (*times(None, then), *times(None, otherwise))
        case ex.Index(table, positions) if fixed(*positions):
            yield from times(None, table)
        case ex.ArrayOf(items):
            yield from (term for item in items for term in times(None, item))
        case ex.Table(binders, body) | ex.Reduce("sum" | "mean", binders, _, body) if fixed(*binders):
            yield from times(None, body)
        case _:
            yield coefficient, expr


def _number(program: Program, expr: ex.Expr) -> float | None:
    """The value, if it is one number that follows from constants alone."""
    found = DependencyAnalysis(program.defines)(expr)
    if expr.type.dims or expr.type.kind == "operator" or found.origins or found.variables:
        return None
    return float(evaluate(expr, Scope(program, {}, {})).data)


def _summed_graph(program: Program, leaf: ex.Expr) -> str | None:
    match leaf:
        case ex.Size(items):
            return _graph_of(items)
        case ex.Reduce("sum", binders, _, body) if not _is_normalised(program, body):
            return next(filter(None, (_graph_of(binder.set) for binder in binders)), None)
        case ex.Call("inner" | "dot" | "vecmat", (first, _)) if not _is_normalised(program, leaf):
            return _graph_of(first.type.dims[0])
        case ex.Call("multiply", factors):
            # The number of nodes times a mean, and the like.
            sums = [summed_graphs(program, factor) for factor in factors]
            for own, other in (sums, sums[::-1]):
                if own and all(own) and not any(other) and not _is_normalised(program, leaf):
                    return own[0]
    return None


def _is_normalised(program: Program, expr: ex.Expr) -> bool:
    """Whether it divides by a total over a whole graph, which makes a sum of it an average."""
    dependencies = DependencyAnalysis(program.defines)

    def is_total(divisor: ex.Expr) -> bool:
        return not dependencies(divisor).variables and any(summed_graphs(program, divisor))

    for node in reachable(program.defines, expr):
        match node:
            case ex.Call("softmax", (scores,)) if _graph_of(scores.type.dims[-1]):
                return True
            case ex.Call("divide", (_, divisor)) if is_total(divisor):
                return True
            case ex.Call("power", (base, exponent)) if is_total(base) and _number(program, exponent) == -1:
                return True
    return False


def _graph_of(items: Set) -> str | None:
    items = items.base if isinstance(items, Pairs) else items
    return items.graph if isinstance(items, GraphSet) else None
