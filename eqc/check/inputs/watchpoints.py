"""The expressions at which a model can behave differently on rare inputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Literal

from eqc.check.inputs import branch_distances as distances
from eqc.check.inputs.branch_distances import JUMPS, KINKS, SATURATING, STEPS
from eqc.check.observers import Trace
from eqc.interpret.tensor import Tensor
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.dependencies import INPUTS, Origin
from eqc.ir.nodes import Node, children
from eqc.ir.program import Program, reachable
from eqc.ir.sets import GraphSet
from eqc.samples.batches import declared_inputs

TABLE_ENTRIES = 400
"""Random samples are trusted to meet each entry of a table up to this size."""
_FAR = 4
"""A smooth step that names no larger number is met by the standard samples."""


@dataclass(frozen=True, eq=False)
class Watchpoint:
    """The search wants samples for each outcome of its kind:

    condition  true, and false. `read` gives the branch distance.
    kink       each sign of what `read` gives.
    product    nonzero, which it is where `read` gives a positive number.
    jump       a tie, where `read` gives zero.
    key        a tie, where `read` gives two iterations of a loop the same value.
    table      each value that `read` gives.
    """

    expr: ex.Expr
    kind: Literal["condition", "kink", "product", "jump", "key", "table"]
    read: Callable[[Trace], Tensor]


def watchpoints(program: Program) -> list[Watchpoint]:
    """The watchpoints that may depend on the sample, and not on a measurement of the main circuit."""
    finder, found = _WatchpointFinder(program), []
    for node in {id(node): node for node in program.nodes()}.values():
        if isinstance(node, st.For):
            found += [_of_value(key, "key") for key in node.keys if finder.varies(key)]
        elif isinstance(node, ex.Call | ex.Reduce | ex.Index):
            found += finder.at(node)
    return found


def _of_value(expr: ex.Expr, kind: Literal["key", "table"]) -> Watchpoint:
    return Watchpoint(expr, kind, lambda trace: trace.apply(lambda value: value, expr))


def _of_arguments(call: ex.Call, kind: Literal["kink", "jump"], formula: distances.Formula) -> Watchpoint:
    return Watchpoint(call, kind, lambda trace: trace.apply(formula, *call.arguments))


class _WatchpointFinder:
    """Call `at` on each expression before its operands, so that a chain is watched only as a whole."""

    def __init__(self, program: Program) -> None:
        self.program, self.dependencies = program, program.dependencies
        self._links: set[int] = set()
        """The ids of the inner links of chains, such as the `a and b` in `a and b and c`."""
        self._counting: dict[str, bool] = {}

    def varies(self, expr: ex.Expr) -> bool:
        depends = self.dependencies(expr)
        if depends.on("readout") and not self._reads_called(expr):
            return False
        return depends.on(*INPUTS, "readout") or bool(depends.variables)

    def _reads_called(self, expr: ex.Expr) -> bool:
        return any(self.program.owners[name] != ex.MAIN for name in self.dependencies(expr).registers)

    def at(self, expr: ex.Call | ex.Reduce | ex.Index) -> Iterator[Watchpoint]:
        whole = self._product(expr)
        if self.varies(expr):
            if isinstance(expr, ex.Index) and self._is_constant_table(expr):
                yield _of_value(expr, "table")
                if not expr.type.dims and prod(at.set.size or 0 for at in expr.positions) > TABLE_ENTRIES:
                    yield Watchpoint(expr, "kink", partial(distances.to_rarest_entry, expr))
            elif isinstance(expr, ex.Reduce) and expr.condition and expr.reduction in ("mean", "min", "max"):
                # These jump to zero where their filter lets nothing through.
                yield Watchpoint(expr, "kink", partial(distances.to_any_nonzero, expr, expr.condition))
            elif isinstance(expr, ex.Call):
                if expr.type.kind == "bool":
                    whole = Watchpoint(expr, "condition", partial(distances.to_true, expr))
                yield from (_of_arguments(expr, "kink", formula) for formula in KINKS.get(expr.function, ()))
                if self._is_smooth_step(expr):
                    yield _of_arguments(expr, "kink", SATURATING[expr.function])
                if _jumps(expr):
                    yield _of_arguments(expr, "jump", JUMPS[expr.function])
        if whole and id(expr) not in self._links:
            yield whole
        if whole and isinstance(expr, ex.Call) and expr.function in ("multiply", "logical_and", "logical_or"):
            self._links |= {id(part) for part in expr.arguments if ex.operands(part, expr.function)[1:]}

    def _is_smooth_step(self, call: ex.Call) -> bool:
        """Whether the call is a step such as `sigmoid(10 * (x - 20))`, and no activation or radial basis."""
        excluded: tuple[Origin, ...] = ("weight", "real input") if call.function == "exp" else ("weight",)
        if call.function not in SATURATING or self.dependencies(call).on(*excluded):
            return False
        return any(abs(value) > _FAR for value in literals_in(call, self.program))

    def _is_constant_table(self, look_up: ex.Index) -> bool:
        table = look_up.table
        written_out = isinstance(table, ex.ArrayOf) or (isinstance(table, ex.Name) and table.role == "define")
        numeric = look_up.type.kind in ("int", "real", "bool")
        return written_out and numeric and not self.dependencies(table).on(*INPUTS)

    def _product(self, expr: ex.Expr) -> Watchpoint | None:
        """A product or an extreme of numbers that may each be zero."""
        if isinstance(expr, ex.Reduce) and expr.reduction not in ("sum", "mean") and self._may_vanish(expr):
            if expr.reduction == "max":
                return Watchpoint(expr, "kink", partial(distances.to_any_nonzero, expr, expr.body))
            return Watchpoint(expr, "product", partial(distances.to_nonzero, [expr]))
        if isinstance(expr, ex.Call) and expr.function in ("multiply", "minimum"):
            factors = list(filter(self._may_vanish, ex.operands(expr, expr.function)))
            if len(factors) > 1:
                return Watchpoint(expr, "product", partial(distances.to_nonzero, factors))
        return None

    def _may_vanish(self, expr: ex.Expr) -> bool:
        """Whether the data can make it zero other than by accident. An entry of the weights is never zero."""
        if _is_weight(expr) or expr.type.kind == "operator" or not self.varies(expr):
            return False
        return bool(self.dependencies(expr).variables & self._vanishing_arguments) or self._can_be_zero(expr)

    def _can_be_zero(self, expr: ex.Expr) -> bool:
        if self._counts_discrete(expr):
            return True
        branches = filter(_branches, reachable(self.program.defines, expr))
        return self.dependencies(expr).on("real input") and any(map(self._is_decided_by_data, branches))

    def _is_decided_by_data(self, branch: Node) -> bool:
        """Whether the sample can change the branch. It cannot change `i == j` in loops over fixed sets."""
        operands = (node for node in reachable(self.program.defines, branch) if isinstance(node, ex.Name))
        loose = (name for name in operands if name.role == "variable")
        is_fixed = all(name.type.member_of and name.type.member_of.size for name in loose)
        return (
            not is_fixed
            or self.dependencies(branch).on(*INPUTS, "weight", "measurement")
            or self._has_discrete
        )

    @cached_property
    def _has_discrete(self) -> bool:
        """Whether a call gets a discrete input, so that the sample may decide a variable of a fixed set."""
        nodes = (node for node in self.program.nodes() if isinstance(node, st.CallBlock | ex.CircuitCall))
        given = (value for node in nodes for value in node.arguments if isinstance(value, ex.Expr))
        return any(value.type.kind == "int" and self.dependencies(value).on(*INPUTS) for value in given)

    def _counts_discrete(self, node: Node) -> bool:
        """Whether it uses a discrete input for more than to choose a weight, as an embedding does."""
        if not self.dependencies(node).on("discrete input") or _is_weight(node):
            return False
        if isinstance(node, ex.Name) and node.role == "define":
            if node.name not in self._counting:
                self._counting[node.name] = self._counts_discrete(self.program.defines[node.name])
            return self._counting[node.name]
        return isinstance(node, ex.Name | ex.Feature) or any(map(self._counts_discrete, children(node)))

    @cached_property
    def _vanishing_arguments(self) -> set[str]:
        """The parameters of blocks and called circuits that the data may make zero."""
        nodes = list(self.program.nodes())
        calls = (node for node in nodes if isinstance(node, ex.CircuitCall))
        # A circuit's parameters go by their arguments. A block's all count if the model can make a zero.
        passed = (
            pair for call in calls for pair in zip(call.circuit.parameters, call.arguments, strict=True)
        )
        given = {name for name, value in passed if isinstance(value, ex.Expr) and self._can_be_zero(value)}
        if any(each.values for each in declared_inputs(self.program)) or any(map(_branches, nodes)):
            return {name for node in nodes if isinstance(node, st.Block) for name in node.parameters} | given
        return given


def _is_weight(node: Node) -> bool:
    return isinstance(node, ex.Index) and getattr(node.table, "role", "") == "param"


def _branches(node: Node) -> bool:
    return isinstance(node, ex.Call) and (node.type.kind == "bool" or node.function in KINKS)


def _jumps(node: Node) -> bool:
    """Whether the node is a discontinuous call. Steps of whole numbers are watched as kinks instead."""
    if not isinstance(node, ex.Call) or node.function not in JUMPS:
        return False
    return node.function not in STEPS or node.arguments[0].type.kind == "real"


def tests_equal_reals(expr: ex.Expr, program: Program) -> bool:
    """Whether the expression has `==` or `!=` on reals, which no random step would hit."""
    return any(
        isinstance(node, ex.Call)
        and node.function in ("equal", "not_equal")
        and any(side.type.kind == "real" for side in node.arguments)
        for node in reachable(program.defines, expr)
    )


def literals_in(expr: ex.Expr, program: Program) -> Iterator[float]:
    for node in reachable(program.defines, expr):
        if isinstance(node, ex.Number) and abs(node.value) < 1e100:
            yield node.value
        elif isinstance(node, ex.Name) and node.role == "constant":
            yield program.constants[node.name]


def counts_edges(expr: ex.Expr, program: Program) -> bool:
    """Whether the expression takes the number of edges, or a sum over them such as a degree."""
    nodes = reachable(program.defines, expr)
    sets = (node.set for node in nodes if isinstance(node, ex.Size | ex.Binder))
    return any(isinstance(items, GraphSet) and items.part != "nodes" for items in sets)


def grows_with_graphs(program: Program) -> bool:
    """Whether the program computes with a node's index, or takes a power of a size or a degree."""
    dependencies = program.dependencies

    def grows(call: ex.Call) -> bool:
        if call.function != "power" or dependencies(call).on("weight", "real input", "measurement"):
            return call.type.kind in ("int", "real") and any(map(is_index, call.arguments))
        sets = (n.set for n in reachable(program.defines, call) if isinstance(n, ex.Size | ex.Binder))
        return any(map(is_index, call.arguments)) or any(isinstance(items, GraphSet) for items in sets)

    return bool(program.graphs) and any(grows(node) for node in program.nodes() if isinstance(node, ex.Call))


def is_index(expr: ex.Expr) -> bool:
    return isinstance(expr, ex.Name) and isinstance(expr.type.member_of, GraphSet)


def deciding_weights(program: Program) -> frozenset[str]:
    """The weights in sort keys and comparisons. They get no gradient there, so initial ties may last."""
    keys = [key for node in program.nodes() if isinstance(node, st.For) for key in node.keys]
    depends = program.dependencies(*keys, *filter(_jumps, program.nodes()))
    return depends.names.intersection(program.params)
