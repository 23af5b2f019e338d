"""The sub-expression at fault: the innermost whose replacement by a constant restores the symmetry."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from eqc.check.findings import TooLargeError
from eqc.check.trial import Trial
from eqc.diagnostics import EqcError
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, children
from eqc.ir.program import Output, reachable, rewritten
from eqc.limits import TOLERANCE

_MOST_TRIED, _MOST_DEFINES = 24, 16

Test = Callable[[Trial], bool]


def causes(trial: Trial, roots: Sequence[ex.Expr], holds: Test) -> list[ex.Expr]:
    """The nested expressions whose replacement makes `holds` true, outermost first, also inside a define."""
    program = trial.before.program
    found = _CauseSearch(trial, holds).descend(roots)
    reached = reachable(program.defines, *(found[-1:] or roots))
    used = {node.name for node in reached if isinstance(node, ex.Name)}
    for name in [name for name in program.defines if name in used][:_MOST_DEFINES]:
        value = program.defines[name]
        body = value.body if isinstance(value, ex.Table) else value
        follows = partial(_is_equivariant, name)
        if not follows(trial) and any(_CauseSearch(trial, holds).restores(body, k) for k in (1, 0)):
            return [*found, body, *_CauseSearch(trial, follows).descend([body])]
    return found


def _is_equivariant(name: str, trial: Trial) -> bool:
    """Whether a define moves as a table of numbers or of vectors does. If so, it is not at fault."""
    program = trial.before.program
    value, dims = program.defines[name], program.defines[name].type.dims
    if value.type == ex.OPERATOR:
        value = ex.Measure(value, type=ex.REAL)
    elif value.type.kind not in ("real", "int"):
        return False
    readings = {"_real": Output(name, value, dims)}
    if dims and dims[-1].size == 3:
        readings |= {f"_{kind}": Output(name, value, dims[:-1], kind) for kind in ("vector", "position")}
    extended = replace(program, outputs={**program.outputs, **readings})
    variant = trial.on(replace(trial.before, program=extended))
    variant.observables()
    return any(variant.differences.get("observables", {}).get(key, 1) <= TOLERANCE for key in readings)


@dataclass
class _CauseSearch:
    trial: Trial
    holds: Test
    tried: int = 0

    def descend(self, roots: Sequence[ex.Expr]) -> list[ex.Expr]:
        found, parts = [], [(root, "") for root in roots]
        while step := self._first_restoring(parts):
            found.append(step)
            parts = list(_parts_of(step))
        return found

    def _first_restoring(self, parts: Sequence[tuple[ex.Expr, str]]) -> ex.Expr | None:
        """Breadth first: a part may restore the symmetry where no value of the whole does."""
        while parts and self.tried < _MOST_TRIED:
            for part, parent in parts:
                if any(self.restores(part, value) for value in _neutral_values(part, parent)):
                    return part
            parts = [inner for part, _ in parts for inner in _parts_of(part)]
        return None

    def restores(self, target: ex.Expr, value: int) -> bool:
        self.tried += 1
        if self.tried > _MOST_TRIED:
            return False
        edited = rewritten(self.trial.before.program, partial(_neutralised, target, value))
        try:
            return self.holds(self.trial.on(replace(self.trial.before, program=edited)))
        except (EqcError, TooLargeError):
            return False


def _parts_of(node: ex.Expr) -> Iterator[tuple[ex.Expr, str]]:
    """The numeric and operator children of a node, each with the name of the function that takes it."""
    is_look_up = isinstance(node, ex.Index) and isinstance(node.table, ex.Name)
    if not is_look_up and not isinstance(node, ex.Feature | ex.NamedOperator):
        inner = (p for p in children(node) if isinstance(p, ex.Expr) and not isinstance(p, ex.Position))
        parent = node.function if isinstance(node, ex.Call) else "other"
        yield from ((part, parent) for part in inner if part.type.kind in ("real", "int", "operator"))


def _neutral_values(node: ex.Expr, parent: str) -> tuple[int, ...]:
    """The constants to try in place of a node: 0 for a term, and else 1, which keeps a product's rest."""
    is_index = node.type.member_of is not None or getattr(node, "role", "") == "variable"
    if node.span is None or isinstance(node, ex.Table) or (is_index and node.type.kind == "int"):
        return ()
    if parent in ("add", "subtract"):
        return (0,)
    if parent in ("cross", "dot", "norm"):
        return ()
    if node.type.kind == "operator":
        return (1,)
    # No constant vector but zero is the same in every frame.
    return (1, 0) if [dim.size for dim in node.type.dims] == [3] and parent == "multiply" else (1,)


def _neutralised(target: ex.Expr, value: int, node: Node) -> Node:
    if type(node) is not type(target) or node.span != target.span or not isinstance(node, ex.Expr):
        return node
    nothing = ex.Call("multiply", (ex.integer(0), node), type=node.type)
    return ex.Call("add", (nothing, ex.integer(value)), type=node.type)
