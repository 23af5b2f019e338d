"""Finding outputs that jump as two atoms cross the cutoff, or as one crosses the side of its cell."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eqc.check.findings import TooLargeError
from eqc.check.inputs.cases import Case
from eqc.check.instance import CheckedInstance
from eqc.check.observers import Adjuster, Evaluated
from eqc.check.rounding import largest
from eqc.diagnostics import Diagnostic, EqcError, warning
from eqc.interpret.tensor import Tensor
from eqc.ir import expressions as ex
from eqc.ir.nodes import walk
from eqc.ir.program import CELL, PBC, PRESENT, SPATIAL, Graph, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.weights import Weights

_CASES = 8
_STEPS = (1e-10, 1e-8)
"""To either side of the cutoff, relative to it. A steep change grows with the step, and a jump does not."""
_NOTICEABLE = 1e-7


def jumps_at_cutoffs(
    program: Program, cases: Sequence[Case], draw: Callable[[int], Weights]
) -> Iterator[Diagnostic]:
    """For each graph, the first real output that jumps in either way. A count is meant to."""
    for graph in (graph for graph in program.graphs.values() if graph.cutoff):
        samples = [case.sample for case in cases if not case.degenerate]
        crowded = [sample for sample in samples if len(sample[graph.name]["nodes"][PRESENT]) > 1]
        periodic = [sample for sample in crowded if np.any(sample[graph.name][PBC])]
        for look, tried in ((_Crossing.jump, crowded), (_Crossing.wrapping, periodic)):
            for number, sample in enumerate(tried[:_CASES]):
                try:
                    found = look(_Crossing(program, graph, draw(number), sample))
                except (EqcError, TooLargeError):
                    continue
                if found:
                    yield found
                    break


@dataclass(frozen=True)
class _Crossing:
    """The second atom of a sample is moved: to the cutoff's distance from the first, or by a whole cell."""

    program: Program
    graph: Graph
    weights: Weights
    sample: Batch

    def jump(self) -> Diagnostic | None:
        (inside, terms_inside), (outside, terms_outside) = self._at(-_STEPS[0]), self._at(_STEPS[0])
        for name, output in self.program.outputs.items():
            size = largest(inside[name] - outside[name])
            if output.value.type.kind != "real" or size <= _NOTICEABLE * max(1, largest(inside[name])):
                continue
            if largest(self._at(-_STEPS[1])[0][name] - self._at(_STEPS[1])[0][name]) > 2 * size:
                continue
            paired = zip(terms_inside, terms_outside, strict=False)
            span = next((expr.span for (expr, a), (_, b) in paired if _differ(a, b)), output.span)
            return warning(
                f"the output '{name}' jumps at the cutoff",
                span,
                f"it changes by {size:.2g} as two atoms come within {self.graph.cutoff:g} of each other",
                "multiply each arc's term by a factor that falls to zero there, such as "
                f"1 + cos(pi * norm(e.vector) / {self.graph.cutoff:g})",
            )
        return None

    def wrapping(self) -> Diagnostic | None:
        """Places and dipoles are left out, since theirs is a real dependence on where the cell is cut."""
        arrays = self.sample[self.graph.name]
        place = arrays["nodes"][self.graph.position][1]
        here, there = (self._with(x)[0] for x in (place, place + arrays[PBC] @ arrays[CELL]))
        for name, output in self.program.outputs.items():
            if output.value.type.kind != "real" or output.quantity in SPATIAL:
                continue
            size = largest(here[name] - there[name])
            if size > _NOTICEABLE * max(1, largest(here[name])):
                return warning(
                    f"the output '{name}' is wrong in a periodic cell",
                    output.span,
                    f"it changes by {size:.2g} as an atom is moved by a whole cell",
                    "use an arc's e.vector, which leads to the right image, and no difference of positions",
                )
        return None

    def _at(self, step: float) -> tuple[dict[str, Array], list[tuple[ex.Expr, Array]]]:
        assert self.graph.cutoff
        first, second = self.sample[self.graph.name]["nodes"][self.graph.position][:2]
        line = second - first
        return self._with(first + line * (self.graph.cutoff * (1 + step) / np.linalg.norm(line)))

    def _with(self, place: Array) -> tuple[dict[str, Array], list[tuple[ex.Expr, Array]]]:
        """The outputs, and each reduction over arcs, in the order of evaluation."""
        arrays, terms = self.sample[self.graph.name], []
        positions = arrays["nodes"][self.graph.position].copy()
        positions[1] = place
        moved = arrays | {"nodes": arrays["nodes"] | {self.graph.position: positions}}

        def note(evaluated: Evaluated) -> Tensor:
            if _is_over_arcs(evaluated.expr):
                terms.append((evaluated.expr, evaluated.value.data))
            return evaluated.value

        instance = CheckedInstance(
            self.program, self.weights, self.sample | {self.graph.name: moved}, observer=Adjuster(note)
        )
        return instance.quick_outputs(), terms


def _is_over_arcs(expr: ex.Expr) -> bool:
    binders = expr.binders if isinstance(expr, ex.Reduce) else ()
    return any(isinstance(node, GraphSet) and node.found_by for node in walk(*binders))


def _differ(inside: Array, outside: Array) -> bool:
    return inside.shape == outside.shape and not np.allclose(inside, outside, _NOTICEABLE, _NOTICEABLE)
