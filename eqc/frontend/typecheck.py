"""Building typed expression nodes, and refusing those that make no sense."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import prod

from eqc import limits
from eqc.diagnostics import EqcError, Span, did_you_mean
from eqc.frontend.names import Context
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.functions import FUNCTIONS, OF_COMPLEX, Function

_HIGHEST_POWER = 64
_NOUNS = {"wire": "wire", "operator": "operator", "complex": "complex number"}


def describe(kind: ex.Type) -> str:
    noun = "label" if isinstance(kind.member_of, sets.Labels) else _NOUNS.get(kind.kind, "number")
    if kind.dims:
        lengths = " × ".join(str(dim if dim.size is None else dim.size) for dim in kind.dims)
        return f"an array of {lengths} {noun}s"
    return f"an {noun}" if noun == "operator" else f"a {noun}"


def mismatch(expr: ex.Expr, expected: str, help: str = "") -> EqcError:
    return EqcError(f"expected {expected}", expr.span, f"this is {describe(expr.type)}", help)


def sizes(kind: ex.Type) -> tuple[int | None, ...]:
    return tuple(dim.size for dim in kind.dims)


def refuse_high_rank(rank: int, span: Span) -> None:
    if rank > limits.RANK:
        raise EqcError(f"an array has at most {limits.RANK} axes", span)


def numeric(expr: ex.Expr, *, labels: bool = False, imaginary: bool = False) -> ex.Expr:
    """Numbers, real unless `imaginary`, in an array of fixed size or alone. A truth value becomes 0 or 1."""
    if expr.type.kind == "operator":
        raise mismatch(expr, "a number", "expval(...) gives an operator's expectation value")
    if expr.type.kind == "wire":
        raise mismatch(expr, "a number")
    if expr.type.kind == "complex" and not imaginary:
        raise mismatch(
            expr, "a real number", "take real(...) or imag(...); a complex constant goes under 'define'"
        )
    if isinstance(expr.type.member_of, sets.Labels) and not labels:
        raise mismatch(expr, "a number", "look the label up in a table, or use onehot(...)")
    if None in sizes(expr.type):
        raise mismatch(expr, "an array of fixed size", "index it by a node or an edge first")
    if expr.type.kind == "bool":
        return ex.Call("number", (expr,), type=ex.Type("int", expr.type.dims), span=expr.span)
    return expr


def scalar(expr: ex.Expr, *, labels: bool = False) -> ex.Expr:
    expr = numeric(expr, labels=labels)
    if expr.type.dims:
        raise mismatch(expr, "one number")
    return expr


def truth(expr: ex.Expr) -> ex.Expr:
    if expr.type == ex.BOOL:
        return expr
    return ex.Call("not_equal", (scalar(expr), ex.integer(0)), type=ex.BOOL, span=expr.span)


def wire(expr: ex.Expr, *, several: bool = False) -> ex.Expr:
    if expr.type.kind != "wire":
        raise mismatch(expr, "a wire", "a wire is an entry of a register, such as q[0]")
    if expr.type.dims and not several:
        raise mismatch(expr, "one wire", "give the register all its indices")
    return expr


def operator(expr: ex.Expr) -> ex.Expr:
    if expr.type != ex.OPERATOR:
        raise mismatch(expr, "an operator", "operators are built from X, Y, Z, N, SS, SWAP and CHI on wires")
    return expr


def apply(name: str, arguments: Sequence[ex.Expr], span: Span | None) -> ex.Expr:
    """A call of a function record."""
    function = FUNCTIONS[name]
    if (function.symbol or name == "dagger") and any(
        argument.type.kind == "operator" for argument in arguments
    ):
        return _operator_arithmetic(function, arguments, span)
    if name.startswith("logical"):
        return ex.Call(name, tuple(map(truth, arguments)), type=ex.BOOL, span=span)
    compares = function.result == "bool"
    arguments = alike(arguments) if compares else arguments
    given = tuple(numeric(a, labels=compares, imaginary=name in OF_COMPLEX) for a in arguments)
    dims = _core_dims(function, given, span) if function.signature else broadcast(given, span)
    if prod(dim.size or 1 for dim in dims) > limits.ARRAY_ENTRIES:
        raise EqcError(f"this has more than {limits.ARRAY_ENTRIES:,} entries", span)
    result = joint_kind(given)
    if function.result != "same" and not (result == "complex" and OF_COMPLEX[name]):
        result = function.result
    return ex.Call(name, given, type=ex.Type(result, dims), span=span)


def matrix_product(left: ex.Expr, right: ex.Expr, span: Span) -> ex.Expr:
    if left.type.kind == right.type.kind == "operator":
        return apply("multiply", (left, right), span)
    left_is_matrix, right_is_matrix = (
        len(numeric(side, imaginary=True).type.dims) > 1 for side in (left, right)
    )
    if left_is_matrix:
        return apply("matmul" if right_is_matrix else "matvec", (left, right), span)
    return apply("vecmat" if right_is_matrix else "inner", (left, right), span)


def conjunction(tests: Sequence[ex.Expr], span: Span | None) -> ex.Expr:
    return reduce(lambda a, b: apply("logical_and", [a, b], span), tests)


def joint_kind(exprs: Sequence[ex.Expr]) -> ex.Kind:
    kinds = {expr.type.kind for expr in exprs}
    return "complex" if "complex" in kinds else "int" if kinds == {"int"} else "real"


def broadcast(exprs: Sequence[ex.Expr], span: Span | None) -> tuple[sets.Set, ...]:
    widest = max(exprs, key=lambda expr: (len(expr.type.dims), sum(bool(dim.name) for dim in expr.type.dims)))
    for expr in exprs:
        if expr.type.dims and sizes(expr.type) != sizes(widest.type)[-len(expr.type.dims) :]:
            raise _shapes_differ((widest, expr), span)
    return widest.type.dims


def _shapes_differ(exprs: Sequence[ex.Expr], span: Span | None) -> EqcError:
    return EqcError("the shapes do not match", span, " and ".join(describe(expr.type) for expr in exprs))


def _core_dims(function: Function, given: Sequence[ex.Expr], span: Span | None) -> tuple[sets.Set, ...]:
    assert function.signature
    inputs, output = function.signature.split("->")
    found: dict[str, sets.Set] = {"3": ex.axis_of(3)}
    for letters, argument in zip(inputs.split(","), given, strict=True):
        if len(letters) != len(argument.type.dims):
            help = "write a matrix product as @" if function.name == "dot" and argument.type.dims else ""
            raise mismatch(argument, "a vector" if len(letters) == 1 else "a matrix", help)
        for letter, dim in zip(letters, argument.type.dims, strict=True):
            if found.setdefault(letter, dim).size != dim.size:
                raise _shapes_differ(given, span)
    found["+"] = ex.axis_of(sum(argument.type.dims[0].size or 0 for argument in given))
    if output == "*":
        rows, columns = (dim.size for dim in given[0].type.dims)
        if rows is None or columns is None:
            raise mismatch(given[0], "a matrix of fixed size")
        found["*"] = ex.axis_of(rows * columns)
    return tuple(found[letter] for letter in output)


def _operator_arithmetic(function: Function, arguments: Sequence[ex.Expr], span: Span | None) -> ex.Expr:
    if function.name not in ("add", "subtract", "negative", "multiply", "divide", "power", "dagger"):
        raise EqcError(f"'{function.symbol}' does not apply to operators", span)
    if function.name == "divide" and arguments[1].type.kind == "complex":
        return apply("multiply", (arguments[0], apply("divide", (ex.integer(1), arguments[1]), span)), span)
    given = [term(argument) for argument in arguments]
    if function.name in ("divide", "power"):
        scalar(given[1])
    if function.name == "power":
        exponent = given[1].value if isinstance(given[1], ex.Number) else None
        if not isinstance(exponent, int) or exponent > _HIGHEST_POWER:
            raise EqcError(f"an operator's power is a number from 0 to {_HIGHEST_POWER}", given[1].span)
    return ex.Call(function.name, tuple(given), type=ex.OPERATOR, span=span)


def term(expr: ex.Expr) -> ex.Expr:
    """An operator, or a number to go with one. Coefficients are real, so i becomes the product XYZ."""
    if expr.type != ex.Type("complex"):
        return operator(expr) if expr.type.kind == "operator" else scalar(expr)
    unit, span = ex.OperatorLiteral(((1.0, "XYZ", (0, 0, 0)),), type=ex.OPERATOR), expr.span
    if factor := _over_i(expr):
        return apply("multiply", (unit, factor), span)
    imaginary = apply("multiply", (unit, apply("imag", [expr], span)), span)
    return apply("add", (imaginary, apply("real", [expr], span)), span)


def _over_i(expr: ex.Expr) -> ex.Expr | None:
    """The real x, if the number is written as i · x. As a coefficient, that makes half as many terms."""
    if isinstance(expr, ex.Imaginary):
        return ex.Number(expr.value, type=ex.REAL, span=expr.span)
    if not isinstance(expr, ex.Call) or expr.function not in ("negative", "multiply", "divide"):
        return None
    places = [k for k, part in enumerate(expr.arguments) if part.type.kind == "complex"]
    if places != [0] and (expr.function, places) != ("multiply", [1]):
        return None
    factor = _over_i(expr.arguments[places[0]])
    parts = tuple(factor if factor and k in places else part for k, part in enumerate(expr.arguments))
    return factor and replace(expr, arguments=parts, type=ex.REAL)


def alike(exprs: Sequence[ex.Expr]) -> list[ex.Expr]:
    """Labels renumbered into one set, so that they can be compared or chosen between."""
    found = [expr.type.member_of for expr in exprs if isinstance(expr.type.member_of, sets.Labels)]
    if not found:
        return list(exprs)
    widest = max(found, key=lambda labels: (labels.name is not None, labels.size))
    joint = tuple(dict.fromkeys(label for labels in (widest, *found) for label in labels.labels))
    return [relabel(expr, widest if joint == widest.labels else sets.Labels(joint)) for expr in exprs]


def relabel(expr: ex.Expr, target: sets.Labels) -> ex.Expr:
    source, kind = expr.type.member_of, replace(expr.type, member_of=target)
    if source == target:
        return expr
    if not isinstance(source, sets.Labels) or expr.type.dims:
        raise mismatch(expr, f"a label of {target}", f"write one of {', '.join(target.labels)}")
    wanted = [source.labels[int(expr.value)]] if isinstance(expr, ex.Number) else source.labels
    for label in wanted:
        if label not in target.labels:
            help = did_you_mean(label, target.labels)
            raise EqcError(f"'{label}' is not in {target}", expr.span, help=help)
    images = tuple(ex.Number(target.labels.index(label), type=kind, span=expr.span) for label in wanted)
    if isinstance(expr, ex.Number):
        return images[0]
    table = ex.ArrayOf(images, type=replace(kind, dims=(source,)))
    return ex.Index(table, (ex.Position(source, (expr,), type=ex.INT),), type=kind, span=expr.span)


def choice(exprs: Sequence[ex.Expr]) -> tuple[list[ex.Expr], ex.Type]:
    """Alternatives or array items, and the type that they share."""
    given = alike(exprs)
    if all(expr.type == given[0].type for expr in given) and None not in sizes(given[0].type):
        return given, given[0].type
    if given[0].type.kind == "wire":
        given = [wire(expr, several=True) for expr in given]
        return given, ex.Type("wire", broadcast(given, given[0].span))
    given = [numeric(expr, imaginary=True) for expr in given]
    return given, ex.Type(joint_kind(given), broadcast(given, given[-1].span))


def element_type(items: sets.Set, context: Context) -> ex.Type:
    """The type of one element, or of each entry of a tuple."""
    items = context.actual(items)
    if isinstance(items, sets.OutArcs):
        return element_type(items.among, context)
    if isinstance(items, sets.GraphSet) and items.found_by:  # its edges are half of its arcs
        return ex.Type("int", (), replace(items, part="arcs"))
    if isinstance(items, sets.Pairs | sets.Listed):
        if items.base:
            return element_type(items.base, context)
        return ex.Type("int", (), items if items.arity == 1 else None)
    return ex.INT if isinstance(items, sets.Range) and items.fixed is None else ex.Type("int", (), items)


def position(items: sets.Set, element: Sequence[ex.Expr], context: Context) -> ex.Position:
    """The position of an element in a set. A tuple may be given entry by entry, or as one array."""
    expected = element_type(items, context).member_of
    whole_tuple = len(element) < items.arity
    parts = []
    for part in element:
        context.refuse(part, "an index", "weight", "measurement")
        if isinstance(expected, sets.Labels):
            part = relabel(part, expected)
        parts.append((numeric if whole_tuple else scalar)(part, labels=isinstance(expected, sets.Labels)))
    known = len(parts) == 1 and parts[0].type.member_of == items
    from_data = not known and any(context.depends_on(node, "input") for node in (items, *parts))
    first, last = element[0].span, element[-1].span
    span = replace(first, end=last.end) if first and last and first.source is last.source else first
    return ex.Position(items, tuple(parts), from_data, type=ex.INT, span=span)


def index(table: ex.Expr, keys: Sequence[ex.Expr], context: Context, span: Span | None) -> ex.Expr:
    positions, rest = [], list(keys)
    for dim in table.type.dims:
        if not rest:
            break
        width = 1 if sizes(rest[0].type) == (dim.arity,) else dim.arity
        if width > len(rest):
            raise EqcError(f"an element of {dim} has {dim.arity} entries", span)
        positions.append(position(dim, rest[:width], context))
        rest = rest[width:]
    if rest:
        raise EqcError("too many indices", rest[0].span, f"it indexes {describe(table.type)}")
    kind = replace(table.type, dims=table.type.dims[len(positions) :])
    return ex.Index(table, tuple(positions), type=kind, span=span)
