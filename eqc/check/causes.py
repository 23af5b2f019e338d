"""The smallest sub-expression at fault: the one whose replacement by a constant restores the symmetry."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from eqc.check.frames import TooLargeError
from eqc.check.taps import rewritten
from eqc.check.trial import Trial
from eqc.diagnostics import EqcError
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, children
from eqc.ir.program import Program
from eqc.ir.sets import Set

_MOST_TRIED = 24


def cause(trial: Trial, roots: Sequence[ex.Expr], holds: Callable[[Trial], bool]) -> ex.Expr | None:
    program = trial.before.program
    candidates = {
        (node.span, neutral): node for root in roots for node, neutral in _candidates(root, program, set())
    }
    by_length = sorted(candidates, key=lambda key: len(key[0].text) if key[0] else 0)
    for span, neutral in by_length[:_MOST_TRIED]:
        target = candidates[span, neutral]

        def neutralised(node: Node) -> Node:
            if node.span != target.span or node != target:  # noqa: B023
                return node
            number = ex.Number(neutral, type=ex.REAL)  # noqa: B023
            return ex.Call("multiply", (number, target), type=target.type) if neutral == 0 else number  # noqa: B023

        try:
            if holds(trial.on(replace(trial.before, program=rewritten(program, neutralised)))):
                return target
        except (EqcError, TooLargeError):
            continue
    return None


def _candidates(
    node: Node, program: Program, seen: set[str], parent: str = ""
) -> Iterator[tuple[ex.Expr, float]]:
    """Each part with the value that takes it out: 0 for a term or a vector, 1 for another number."""
    if isinstance(node, ex.Position | ex.Binder | ex.NamedOperator | Set):
        yield from (
            [(node, 0.0)] if isinstance(node, ex.NamedOperator) and parent in ("add", "subtract") else []
        )
        return
    if isinstance(node, ex.Expr) and node.span and node.type.kind in ("real", "int", "operator"):
        is_number = not node.type.dims and node.type.kind != "operator"
        is_variable = isinstance(node, ex.Name) and node.role == "variable"
        if parent in ("add", "subtract") or (len(node.type.dims) == 1 and parent not in ("", "table")):
            yield node, 0.0
        if is_number and not is_variable and node.type.member_of is None:
            yield node, 1.0
    if isinstance(node, ex.Name) and node.role == "define" and node.name not in seen:
        seen.add(node.name)
        yield from _candidates(program.defines[node.name], program, seen)
    if isinstance(node, ex.Feature) or (isinstance(node, ex.Expr) and node.type.kind in ("bool", "wire")):
        return
    role = node.function if isinstance(node, ex.Call) else "table" if isinstance(node, ex.Index) else "other"
    for part in children(node):
        yield from _candidates(part, program, seen, role)
