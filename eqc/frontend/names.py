"""Names: the spec's declarations, resolved on first use, and the variables around an expression."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError, Span, did_you_mean
from eqc.frontend.syntax import Syntax
from eqc.frontend.tree import Tree
from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.ir import expressions as ex
from eqc.ir.dependencies import INPUTS, DependencyAnalysis, Origin
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Circuit, Program, Register
from eqc.ir.sets import Set, SetArgument
from eqc.portable.arrays import Array

VALUES = ("constant", "set", "input", "register", "param", "define", "function", "circuit")
"""The kinds of declaration that share one namespace. Symmetries, blocks and outputs each have their own."""

Cause = Literal["input", "measurement", "readout", "weight", "wire", "variable"]
"""What a rule of the language may forbid a value to depend on."""
_CAUSES: dict[Cause, tuple[str, frozenset[Origin]]] = {
    "input": ("an input", INPUTS | {"output"}),
    "measurement": ("a measurement", frozenset({"measurement"})),
    "readout": ("a measurement", frozenset({"readout"})),
    "weight": ("a weight", frozenset({"weight"})),
    "wire": ("a wire", frozenset({"wire"})),
    "variable": ("a loop variable or an argument", frozenset()),
}


@dataclass(frozen=True)
class Declaration:
    kind: str
    name: str
    header: Syntax
    value: Tree
    indices: tuple[Syntax, ...] = ()
    parameters: tuple[str, ...] = ()
    circuit: str = ex.MAIN
    """The circuit that a register belongs to."""

    @property
    def span(self) -> Span:
        return self.header.span


class Declarations:
    """Sections may refer to each other in any order, so each entry is resolved when first needed."""

    def __init__(
        self,
        resolvers: Mapping[str, Callable[[Declaration, "Context"], Any]],
        call_circuit: Callable[[Declaration, Syntax, "Context"], ex.Expr],
    ) -> None:
        self.call_circuit = call_circuit
        """Resolves a call of a circuit. It is passed in because an import would be circular."""
        self._resolvers = resolvers
        self._declared: dict[tuple[str, str], Declaration] = {}
        self._pending: list[Declaration] = []
        self._size = 0
        self.resolved: dict[str, dict[str, Any]] = {kind: {} for kind in resolvers}
        self.labels: set[str] = set()
        self.named_outputs: dict[tuple[str, str], set[str]] = {}
        """By kind and name, the outputs that a declaration names, itself or through others."""
        self.dependencies = DependencyAnalysis(self.resolved["define"])

    def add(self, declaration: Declaration) -> None:
        name, span = declaration.name, declaration.span
        if name.startswith("_"):
            raise EqcError("names that start with '_' are reserved", span)
        if first := self.find(name, declaration.kind):
            is_shared = first.kind == declaration.kind and first.circuit != declaration.circuit
            help = "give each circuit's qubits a name of their own, so that a claim can name them" * is_shared
            raise EqcError(f"'{name}' is declared twice", span, f"first on line {first.span.line}", help)
        self._declared[_namespace(declaration.kind), name] = declaration

    def find(self, name: str, kind: str = "define") -> Declaration | None:
        """The declaration of that name in the namespace that `kind` belongs to."""
        return self._declared.get((_namespace(kind), name))

    def of_kind(self, *kinds: str) -> list[Declaration]:
        return [declaration for declaration in self._declared.values() if declaration.kind in kinds]

    def names(self, *kinds: str) -> list[str]:
        return [declaration.name for declaration in self.of_kind(*kinds)]

    def require(self, kind: str, name: Syntax) -> Declaration:
        text = name.text or name.head
        declaration = self.find(text, kind)
        if declaration is None or declaration.kind != kind:
            help = did_you_mean(text, self.names(kind))
            raise EqcError(f"unknown {kind} '{name.span.text}'", name.span, help=help)
        return declaration

    def resolve(self, declaration: Declaration) -> Any:
        done = self.resolved[declaration.kind]
        if declaration.name not in done:
            if any(declaration is pending for pending in self._pending):
                names = [pending.name for pending in self._pending]
                cycle = " -> ".join([*names[names.index(declaration.name) :], declaration.name])
                help = "give each layer a name of its own, and share the step as a function"
                help = help if declaration.kind == "define" and declaration.indices else ""
                raise EqcError(f"'{declaration.name}' depends on itself", declaration.span, cycle, help)
            self._pending.append(declaration)
            self.named_outputs[declaration.kind, declaration.name] = set()
            done[declaration.name] = self._resolvers[declaration.kind](declaration, Context(self))
            self._pending.pop()
        if self._pending:
            named = self.named_outputs[self._pending[-1].kind, self._pending[-1].name]
            named |= self.named_outputs.get((declaration.kind, declaration.name), set())
            named |= {declaration.name} if declaration.kind == "output" else set()
        return done[declaration.name]

    def all(self, kind: str) -> dict[str, Any]:
        return {declaration.name: self.resolve(declaration) for declaration in self.of_kind(kind)}

    def registers_of(self, circuit: str) -> tuple[Register, ...]:
        return tuple(self.resolve(each) for each in self.of_kind("register") if each.circuit == circuit)

    def charge(self, nodes: int, span: Span) -> None:
        """Count nodes against the limit, since inlined calls can make a short spec huge."""
        self._size += nodes
        if self._size > limits.TREE_NODES:
            raise EqcError(f"the spec expands to more than {limits.TREE_NODES:,} expression nodes", span)

    def static_scope(self) -> Scope:
        """Enough to evaluate what depends on constants, defines and the registers resolved so far."""
        done = self.resolved
        called: dict[str, tuple[Register, ...]] = {}
        for each in self.of_kind("register"):
            if each.name in done["register"]:
                called[each.circuit] = (*called.get(each.circuit, ()), done["register"][each.name])
        circuits = {ex.MAIN: Circuit(ex.MAIN, called.pop(ex.MAIN, ()))}
        program = Program("", circuits, constants=done["constant"], defines=done["define"], called=called)
        return Scope(program, {}, {})


def _namespace(kind: str) -> str:
    return "value" if kind in VALUES else "block" if kind == "encoding" else kind


@dataclass(frozen=True)
class Context:
    """What the text at one place can see."""

    declared: Declarations
    locals: Mapping[str, ex.Expr | Set] = field(default_factory=dict)
    variables: Mapping[str, frozenset[Origin]] = field(default_factory=dict)
    """Each variable in scope, by its name in the IR, with the `origins` of its value."""
    given_sets: Mapping[str, Set] = field(default_factory=dict)
    """The set behind each SetArgument."""
    callers: tuple[str, ...] = ()
    in_state: bool = False
    may_measure: bool = False
    """Whether this is a statement's condition, where `measure` may stand."""
    circuit: str = ex.MAIN
    """The circuit that gates act on and measurements read."""

    def variable(self, name: str, kind: ex.Type, origins: frozenset[Origin]) -> tuple["Context", ex.Name]:
        """Bring in a variable, under a name in the IR that shadows nothing."""
        unique = self.fresh(name)
        variable = ex.Name(unique, "variable", type=kind)
        variables = {**self.variables, unique: origins}
        return replace(self, locals={**self.locals, name: variable}, variables=variables), variable

    def fresh(self, name: str) -> str:
        stem = name.strip("<>")
        options = (stem if k == 1 else f"{stem}_{k}" for k in count(1))
        return next(new for new in options if new not in self.variables and not self.declared.find(new))

    def calling(self, name: str, span: Span) -> "Context":
        if name in self.callers:
            raise EqcError(f"'{name}' calls itself", span, " -> ".join([*self.callers, name]))
        return replace(self, locals={}, callers=(*self.callers, name))

    def actual(self, items: Set) -> Set:
        """The set that a block was given, if this is its argument."""
        return self.given_sets[items.parameter] if isinstance(items, SetArgument) else items

    def origins(self, *nodes: Node) -> frozenset[Origin]:
        """What the values depend on, also through the variables in them."""
        found = self.declared.dependencies(*nodes)
        return found.origins.union(*(self.variables.get(name, ()) for name in found.variables))

    def depends_on(self, node: Node, *causes: Cause) -> bool:
        """Whether a value depends on any of the causes."""
        if "variable" in causes and not self.declared.dependencies(node).variables.isdisjoint(self.variables):
            return True
        origins = self.origins(node)
        return any(origins & _CAUSES[cause][1] for cause in causes)

    def refuse(self, node: Node, what: str, *causes: Cause) -> None:
        """Insist that a value depends on none of the causes."""
        for cause, (words, _) in _CAUSES.items():
            if cause in causes and self.depends_on(node, cause):
                raise EqcError(f"{what} cannot depend on {words}", node.span)

    def circuits_of(self, *nodes: Node) -> set[str]:
        """The circuits whose qubits the nodes use."""
        names = self.declared.dependencies(*nodes).registers
        return {register.circuit for name in names if (register := self.declared.find(name))}

    def circuit_of(self, node: Node) -> str:
        """The one circuit whose qubits an operator or a statement of a claim uses."""
        first, *others = sorted(self.circuits_of(node)) or [self.circuit]
        if others:
            raise EqcError("this uses the qubits of more than one circuit", node.span)
        return first

    def require_own_wires(self, *nodes: Node) -> None:
        """Insist that the nodes use the qubits of no other circuit."""
        if not self.circuits_of(*nodes) - {self.circuit}:
            return
        for node in walk(*nodes):
            if isinstance(node, ex.Name) and (others := self.circuits_of(node) - {self.circuit}):
                other = min(others)
                owner = "the main circuit" if other == ex.MAIN else f"the circuit '{other}'"
                help = f"use them in its own statements and its 'value', and call {other}(...) for that"
                if other == ex.MAIN:
                    help = f"measure them outside '{self.circuit}', and pass the result as an argument"
                raise EqcError(f"these are qubits of {owner}", node.span, help=help)

    def is_fixed(self, expr: ex.Expr) -> bool:
        """Whether a value is known at compile time."""
        return not self.depends_on(expr, *_CAUSES)

    def fixed(self, expr: ex.Expr, what: str) -> Array:
        """The value of an expression that must be known at compile time."""
        self.refuse(expr, what, *_CAUSES)
        if expr.type.kind == "operator":
            raise EqcError(f"{what} must be a number, not an operator", expr.span)
        value = evaluate(expr, self.declared.static_scope()).data
        if not np.isfinite(value).all():
            raise EqcError(f"{what} is not a finite number", expr.span)
        return value

    def whole(self, expr: ex.Expr, what: str) -> int:
        value = self.fixed(expr, what)
        if value.shape or value % 1 or abs(value) >= 2**53:
            raise EqcError(f"{what} must be a whole number", expr.span, f"this is {value}")
        return int(value)
