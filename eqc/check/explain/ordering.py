"""Repairing a loop over a graph whose gates do not commute, by finding a feature to sort it by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from eqc.check.explain.blame import Fault
from eqc.check.explain.repairs import Verify, passes
from eqc.check.report import Repair
from eqc.check.symmetry_check import Failure
from eqc.diagnostics import Span
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Input, Program, rewritten
from eqc.ir.sets import GraphSet


def propose_ordering(failures: Sequence[Failure], fault: Fault, verify: Verify) -> Repair | None:
    program, blamed = failures[0].trial.before.program, fault.statement
    if not isinstance(blamed, st.For) or not isinstance(items := blamed.binder.set, GraphSet):
        return None
    loops = [n for n in walk(*program.main.statements) if isinstance(n, st.For) and n.binder.set == items]
    alone = [blamed.span]
    unordered = list(dict.fromkeys(n.span for n in loops if not n.keys or n.span == blamed.span))
    for keys in _keys(_features(program, items)):
        for chosen in (alone, unordered) if len(unordered) > 1 else (alone,):
            ordered = rewritten(program, partial(_sorted, chosen, items, keys))
            if passes(failures, lambda i: replace(i, program=ordered)) and verify(ordered, lambda w: w):  # noqa: B023
                return _ordering_repair(blamed, keys, [n for n in loops or [blamed] if n.span in chosen])
    return None


def _keys(features: Sequence[Input]) -> Iterator[Sequence[Input]]:
    discrete = [feature for feature in features if feature.values]
    yield from ([feature] for feature in discrete)
    if len(discrete) > 1:
        yield discrete
    yield from ([feature] for feature in features if not feature.values)


def _sorted(loops: Sequence[Span | None], items: GraphSet, keys: Sequence[Input], node: Node) -> Node:
    if not isinstance(node, st.For) or node.span not in loops:
        return node
    item = ex.Name(node.binder.names[0], "variable", type=ex.INT)
    return replace(node, keys=tuple(ex.Feature(items, key.name, item, type=ex.REAL) for key in keys))


@dataclass(frozen=True)
class Ordering(Repair):
    binders: tuple[Span, ...]
    """The `v in SET` clause of each loop to sort."""
    keys: tuple[str, ...]
    """The features to sort them by."""


def written_key(binder: Span, keys: Sequence[str]) -> str:
    written = ", ".join(f"{binder.text.split()[0]}.{key}" for key in keys)
    return f"({written})" if len(keys) > 1 else written


def untried_orderings(program: Program) -> Iterator[Ordering]:
    """Unverified repairs that sort every loop over a graph's nodes or edges.

    `--fix` tries them where weights are untied too, so that no order passes the check alone.
    """
    loops = [n for n in walk(*program.main.statements) if isinstance(n, st.For) and not n.keys]
    for items in dict.fromkeys(n.binder.set for n in loops if isinstance(n.binder.set, GraphSet)):
        own = [loop for loop in loops if loop.binder.set == items]
        for keys in _keys(_features(program, items)):
            yield _ordering_repair(own[0], keys, own)


def _features(program: Program, items: GraphSet) -> list[Input]:
    graph = program.graphs[items.graph]
    return [f for f in (graph.nodes if items.part == "nodes" else graph.edges) if not f.shape]


def _ordering_repair(loop: st.For, keys: Sequence[Input], loops: Sequence[st.For]) -> Ordering:
    assert loop.binder.span
    names, variable = tuple(key.name for key in keys), loop.binder.span.text.split()[0]
    written = written_key(loop.binder.span, names)
    lines = [span.line for span in dict.fromkeys(each.span for each in loops) if span]
    where = "the loop is" if len(lines) == 1 else f"the loops on lines {', '.join(map(str, lines))} are"
    text = f"it holds if {where} sorted: write `for {variable} in {loop.binder.set} ordered by {written}`"
    binders = tuple(dict.fromkeys(each.binder.span for each in loops if each.binder.span))
    return Ordering(text, {"ordered_by": written, "lines": lines}, binders, names)
