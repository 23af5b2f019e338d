"""Proposing a repair: ties between weights, or an `ordered by`. Each is checked before it is proposed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from eqc.check.explain.blame import Fault
from eqc.check.explain.ties import Tie, orbit_ties, other_ties, tied
from eqc.check.instance import CheckedInstance
from eqc.check.report import Repair
from eqc.check.symmetry_check import Failure
from eqc.diagnostics import EqcError, Span
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Input, Program, rewritten
from eqc.ir.sets import GraphSet
from eqc.limits import REPAIR_BUDGET
from eqc.samples.weights import Weights

Verify = Callable[[Program, Callable[[Weights], Weights]], bool]
"""Whether the symmetry holds for a program, with its random weights passed through a function."""

_MOST_TIES = 60


def repair(failures: Sequence[Failure], fault: Fault | None, verify: Verify) -> Repair | None:
    if fault and fault.out_of_order:
        return _ordering(failures, fault, verify)
    return _Tying(failures, verify).repair()


def _passes(failures: Sequence[Failure], change: Callable[[CheckedInstance], CheckedInstance]) -> bool:
    """Whether the trials that failed now pass: a quick test before the full one."""
    for trial in dict.fromkeys(failure.trial for failure in failures):
        try:
            if not all(finding.holds for finding in trial.on(change(trial.before)).findings().values()):
                return False
        except EqcError:
            return False
    return True


def _ordering(failures: Sequence[Failure], fault: Fault, verify: Verify) -> Repair | None:
    program, blamed = failures[0].trial.before.program, fault.statement
    if not isinstance(blamed, st.For) or not isinstance(items := blamed.binder.set, GraphSet):
        return None
    graph = program.graphs[items.graph]
    features = [f for f in (graph.nodes if items.part == "nodes" else graph.edges) if not f.shape]
    loops = [n for n in walk(*program.main.statements) if isinstance(n, st.For) and n.binder.set == items]
    alone, unordered = (
        {blamed.span: blamed},
        {n.span: n for n in loops if not n.keys or n.span == blamed.span},
    )
    for keys in _keys(features):
        for chosen in (alone, unordered) if len(unordered) > 1 else (alone,):
            ordered = rewritten(program, _sorter(list(chosen), keys))
            if _passes(failures, lambda i: replace(i, program=ordered)) and verify(ordered, lambda w: w):  # noqa: B023
                return _ordering_repair(blamed, keys, [span.line for span in chosen if span])
    return None


def _keys(features: Sequence[Input]) -> Iterator[Sequence[Input]]:
    discrete = [feature for feature in features if feature.values]
    yield from ([feature] for feature in discrete)
    if len(discrete) > 1:
        yield discrete
    yield from ([feature] for feature in features if not feature.values)


def _sorter(loops: Sequence[Span | None], keys: Sequence[Input]) -> Callable[[Node], Node]:
    def change(node: Node) -> Node:
        if (
            not isinstance(node, st.For)
            or node.span not in loops
            or not isinstance(node.binder.set, GraphSet)
        ):
            return node
        item = ex.Name(node.binder.names[0], "variable", type=ex.INT)
        return replace(
            node, keys=tuple(ex.Feature(node.binder.set, key.name, item, type=ex.REAL) for key in keys)
        )

    return change


def _ordering_repair(loop: st.For, keys: Sequence[Input], lines: Sequence[int]) -> Repair:
    variable = loop.binder.span.text.split()[0] if loop.binder.span else loop.binder.names[0]
    written = ", ".join(f"{variable}.{key.name}" for key in keys)
    written = f"({written})" if len(keys) > 1 else written
    where = "the loop is" if len(lines) == 1 else f"the loops on lines {', '.join(map(str, lines))} are"
    text = f"it holds if {where} sorted: write `for {variable} in {loop.binder.set} ordered by {written}`"
    return Repair(text, {"ordered_by": written, "lines": list(lines)})


class _Tying:
    """Ties everything that might help, then frees all that turns out not to matter."""

    def __init__(self, failures: Sequence[Failure], verify: Verify) -> None:
        self.failures, self.verify = failures, verify
        self.trial = failures[0].trial
        self.program = self.trial.before.program
        self.attempts = max(2, int(REPAIR_BUDGET / sum(f.trial.work + 1e6 for f in failures)))

    def repair(self) -> Repair | None:
        orbits = list(orbit_ties(self.program, self.trial.symmetry))
        everything = [*orbits, *other_ties(self.program)][:_MOST_TIES] if self.attempts > 20 else []
        for ties in filter(None, (orbits, everything)):
            if self._passes(ties):
                needed = self._fewest(ties, self._passes)
                if self._verified(needed):
                    return self._described(needed)
                # The trials that failed do not show every fault, so the full check must decide.
                if self.attempts > 20 and self._verified(ties):
                    return self._described(self._fewest(ties, self._verified))
        return None

    def _passes(self, ties: Sequence[Tie]) -> bool:
        self.attempts -= 1
        return _passes(
            self.failures, lambda instance: replace(instance, weights=tied(instance.weights, ties))
        )

    def _verified(self, ties: Sequence[Tie]) -> bool:
        self.attempts -= 10
        return self.verify(self.program, lambda weights: tied(weights, ties))

    def _fewest(self, ties: Sequence[Tie], holds: Callable[[Sequence[Tie]], bool]) -> list[Tie]:
        kept = list(ties)
        for tie in reversed(ties):
            rest = [other for other in kept if other is not tie]
            if rest and self.attempts > -5 and holds(rest):
                kept = rest
        for k, tie in enumerate(kept):
            # The classes of an orbit are exact already; those along a plain axis may be too large.
            options = list(tie.loosened()) if 2 < sum(map(len, tie.classes)) <= 16 else []
            while options and self.attempts > 0:
                if holds([*kept[:k], options[0], *kept[k + 1 :]]):
                    kept[k], options = options[0], [options[0], *options[0].loosened()]
                options = options[1:]
        return kept

    def _described(self, ties: Sequence[Tie]) -> Repair:
        text = "it holds if " + ";\n      and if ".join(tie.describe(self.program) for tie in ties)
        return Repair(text, {"ties": [members for tie in ties for members in tie.entries(self.program)]})
