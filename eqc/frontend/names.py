"""Names: the spec's declarations, resolved on first use, and the variables around an expression."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError, Span, did_you_mean
from eqc.frontend.syntax import Syntax
from eqc.frontend.tree import Tree
from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.ir import expressions as ex
from eqc.ir.gates import GATES
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Circuit, Program, reachable
from eqc.ir.sets import GraphSet, Set, SetArgument
from eqc.portable.arrays import Array

VALUES = ("constant", "set", "input", "register", "param", "define", "function")
"""The kinds of declaration that share one namespace. Symmetries, blocks and outputs each have their own."""


@dataclass(frozen=True)
class Declaration:
    kind: str
    name: str
    header: Syntax
    value: Tree
    indices: tuple[Syntax, ...] = ()
    parameters: tuple[str, ...] = ()


class Declarations:
    """Sections may refer to each other in any order, so each entry is resolved when first needed."""

    def __init__(self, resolvers: Mapping[str, Callable[[Declaration, "Context"], Any]]) -> None:
        self.gates = dict(GATES)
        """The gates that this spec may apply, by name."""
        self._resolvers = resolvers
        self._declared: dict[tuple[str, str], Declaration] = {}
        self._pending: list[Declaration] = []
        self._size = 0
        self.resolved: dict[str, dict[str, Any]] = {kind: {} for kind in resolvers}
        self.labels: set[str] = set()

    def add(self, declaration: Declaration) -> None:
        name, span = declaration.name, declaration.header.span
        if name.startswith("_"):
            raise EqcError("names that start with '_' are reserved", span)
        if first := self.find(name, declaration.kind):
            raise EqcError(f"'{name}' is declared twice", span, f"first on line {first.header.span.line}")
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
            raise EqcError(
                f"unknown {kind} '{name.span.text}'", name.span, help=did_you_mean(text, self.names(kind))
            )
        return declaration

    def resolve(self, declaration: Declaration) -> Any:
        done = self.resolved[declaration.kind]
        if declaration.name not in done:
            if any(declaration is pending for pending in self._pending):
                names = [pending.name for pending in self._pending]
                cycle = " -> ".join([*names[names.index(declaration.name) :], declaration.name])
                help = "give each layer a name of its own, and share the step as a function"
                help = help if declaration.kind == "define" and declaration.indices else ""
                raise EqcError(
                    f"'{declaration.name}' depends on itself", declaration.header.span, cycle, help
                )
            self._pending.append(declaration)
            done[declaration.name] = self._resolvers[declaration.kind](declaration, Context(self))
            self._pending.pop()
        return done[declaration.name]

    def all(self, kind: str) -> dict[str, Any]:
        return {declaration.name: self.resolve(declaration) for declaration in self.of_kind(kind)}

    def charge(self, nodes: int, span: Span) -> None:
        self._size += nodes
        if self._size > limits.TREE_NODES:
            raise EqcError(f"the spec expands to more than {limits.TREE_NODES:,} expression nodes", span)

    def static_scope(self) -> Scope:
        """Enough to evaluate what depends on constants, defines and the registers resolved so far."""
        done = self.resolved
        registers = {
            name: done["register"][name] for name in self.names("register") if name in done["register"]
        }
        return Scope(
            Program(
                "",
                done["constant"],
                {},
                {},
                {},
                {},
                done["define"],
                {ex.MAIN: Circuit(ex.MAIN, (*registers.values(),))},
                {},
            ),
            {},
            {},
        )


def _namespace(kind: str) -> str:
    return "value" if kind in VALUES else "block" if kind == "encoding" else kind


@dataclass(frozen=True)
class Context:
    """What the text at one place can see."""

    declared: Declarations
    locals: Mapping[str, ex.Expr | Set] = field(default_factory=dict)
    origins: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Each variable in scope, by its name in the IR, with the `sources` of its value."""
    given_sets: Mapping[str, Set] = field(default_factory=dict)
    """The set behind each SetArgument."""
    callers: tuple[str, ...] = ()
    in_state: bool = False

    def variable(self, name: str, kind: ex.Type, sources: Iterable[str]) -> tuple["Context", ex.Name]:
        """Bring in a variable, under a name in the IR that shadows nothing."""
        unique = self.fresh(name)
        variable = ex.Name(unique, "variable", type=kind)
        origins = {**self.origins, unique: frozenset(sources)}
        return replace(self, locals={**self.locals, name: variable}, origins=origins), variable

    def fresh(self, name: str) -> str:
        stem = name.strip("<>")
        options = (stem if k == 1 else f"{stem}_{k}" for k in count(1))
        return next(new for new in options if new not in self.origins and not self.declared.find(new))

    def calling(self, name: str, span: Span) -> "Context":
        if name in self.callers:
            raise EqcError(f"'{name}' calls itself", span, " -> ".join([*self.callers, name]))
        return replace(self, locals={}, callers=(*self.callers, name))

    def actual(self, items: Set) -> Set:
        return self.given_sets[items.parameter] if isinstance(items, SetArgument) else items

    def sources(self, *nodes: Node) -> frozenset[str]:
        """Which of "input", "param", "measurement", "variable" and "register" a value depends on."""
        bound = {name for node in walk(*nodes) if isinstance(node, ex.Binder) for name in node.names}
        return frozenset(
            source
            for node in reachable(self.declared.resolved["define"], *nodes)
            for source in self._sources(node, bound)
        )

    def _sources(self, node: Node, bound: set[str]) -> Iterator[str]:
        match node:
            case ex.Name(name, "variable") | SetArgument(name) if name in self.origins and name not in bound:
                yield from ("variable", *self.origins[name])
            case ex.Name(role="input" | "param" | "register" as role):
                yield role
            case GraphSet() | ex.Name(role="output"):
                yield "input"
            case ex.Measure():
                yield "measurement"

    def refuse(self, expr: Node, what: str, *sources: str) -> None:
        """Insist that a value depends on none of the sources."""
        words = {"input": "an input", "param": "a weight", "measurement": "a measurement"}
        words |= {"variable": "a loop variable or an argument", "register": "a wire"}
        for source in sorted(self.sources(expr) & set(sources)):
            raise EqcError(f"{what} cannot depend on {words[source]}", expr.span)

    def fixed(self, expr: ex.Expr, what: str) -> Array:
        """The value of an expression that must be known at compile time."""
        self.refuse(expr, what, "input", "param", "measurement", "variable", "register")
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
