"""Calls in expressions: the spec's own functions, function records, and special forms."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend import expressions, index_sets
from eqc.frontend import typecheck as tc
from eqc.frontend.names import Context, Declaration
from eqc.frontend.syntax import Syntax, parse
from eqc.interpret.operators import LADDERS, OPERATORS
from eqc.ir import expressions as ex
from eqc.ir.functions import FUNCTIONS
from eqc.ir.program import reachable
from eqc.ir.sets import Labels

_NAMED_FUNCTIONS = {name: function for name, function in FUNCTIONS.items() if not function.symbol}
DISTRIBUTIONS = {"normal": "normal(mean, deviation)", "uniform": "uniform(low, high)"}
_REDUCTIONS = ("sum", "prod", "mean", "max", "min")
_SPELT_OTHERWISE = {
    "range": "n stands for 0 to n - 1, and a..b for a to b inclusive",
    "pow": "write a power as **",
    "matmul": "write a matrix product as @",
}


def call(syntax: Syntax, context: Context) -> ex.Expr:
    name, declaration = syntax.head, context.declared.find(syntax.head)
    if syntax.kind == "call" and declaration and declaration.kind == "function":
        return _inline(declaration, syntax, context)
    if syntax.kind == "call" and declaration and declaration.kind == "circuit":
        return context.declared.call_circuit(declaration, syntax, context)
    if name in _REDUCTIONS:
        return _reduction(syntax, context)
    if syntax.kind == "reduction":
        help = did_you_mean(name, _REDUCTIONS) or f"these do: {', '.join(_REDUCTIONS)}"
        raise EqcError(f"'{name}' does not run over a set", syntax[0].span, help=help)
    if name in _SPECIAL_FORMS:
        return _SPECIAL_FORMS[name](syntax, context)
    if name in OPERATORS:
        wires = _values(syntax, context, len(next(iter(OPERATORS[name]))))
        return ex.NamedOperator(name, tuple(map(tc.wire, wires)), type=ex.OPERATOR, span=syntax.span)
    if name == "concat" and len(syntax.parts) > 3:
        return _pairwise(name, syntax, context)
    if name in _NAMED_FUNCTIONS:
        return tc.apply(name, _values(syntax, context, FUNCTIONS[name].arity), syntax.span)
    if declaration or name in context.locals:
        raise EqcError(f"'{name}' is not a function", syntax[0].span, help="index with square brackets")
    if name in DISTRIBUTIONS:
        raise EqcError(f"{DISTRIBUTIONS[name]} stands alone, as the initial value of weights", syntax.span)
    built_in = [*_REDUCTIONS, *_SPECIAL_FORMS, *OPERATORS, *_NAMED_FUNCTIONS]
    own = context.declared.names("function", "circuit")
    known = [*own, *built_in, *index_sets.CONSTRUCTORS, *DISTRIBUTIONS]
    help = _SPELT_OTHERWISE.get(name) or did_you_mean(name, known)
    raise EqcError(f"unknown function '{name}'", syntax[0].span, help=help)


def require_count(name: Syntax, given: int, expected: int, noun: str = "argument") -> None:
    if given != expected:
        nouns = noun if expected == 1 else f"{noun}s"
        raise EqcError(f"'{name.text}' takes {expected} {nouns}, not {given}", name.span)


def _values(syntax: Syntax, context: Context, expected: int) -> list[ex.Expr]:
    require_count(syntax[0], len(syntax.parts) - 1, expected)
    return [expressions.expression(part, context) for part in syntax.parts[1:]]


def _pairwise(function: str, syntax: Syntax, context: Context) -> ex.Expr:
    values = _values(syntax, context, len(syntax.parts) - 1)
    return reduce(lambda a, b: tc.apply(function, [a, b], syntax.span), values)


def _inline(function: Declaration, syntax: Syntax, context: Context) -> ex.Expr:
    require_count(syntax[0], len(syntax.parts) - 1, len(function.parameters))
    given = [expressions.argument(part, context) for part in syntax.parts[1:]]
    arguments = dict(zip(function.parameters, given, strict=True))
    inside = replace(context.calling(function.name, syntax.span), locals=arguments)
    return expressions.expression(parse(function.value), inside)


def _reduction(syntax: Syntax, context: Context) -> ex.Expr:
    name, span, condition = syntax.head, syntax.span, None
    if syntax.kind == "reduction":
        clauses = index_sets.clauses(syntax[2], context)
        if clauses.keys:
            raise EqcError("'ordered by' orders statements, not terms", clauses.keys[0].span)
        binders, condition = list(clauses.binders), clauses.condition
        body = expressions.expression(syntax[1], clauses.context)
    elif name in ("max", "min") and len(syntax.parts) > 2:
        return _pairwise(f"{name}imum", syntax, context)
    else:
        (array,), binders, keys = _values(syntax, context, 1), [], []
        if not array.type.dims:
            raise tc.mismatch(array, "an array, or 'term for i in S'")
        for dim in array.type.dims:
            context, binder, key = index_sets.loop_over(dim, context, span)
            binders.append(binder)
            keys.append(key)
        body = tc.index(array, keys, context, span)
    if body.type != ex.OPERATOR or name in ("max", "min"):
        body = tc.numeric(body, imaginary=name not in ("max", "min"))
    kind = ex.Type("real" if name == "mean" and body.type.kind == "int" else body.type.kind, body.type.dims)
    return ex.Reduce(name, tuple(binders), condition, body, type=kind, span=span)  # type: ignore[arg-type]


def _size(syntax: Syntax, context: Context) -> ex.Expr:
    require_count(syntax[0], len(syntax.parts) - 1, 1)
    given = expressions.argument(syntax[1], context)
    if isinstance(given, ex.Expr):
        if not given.type.dims:
            raise tc.mismatch(given, "a set or an array")
        given = given.type.dims[0]
    return ex.Size(given, type=ex.INT, span=syntax.span)


def _onehot(syntax: Syntax, context: Context) -> ex.Expr:
    if len(syntax.parts) not in (2, 3):
        raise EqcError("expected onehot(element) or onehot(element, S)", syntax.span)
    element = tc.scalar(expressions.expression(syntax[1], context), labels=True)
    items = index_sets.index_set(syntax[2], context) if syntax.parts[2:] else element.type.member_of
    if items is None or items.arity > 1:
        help = "write onehot(element, S)"
        raise EqcError("the set of this element is not known", syntax[1].span, help=help)
    inner, binder, key = index_sets.loop_over(index_sets.as_axis(items, syntax.span), context, syntax.span)
    # Going through positions makes an element outside the set an error, not a row of zeros.
    known = element.type.member_of == items
    sides = [side if known else tc.position(items, [side], inner) for side in (key, element)]
    return expressions.table([binder], tc.numeric(tc.apply("equal", sides, syntax.span)), syntax.span)


def _of_element(syntax: Syntax, context: Context) -> ex.Expr:
    """An entry of ASE's tables, for a label that is a chemical symbol. Radii are in ångströms."""
    from ase.data import atomic_numbers, covalent_radii

    (element,) = (tc.scalar(value, labels=True) for value in _values(syntax, context, 1))
    items = element.type.member_of
    if not isinstance(items, Labels) or not set(items.labels) <= atomic_numbers.keys():
        raise EqcError("expected a member of a set of chemical symbols, such as [H, C, O]", syntax[1].span)
    numbers = [atomic_numbers[label] for label in items.labels]
    values = numbers if syntax.head == "atomic_number" else covalent_radii[numbers]
    entries = tuple(ex.Number(float(value), type=ex.REAL) for value in values)
    table = ex.ArrayOf(entries, type=ex.Type("real", (ex.axis_of(len(entries)),)), span=syntax.span)
    return ex.Index(table, (tc.position(items, [element], context),), type=ex.REAL, span=syntax.span)


def _measure(syntax: Syntax, context: Context) -> ex.Expr:
    operator, *outcome = _values(syntax, context, 1 if syntax.head == "expval" else 2)
    if outcome:
        for part in (operator, *outcome):
            context.refuse(part, "a probability's operator or outcome", "weight", "measurement")
    context.require_own_wires(operator)
    parts = tc.operator(operator), *map(tc.scalar, outcome)
    return ex.Measure(*parts, circuit=context.circuit, type=ex.REAL, span=syntax.span)


def _outcome(syntax: Syntax, context: Context) -> ex.Expr:
    if not context.may_measure:
        help = "write 'x q[1] if measure(q[0])'; in an output, expval(N(q[0])) is the mean outcome"
        raise EqcError("'measure' stands only in the condition of a statement", syntax.span, help=help)
    (wire,) = _values(syntax, replace(context, may_measure=False), 1)
    return ex.Outcome(tc.wire(wire), type=ex.INT, span=syntax.span)


def _ladder(syntax: Syntax, context: Context) -> ex.Expr:
    wire = tc.wire(*_values(syntax, context, 1))
    for circuit in context.circuits_of(wire):
        for register in context.declared.registers_of(circuit):
            if None in (dim.size for dim in register.dims):
                title = f"fermions need a fixed number of modes, and '{register.name}' varies in size"
                raise EqcError(title, syntax.span)
    context.refuse(wire, "a fermion's mode", "input")
    return ex.NamedOperator(syntax.head, (wire,), type=ex.OPERATOR, span=syntax.span)


def _twirl(syntax: Syntax, context: Context) -> ex.Expr:
    """A projection, whose basis `twirl_bases` finds once the program is whole."""
    groups, written = syntax.parts[1:-1], syntax[-1]
    if not groups or any(group.kind != "name" for group in groups):
        help = "name one or more entries of 'symmetry', and then the operator"
        raise EqcError("expected twirl(GROUP, ..., operator)", syntax.span, help=help)
    declared = context.declared
    names = tuple(declared.require("symmetry", group).name for group in groups)
    operator = tc.operator(expressions.expression(written, context))
    circuit = context.circuit_of(operator)
    for register in declared.registers_of(circuit):
        if None in (dim.size for dim in register.dims):
            title = f"'twirl' cannot act on '{register.name}', which varies in size"
            help = "write the average out, as in mean(Z(q[v]) for v in g.nodes)"
            raise EqcError(title, syntax.span, help=help)
    for node in reachable(declared.resolved["define"], operator):
        match node:
            case ex.NamedOperator():
                context.refuse(node, "a twirled wire", "input")
            case ex.Reduce("prod", condition=ex.Expr() as choice, type=ex.OPERATOR):
                context.refuse(choice, "the factors of a twirled product", "input", "weight", "measurement")
    return ex.Projection(operator, names, None, circuit=circuit, type=ex.OPERATOR, span=syntax.span)


_SPECIAL_FORMS: dict[str, Callable[[Syntax, Context], ex.Expr]] = {
    "len": _size,
    "onehot": _onehot,
    "atomic_number": _of_element,
    "covalent_radius": _of_element,
    "expval": _measure,
    "probability": _measure,
    "measure": _outcome,
    "twirl": _twirl,
    **dict.fromkeys(LADDERS, _ladder),
}
