"""Loops that might run over the images of a few elements under a spec's permutations."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, count, pairwise, product
from math import comb, prod

from eqc.ir import sets
from eqc.ir.program import Program

Slot = tuple[sets.Set, sets.Element]
"""An element, as an index of a register's axis over that set."""


@dataclass(frozen=True)
class Loop:
    binders: tuple[str, ...]
    indices: dict[Slot, str]
    """What stands for each element inside the loop."""
    conditions: tuple[str, ...] = ()
    least: int = 1
    """It reaches at least this many sets of elements."""

    @property
    def clause(self) -> str:
        return ", ".join(self.binders) + (f" if {' and '.join(self.conditions)}" if self.conditions else "")


def variable_names(taken: Container[str]) -> Iterator[str]:
    return (name for name in chain("ijklm", (f"i{k}" for k in count(1))) if name not in taken)


def set_text(items: sets.Set) -> str:
    return items.name or (items.span.text if items.span else str(items))


def loops(program: Program, symmetries: Sequence[str], variables: dict[Slot, str]) -> Iterator[Loop]:
    """Candidates, simplest first. `variables` has a loop variable for each element."""
    by_set: dict[sets.Set, dict[Slot, str]] = defaultdict(dict)
    for slot, name in variables.items():
        by_set[slot[0]][slot] = name
    for choice in product(*(_over_one_set(program, symmetries, *entry) for entry in by_set.items())):
        yield Loop(
            tuple(binder for loop in choice for binder in loop.binders),
            {slot: text for loop in choice for slot, text in loop.indices.items()},
            tuple(condition for loop in choice for condition in loop.conditions),
            prod(loop.least for loop in choice),
        )


def _over_one_set(
    program: Program, symmetries: Sequence[str], items: sets.Set, variables: dict[Slot, str]
) -> Iterator[Loop]:
    name, names = set_text(items), list(variables.values())
    elements = tuple(element for _, element in variables)
    several = len(names) > 1
    each = tuple(f"{variable} in {name}" for variable in names)
    together = f"({', '.join(names)})" if several else names[0]
    subsets = comb(items.size, len(names)) if items.size else 1
    if len(names) == 2 and items.arity == 1:
        yield Loop((f"{together} in pairs({name})",), variables, (), subsets)
    else:
        yield Loop(each, variables, tuple(f"{a} < {b}" for a, b in pairwise(names)), subsets)
    if several:
        yield Loop(each, variables, tuple(f"{a} != {b}" for a, b in combinations(names, 2)), subsets)
    if (
        several
        and isinstance(items, sets.Range)
        and items.size
        and items.elements == tuple(range(items.size))
    ):
        position = items.elements.index
        ahead = {slot: position(slot[1]) - position(elements[0]) for slot in variables}
        shifted = {s: f"({names[0]} + {k % items.size}) % len({name})" for s, k in ahead.items() if k}
        yield Loop(each[:1], variables | shifted)
    if items.size is None or items.arity > 1:
        return
    for declared in program.sets.values():
        is_orbit = isinstance(declared, sets.Listed) and declared.base == items
        if is_orbit and (elements if several else elements[0]) in declared.elements:
            yield Loop((f"{together} in {declared.name}",), variables)
    start = ", ".join(f"{name}[{items.elements.index(element)}]" for element in elements)
    for symmetry in symmetries:
        if items in program.symmetries[symmetry].permuted_sets:
            yield Loop((f"{together} in orbit({symmetry}, {start})",), variables)


def over_edges(program: Program, variables: dict[Slot, str], loop: Loop, taken: Container[str]) -> list[Loop]:
    """A loop over two nodes of a graph, as loops over those that an edge joins."""
    (nodes, _), *others = variables
    if not isinstance(nodes, sets.GraphSet) or [items for items, _ in others] != [nodes]:
        return []
    edge, is_ordered = "e" if "e" not in taken else next(variable_names(taken)), bool(loop.conditions)
    ends = [f"{edge}.source", f"{edge}.target"]
    orders = [ends, ends[::-1]] if is_ordered and program.graphs[nodes.graph].directed else [ends]
    binder = f"{edge} in {nodes.graph}.{'arcs' if is_ordered else 'edges'}"
    return [Loop((binder,), dict(zip(variables, order, strict=True))) for order in orders]
