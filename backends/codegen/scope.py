"""What the printer knows at one place in a program."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Literal, Self

from eqc.backends.codegen.magnitudes import OVERFLOW, Magnitudes
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.functions import FUNCTIONS
from eqc.ir.nodes import Node, children, walk
from eqc.ir.program import Program

Source = Literal["param", "real input", "discrete input", "measurement"]
Sources = frozenset[Source]
Home = Literal["module", "function"]
Namer = Callable[[str, Home], str]
"""The Python name of one of the spec's names, given where it is bound."""

TRACEABLE: Sources = frozenset({"param", "real input", "measurement"})
_Leaves = tuple[Sources, frozenset[str]]


@dataclass(frozen=True)
class Variable:
    sources: Sources = frozenset()
    form: Literal["value", "tuple", "item"] = "value"
    """An item is a node or an edge that carries its features."""
    magnitude: float = inf


@dataclass(frozen=True)
class PrintScope:
    program: Program
    namer: Namer
    attribute: Callable[[str], str]
    """The attribute that holds a feature."""
    traced: bool = False
    """Whether weights and real inputs may be the tracers of an autodiff library."""
    variables: Mapping[str, Variable] = field(default_factory=dict)
    guarded: bool = False
    """Under a condition on data or weights, where the frontend's dry run may not have tried an index."""
    used: dict[str, str] = field(default_factory=dict)
    """The declared names that the current function has mentioned, each with its role."""
    leaves: dict[int, tuple[Node, _Leaves]] = field(default_factory=dict)
    define_magnitudes: dict[str, float] = field(default_factory=dict)

    def mention(self, name: str, role: str) -> str:
        self.used[name] = role
        return self.namer(name, "module" if role in ("constant", "set") else "function")

    def binding(self, variables: Mapping[str, Variable]) -> Self:
        return replace(self, variables={**self.variables, **variables})

    def entering(self, binder: ex.Binder) -> Self:
        items = binder.set.base if isinstance(binder.set, sets.Pairs) else binder.set
        is_item = isinstance(items, sets.GraphSet)
        variable = Variable(self.sources(binder.set), "item" if is_item else "value", self.magnitude(items))
        if len(binder.names) < binder.set.arity:
            variable = replace(variable, form="tuple")
        return self.binding(dict.fromkeys(binder.names, variable))

    def under(self, condition: ex.Expr) -> Self:
        return replace(self, guarded=True) if self.sources(condition) else self

    def form(self, expr: ex.Expr) -> str:
        if isinstance(expr, ex.Feature) and expr.name in ("source", "target"):
            return "item"
        is_variable = isinstance(expr, ex.Name) and expr.role == "variable"
        return self.variables[expr.name].form if is_variable and isinstance(expr, ex.Name) else "value"

    def sources(self, node: Node) -> Sources:
        direct, names = self._leaves(node)
        return direct.union(*(self.variables[name].sources for name in names if name in self.variables))

    def magnitude(self, node: ex.Expr | sets.Set) -> float:
        """A bound on a whole number or on a set's elements, or NaN for a real."""
        variables = {name: variable.magnitude for name, variable in self.variables.items()}
        bounds = Magnitudes(self.program, variables, self.define_magnitudes)
        return bounds.among(node) if isinstance(node, sets.Set) else bounds.of(node)

    def may_overflow(self, expr: ex.Expr) -> bool:
        return self.magnitude(expr) >= OVERFLOW

    def free_variables(self, node: Node) -> frozenset[str]:
        return self._leaves(node)[1]

    def is_traced(self, node: Node) -> bool:
        return self.traced and bool(self.sources(node) & TRACEABLE)

    def library(self, node: Node) -> str:
        return "xp" if self.is_traced(node) else "np"

    def is_plain(self, expr: ex.Expr) -> bool:
        """Whether it is arithmetic on constants alone, which needs nothing else to have been defined."""
        return all(
            isinstance(node, ex.Number)
            or (isinstance(node, ex.Name) and node.role == "constant")
            or (isinstance(node, ex.Call) and bool(FUNCTIONS[node.function].symbol))
            for node in walk(expr)
        )

    def may_be_python_zero(self, divisor: ex.Expr) -> bool:
        if isinstance(divisor, ex.Number):
            return divisor.value == 0
        if isinstance(divisor, ex.Size) and divisor.set.size:
            return False
        if isinstance(divisor, ex.Name) and divisor.role == "constant":
            return self.program.constants[divisor.name] == 0
        return not self.sources(divisor) & TRACEABLE

    def is_in_range(self, position: ex.Position) -> bool:
        """Whether one whole number is sure to be in its set, or the frontend has tried all it can be."""
        (element,), items = position.element, position.set
        if element.type.kind != "int" or self.may_overflow(element):
            return False
        if element.type.member_of == items:
            return True
        if isinstance(element, ex.Number) and items.size is not None:
            return element.value in items.elements
        return not (position.from_data or self.guarded or self.sources(position))

    def _leaves(self, node: Node) -> _Leaves:
        if id(node) not in self.leaves:
            is_define = isinstance(node, ex.Name) and node.role == "define"
            below = (
                [self.program.defines[node.name]]
                if is_define and isinstance(node, ex.Name)
                else children(node)
            )
            sources, names = zip(_own_leaves(node), *map(self._leaves, below), strict=True)
            binders = node.binders if isinstance(node, ex.Table | ex.Reduce) else ()
            free = frozenset[str]().union(*names).difference(*(binder.names for binder in binders))
            # The node is kept so that its id is not reused.
            self.leaves[id(node)] = node, (frozenset[Source]().union(*sources), free)
        return self.leaves[id(node)][1]


def _own_leaves(node: Node) -> _Leaves:
    source: Source | None = None
    match node:
        case ex.Name(name, "variable") | sets.SetArgument(name):
            return frozenset(), frozenset({name})
        case ex.Name(role="param"):
            source = "param"
        case ex.Name(role="input") | ex.Feature():
            source = "discrete input" if node.type.kind == "int" else "real input"
        case sets.GraphSet():
            source = "discrete input"
        case ex.Measure():
            source = "measurement"
    return frozenset([source] if source else []), frozenset()


def quoted(text: str) -> str:
    """A string literal that holds any text as text."""
    literal = repr(text)
    return f'"{literal[1:-1]}"' if literal[0] == "'" and '"' not in text and "'" not in text else literal


def tuple_of(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"
