"""What the printer knows at one place in a program: names, variables, and what values depend on."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace
from keyword import iskeyword
from math import inf
from typing import Literal, Self

from eqc.backends.codegen.magnitudes import OVERFLOW, Magnitudes
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.dependencies import Origin
from eqc.ir.functions import FUNCTIONS
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Program

Origins = frozenset[Origin]
TRACEABLE: Origins = frozenset({"weight", "real input", "measurement", "output"})


class PythonNames:
    """Python names for the spec's names, which survive unless the module needs them for something else.

    The model is printed twice: with placeholders, to learn which names the generated code itself uses, and
    after `settle`, with names that avoid those.
    """

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._blocks: dict[tuple[str, int], str] = {}
        self._globals: set[str] = set()

    def value(self, name: str, is_global: bool = False) -> str:
        if is_global:
            self._globals.add(name)
        return self._values.setdefault(name, f"_value{len(self._values)}")

    def block(self, name: str, variant: int) -> str:
        return self._blocks.setdefault((name, variant), f"_block{len(self._blocks)}")

    def settle(self, local: Set[str], shared: Set[str]) -> None:
        """A name bound in a function avoids `local`. One bound in the module avoids `shared` too."""
        taken = {*local, *shared, *self._values}

        def fresh(name: str) -> str:
            name = f"v{name}" if name.startswith("_") else name
            while name in taken or iskeyword(name):
                name += "_"
            taken.add(name)
            return name

        avoided = {*local, *(self._globals & shared)}
        self._values = {
            name: fresh(name) if name in avoided or iskeyword(name) or name.startswith("__") else name
            for name in self._values
        }
        self._blocks = {(name, k): fresh(name if k == 1 else f"{name}_{k}") for name, k in self._blocks}


@dataclass(frozen=True)
class Variable:
    """A loop variable, or a parameter of a block."""

    origins: Origins = frozenset()
    form: Literal["value", "tuple", "item"] = "value"
    """An item is a node or an edge that carries its features."""
    magnitude: float = inf


@dataclass(frozen=True)
class PrintScope:
    program: Program
    names: PythonNames
    traced: bool = False
    """Whether weights and real inputs may be the tracers of an autodiff library."""
    variables: Mapping[str, Variable] = field(default_factory=dict)
    guarded: bool = False
    """Whether this is under a condition on data or weights, where an index may be untried."""
    used: dict[str, str] = field(default_factory=dict)
    """The declared names that the current function has mentioned, each with its role."""
    define_magnitudes: dict[str, float] = field(default_factory=dict)
    print_call: Callable[[ex.CircuitCall, "PrintScope"], str] | None = None
    runner: Literal["qc", "final"] = "final"
    """The argument of the current function that runs called circuits."""
    fixed: frozenset[str] | None = frozenset()
    """The variables that keep their values throughout the current function. None in a block."""

    def mention(self, name: str, role: str) -> str:
        """The Python name, noting that the current function uses it."""
        self.used[name] = role
        return self.names.value(name, is_global=role in ("constant", "set"))

    def binding(self, variables: Mapping[str, Variable]) -> Self:
        return replace(self, variables={**self.variables, **variables})

    def entering(self, binder: ex.Binder) -> Self:
        items = binder.set.base if isinstance(binder.set, sets.Pairs) else binder.set
        is_item = isinstance(items, sets.GraphSet | sets.OutArcs)
        variable = Variable(self.origins(binder.set), "item" if is_item else "value", self.magnitude(items))
        if len(binder.names) < binder.set.arity:
            variable = replace(variable, form="tuple")
        return self.binding(dict.fromkeys(binder.names, variable))

    def under(self, condition: ex.Expr) -> Self:
        return replace(self, guarded=True) if self.origins(condition) else self

    def form(self, expr: ex.Expr) -> str:
        if isinstance(expr, ex.Feature) and expr.name in ("source", "target"):
            return "item"
        if isinstance(expr, ex.Name) and expr.role == "variable":
            return self.variables[expr.name].form
        return "value"

    def origins(self, node: Node) -> Origins:
        """What a node's value may vary with, also through variables. Wires depend only on sizes."""
        found = self.program.dependencies(node)
        through = (self.variables[name].origins for name in found.variables if name in self.variables)
        return found.origins.union(*through) - {"wire"}

    def magnitude(self, node: ex.Expr | sets.Set) -> float:
        """A bound on a whole number or on a set's elements, or NaN for a real."""
        variables = {name: variable.magnitude for name, variable in self.variables.items()}
        bounds = Magnitudes(self.program, variables, self.define_magnitudes)
        return bounds.among(node) if isinstance(node, sets.Set) else bounds.of(node)

    def may_overflow(self, expr: ex.Expr) -> bool:
        return self.magnitude(expr) >= OVERFLOW

    def free_variables(self, node: Node) -> frozenset[str]:
        return self.program.dependencies(node).variables

    def is_traced(self, node: Node) -> bool:
        return self.traced and bool(self.origins(node) & TRACEABLE)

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
        """Whether it may be zero and no NumPy number, so that dividing by it would raise."""
        if isinstance(divisor, ex.Number):
            return divisor.value == 0
        if isinstance(divisor, ex.Size) and divisor.set.size:
            return False
        if isinstance(divisor, ex.Name) and divisor.role == "constant":
            return self.program.constants[divisor.name] == 0
        return not self.origins(divisor) & TRACEABLE

    def is_in_range(self, position: ex.Position) -> bool:
        """Whether an index needs no check at run time: by its type, or as the frontend has tried it."""
        (element,), items = position.element, position.set
        if element.type.kind != "int" or self.may_overflow(element):
            return False
        if element.type.member_of == items:
            return True
        if isinstance(element, ex.Number) and items.size is not None:
            return element.value in items.elements
        return not (position.from_data or self.guarded or self.origins(position))
