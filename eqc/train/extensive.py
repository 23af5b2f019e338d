"""An output as a linear combination: whether it sums over a graph, and which outputs are its terms."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Program, reachable
from eqc.ir.sets import GraphSet, Pairs, Set

_PRODUCTS = ("multiply", "inner", "dot", "matvec", "vecmat", "matmul")

Term = tuple[float | None, ex.Expr]
"""A coefficient, which is None unless the spec fixes it, and what it multiplies."""


class Part(NamedTuple):
    """Another output as a term: itself, or its sum or mean over `items`."""

    output: str
    coefficient: float
    how: Literal["itself", "sum", "mean"]
    items: Set | None = None


def summed_graphs(program: Program, expr: ex.Expr) -> list[str | None]:
    """For each term, the graph whose nodes, edges or pairs it sums over, or None if it is no such sum."""
    return [_summed_graph(program, leaf) for _, leaf in _terms(program, expr)]


def parts_of(program: Program, expr: ex.Expr) -> list[Part | None]:
    """For each term, the output that it is, if any. The program has its uses of outputs named."""
    parts: list[Part | None] = []
    for coefficient, leaf in _terms(program, expr):
        match leaf:
            case ex.Name(name, "output") if coefficient:
                parts.append(Part(name, coefficient, "itself"))
            case ex.Reduce("sum" | "mean" as how, (ex.Binder(_, GraphSet() as items),), None, body):
                for share, entry in _terms(program, body, coefficient):
                    match entry:
                        case ex.Index(ex.Name(name, "output"), (ex.Position(_, (ex.Name(),)),)) if share:
                            parts.append(Part(name, share, how, items))
                        case _:
                            parts.append(None)
            case _:
                parts.append(None)
    return parts


def _terms(program: Program, expr: ex.Expr, coefficient: float | None = 1.0) -> Iterator[Term]:
    def times(factor: float | None, inner: ex.Expr) -> Iterator[Term]:
        return _terms(program, inner, None if None in (factor, coefficient) else factor * coefficient)  # type: ignore[operator]

    def fixed(*nodes: Node) -> bool:
        return not any(
            isinstance(node, GraphSet | ex.Measure)
            or (isinstance(node, ex.Name) and node.role in ("output", "register"))
            for node in reachable(program.defines, *nodes)
        )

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
    names = (node for node in reachable(program.defines, expr) if isinstance(node, ex.Name))
    if (
        expr.type.dims
        or expr.type.kind == "operator"
        or any(n.role not in ("constant", "define") for n in names)
    ):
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
    for node in reachable(program.defines, expr):
        match node:
            case ex.Call("softmax", (scores,)) if _graph_of(scores.type.dims[-1]):
                return True
            case ex.Call("divide", (_, divisor)) if _is_closed(divisor) and any(
                summed_graphs(program, divisor)
            ):
                return True
    return False


def _is_closed(expr: ex.Expr) -> bool:
    bound = {name for node in walk(expr) if isinstance(node, ex.Binder) for name in node.names}
    return all(n.name in bound for n in walk(expr) if isinstance(n, ex.Name) and n.role == "variable")


def _graph_of(items: Set) -> str | None:
    items = items.base if isinstance(items, Pairs) else items
    return items.graph if isinstance(items, GraphSet) else None
