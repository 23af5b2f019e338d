"""An allowed operator as a person would write it: a sum over the spec's own sets, wherever one fits.

Likely spellings are tried in turn, and each is read back by the frontend to confirm it.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, count, pairwise, product
from math import comb, prod

from eqc.analysis.instance import LabelledInstance, element_text, indexed, varying_sets
from eqc.diagnostics import EqcError, Source, Span
from eqc.frontend.load import Spec
from eqc.frontend.resolve import resolve_expression
from eqc.frontend.tree import Scalar
from eqc.interpret.evaluate import evaluate_operator
from eqc.interpret.operators import OPERATORS, written_terms
from eqc.ir import sets
from eqc.ir.expressions import Measure
from eqc.ir.program import Program
from eqc.ir.sets import Set
from eqc.pauli.sentences import PauliSentence, combination, dot, sentence_of, terms_of, total
from eqc.portable.paulis import word_of
from eqc.symmetry.axes import follows
from eqc.symmetry.twirl import Relation, invariants, projected

Monomial = tuple[tuple[str, tuple[int, ...]], ...]
"""A product of named operators, each with its own wires."""
Polynomial = list[tuple[float, Monomial]]

_LONGEST_SUM, _DEEPEST_LOOP = 8, 3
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


@dataclass(frozen=True)
class OperatorPrinter:
    spec: Spec
    instance: LabelledInstance
    symmetries: Sequence[str]
    relations: Sequence[Relation]

    def text_of(self, monomial: Monomial, allowed: PauliSentence) -> tuple[str, list[str]]:
        """Text for a multiple of `allowed`, the monomial's projection; and the same sum over edges alone."""
        if not monomial:
            return ("I" if "I" not in self.taken else f"Z({self.instance.wire_names[0]}) ** 0"), []
        wires = sorted(wire for _, on in monomial for wire in on)
        slots, alone = self._moving_slots(wires), self._text([(1.0, monomial)], {})
        varies = any(items.size is None for items, _ in slots)
        if slots and (varies or len(slots) <= _DEEPEST_LOOP):
            bodies = [[(1.0, monomial)], *self._parts(allowed, wires)]
            if found := self._as_loop(bodies, slots, allowed):
                return found
        elif _is_multiple(value_of(monomial), allowed):
            return alone, []
        if varies:
            title = f"the twirl of {alone} cannot be written for graphs of every size"
            raise EqcError(title, help="choose symmetries that treat all nodes alike, with --symmetry")
        if len(allowed) > _LONGEST_SUM and self._is_twirl(monomial, allowed):
            return f"twirl({', '.join(self.symmetries)}, {alone})", []
        return self._text(_polynomial(allowed), {}), []

    def _as_loop(
        self, bodies: list[Polynomial], slots: list[Slot], allowed: PauliSentence
    ) -> tuple[str, list[str]] | None:
        program, variables = self.spec.program, dict(zip(slots, variable_names(self.taken), strict=False))

        def summed(body: Polynomial, loop: Loop) -> str:
            return f"sum({self._text(body, loop.indices)} for {loop.clause})"

        for body, loop in product(bodies, loops(program, self.symmetries, variables)):
            if loop.least <= len(allowed) and _is_multiple(self._read(summed(body, loop)), allowed):
                along = over_edges(program, variables, loop, self.taken)
                return summed(body, loop), [summed(body, edges) for edges in along]
        return None

    @cached_property
    def taken(self) -> set[str]:
        return names_in(self.spec.program)

    @cached_property
    def _moved(self) -> list[Set]:
        return [s for name in self.symmetries for s in self.spec.program.symmetries[name].permuted_sets]

    def _moving_slots(self, wires: Iterable[int]) -> list[Slot]:
        slots = dict.fromkeys(slot for wire in wires for slot in self._slots(wire))
        return [s for s in slots if s[0].size is None or any(follows(s[0], moved) for moved in self._moved)]

    def _slots(self, wire: int) -> list[Slot]:
        name, indices = self.instance.wires[wire]
        return list(zip(self.instance.program.registers[name].dims, indices, strict=True))

    def _parts(self, allowed: PauliSentence, wires: list[int]) -> list[Polynomial]:
        """The terms on just these wires, and those on just their elements of the sets that move."""
        everything, slots = _polynomial(allowed), set(self._moving_slots(wires))

        def part(keep: Callable[[list[int]], bool]) -> Polynomial:
            return _scaled([(c, m) for c, m in everything if keep([on[0] for _, on in m])])

        parts = part(lambda on: on == wires), part(lambda on: set(self._moving_slots(on)) == slots)
        return [found for found in parts if found]

    def _text(self, polynomial: Polynomial, indices: dict[Slot, str]) -> str:
        def wire(number: int) -> str:
            written = [indices.get(slot) or element_text(*slot) for slot in self._slots(number)]
            return indexed(self.instance.wires[number][0], written)

        def term(coefficient: float, monomial: Monomial) -> str:
            factors = [f"{name}({', '.join(map(wire, on))})" for name, on in monomial]
            size = f"{abs(coefficient):.13g}"
            shown = factors if factors and size == "1" else [size, *factors]
            return ("- " if coefficient < 0 else "+ ") + " * ".join(shown)

        return " ".join(term(*each) for each in polynomial).removeprefix("+ ")

    def _read(self, text: str) -> PauliSentence:
        written = f"expval({text})"
        scalar = Scalar(written, written, Span(Source("suggestion", written), 0, len(written)))
        try:
            measured = resolve_expression(self.spec.tree, scalar, {}, self.instance.program.main.name)
            assert isinstance(measured, Measure)
            return sentence_of(written_terms(evaluate_operator(measured.operator, self.instance.scope)))
        except EqcError:
            return {}

    def _is_twirl(self, monomial: Monomial, allowed: PauliSentence) -> bool:
        """It is not, if the whole twirl reaches onto more wires than were asked for."""
        if varying_sets(self.instance.program):
            return False
        operator = value_of(monomial)
        try:
            return _is_multiple(projected(operator, invariants(self.relations, operator)), allowed)
        except EqcError:
            return False


def names_in(program: Program) -> set[str]:
    sections = (
        program.constants,
        program.sets,
        program.inputs,
        program.owners,
        program.called,
        program.params,
    )
    return {name for section in (*sections, program.defines, program.outputs) for name in section}


def value_of(monomial: Monomial) -> PauliSentence:
    wires = [wire for _, on in monomial for wire in on]
    return total(
        (word_of(zip(wires, "".join(word for word, _ in choice), strict=True)), prod(c for _, c in choice))
        for choice in product(*(OPERATORS[name].items() for name, _ in monomial))
    )


def _polynomial(operator: PauliSentence) -> Polynomial:
    terms = terms_of(operator)
    return _scaled([(c.real, tuple((letter, (wire,)) for wire, letter in string)) for c, string in terms])


def _scaled(polynomial: Polynomial) -> Polynomial:
    """With a first coefficient of 1."""
    return [(coefficient / polynomial[0][0], monomial) for coefficient, monomial in polynomial]


def _is_multiple(found: PauliSentence, wanted: PauliSentence) -> bool:
    if not found:
        return False
    rest = combination([(1, found), (-dot(found, wanted) / dot(wanted, wanted), wanted)])
    return dot(rest, rest) < 1e-22 * dot(found, found)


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
