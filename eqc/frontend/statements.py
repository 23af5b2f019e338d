"""Resolving statements: gates, evolutions, loops, conditions, EDUs and calls of blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import NamedTuple

from eqc.diagnostics import EqcError, Span, did_you_mean
from eqc.frontend import control, index_sets
from eqc.frontend import typecheck as tc
from eqc.frontend.calls import require_count
from eqc.frontend.expressions import argument, expression
from eqc.frontend.names import Context, Declaration
from eqc.frontend.syntax import Syntax, parse
from eqc.frontend.tree import Tree, is_null, statement_entries
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.dependencies import Origin
from eqc.ir.gates import GATES, Gate
from eqc.ir.nodes import rewrite
from eqc.ir.sets import Set, SetArgument

_NODES_PER_STATEMENT = 4
_OTHER_NAMES = {"cnot": "cx", "hadamard": "h", "u3": "rot"} | {f"ising{p}{p}": f"r{p}{p}" for p in "xyz"}
"""What SDKs call some gates, for the help line."""
_SPELT_OTHERWISE = {
    "measure": "'measure' stands in a condition, as in 'x q[1] if measure(q[0])'",
    **dict.fromkeys(("adjoint", "dagger", "inv"), "write 'inverse:' with the statements under it"),
    **dict.fromkeys(("ccx", "toffoli", "cswap", "ctrl"), "put the gate under 'control q[0], q[1]:'"),
}


class ParsedLine(NamedTuple):
    """A parsed statement, and the body that stands under it."""

    syntax: Syntax
    body: Tree | None


def lines(tree: Tree | None) -> Iterator[ParsedLine]:
    for header, under in statement_entries(tree):
        yield ParsedLine(parse(header, "statement"), None if is_null(under) else under)


def body(tree: Tree | None, context: Context, implied: Sequence[ex.Expr] = ()) -> st.Body:
    """`implied` are the wires of gates written without any, as in the short form of an EDU."""
    found: list[st.Statement] = []
    for line in lines(tree):
        syntax = line.syntax
        context.declared.charge(_NODES_PER_STATEMENT, syntax.span)
        if (syntax.kind == "simple" and not _is_modifier(line, context)) != (line.body is None):
            if line.body:
                raise EqcError("this takes no body", syntax.span, help="remove the ':'")
            help = "end the line in ':' (or open a brace) and put statements under it"
            raise EqcError("this needs a body", syntax.span, help=help)
        if syntax.kind != "otherwise":
            found.append(statement(line, context, implied))
        else:
            otherwise = partial(body, line.body, context, implied)
            found.append(control.with_else(found.pop() if found else None, otherwise, syntax.span))
    return tuple(found)


def _is_modifier(line: ParsedLine, context: Context) -> bool:
    """Without a body, `inverse` and `control` may be the names of a spec's own blocks or gates."""
    name = line.syntax[0].text
    is_own = any(context.declared.find(name, kind) for kind in ("block", "gate"))
    return name in control.MODIFIERS and (line.body is not None or not is_own)


def statement(line: ParsedLine, context: Context, implied: Sequence[ex.Expr] = ()) -> st.Statement:
    syntax = line.syntax
    match syntax.kind:
        case "loop":
            return _under(syntax[0], syntax, context, lambda inner: body(line.body, inner, implied))
        case "condition":
            return _under(syntax, syntax, context, lambda inner: body(line.body, inner, implied))
        case "edu":
            return _under(syntax.parts[2], syntax, context, lambda inner: (_edu(line, inner),))
        case "breaks":
            return _breaks(syntax, body(line.body, context, implied), context)

    def inside(inner: Context) -> st.Body:
        if line.body is None:
            return (_simple(syntax, inner, implied),)
        return (control.modified(syntax, body(line.body, inner, implied), inner),)

    return _under(syntax.parts[3], syntax, context, inside)


def _under(
    clause: Syntax | None, whole: Syntax, context: Context, inside: Callable[[Context], st.Body]
) -> st.Statement:
    """A body wrapped in the loops and conditions of a clause."""
    if clause is None:
        return inside(context)[0]
    testing = replace(context, may_measure=True)
    if clause.kind != "clauses":
        condition = _before_measuring(tc.truth(expression(clause[0], testing)), context)
        return control.conditional(condition, inside(context), whole.span, context)
    clauses = index_sets.clauses(clause, testing)
    control.refuse_outcomes(*clauses.binders, *clauses.keys)
    if clauses.keys and len(clauses.binders) > 1:
        help = "nest the loops, and order each"
        raise EqcError("'ordered by' sorts one loop", clauses.keys[0].span, help=help)
    for part in filter(None, (*clauses.keys, clauses.condition)):
        _before_measuring(part, context)
    inner = replace(clauses.context, may_measure=False)
    wrapped = inside(inner)
    if clauses.condition:
        wrapped = (control.conditional(clauses.condition, wrapped, whole.span, inner),)
    if clauses.keys:
        control.refuse_measurement(wrapped, "in a loop with 'ordered by'")
    for binder in reversed(clauses.binders):
        wrapped = (st.For(binder, clauses.keys, wrapped, span=whole.span),)
    return wrapped[0]


def _before_measuring(expr: ex.Expr, context: Context) -> ex.Expr:
    context.refuse(expr, "a statement", "readout")
    return expr


def _simple(syntax: Syntax, context: Context, implied: Sequence[ex.Expr]) -> st.Statement:
    name, span, gates = syntax[0], syntax.span, GATES | context.declared.all("gate")
    given = syntax[1].parts if syntax.parts[1] else ()
    wires = [expression(wire, context) for wire in syntax[2].parts] if syntax.parts[2] else []
    block = context.declared.find(name.text, "block")
    is_block = block is not None and not (wires and name.text in (*gates, "prepare"))
    if name.text == "evolve" and not is_block:
        return _evolve(syntax, given, context)
    for part in given:
        if part.kind == "option":
            raise EqcError(f"'{name.text}' takes no named arguments", part.span)
    if block and is_block:
        if wires:
            help = f"write {name.text}(...)"
            raise EqcError("a block takes its wires as arguments", syntax[2].span, help=help)
        return _call_block(block, syntax, given, context)
    if name.text not in gates and name.text != "prepare":
        known = [*gates, "evolve", "prepare", "edu", *context.declared.names("block", "encoding")]
        help = _SPELT_OTHERWISE.get(name.text.lower()) or did_you_mean(
            _OTHER_NAMES.get(name.text.lower(), name.text), known
        )
        if name.text in context.declared.names("circuit"):
            help = f"'{name.text}' is a circuit, so its call is a value, as in rx({name.text}(...)) q[0]"
        raise EqcError(f"unknown gate or block '{name.text}'", name.span, help=help)
    values = [_before_measuring(expression(part, context), context) for part in given]
    if not context.in_state and (name.text == "prepare" or gates[name.text].prepares):
        raise EqcError(f"'{name.text}' prepares a state, so it belongs in 'state'", span)
    if name.text == "prepare":
        return _prepare(syntax, values, wires)
    gate = gates[name.text]
    if not wires and implied and gate.wires == 1 < len(implied):
        raise EqcError("which end is this gate on?", span, help="name the ends, as in 'diagonal(a, b):'")
    wires = wires or list(implied)
    require_count(name, len(wires), gate.wires, "wire")
    return st.Apply(gate, _angles(gate, name, values), tuple(map(tc.wire, wires)), span=span)


def _angles(gate: Gate, name: Syntax, values: Sequence[ex.Expr]) -> tuple[ex.Expr, ...]:
    require_count(name, len(values), len(gate.parameters))
    angles = []
    for parameter, value in zip(gate.parameters, values, strict=True):
        if parameter in gate.vectors and tc.sizes(value.type) != (3,):
            raise tc.mismatch(value, "a vector of 3 numbers")
        angles.append(tc.numeric(value) if parameter in gate.vectors else tc.scalar(value))
    return tuple(angles)


def _evolve(syntax: Syntax, given: Sequence[Syntax], context: Context) -> st.Statement:
    plain = [part for part in given if part.kind != "option"]
    require_count(syntax[0], len(plain), 1, "operator")
    if syntax.parts[2]:
        raise EqcError("'evolve' takes its wires from its operator", syntax[2].span)
    options = {}
    for name, value in (part.parts for part in given if part.kind == "option"):
        if name.text not in ("steps", "order") or name.text in options:
            help = "it takes steps=N and order=1 or 2"
            raise EqcError(f"unexpected option '{name.text}'", name.span, help=help)
        options[name.text] = context.whole(expression(value, context), f"'{name.text}'")
    if options and (options.get("steps", 0) < 1 or options.get("order", 1) not in (1, 2)):
        raise EqcError("a product formula needs steps of 1 or more, and an order of 1 or 2", syntax[1].span)
    operator = _before_measuring(tc.operator(expression(plain[0], context)), context)
    return st.Evolve(operator, options.get("steps"), options.get("order", 1), span=syntax.span)


def _prepare(syntax: Syntax, values: Sequence[ex.Expr], wires: Sequence[ex.Expr]) -> st.Statement:
    require_count(syntax[0], len(values), 1)
    amplitudes = tc.numeric(values[0], imaginary=True)
    counts = [tc.sizes(tc.wire(wire, several=True).type) for wire in wires]
    if not wires or any(None in shape for shape in counts):
        raise EqcError("'prepare' needs a fixed number of wires, as in prepare(psi) q", syntax.span)
    qubits = sum(prod(size or 0 for size in shape) for shape in counts)
    if not qubits or prod(size or 0 for size in tc.sizes(amplitudes.type)) != 2**qubits:
        raise tc.mismatch(amplitudes, f"2 ** {qubits} amplitudes for {qubits} wires")
    return st.Prepare(amplitudes, tuple(wires), span=syntax.span)


def _call_block(
    block: Declaration, syntax: Syntax, given: Sequence[Syntax], context: Context
) -> st.Statement:
    require_count(syntax[0], len(given), len(block.parameters))
    arguments = tuple(argument(part, context) for part in given)
    inside, names = with_parameters(block, arguments, syntax.span, context)
    for value in arguments:
        context.refuse(value, "a statement", "readout")
    is_encoding = block.kind == "encoding"
    resolved = st.Block(block.name, names, body(block.value, inside), is_encoding, span=block.span)
    return st.CallBlock(resolved, arguments, span=syntax.span)


def with_parameters(
    callee: Declaration, arguments: Sequence[ex.Expr | Set], span: Span, context: Context
) -> tuple[Context, tuple[str, ...]]:
    """The context inside a block or a circuit, and the variables that hold its arguments."""
    inside, names = replace(context.calling(callee.name, span), variables={}, given_sets={}), []
    for parameter, value in zip(callee.parameters, arguments, strict=True):
        kind = ex.INT if isinstance(value, Set) else value.type
        inside, variable = inside.variable(parameter, kind, context.origins(value))
        names.append(variable.name)
        if isinstance(value, Set):
            inside = replace(
                inside,
                locals={**inside.locals, parameter: SetArgument(variable.name, value.arity)},
                given_sets={**inside.given_sets, variable.name: _without_arguments(value, context)},
            )
    return inside, tuple(names)


def _without_arguments(given: Set, context: Context) -> Set:
    return rewrite(given, lambda node: context.actual(node) if isinstance(node, Set) else node)


def _edu(line: ParsedLine, context: Context) -> st.Statement:
    first, second = (expression(end, context) for end in line.syntax.parts[:2])
    if (first.type.kind, tc.sizes(first.type)) != (second.type.kind, tc.sizes(second.type)):
        raise tc.mismatch(second, f"{tc.describe(first.type)}, like the first end")
    kind = first.type if first.type == second.type else replace(first.type, member_of=None)
    parts: dict[str, tuple[tuple[str, ...], st.Body]] = {}
    for part in lines(line.body):
        name = part.syntax[0].text if part.syntax.kind == "simple" and part.body else ""
        if name not in ("basis", "diagonal") or name in parts or any(part.syntax.parts[2:]):
            help = did_you_mean(name, ("basis", "diagonal")) if name not in parts else ""
            raise EqcError("an EDU has one 'basis' and one 'diagonal'", part.syntax.span, help=help)
        ends = 1 if name == "basis" else 2
        parts[name] = _edu_part(part, ends, kind, context.origins(first, second), context)
    if "diagonal" not in parts:
        raise EqcError("this EDU has no 'diagonal'", line.syntax.span)
    (end,), basis = parts.get("basis", ((context.fresh("a"),), ()))
    (a, b), diagonal = parts["diagonal"]
    return st.Edu((first, second), end, basis, (a, b), diagonal, span=line.syntax.span)


def _edu_part(
    part: ParsedLine, count: int, kind: ex.Type, origins: frozenset[Origin], context: Context
) -> tuple[tuple[str, ...], st.Body]:
    written = part.syntax[1].parts if part.syntax.parts[1] else ()
    names = [name.head if name.kind == "name" else "" for name in written] or ["<a>", "<b>"][:count]
    if len(names) != count or len(set(names) - {""}) != count:
        raise EqcError("expected 'basis(a)' or 'diagonal(a, b)'", part.syntax.span)
    ends = []
    for name in names:
        context, end = context.variable(name, kind, origins)
        ends.append(replace(end, span=part.syntax.span))
    inside = replace(context, in_state=False)
    statements = body(part.body, inside, () if written else ends)
    control.refuse_measurement(statements, "in an EDU")
    return tuple(end.name for end in ends), statements


def _breaks(syntax: Syntax, inside: st.Body, context: Context) -> st.Statement:
    names = tuple(context.declared.require("symmetry", name).name for name in syntax[0].parts)
    bound = syntax.parts[1] and float(context.fixed(tc.scalar(expression(syntax[1], context)), "a bound"))
    return st.Breaks(names, bound, inside, span=syntax.span)
