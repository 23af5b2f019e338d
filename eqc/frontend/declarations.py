"""Resolving one constant, set, input, register, table of weights, define or output."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, prod
from typing import Any

from eqc import limits
from eqc.diagnostics import EqcError, Span, did_you_mean
from eqc.frontend import index_sets
from eqc.frontend import typecheck as tc
from eqc.frontend.calls import DISTRIBUTIONS
from eqc.frontend.expressions import expression, table
from eqc.frontend.names import Context, Declaration
from eqc.frontend.syntax import Syntax, parse
from eqc.frontend.tree import MapTree, Scalar, Tree, entries, is_null, plain
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.program import SPATIAL, Graph, Input, Output, Param, Register

_QUANTITIES = ("real", "amplitude", *SPATIAL, "state")


def constant(declaration: Declaration, context: Context) -> int | float:
    value = tc.scalar(expression(parse(declaration.value), context))
    number = context.fixed(value, "a constant")
    # A power is typed as real, but `2 ** 31 - 1` comes out whole, and must stay exact.
    is_whole = value.type.kind == "int" or number.dtype.kind == "i"
    return int(number) if is_whole and abs(number) < 2**63 else float(number)


def named_set(declaration: Declaration, context: Context) -> sets.Set:
    items = index_sets.index_set(parse(declaration.value), context)
    # A graph's nodes are the same set under any name.
    return items if isinstance(items, sets.GraphSet) else replace(items, name=declaration.name)


def register(declaration: Declaration, context: Context) -> Register:
    dims = _axes(declaration.indices, context, graphs=True)
    if declaration.circuit != ex.MAIN and None in (dim.size for dim in dims):
        help = "call the circuit for each node, and pass it sums over the node's arcs"
        raise EqcError("a circuit that is called has a fixed number of qubits", declaration.span, help=help)
    if prod(dim.size or 1 for dim in dims) > limits.QUBITS:
        raise EqcError(f"the limit is {limits.QUBITS:,} qubits", declaration.span)
    return Register(declaration.name, dims, span=declaration.span)


def _axes(indices: Sequence[Syntax], context: Context, *, graphs: bool = False) -> tuple[sets.Set, ...]:
    if indices:
        tc.refuse_high_rank(len(indices), indices[-1].span)
    as_axis = index_sets.as_listed_axis if graphs else index_sets.as_axis
    return tuple(as_axis(index_sets.index_set(part, context), part.span) for part in indices)


def model_input(declaration: Declaration, context: Context) -> Input | Graph:
    tree, span = declaration.value, declaration.span
    if isinstance(tree, Scalar) and tree.text == "graph" and "graph" not in context.declared.names("set"):
        return Graph(declaration.name, (), (), span=span)
    if not isinstance(tree, MapTree):
        return _typed(declaration.name, tree, span, context)
    nodes, edges = (
        tuple(_feature(*entry, context) for entry in entries(tree.get(p))) for p in ("nodes", "edges")
    )
    directed = tree.get("directed")
    graph = Graph(declaration.name, nodes, edges, directed is not None and plain(directed) is True, span=span)
    cutoff = tree.get("cutoff")
    return graph if cutoff is None or is_null(cutoff) else _with_cutoff(graph, cutoff, context)


def _with_cutoff(graph: Graph, written: Tree, context: Context) -> Graph:
    cutoff = float(context.fixed(tc.scalar(expression(parse(written), context)), "a cutoff"))
    if not 1e-100 < cutoff < 1e100:
        raise EqcError("a cutoff must be a positive length", written.span, f"this is {cutoff:g}")
    if not graph.position:
        help = "declare one, as in 'position: position', and any others as vectors"
        raise EqcError("a cutoff needs nodes with exactly one position", written.span, help=help)
    if graph.edges or graph.directed:
        help = "its arcs come from the positions, in both directions, and each has a 'vector'"
        raise EqcError(
            "a graph with a cutoff has no edge features and is not directed", written.span, help=help
        )
    nodes = tuple(replace(f, cutoff=cutoff) if f.name == graph.position else f for f in graph.nodes)
    return replace(graph, nodes=nodes, cutoff=cutoff)


def _feature(key: Scalar, tree: Tree, context: Context) -> Input:
    if parse(key).kind != "name" or key.text.startswith("_") or key.text in ("id", "source", "target"):
        raise EqcError("a feature needs a plain name, other than id, source and target", key.span)
    feature = _typed(parse(key).head, tree, key.span, context)
    if feature.register:
        raise EqcError("a feature cannot be a quantum state", tree.span)
    return feature


def _typed(name: str, tree: Tree, span: Span, context: Context) -> Input:
    *modifiers, base = parse(tree, "input_type").parts
    base, indices = (base[0], base.parts[1:]) if base.kind == "index" else (base, ())
    if base.head == "state" and not index_sets.is_set(base, context):
        declared = _state(name, indices, base.span, context)
    else:
        declared = replace(_entry_type(name, base, context), dims=_axes(indices, context))
    if prod(declared.shape) > limits.ARRAY_ENTRIES:
        raise EqcError(f"an input has at most {limits.ARRAY_ENTRIES:,} entries", tree.span)
    for modifier in modifiers:
        if modifier.text == "positive":
            low, high = declared.bounds
            if declared.quantity != "real" or high <= 0:
                raise EqcError("'positive' goes with 'real', in a range that reaches above 0", modifier.span)
            declared = replace(declared, positive=True, bounds=(max(0.0, low), high))
        elif len(declared.dims) == 2 and declared.dims[0] == declared.dims[1]:
            declared = replace(declared, symmetric=True)
        else:
            raise EqcError("a symmetric input has two axes over the same set", modifier.span)
    return replace(declared, span=span)


def _state(name: str, indices: Sequence[Syntax], span: Span, context: Context) -> Input:
    if len(indices) != 1 or indices[0].kind != "name":
        raise EqcError("a state names its register, as in state[q]", span)
    of: Register = context.declared.resolve(context.declared.require("register", indices[0]))
    for dim in of.dims:
        index_sets.as_axis(dim, indices[0].span)
    return Input(name, "state", register=of)


def _entry_type(name: str, base: Syntax, context: Context) -> Input:
    if base.kind == "call" and base.head == "real":
        if len(base.parts) != 3:
            raise EqcError("expected real(low, high)", base.span)
        low, high = (_bound(part, context) for part in base.parts[1:])
        if low >= high:
            raise EqcError("this range is empty", base.span)
        return Input(name, "real", bounds=(low, high))
    if base.kind == "name" and not index_sets.is_set(base, context):
        if base.head in _QUANTITIES:
            return Input(name, base.head)  # type: ignore[arg-type]
        if not context.declared.find(base.head):
            known = [*_QUANTITIES, *context.declared.names("set")]
            help = did_you_mean(base.head, known) or f"an input is a set or one of: {', '.join(_QUANTITIES)}"
            raise EqcError(f"unknown type '{base.head}'", base.span, help=help)
    (values,) = _axes([base], context)
    if values.arity > 1 or not values.size:
        raise EqcError("an input's set needs single elements, and at least one", base.span)
    return Input(name, "element", values=values)


def _bound(syntax: Syntax, context: Context) -> float:
    if syntax.span.text.replace(" ", "") in ("inf", "-inf"):
        return -inf if syntax.kind == "signed" else inf
    return float(context.fixed(tc.scalar(expression(syntax, context)), "a bound"))


def _binders(indices: Sequence[Syntax], context: Context) -> tuple[Context, list[ex.Binder], list[ex.Name]]:
    """The axes in a header, each `i in S` or just `S`, and the variables of those that have no name."""
    binders, unnamed = [], []
    for part in indices:
        names, items = ["<k>"], part
        if part.kind == "member":
            written = part[0].parts if part[0].kind == "tuple" else [part[0]]
            if any(name.kind != "name" for name in written):
                raise EqcError("expected a variable's name", part[0].span)
            names, items = [name.head for name in written], part[1]
        elif part.kind == "name" and part.head not in context.locals and not context.declared.find(part.head):
            help = did_you_mean(part.head, context.declared.names("set", "constant"))
            help = help or f"an axis is a set, or a variable with its set, as in '{part.head} in S'"
            raise EqcError(f"unknown name '{part.head}'", part.span, help=help)
        axis = index_sets.index_set(items, context)
        context, binder, variable = index_sets.bind(names, axis, context, part.span)
        binders.append(binder)
        unnamed += [] if part.kind == "member" else [variable]
    return context, binders, unnamed


def tabulated(indices: Sequence[Syntax], value: Syntax, context: Context, own_rank: int = 0) -> ex.Expr:
    """A value over a header's axes. An array fills the axes that have no variable, in order."""
    inner, binders, unnamed = _binders(indices, context)
    return table(binders, _entry(expression(value, inner), binders, unnamed, inner, own_rank), value.span)


def _entry(
    value: ex.Expr, binders: Sequence[ex.Binder], unnamed: Sequence[ex.Name], context: Context, own_rank: int
) -> ex.Expr:
    if not unnamed or len(value.type.dims) <= own_rank:
        return value
    axes = [binder.set for binder in binders if binder.names[0] in {name.name for name in unnamed}]
    if [dim.size or dim for dim in value.type.dims[: len(axes)]] != [axis.size or axis for axis in axes]:
        raise tc.mismatch(value, tc.describe(ex.Type("real", tuple(axes))))
    positions = tuple(tc.position(axis, [key], context) for axis, key in zip(axes, unnamed, strict=True))
    kind = replace(value.type, dims=value.type.dims[len(axes) :])
    return ex.Index(value, positions, type=kind, span=value.span)


def define(declaration: Declaration, context: Context) -> ex.Expr:
    return tabulated(declaration.indices, parse(declaration.value), context)


def param(declaration: Declaration, context: Context) -> Param:
    inner, binders, unnamed = _binders(declaration.indices, context)
    for binder in binders:
        index_sets.as_axis(binder.set, binder.span)
    initial, frozen = parse(declaration.value, "initial_value").parts
    is_random = initial.kind == "call" and initial.head in DISTRIBUTIONS
    if is_random and len(initial.parts) != 3:
        raise EqcError(f"expected {DISTRIBUTIONS[initial.head]}", initial.span)
    given = [expression(part, inner) for part in (initial.parts[1:] if is_random else [initial])]
    arguments = tuple(tc.scalar(_entry(value, binders, unnamed, inner, 0)) for value in given)
    condition = frozen and tc.truth(expression(frozen[0], inner) if frozen.parts[0] else ex.integer(1))
    for part in filter(None, (*arguments, condition)):
        inner.refuse(part, "an initial value", "input", "weight", "measurement")
    distribution: Any = initial.head if is_random else "constant"
    return Param(declaration.name, tuple(binders), distribution, arguments, condition, span=declaration.span)


def output(declaration: Declaration, context: Context) -> Output:
    *declared, written = parse(declaration.value, "output_value").parts
    quantity = declared[0].text if declared else "real"
    if quantity not in ("real", *SPATIAL):
        listed = f"an output is real or one of: {', '.join(SPATIAL)}"
        help = did_you_mean(quantity, ("real", *SPATIAL)) or listed
        raise EqcError(f"unknown type '{quantity}'", declared[0].span, help=help)
    own = (3,) if quantity in SPATIAL else ()
    value = tabulated(declaration.indices, written, context, len(own))
    entry = value.body if declaration.indices and isinstance(value, ex.Table) else value
    if tc.sizes(tc.numeric(entry).type) != own:
        axes = ", ".join(str(dim.name or dim.size) for dim in value.type.dims)
        help = f"declare its axes, as in '{declaration.name}[{axes}]', or write 'vector = ...'"
        raise tc.mismatch(entry, "a vector of 3 numbers" if own else "one number", "" if own else help)
    indexed = zip(value.type.dims, declaration.indices, strict=False)
    dims = tuple(index_sets.as_listed_axis(dim, index.span) for dim, index in indexed)
    named = frozenset(context.declared.named_outputs["output", declaration.name])
    return Output(declaration.name, value, dims, quantity, named, span=declaration.span)  # type: ignore[arg-type]
