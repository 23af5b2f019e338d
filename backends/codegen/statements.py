"""Statements as Python: blocks become functions, and loops stay loops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from eqc.backends.codegen.expressions import elements, iterable, listed, loop_target, python
from eqc.backends.codegen.scope import PrintScope, Variable
from eqc.backends.codegen.syntax import Lines, function, indented, quoted, tuple_of
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir import statements as st
from eqc.ir.gates import GATES, Gate
from eqc.ir.nodes import Node, children


@dataclass
class StatementPrinter:
    """Writes statements, and collects a function for each distinct text of a block that they call."""

    functions: dict[tuple[str, ...], tuple[str, Lines]] = field(default_factory=dict)

    def body(self, statements: st.Body, scope: PrintScope, keys: Sequence[ex.Expr] = ()) -> Lines:
        """The lines of these statements. `keys` are the sort keys of the enclosing loops."""
        return [line for statement in statements for line in self._statement(statement, scope, keys)]

    def _suite(self, header: str, body: st.Body, scope: PrintScope, keys: Sequence[ex.Expr]) -> Lines:
        return [f"{header}:", *indented(self.body(body, scope, keys) or ["pass"])]

    def _statement(self, statement: st.Statement, scope: PrintScope, keys: Sequence[ex.Expr]) -> Lines:
        match statement:
            case st.Apply(gate, arguments, wires):
                return [f"qc.{method_name(gate)}({listed(arguments + wires, scope)})"]
            case st.Evolve(operator, None):
                return [f"evolve(qc, {python(operator, scope)})"]
            case st.Evolve(operator, steps, order):
                return [f"product_formula(qc, {python(operator, scope)}, steps={steps}, order={order})"]
            case st.Prepare(amplitudes, wires):
                return [f"prepare(qc, {listed((amplitudes, *wires), scope)})"]
            case st.Edu():
                return self._edu(statement, scope, keys)
            case st.For(binder, own_keys, body):
                header = f"for {loop_target(binder, scope)} in {_ordered(statement, scope)}"
                return self._suite(header, body, scope.entering(binder), (*keys, *own_keys))
            case st.If():
                return self._condition(statement, scope, keys)
            case st.Inverse(body):
                return self._suite("with inverse(qc)", body, scope, keys)
            case st.Control():
                return self._control(statement, scope, keys)
            case st.CallBlock():
                return [self._call(statement, scope)]
            case st.Breaks(symmetries, _, body):
                inside = self.body(body, scope, keys)
                return [f"# This breaks {' and '.join(symmetries)} on purpose.", *inside] if inside else []
        raise TypeError(f"cannot print {statement!r}")

    def _condition(self, statement: st.If, scope: PrintScope, keys: Sequence[ex.Expr]) -> Lines:
        condition, inner = python(statement.condition, scope), scope.under(statement.condition)
        if scope.is_traced(statement.condition):
            # Under jax.jit the condition is not known, so both branches are recorded.
            lines = self._suite(f"for _ in when(qc, {condition})", statement.body, inner, keys)
            header = f"for _ in when(qc, xp.logical_not({condition}))"
        else:
            lines, header = self._suite(f"if {condition}", statement.body, inner, keys), "else"
        return lines + (self._suite(header, statement.otherwise, inner, keys) if statement.otherwise else [])

    def _control(self, statement: st.Control, scope: PrintScope, keys: Sequence[ex.Expr]) -> Lines:
        opening = (
            f"with {'measured' if statement.measured else 'control'}(qc, [{listed(statement.wires, scope)}]"
        )
        states = f"[{', '.join(map(quoted, statement.states))}]"
        lines = self._suite(f"{opening}, {states})", statement.body, scope, keys)
        if statement.otherwise:
            lines += self._suite(f"{opening}, all_but({states}))", statement.otherwise, scope, keys)
        return lines

    def _edu(self, edu: st.Edu, scope: PrintScope, keys: Sequence[ex.Expr]) -> Lines:
        is_item = all(scope.form(end) == "item" for end in edu.ends)
        end = Variable(
            scope.origins(edu.ends[0]) | scope.origins(edu.ends[1]),
            "item" if is_item else "value",
            max(map(scope.magnitude, edu.ends)),
        )
        lines = []
        parts = ("basis", (edu.basis_name,), edu.basis), ("diagonal", edu.diagonal_names, edu.diagonal)
        for part, names, body in parts:
            header = f"def {part}({', '.join(scope.mention(name, 'variable') for name in names)})"
            lines += ["", *self._suite(header, body, scope.binding(dict.fromkeys(names, end)), keys)]
        shared = list(dict.fromkeys(text for s in edu.basis for text in _deciding_values(s, scope, keys)))
        depends = f", basis_depends_on={tuple_of(shared)}" if shared else ""
        return [*lines, "", f"edu(qc, ({listed(edu.ends, scope)}), basis, diagonal{depends})"]

    def _call(self, call: st.CallBlock, scope: PrintScope) -> str:
        block = call.block
        inner = inside_call(block.parameters, call.arguments, scope)
        body = self.body(block.body, inner)
        scope.used.update({name: role for name, role in inner.used.items() if role != "variable"})
        context = ["qc", *shared_arguments(inner)]
        own = [scope.mention(name, "variable") for name in block.parameters]
        name = self.function(block.name, context + own, body, scope)
        return f"{name}({', '.join(context + written_arguments(call.arguments, scope))})"

    def function(self, stem: str, parameters: Lines, body: Lines, scope: PrintScope) -> str:
        """The name of the function with this text, which is added if it is new."""
        key = (stem, *parameters, *body)
        if key not in self.functions:
            taken = {name for name, _ in self.functions.values()}
            name = next(name for k in count(1) if (name := scope.names.block(stem, k)) not in taken)
            self.functions[key] = name, function(f"{name}({', '.join(parameters)})", body)
        return self.functions[key][0]


def inside_call(
    parameters: Sequence[str], arguments: Sequence[ex.Expr | sets.Set], scope: PrintScope
) -> PrintScope:
    """The scope in a block or a called circuit."""
    given = zip(parameters, arguments, strict=True)
    variables = {name: Variable(scope.origins(a), magnitude=scope.magnitude(a)) for name, a in given}
    return replace(scope, variables=variables, used={}, fixed=None)


def written_arguments(arguments: Sequence[ex.Expr | sets.Set], scope: PrintScope) -> Lines:
    return [elements(a, scope) if isinstance(a, sets.Set) else python(a, scope) for a in arguments]


def method_name(gate: Gate) -> str:
    """The gate's name on the `Tape`. A spec's own gate gets a prefix, so that it hides no attribute."""
    return gate.name if gate.name in GATES else f"gate_{gate.name}"


def shared_arguments(scope: PrintScope) -> Lines:
    """The weights, inputs, registers and defines that a function has mentioned, in order of declaration."""
    program, roles = scope.program, ("input", "register", "define")
    declared = [*program.inputs, *program.owners, *program.defines]
    names = [scope.names.value(name) for name in declared if scope.used.get(name) in roles]
    return ["params", *names] if "param" in scope.used.values() else names


def _ordered(loop: st.For, scope: PrintScope) -> str:
    items, inner = iterable(loop.binder.set, scope), scope.entering(loop.binder)
    if not loop.keys:
        return items
    value = f"({listed(loop.keys, inner)})" if len(loop.keys) > 1 else python(loop.keys[0], inner)
    key = f"lambda {loop_target(loop.binder, scope)}: {value}"
    return f"sorted({items}, key={f'unpacking({key})' if len(loop.binder.names) > 1 else key})"


def _deciding_values(node: Node, scope: PrintScope, keys: Sequence[ex.Expr]) -> Iterator[str]:
    """The loop values that decide the node's gates, as coarse as can be: `e.bond`, not the edge `e`."""
    if isinstance(node, ex.Expr | sets.SetArgument):
        free = scope.free_variables(node)
        if not free & set(scope.variables):
            return
        if isinstance(node, sets.SetArgument) or (isinstance(node, ex.Name) and scope.form(node) == "tuple"):
            yield scope.mention(min(free), "variable")
            return
        is_settled = isinstance(node, ex.Name) or node in keys or _is_feature_of_variable(node)
        if is_settled and free <= set(scope.variables):
            yield python(node, scope)
            return
    # A block sees only its arguments.
    for child in node.arguments if isinstance(node, st.CallBlock) else children(node):
        yield from _deciding_values(child, scope, keys)


def _is_feature_of_variable(expr: ex.Expr) -> bool:
    return isinstance(expr, ex.Feature) and (
        isinstance(expr.item, ex.Name) or _is_feature_of_variable(expr.item)
    )
