"""Which outputs are computed from others.

The frontend inlines each use of an output, so a use is found as a subtree that equals the output's value.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from graphlib import TopologicalSorter
from typing import Any

from eqc.ir import expressions as ex
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.nodes import Node, rewrite
from eqc.ir.program import Output, Program
from eqc.ir.sets import Set


def with_named_uses(program: Program) -> Program:
    """The outputs that use others, each after those it uses, with a Name of role `output` for every use."""
    if len(program.outputs) < 2:
        return replace(program, outputs={})
    finder, outputs = _UseFinder(program), list(program.outputs.values())
    # Of two outputs that are equal, the later uses the earlier.
    values = {out.name: finder.named(out.value, {}, outputs[:k]) for k, out in enumerate(outputs)}
    uses = {name: used_outputs(finder.defines, value) for name, value in values.items()}
    users = [name for name in TopologicalSorter(uses).static_order() if uses[name]]
    return replace(
        program,
        defines=finder.defines,
        outputs={name: replace(program.outputs[name], value=values[name]) for name in users},
    )


def used_outputs(defines: Mapping[str, ex.Expr], expr: ex.Expr) -> list[str]:
    return sorted(DependencyAnalysis(defines)(expr).outputs)


class _UseFinder:
    def __init__(self, program: Program) -> None:
        self._outputs = list(program.outputs.values())
        # The circuit reads the defines as they are, so one that uses an output gets a copy.
        self.defines = dict(program.defines)
        for name, value in program.defines.items():
            if (named := self.named(value, {}, self._outputs)) is not value:
                self.defines[f"_{name}"] = named

    def named(self, node: Any, bound: Mapping[str, Set], candidates: list[Output]) -> Any:
        if isinstance(node, tuple):
            items = tuple(self.named(item, bound, self._outputs) for item in node)
            return node if all(a is b for a, b in zip(items, node, strict=True)) else items
        if not isinstance(node, ex.Expr) or isinstance(node, ex.Number):
            return node
        for output in candidates if node.type.kind == "real" else ():
            if use := _as_use(node, output, bound):
                return use
        if isinstance(node, ex.Name) and node.role == "define" and f"_{node.name}" in self.defines:
            return replace(node, name=f"_{node.name}")
        # A probability's operator decides what is measured, which no scaling may change.
        if isinstance(node, ex.Measure) and node.outcome:
            return node
        if isinstance(node, ex.Table | ex.Reduce):
            bound = {**bound, **{b.names[0]: b.set for b in node.binders if len(b.names) == 1}}
        inner = candidates if isinstance(node, ex.Table) else self._outputs
        old = {f.name: getattr(node, f.name) for f in fields(node)}
        new = {name: self.named(value, bound, inner) for name, value in old.items()}
        return node if all(new[name] is old[name] for name in old) else replace(node, **new)


def _as_use(node: ex.Expr, output: Output, bound: Mapping[str, Set]) -> ex.Expr | None:
    """The node as the whole output, or as its entry at one of the variables in scope."""
    value, whole = output.value, ex.Name(output.name, "output", type=output.value.type, span=node.span)
    if node == value:
        return whole
    if not (isinstance(value, ex.Table) and len(value.binders) == 1 and type(value.body) is type(node)):
        return None
    (binder,) = value.binders
    for name in (name for name, items in bound.items() if items == binder.set and items.arity == 1):
        if node == _renamed(value.body, binder.names[0], name):
            variable = ex.Name(name, "variable", type=ex.Type("int", member_of=binder.set))
            return ex.Index(whole, (ex.Position(binder.set, (variable,), type=ex.INT),), type=node.type)
    return None


def _renamed(expr: ex.Expr, old: str, new: str) -> ex.Expr:
    def change(node: Node) -> Node:
        if isinstance(node, ex.Name) and (node.name, node.role) == (old, "variable"):
            return replace(node, name=new)
        return node

    return rewrite(expr, change)
