"""Which goals of a spec the samples so far have reached, and which samples of a new batch add to that."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import numpy as np

from eqc.check.costs import evaluation_cost, value_sizes
from eqc.check.explain.undefined import UndefinedError, undefined
from eqc.check.inputs import sampling
from eqc.check.inputs.branch_distances import watched
from eqc.check.inputs.goals import TIE, Goal, by_sample, progress
from eqc.check.inputs.sampling import Elements
from eqc.check.inputs.screening import Screen
from eqc.check.inputs.watchpoints import Tap, watch
from eqc.diagnostics import EqcError, Span
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Axis, Tensor
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, walk
from eqc.ir.program import PRESENT, Input, Program, rewritten
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.samples.weights import Weights

WITNESSES = 3
"""Samples kept for each goal, since one may hide a fault by chance."""
_ENTRIES_AT_ONCE = 1_000_000


@dataclass(eq=False)
class Coverage:
    program: Program
    weights: Weights
    rng: np.random.Generator
    reached: Counter[Hashable] = field(default_factory=Counter)
    """How many samples are known to reach each goal, or to be suspect at each place."""
    nearest: dict[Goal, tuple[float, Batch]] = field(default_factory=dict)
    """For each goal that none reaches, the best margin and its sample."""
    taps: dict[int, Tap] = field(default_factory=dict)
    """Those that the sample decides."""
    work: float = 0.0

    def __post_init__(self) -> None:
        self.tapped = rewritten(self.program, watched(self.program))
        self.screen = Screen(self.program, self.weights, self.rng)
        self._known_sizes: dict[tuple[int, ...], list[int]] = {}

    @cached_property
    def _nodes(self) -> list[Node]:
        tapped = self.tapped
        return list(walk(*tapped.main.statements, *tapped.outputs.values(), *tapped.defines.values()))

    @cached_property
    def _graph_loops(self) -> set[str]:
        """The names of the axes whose length a graph decides."""
        varying = (node for node in self._nodes if isinstance(node, ex.Binder) and node.set.size is None)
        return {"_".join(binder.names) for binder in varying} if self.program.graphs else set()

    @property
    def is_discrete(self) -> bool:
        return any(isinstance(given, Input) and given.values for given in self.program.inputs.values())

    @property
    def has_goals(self) -> bool:
        return self.is_discrete or (
            bool(self.program.inputs) and any(isinstance(n, Tap) for n in self._nodes)
        )

    @property
    def open(self) -> list[Goal]:
        """Without the ties, many of which cannot happen."""
        return [goal for goal in self.nearest if goal[1] != TIE]

    def unreached(self) -> Iterator[tuple[Span | None, str]]:
        """The conditions that no sample made true, or false, and the products that none made nonzero."""
        found: dict[tuple[Span | None, str], None] = {}
        for key, side in self.open:
            if (tap := self.taps[key]).watches == "term" or tap.type.kind == "bool":
                found[tap.span, "nonzero" if tap.watches == "term" else "true" if side else "false"] = None
        yield from found

    def _sizes(self, sample: Batch) -> list[int]:
        shape = tuple(len(part[PRESENT]) for name in self.program.graphs for part in sample[name].values())
        if shape not in self._known_sizes:
            self._known_sizes[shape] = value_sizes(self.tapped, sample)
        return self._known_sizes[shape]

    def batch_size(self, sample: Batch, most: int) -> int:
        inputs = [prod(given.shape) for given in self.program.inputs.values() if isinstance(given, Input)]
        widest = max([1, *inputs, *self._sizes(sample)])
        return int(np.clip(_ENTRIES_AT_ONCE // widest, 1, most))

    def watch(self, batch: Batch, watcher: Callable[[Tap, Request, Tensor, Axis], None]) -> bool:
        """Show the watcher each tap that the sample decides. False if the model refuses a sample."""
        rows = Axis("sample", sampling.length(batch))
        self.work += evaluation_cost(self._sizes(select(batch, 0)), rows.size)

        def note(request: Request, value: Tensor) -> None:
            assert isinstance(request.node, Tap)
            # A node's index is the same in every sample, but a larger graph has others.
            axes = (*value.axes, *request.operator.coefficients.axes)
            in_graph = not self._graph_loops.isdisjoint(axis.name for axis in axes)
            if rows in axes or (in_graph and request.mask and rows in request.mask.axes):
                watcher(request.node, request, value, rows)

        with np.errstate(all="ignore"):
            try:
                watch(self.tapped, self.weights, batch, note, rows)
            except UndefinedError:
                raise
            except EqcError:
                return False
        return True

    def new(self, batch: Batch, strict: bool = False) -> list[int]:
        """The fewest samples that reach every goal which lacks witnesses. If `strict`, NaN is an error."""
        hits: dict[Goal, Array] = {}

        def note(tap: Tap, request: Request, value: Tensor, rows: Axis) -> None:
            self.taps[id(tap)], margin = tap, request.operator.coefficients
            if (
                strict
                and tap.type.kind == "bool"
                and np.isnan(by_sample(margin, request.mask, rows, 0)).any()
            ):
                error = undefined(self.program, self.weights, select(batch, (0, ...)), tap.span)
                if not error.overflow:
                    raise error
            for found in progress(request, value, rows):
                hits[found.goal] = hits.get(found.goal, False) | found.hit
                if found.margin is not None and not self.reached[found.goal]:
                    row = int(found.margin.argmax())
                    # A condition that nothing evaluates is the concern of the condition around it.
                    if found.margin[row] >= self.nearest.get(found.goal, (-1e300,))[0]:
                        self.nearest[found.goal] = found.margin[row], select(batch, (row, ...))

        wanted, picked = {}, []
        for goal, hit in hits.items() if self.watch(batch, note) else ():
            if hit.any() and self.reached[goal] < (1 if self.taps[goal[0]].entries else WITNESSES):
                wanted[goal] = hit
        while wanted:
            picked.append(row := int(np.argmax(sum(1 * hit for hit in wanted.values()))))
            self.reached.update(goal for goal, hit in wanted.items() if hit[row])
            wanted = {goal: hit for goal, hit in wanted.items() if not hit[row]}
        self.nearest = {goal: best for goal, best in self.nearest.items() if not self.reached[goal]}
        return picked

    def suspects(self, batch: Batch, budget: float) -> dict[int, Elements]:
        """A few samples for each place at which the screen sees a symmetry fail, the rarest first."""
        picked: dict[int, Elements] = {}
        with np.errstate(all="ignore"):
            suspects = list(self.screen.suspects(batch)) if self.screen.work < budget else []
        for place, apart, symmetry, element in sorted(suspects, key=lambda suspect: suspect[1].sum()):
            if self.reached[place] < WITNESSES:
                self.reached[place] += 1
                row = next((row for row in picked if apart[row]), int(apart.argmax()))
                picked[row] = tuple(dict.fromkeys((*picked.get(row, ()), (symmetry.name, element))))
        return picked
