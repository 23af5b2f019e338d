"""Branches on an index, a degree or a size that only a graph too large to try would take.

No pass can vouch for the branch of `v >= 3000`. If it draws ever nearer as graphs grow, it is not dead, so it
is brought within reach: a stand-in for the program tests `v + 2998 >= 3000` there. If the stand-in holds, the
branch is taken to be symmetric. If not, the verdict is undecided, as the stand-in is not the user's model.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import copysign
from typing import NamedTuple, TypeGuard

import numpy as np

from eqc.check.inputs import graphs
from eqc.check.inputs.branch_distances import COMPARISONS, KINKS, SATURATING
from eqc.check.inputs.coverage import Coverage, Goal, WatchedValues
from eqc.check.inputs.watchpoints import is_index
from eqc.diagnostics import Span
from eqc.ir import expressions as ex
from eqc.ir.dependencies import Dependencies
from eqc.ir.nodes import Node
from eqc.ir.program import Input, Program, rewritten
from eqc.portable.arrays import Array
from eqc.samples.batches import input_arrays, map_inputs, repeated
from eqc.samples.encode import Batch

_SIZES = (4, 8, 16)
_MOST_GOALS, _MOST_STAND_INS = 16, 4


@dataclass(frozen=True)
class OutOfReach:
    span: Span | None
    stand_in: Program


class _Shift(NamedTuple):
    """What to add to one argument of a call, so that small graphs lie on both sides of its branch."""

    argument: int
    amount: float


def out_of_reach(coverage: Coverage, small: Batch) -> Iterator[OutOfReach]:
    """To be called after the search. `small` is a sample with general graphs of the usual size."""
    program, dependencies = coverage.program, coverage.program.dependencies
    shifts: dict[Span | None, _Shift] = {}
    on_indices: set[float] = set()
    for goal in coverage.open_goals[:_MOST_GOALS] if program.graphs else ():
        call = goal.point.expr
        if _has_threshold(call) and _grows_nearer(coverage, goal, small):
            argument = 0 if dependencies(call.arguments[0]) != Dependencies() else len(call.arguments) - 1
            shifts[call.span] = shift = _Shift(argument, _shortfall(coverage, goal, call, argument, small))
            if is_index(call.arguments[argument]):
                on_indices.add(abs(shift.amount))

    def stand_in(size: float) -> Program:
        # All move by the same amount, so that conditions which share out the nodes still do.
        def shifted(node: Node) -> Node:
            if not _has_threshold(node):
                return node
            if node.span in shifts:
                return _added(node, shifts[node.span].argument, copysign(size, shifts[node.span].amount))
            varying = [k for k, side in enumerate(node.arguments) if dependencies(side) != Dependencies()]
            is_like = node.type.kind == "bool" and len(varying) == 1 and is_index(node.arguments[varying[0]])
            return _added(node, varying[0], size) if is_like and size in on_indices else node

        return rewritten(program, shifted)

    by_size = {abs(shift.amount): span for span, shift in reversed(shifts.items())}
    for size in sorted(by_size)[:_MOST_STAND_INS]:
        yield OutOfReach(by_size[size], stand_in(size))


def _has_threshold(node: Node) -> TypeGuard[ex.Call]:
    return isinstance(node, ex.Call) and node.function in (*COMPARISONS, *KINKS, *SATURATING)


def _added(call: ex.Call, argument: int, amount: float) -> ex.Call:
    old = call.arguments[argument]
    number = ex.integer(round(amount)) if old.type.kind == "int" else ex.Number(amount, type=ex.REAL)
    new = ex.Call("add", (old, number), type=replace(old.type, member_of=None))
    return replace(call, arguments=(*call.arguments[:argument], new, *call.arguments[argument + 1 :]))


def _readings(coverage: Coverage, goal: Goal, sample: Batch, note: Callable[[WatchedValues], None]) -> None:
    coverage.watch(repeated(sample, 1), note, lambda point: point is goal.point)


def _grows_nearer(coverage: Coverage, goal: Goal, small: Batch) -> bool:
    """Whether doubling the graphs gains ground, and doubling them again about as much or more."""
    program, rng = coverage.program, np.random.default_rng(0)
    # The same few features are repeated, so that only the size differs.
    arrays = *input_arrays(program, small), *input_arrays(program, coverage.nearest[goal].sample)
    features = {id(declared): array for declared, array in arrays if array.size}
    fixed = {id(given) for given in program.inputs.values()}

    def tiled(declared: Input, like: Array) -> Array:
        own = features[id(declared)]
        return own if id(declared) in fixed else np.resize(own[: _SIZES[0]], like.shape)

    def nearest(size: int) -> float:
        found = [-np.inf]

        def note(reading: WatchedValues) -> None:
            for own, _, distances in reading.progress():
                if own == goal and distances is not None:
                    found.append(distances.max())

        for shape in (graphs.complete(size), graphs.star(size), (size, [])):
            drawn = {name: graphs.instantiated(graph, shape, rng) for name, graph in program.graphs.items()}
            _readings(coverage, goal, map_inputs(program, small | drawn, tiled), note)
        return max(found)

    first, second, third = map(nearest, _SIZES)
    return third > second and (first == -np.inf or third - second >= 0.75 * (second - first) > 0)


def _shortfall(coverage: Coverage, goal: Goal, call: ex.Call, argument: int, small: Batch) -> float:
    """How far a middling value of the argument is from the other argument, or from zero if it is alone."""
    gaps: list[float] = []

    def gap(*sides: Array) -> Array:
        return (sides[argument - 1] if len(sides) > 1 else 0) - sides[argument]

    def note(reading: WatchedValues) -> None:
        gaps.extend(reading.flat(reading.trace.apply(gap, *call.arguments), np.nan).ravel())

    _readings(coverage, goal, small, note)
    if not np.isfinite(gaps).any():
        _readings(coverage, goal, coverage.nearest[goal].sample, note)
    return float(np.nanquantile(gaps, 0.5, method="lower"))
