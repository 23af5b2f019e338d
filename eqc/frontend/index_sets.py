"""Resolving index sets, and the clauses that loop over them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import log2

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError, Span, did_you_mean
from eqc.frontend import expressions
from eqc.frontend import typecheck as tc
from eqc.frontend.names import Context
from eqc.frontend.syntax import Syntax, parse
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.program import Graph
from eqc.symmetry.permutations import orbit

CONSTRUCTORS = {"grid": "grid(rows, columns)", "pairs": "pairs(S)", "orbit": "orbit(GROUP, element, ...)"}


@dataclass(frozen=True)
class Clauses:
    """`for i in S, j in T if condition ordered by keys`, and the context inside."""

    context: Context
    binders: tuple[ex.Binder, ...]
    condition: ex.Expr | None
    keys: tuple[ex.Expr, ...]


def is_set(syntax: Syntax, context: Context) -> bool:
    """Whether this can only be a set. An integer or a list is one only where a set is expected."""
    if syntax.kind == "name":
        if syntax.head in context.locals:
            return isinstance(context.locals[syntax.head], sets.Set)
        declaration = context.declared.find(syntax.head)
        return declaration is not None and declaration.kind == "set"
    if syntax.kind == "attribute":
        return _graph(syntax[0], context) is not None or _arcs_leaving(syntax, context) is not None
    if syntax.kind == "call":
        declaration = context.declared.find(syntax.head)
        return syntax.head in CONSTRUCTORS and not (declaration and declaration.kind == "function")
    return syntax.kind == "interval"


def index_set(syntax: Syntax, context: Context) -> sets.Set:
    items = _index_set(syntax, context)
    if (items.size or 0) > limits.SET_SIZE:
        raise EqcError(f"this set has {items.size:,} elements; the limit is {limits.SET_SIZE:,}", syntax.span)
    return items


def _index_set(syntax: Syntax, context: Context) -> sets.Set:
    span = syntax.span
    if syntax.kind == "list":
        return _listed(syntax, context)
    if not is_set(syntax, context):
        return _range(ex.integer(0), tc.scalar(expressions.expression(syntax, context)), context, span)
    match syntax.kind:
        case "name":
            local = context.locals.get(syntax.head)
            if isinstance(local, sets.Set):
                return local
            named: sets.Set = context.declared.resolve(context.declared.require("set", syntax))
            return named
        case "attribute":
            return _arcs_leaving(syntax, context) or _graph_set(syntax, context)
        case "interval":
            first, last = (tc.scalar(expressions.expression(part, context)) for part in syntax.parts)
            if isinstance(last, ex.Number):
                return _range(first, replace(last, value=last.value + 1), context, span)
            return _range(first, tc.apply("add", [last, ex.integer(1)], last.span), context, span)
    given = syntax.parts[1:]
    if syntax.head == "grid" and len(given) == 2:
        return _grid(given, context, span)
    if syntax.head == "pairs" and len(given) == 1:
        base = index_set(given[0], context)
        if base.arity > 1:
            raise EqcError("pairs(...) needs a set of single elements", given[0].span)
        return sets.Pairs(base, span=span)
    if syntax.head == "orbit" and len(given) >= 2:
        return _orbit(given[0], given[1:], context, span)
    raise EqcError(f"expected {CONSTRUCTORS[syntax.head]}", span)


def as_axis(items: sets.Set, span: Span | None, *, graphs: bool = False) -> sets.Set:
    """Insist that a set can be an axis of an array."""
    is_part = isinstance(items, sets.GraphSet) and not (items.found_by and items.part == "edges")
    if items.size is None and not (graphs and is_part):
        are_arcs = graphs and isinstance(items, sets.GraphSet | sets.OutArcs)
        help = "give a value for each of the graph's arcs, and look these up there" if are_arcs else ""
        raise EqcError("this axis needs a set of fixed size", span, f"{items} varies", help)
    return items


def as_listed_axis(items: sets.Set, span: Span | None) -> sets.Set:
    """Insist that a set can be an axis of a register or an output, whose entries a sample must list."""
    if isinstance(items, sets.GraphSet) and not items.is_listed:
        raise EqcError("this axis needs a set of fixed size", span, f"{items} varies")
    return as_axis(items, span, graphs=True)


def labels_in(syntax: Syntax, context: Context) -> tuple[str, ...] | None:
    """The labels of a list, unless it lists numbers."""
    if syntax.kind != "list" or any(part.kind not in ("name", "string") for part in syntax.parts):
        return None
    numbers = [*context.locals, *context.declared.names("constant"), "true", "false", "True", "False"]
    if all(part.head in numbers for part in syntax.parts):
        return None
    return tuple(part.head or part[0].text[1:-1] for part in syntax.parts)


def smallest_holding(labels: set[str], context: Context) -> sets.Labels | None:
    """The smallest declared set that has all these labels."""
    declared, outermost = context.declared, Context(context.declared)
    holding = [
        d for d in declared.of_kind("set") if labels <= set(labels_in(parse(d.value), outermost) or ())
    ]
    return min(map(declared.resolve, holding), key=lambda items: items.size, default=None)


def _listed(syntax: Syntax, context: Context) -> sets.Set:
    found: sets.Set
    if labels := labels_in(syntax, context):
        found, distinct = sets.Labels(labels, span=syntax.span), len(set(labels))
    else:
        listed = expressions.expression(syntax, context)
        values = context.fixed(tc.numeric(listed), "a listed set")
        # A look-up reads each tuple as the digits of one 64-bit key.
        key_bits = values[0].size * log2(1 + 2 * float(np.abs(values).max()))
        if values.ndim > 2 or np.any(values % 1) or key_bits > 62:
            raise EqcError("a set lists labels, whole numbers, or tuples of whole numbers", syntax.span)
        rows = values.astype(int).reshape(len(values), -1).tolist()
        found = sets.Listed(tuple(row[0] if len(row) == 1 else tuple(row) for row in rows), span=syntax.span)
        distinct = len(set(found.elements))
    if distinct != found.size:
        raise EqcError("this set lists an element twice", syntax.span)
    return found


def _range(start: ex.Expr, stop: ex.Expr, context: Context, span: Span) -> sets.Range:
    for bound in (start, stop):
        context.refuse(bound, "the size of a set", "input", "weight", "measurement")
    if context.depends_on(start, "variable") or context.depends_on(stop, "variable"):
        return sets.Range(start, stop, None, span=span)
    first, end = context.whole(start, "a set's bound"), context.whole(stop, "a set's size")
    if end < first:
        raise EqcError("this set has a negative size", span, f"it comes to {end - first}")
    return sets.Range(start, stop, range(first, end), span=span)


def _grid(given: Sequence[Syntax], context: Context, span: Span) -> sets.Set:
    sides = [tc.scalar(expressions.expression(side, context)) for side in given]
    rows, columns = (context.whole(side, "a grid's side") for side in sides)
    if min(rows, columns) < 1:
        raise EqcError("a grid needs at least one row and one column", span)
    cells = _range(ex.integer(0), tc.apply("multiply", sides, span), context, span)
    return replace(cells, grid=(rows, columns))


def _graph(syntax: Syntax, context: Context) -> Graph | None:
    declaration = context.declared.find(syntax.head) if syntax.kind == "name" else None
    if declaration is None or declaration.kind != "input" or syntax.head in context.locals:
        return None
    given = context.declared.resolve(declaration)
    return given if isinstance(given, Graph) else None


def _graph_set(syntax: Syntax, context: Context) -> sets.Set:
    graph, part = _graph(syntax[0], context), syntax[1].text
    assert graph
    if part not in ("nodes", "edges", "arcs"):
        help = did_you_mean(part, ("nodes", "edges", "arcs")) or "a graph has nodes, edges and arcs"
        raise EqcError(f"a graph has no '{part}'", syntax[1].span, help=help)
    return _part(graph, part, syntax.span)


def _part(graph: Graph, part: str, span: Span) -> sets.GraphSet:
    part = "edges" if part == "arcs" and graph.directed else part
    found_by = graph.position if graph.cutoff and part != "nodes" else None
    return sets.GraphSet(graph.name, part, found_by=found_by, span=span)  # type: ignore[arg-type]


def _arcs_leaving(syntax: Syntax, context: Context) -> sets.OutArcs | None:
    """`v.arcs`, unless the nodes have a feature of that name."""
    if syntax[1].text != "arcs" or _graph(syntax[0], context):
        return None
    node = expressions.expression(syntax[0], context)
    nodes = node.type.member_of
    if not isinstance(nodes, sets.GraphSet) or nodes.part != "nodes" or node.type.dims:
        return None
    graph = context.declared.resolved["input"][nodes.graph]
    if any(feature.name == "arcs" for feature in graph.nodes):
        return None
    return sets.OutArcs(_part(graph, "arcs", syntax.span), node, span=syntax.span)


def _orbit(group: Syntax, given: Sequence[Syntax], context: Context, span: Span) -> sets.Set:
    symmetry = context.declared.resolve(context.declared.require("symmetry", group))
    parts = given[0].parts if len(given) == 1 and given[0].kind == "tuple" else given
    element = [expressions.expression(part, context) for part in parts]
    moved = [items for items in symmetry.permuted_sets if items.size is not None]
    base = next((items for items in moved if items == element[0].type.member_of), None)
    if base is None and len(moved) != 1:
        help = f"say which set, as in {moved[0]}[0]" if moved else "it must permute a set of fixed size"
        raise EqcError(f"no orbit under '{symmetry.name}' can be formed here", span, help=help)
    base = base or moved[0]
    if base.arity > 1 or len(base.elements) ** len(element) > 2**62:
        raise EqcError("an orbit is formed from single elements, and few of them", span)
    start = [context.whole(tc.position(base, [part], context), "an orbit's element") for part in element]
    elements = base.elements
    images = [tuple(elements[k] for k in image) for image in orbit(symmetry, base, tuple(start), span)]
    return sets.Listed(tuple(image if len(image) > 1 else image[0] for image in images), base, span=span)


def bind(
    names: Sequence[str], items: sets.Set, context: Context, span: Span
) -> tuple[Context, ex.Binder, ex.Name]:
    """Bring in the variables of a loop over a set. A name in angle brackets cannot be written in a spec."""
    if len(names) not in (1, items.arity):
        raise EqcError(f"each element of {items} has {items.arity} entries, not {len(names)}", span)
    if len(set(names) - {"_"}) < len([name for name in names if name != "_"]):
        raise EqcError("the same variable is named twice", span)
    kind, origins, variables = tc.element_type(items, context), context.origins(items), []
    if len(names) < items.arity:
        kind = replace(kind, dims=(ex.axis_of(items.arity),))
    for name in names:
        context, variable = context.variable(name, kind, origins)
        variables.append(variable)
    return context, ex.Binder(tuple(v.name for v in variables), items, span=span), variables[0]


def loop_over(items: sets.Set, context: Context, span: Span) -> tuple[Context, ex.Binder, ex.Name]:
    """Like `bind`, for a loop that the spec only implies."""
    return bind(["<k>"], items, context, span)


def clauses(syntax: Syntax, context: Context) -> Clauses:
    binders, conditions, keys = [], [], []
    for part in syntax.parts:
        if part.kind == "binder":
            context, binder, _ = bind(_names(part), index_set(part[1], context), context, part.span)
            binders.append(binder)
        elif part.kind == "filter":
            conditions.append(tc.truth(expressions.expression(part[0], context)))
        else:
            for key in part[0].parts if part[0].kind == "tuple" else [part[0]]:
                keys.append(tc.scalar(expressions.expression(key, context), labels=True))
    condition = tc.conjunction(conditions, conditions[-1].span) if conditions else None
    return Clauses(context, tuple(binders), condition, tuple(keys))


def _names(binder: Syntax) -> list[str]:
    return [name.text for name in binder[0].parts]


def unrolled(parts: Sequence[Syntax], context: Context) -> Iterator[Context]:
    """The context of each pass through binders and filters, with the variables as plain numbers."""
    if not parts:
        yield context
    elif parts[0].kind == "filter":
        if context.fixed(tc.truth(expressions.expression(parts[0][0], context)), "this condition"):
            yield from unrolled(parts[1:], context)
    else:
        names, span = _names(parts[0]), parts[0].span
        items = index_set(parts[0][1], context)
        if items.size is None:
            raise EqcError("this needs a set of fixed size", parts[0][1].span, f"{items} varies")
        context.declared.charge(items.size, span)
        _, _, variable = bind(names, items, context, span)
        kind = replace(variable.type, dims=())
        for element in items.elements:
            entries = tuple(ex.Number(k, type=kind, span=span) for k in np.ravel(element).tolist())
            values = [ex.ArrayOf(entries, type=variable.type, span=span)] if variable.type.dims else entries
            known = {**context.locals, **dict(zip(names, values, strict=True))}
            yield from unrolled(parts[1:], replace(context, locals=known))
