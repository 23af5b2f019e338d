"""Resolving parsed expressions to typed nodes of the IR."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite, pi

from eqc.diagnostics import EqcError, Span, did_you_mean
from eqc.frontend import calls, index_sets
from eqc.frontend import typecheck as tc
from eqc.frontend.names import VALUES, Context, Declaration
from eqc.frontend.syntax import Syntax
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.functions import FUNCTIONS
from eqc.ir.nodes import walk
from eqc.ir.program import VECTOR, Graph, Input

_INFIX = {f.symbol: f.name for f in FUNCTIONS.values() if f.symbol and f.arity == 2}
_BUILT_IN: dict[str, ex.Expr] = {
    "pi": ex.Number(pi, type=ex.REAL),
    **dict.fromkeys(("true", "True"), ex.integer(1)),
    **dict.fromkeys(("false", "False"), ex.integer(0)),
    "I": ex.OperatorLiteral(((1.0, "", ()),), type=ex.OPERATOR),
}
_LONGEST_CHAIN = 16


def expression(syntax: Syntax, context: Context) -> ex.Expr:
    span = syntax.span
    context.declared.charge(1, span)
    match syntax.kind:
        case "number":
            return _number(syntax[0].text, span)
        case "string":
            return _label(syntax[0].text[1:-1], context, span)
        case "name":
            return _name(syntax.head, context, span)
        case "index":
            keys = [expression(key, context) for key in syntax.parts[1:]]
            return tc.index(_indexed(syntax[0], context), keys, context, span)
        case "attribute" if not index_sets.is_set(syntax, context):
            return _feature(expression(syntax[0], context), syntax[1], context, span)
        case "call" | "reduction" if not index_sets.is_set(syntax, context):
            return calls.call(syntax, context)
        case "sum" | "product":
            return _chain(syntax, context)
        case "signed":
            operand = expression(syntax[1], context)
            return tc.apply("negative", [operand], span) if syntax[0].text == "-" else operand
        case "power":
            return tc.apply("power", [expression(syntax[k], context) for k in (0, 2)], span)
        case "comparison":
            return _comparison(syntax, context)
        case "logical_and" | "logical_or" | "logical_not":
            return tc.apply(syntax.kind, [expression(part, context) for part in syntax.parts], span)
        case "member":
            return _membership(syntax, context)
        case "conditional":
            return _conditional(syntax, context)
        case "list" | "tuple":
            return _array([expression(part, context) for part in syntax.parts], context, span)
        case "comprehension":
            return _comprehension(syntax, context)
    raise _set_as_value(span)


def argument(syntax: Syntax, context: Context) -> ex.Expr | sets.Set:
    """An argument of a block or a function, which may be a set."""
    return (index_sets.index_set if index_sets.is_set(syntax, context) else expression)(syntax, context)


def input_type(declared: Input) -> ex.Type:
    own = tuple(ex.axis_of(size) for size in declared.shape[len(declared.dims) :])
    kind: ex.Kind = "int" if declared.values else "complex" if declared.register else "real"
    return ex.Type(kind, declared.dims + own, declared.values)


def _set_as_value(span: Span) -> EqcError:
    return EqcError("expected a value, but this is a set", span, help="len(...) gives a set's size")


def _number(text: str, span: Span) -> ex.Expr:
    value = float(text.removesuffix("j"))
    if not isfinite(value):
        raise EqcError("this number is too large", span)
    if text.endswith("j"):
        return ex.Imaginary(value, type=ex.Type("complex"), span=span)
    if text.isdigit():
        return ex.Number(int(text.lstrip("0") or 0) if value < 2**63 else value, type=ex.INT, span=span)
    return ex.Number(value, type=ex.REAL, span=span)


def _label(text: str, context: Context, span: Span) -> ex.Expr:
    if text not in context.declared.labels:
        raise EqcError(f"unknown label '{text}'", span, help=did_you_mean(text, context.declared.labels))
    return ex.Number(0, type=ex.Type("int", (), sets.Labels((text,))), span=span)


def _name(name: str, context: Context, span: Span) -> ex.Expr:
    declared = context.declared
    if name in context.locals:
        value = context.locals[name]
        if isinstance(value, sets.Set):
            raise _set_as_value(span)
        return _inlined(value, context, span)
    declaration = declared.find(name)
    if declaration and not (declaration.kind == "set" and name in declared.labels):
        return _declared(declaration, context, span)
    if name in declared.labels:
        return _label(name, context, span)
    if output := declared.find(name, "output"):
        return _inlined(declared.resolve(output).value, context, span)
    if name in _BUILT_IN:
        return replace(_BUILT_IN[name], span=span)
    known = [*context.locals, *declared.names(*VALUES), *declared.labels, "pi"]
    raise EqcError(f"unknown name '{name}'", span, help=did_you_mean(name, known))


def _inlined(value: ex.Expr, context: Context, span: Span) -> ex.Expr:
    context.declared.charge(sum(1 for _ in walk(value)), span)
    return replace(value, span=span) if isinstance(value, ex.Name) else value


def _declared(declaration: Declaration, context: Context, span: Span) -> ex.Expr:
    name = declaration.name
    if declaration.kind == "set":
        raise _set_as_value(span)
    if declaration.kind in ("function", "circuit"):
        raise EqcError(
            f"'{name}' needs its arguments", span, help=f"it is declared as {declaration.span.text}"
        )
    value = context.declared.resolve(declaration)
    match declaration.kind:
        case "constant":
            return ex.Name(name, "constant", type=ex.INT if isinstance(value, int) else ex.REAL, span=span)
        case "param":
            return ex.Name(name, "param", type=ex.Type("real", value.dims), span=span)
        case "register":
            return ex.Name(name, "register", type=ex.Type("wire", value.dims), span=span)
        case "define":
            return ex.Name(name, "define", type=value.type, span=span)
    if isinstance(value, Graph):
        raise EqcError(f"'{name}' is a graph", span, help=f"loop over {name}.nodes or {name}.edges")
    return ex.Name(name, "input", type=input_type(value), span=span)


def _indexed(syntax: Syntax, context: Context) -> ex.Expr:
    """What stands before square brackets: an array, or a set for its elements by position."""
    items = argument(syntax, context)
    if not isinstance(items, sets.Set):
        return items
    actual = context.actual(items)
    if actual.size is None and not (isinstance(actual, sets.GraphSet) and actual.is_listed):
        raise EqcError("this set varies in size, so it cannot be indexed", syntax.span)
    positions = actual if actual.size is None else ex.axis_of(actual.size)
    dims = (positions, ex.axis_of(items.arity)) if items.arity > 1 else (positions,)
    return ex.Elements(items, type=replace(tc.element_type(items, context), dims=dims), span=syntax.span)


def _feature(item: ex.Expr, name: Syntax, context: Context, span: Span) -> ex.Expr:
    items = item.type.member_of
    if not isinstance(items, sets.GraphSet) or item.type.dims:
        help = "write transpose(...)" if name.text == "T" else ""
        raise tc.mismatch(item, "a node or an edge of a graph", help)
    graph = context.declared.resolved["input"][items.graph]
    kinds = {f.name: input_type(f) for f in (graph.nodes if items.part == "nodes" else graph.edges)}
    if items.part != "nodes":
        kinds |= dict.fromkeys(("source", "target"), ex.Type("int", (), sets.GraphSet(items.graph, "nodes")))
    if items.part != "nodes" and graph.position and VECTOR not in kinds:
        kinds[VECTOR] = ex.Type("real", (ex.axis_of(3),))
        if name.text == VECTOR and not graph.cutoff:
            nodes, ends = sets.GraphSet(items.graph, "nodes"), ("target", "source")
            at = (ex.Feature(items, end, item, type=kinds[end], span=span) for end in ends)
            positions = [ex.Feature(nodes, graph.position, end, type=kinds[VECTOR], span=span) for end in at]
            return tc.apply("subtract", positions, span)
    if name.text not in kinds:
        help = did_you_mean(name.text, kinds) or f"it has: {', '.join(kinds) or 'no features'}"
        if name.text == VECTOR and items.part != "nodes":
            help = "an arc has a vector if its nodes have exactly one position"
        raise EqcError(f"{items} has no feature '{name.text}'", name.span, help=help)
    return ex.Feature(items, name.text, item, type=kinds[name.text], span=span)


def _chain(syntax: Syntax, context: Context) -> ex.Expr:
    symbols = ["+" if syntax.kind == "sum" else "*", *(part.text for part in syntax.parts[1::2])]
    terms = list(zip(symbols, (expression(part, context) for part in syntax.parts[::2]), strict=True))
    # A pasted Hamiltonian has hundreds of terms; in one chain they would nest too deep.
    while syntax.kind == "sum" and len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        terms = [("+", _folded(terms[k : k + _LONGEST_CHAIN], syntax.span)) for k in starts]
    return _folded(terms, syntax.span)


def _folded(terms: Sequence[tuple[str, ex.Expr]], span: Span) -> ex.Expr:
    sign, total = terms[0]
    total = tc.apply("negative", [total], span) if sign == "-" else total
    for symbol, term in terms[1:]:
        if symbol == "@":
            total = tc.matrix_product(total, term, span)
        else:
            total = tc.apply(_INFIX[symbol], [total, term], span)
    return total


def _comparison(syntax: Syntax, context: Context) -> ex.Expr:
    tests = []
    for left, symbol, right in zip(syntax.parts[::2], syntax.parts[1::2], syntax.parts[2::2], strict=False):
        operands = [expression(left, context), expression(right, context)]
        for one, other in (operands, operands[::-1]):
            # A label that the other side can never be is a slip, not a false comparison.
            labels = None if isinstance(other, ex.Number) else other.type.member_of
            if isinstance(one, ex.Number) and isinstance(labels, sets.Labels):
                tc.relabel(one, labels)
        tests.append(tc.apply(_INFIX[symbol.text], operands, syntax.span))
    return tc.conjunction(tests, syntax.span)


def _candidates(syntax: Syntax, context: Context, span: Span) -> tuple[Context, ex.Binder, ex.Expr]:
    """A loop over what follows `in`: a set, or any values in brackets, such as the ends of an edge."""
    if syntax.kind not in ("tuple", "list") or index_sets.labels_in(syntax, context):
        return index_sets.loop_over(index_sets.index_set(syntax, context), context, span)
    listed = expression(syntax, context)
    inner, binder, key = index_sets.loop_over(listed.type.dims[0], context, span)
    return inner, binder, tc.index(listed, [key], inner, span)


def _membership(syntax: Syntax, context: Context) -> ex.Expr:
    span, value = syntax.span, expression(syntax[0], context)
    inner, binder, candidate = _candidates(syntax[1], context, span)
    if tc.sizes(value.type) != tc.sizes(candidate.type):
        raise tc.mismatch(value, tc.describe(candidate.type))
    pairs: list[tuple[ex.Expr, ex.Expr]] = [(value, candidate)]
    if value.type.dims:
        at = [[ex.integer(k)] for k in range(value.type.dims[0].size or 0)]
        pairs = [(tc.index(value, k, inner, span), tc.index(candidate, k, inner, span)) for k in at]
    same = tc.conjunction([tc.apply("equal", pair, span) for pair in pairs], span)
    return tc.truth(ex.Reduce("sum", (binder,), same, ex.integer(1), type=ex.INT, span=span))


def _conditional(syntax: Syntax, context: Context) -> ex.Expr:
    then, condition, otherwise = (expression(part, context) for part in syntax.parts)
    if tc.sizes(then.type) != tc.sizes(otherwise.type) and context.is_fixed(condition):
        # Constants may choose between shapes, so that one spec can hold variants of a network.
        return then if context.fixed(tc.truth(condition), "a condition") else otherwise
    if "operator" in (then.type.kind, otherwise.type.kind):
        options = [tc.term(then), tc.term(otherwise)]
        kind = ex.OPERATOR
    else:
        options, kind = _choice([then, otherwise], context)
    if kind.kind == "wire":
        context.refuse(condition, "the choice of a wire", "weight", "measurement")
    return ex.Conditional(tc.truth(condition), options[0], options[1], type=kind, span=syntax.span)


def _choice(given: Sequence[ex.Expr], context: Context) -> tuple[list[ex.Expr], ex.Type]:
    """`tc.choice`, where labels keep their declared set, whose order `onehot` and sorting follow."""
    found = [e.type.member_of for e in given if isinstance(e.type.member_of, sets.Labels) and not e.type.dims]
    joint = {label for labels in found for label in labels.labels}
    is_new = len(found) == len(given) and all(labels.size < len(joint) for labels in found)
    if is_new and (owner := index_sets.smallest_holding(joint, context)):
        given = [tc.relabel(expr, owner) for expr in given]
    return tc.choice(given)


def _array(given: Sequence[ex.Expr], context: Context, span: Span) -> ex.Expr:
    items, kind = _choice(given, context)
    tc.refuse_high_rank(len(kind.dims) + 1, span)
    if kind.kind == "operator":
        raise tc.mismatch(items[0], "numbers or wires in a list")
    for item in items:
        if tc.sizes(item.type) != tc.sizes(kind):
            raise tc.mismatch(item, f"{tc.describe(kind)}, like the other items")
    return ex.ArrayOf(tuple(items), type=replace(kind, dims=(ex.axis_of(len(items)), *kind.dims)), span=span)


def _comprehension(syntax: Syntax, context: Context) -> ex.Expr:
    clauses = index_sets.clauses(syntax[1], context)
    if clauses.condition or clauses.keys:
        raise EqcError("a list cannot be filtered or reordered", syntax[1].span, help="use 'a if c else 0'")
    return table(clauses.binders, expression(syntax[0], clauses.context), syntax.span)


def table(binders: Sequence[ex.Binder], body: ex.Expr, span: Span) -> ex.Expr:
    dims = tuple(index_sets.as_axis(binder.set, binder.span, graphs=True) for binder in binders)
    kind = replace(body.type, dims=dims + body.type.dims)
    tc.refuse_high_rank(len(kind.dims), span)
    return ex.Table(tuple(binders), body, type=kind, span=span) if binders else body
