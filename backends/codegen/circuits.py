"""Called circuits as Python: each becomes a function that hands its gates and its value to the runtime."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from eqc.backends.codegen.expressions import python, shape
from eqc.backends.codegen.scope import PrintScope
from eqc.backends.codegen.statements import StatementPrinter, inside_call, shared_arguments, written_arguments
from eqc.backends.codegen.syntax import Lines, dict_of, function, tuple_of
from eqc.ir.expressions import MAIN, CircuitCall

_KNOWN = "known"
"""The dict in which a function keeps the values of its calls."""


def with_defines(body: Callable[[PrintScope], Lines], scope: PrintScope, circuit: str = MAIN) -> Lines:
    """A function's body, after the defines that it mentions and those that they need.

    A called circuit computes only the defines that use its own qubits, and takes the rest as arguments.
    """
    own = replace(scope, used={})
    lines = body(own)
    for name, value in reversed(list(scope.program.defines.items())):
        owners = {scope.program.owners[register] for register in scope.program.dependencies(value).registers}
        if own.used.get(name) == "define" and owners <= {circuit} and (owners or circuit == MAIN):
            outside = replace(own, variables={}, fixed=frozenset())
            lines.insert(0, f"{scope.names.value(name)} = {python(value, outside)}")
            del own.used[name]
    if own.used.pop(f".{_KNOWN}", None):
        lines.insert(0, f"{_KNOWN} = {{}}")
    if circuit != MAIN:
        scope.used.update(
            {name: role for name, role in own.used.items() if role not in ("variable", "register")}
        )
    return lines


@dataclass
class CallPrinter:
    """Prints calls of circuits, and adds a Python function for each distinct text of a circuit."""

    statements: StatementPrinter
    _numbers: dict[CircuitCall, int] = field(default_factory=dict)

    def __call__(self, call: CircuitCall, scope: PrintScope) -> str:
        circuit = call.circuit
        inner = inside_call(circuit.parameters, call.arguments, scope)
        inner = replace(inner, fixed=frozenset(circuit.parameters))
        body = self._body(call, inner)
        scope.used.update(inner.used)
        shared = shared_arguments(inner)
        own = [scope.mention(name, "variable") for name in circuit.parameters]
        name = self.statements.function(circuit.name, ["call", *shared, *own], body, scope)
        given = [f"{scope.runner}.call", *shared, *written_arguments(call.arguments, scope)]
        return self._once(call, f"{name}({', '.join(given)})", scope)

    def _body(self, call: CircuitCall, inner: PrintScope) -> Lines:
        circuit = call.circuit
        wires = [inner.names.value(register.name) for register in circuit.registers]
        gates = with_defines(
            lambda own: self.statements.body(circuit.statements, own),
            replace(inner, runner="qc"),
            circuit.name,
        )
        value = with_defines(
            lambda own: [f"return {python(call.value, own)}"], replace(inner, runner="final"), circuit.name
        )
        registers = dict_of({register.name: shape(register.dims, inner) for register in circuit.registers})
        return [
            *function(f"gates({', '.join(['qc', *wires])})", gates),
            "",
            *function(f"value({', '.join(['final', *wires])})", value),
            "",
            f"return call({registers}, gates, value)",
        ]

    def _once(self, call: CircuitCall, text: str, scope: PrintScope) -> str:
        """The call's text, memoised if it is written several times or is invariant in an enclosing loop."""
        if scope.fixed is None:
            return text
        loops = scope.variables.keys() - scope.fixed
        varying = loops & scope.free_variables(call)
        if varying == loops and sum(node == call for node in scope.program.nodes()) == 1:
            return text
        scope.used[f".{_KNOWN}"] = "calls"
        number = self._numbers.setdefault(call, len(self._numbers))
        key = tuple_of([str(number), *(scope.mention(name, "variable") for name in sorted(varying))])
        return f"once({_KNOWN}, {key}, lambda: {text})"
