"""A basis of the operators that a spec's symmetries allow, and invariant states, as text for the spec."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, count, product, starmap
from math import comb
from typing import Any

from eqc import limits
from eqc.analysis.instance import LabelledInstance, random_instance, varying_sets
from eqc.analysis.suggest.printing import Monomial, OperatorPrinter, names_in, value_of
from eqc.analysis.suggest.states import invariant_states
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.format.convert import Spelling, spelling_of
from eqc.frontend.format.text import is_plain, quoted
from eqc.frontend.load import Spec
from eqc.ir import claims
from eqc.ir.expressions import MAIN
from eqc.ir.program import Circuit, Program
from eqc.ir.sets import GraphSet
from eqc.pauli.sentences import PauliSentence, combination, dot
from eqc.portable.paulis import PauliWord, word_of
from eqc.symmetry.elements import Rotate
from eqc.symmetry.groups import GraphRelabellings
from eqc.symmetry.qubits import spin_wires
from eqc.symmetry.subspaces import SparseSpan
from eqc.symmetry.twirl import Relation, fixed_generators, invariants, relations


@dataclass(frozen=True, repr=False)
class Suggestions:
    symmetries: list[str]
    qubits: int
    """Each term of an operator acts on at most this many."""
    nodes: int | None
    """The size of graph on which the operators are a basis. They are allowed at every size."""
    operators: dict[str, str]
    """A basis, by names that the spec does not use. The first is the identity."""
    over_edges: dict[str, str]
    """The operators on two nodes again, summed over the edges alone."""
    states: list[list[str]]
    """Alternatives, each a list of statements."""
    spelling: Spelling

    @property
    def dimension(self) -> int:
        return len(self.operators)

    def to_json(self) -> dict[str, Any]:
        return {"dimension": self.dimension} | {k: v for k, v in asdict(self).items() if k != "spelling"}

    def __repr__(self) -> str:
        return "\n".join(self._yaml() if self.spelling == "yaml" else self._eqc())

    def _heading(self) -> list[str]:
        size = f", on graphs of {self.nodes} nodes or more" if self.nodes else ""
        allowed = f"allowed by {', '.join(self.symmetries)}" if self.symmetries else "with no symmetry"
        plural = "s" if self.qubits > 1 else ""
        last = list(self.operators)[-1]
        return [
            f"# Operators on up to {self.qubits} qubit{plural} at a time, {allowed}{size}.",
            f"# Dimension {self.dimension}, with the identity. "
            f"Use each as in evolve(w * {last}) or expval({last}).",
        ]

    def _defines(self, write: Callable[[str, str], str]) -> Iterator[str]:
        yield from starmap(write, self.operators.items())
        if self.over_edges:
            yield "# Over the edges alone:"
        yield from starmap(write, self.over_edges.items())

    def _yaml(self) -> list[str]:
        states = [
            ["state:", *(f"  - {_yaml(line)}" for line in lines)] if lines else ["state: []"]
            for lines in self.states
        ]
        defines = (f"  {line}" for line in self._defines(lambda name, text: f"{name}: {_yaml(text)}"))
        return [*self._heading(), "define:", *defines, *_alternatives(states)]

    def _eqc(self) -> list[str]:
        states = [["state {", *(f"    {line}" for line in lines), "}"] for lines in self.states]
        return [*self._heading(), *self._defines("define {} = {}".format), *_alternatives(states)]


def _yaml(text: str) -> str:
    return text if is_plain(text) else quoted(text)


def _alternatives(states: list[list[str]]) -> list[str]:
    if not states:
        return ["", "# No invariant state was found."]
    others = [line for state in states[1:] for line in ("# or", *(f"# {row}" for row in state))]
    return ["", "# An invariant state:", *states[0], *others]


def suggest(
    spec: Spec, qubits: int = 2, symmetries: Sequence[str] = (), circuit: str | None = None
) -> Suggestions:
    r"""Invariant operators with terms on at most `qubits` wires, by default for all claims on the qubits.

    `circuit` names a called circuit. By default it is the main one, or else the only one there is.

    >>> from eqc.frontend.load import parse_spec
    >>> spec = "eqc: 1\nsets: {s: 3}\nqubits: q[s]\nsymmetry: {g: S(s) * SU(2) as spin(q)}\noutputs: {y: 0}"
    >>> list(suggest(parse_spec(spec, "spins.yaml")).operators.values())
    ['I', 'sum(SS(q[i], q[j]) for (i, j) in pairs(s))']
    """
    program, size = spec.program, max(qubits, 2)
    names = _chosen(program, [symmetries] if isinstance(symmetries, str) else symmetries)
    instance = random_instance(program, min(size, limits.SUGGEST_QUBITS + 1))
    if called := _called_circuit(program, circuit):
        instance = instance.focused(Circuit(called, program.called[called]), {})
    wires = instance.qubits
    if qubits < 1 or not 0 < wires <= limits.SUGGEST_QUBITS:
        raise EqcError(
            f"suggestions are for 1 to {limits.SUGGEST_QUBITS} qubits, in the model and in each term"
        )
    qubits = min(qubits, wires)
    related = relations(program, names, instance.sample, called or MAIN) + _relabelling(instance)
    basis = invariants(related, _words(wires, qubits), widest=qubits)
    if len(basis) > limits.SUGGEST_OPERATORS:
        title = f"the basis has {len(basis):,} operators; at most {limits.SUGGEST_OPERATORS:,} are listed"
        raise EqcError(title, help="lower --qubits, or ask about a smaller instance with --set")
    printer, fresh = OperatorPrinter(spec, instance, names, related), _fresh_names(program)
    found = [printer.text_of(*pair) for pair in _independent(_monomials(instance, names, qubits), basis)]
    return Suggestions(
        symmetries=names,
        qubits=qubits,
        nodes=size if varying_sets(instance.program) else None,
        operators={next(fresh): text for text, _ in found},
        over_edges={next(fresh): text for _, texts in found for text in texts},
        states=invariant_states(spec, names, related, instance),
        spelling=spelling_of(spec.source.name),
    )


def _called_circuit(program: Program, name: str | None) -> str | None:
    listed = ", ".join(program.called)
    if name is not None and name not in program.called:
        help = did_you_mean(name, program.called) or (f"there are: {listed}" if listed else "")
        raise EqcError(f"there is no circuit '{name}' under 'circuits'", help=help)
    if name is None and not program.registers and len(program.called) > 1:
        raise EqcError("this spec has several circuits", help=f"choose one of {listed}, with --circuit")
    return name or (None if program.registers else next(iter(program.called), None))


def _chosen(program: Program, names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in program.symmetries:
            help = did_you_mean(name, program.symmetries) or f"there are: {', '.join(program.symmetries)}"
            raise EqcError(f"there is no symmetry '{name}'", help=help)
    return list(names) or [name for name, claim in program.symmetries.items() if not claim.outputs_only]


def _relabelling(instance: LabelledInstance) -> list[Relation]:
    """Claimed or not, an operator for graphs of every size can single out no node."""
    found = varying_sets(instance.program)
    nodes = [items for items in found if isinstance(items, GraphSet) and items.part == "nodes"]
    if nodes != found:
        raise EqcError("suggestions are for qubits on a graph's nodes, and not on its edges")
    if not nodes:
        return []
    claim = claims.Symmetry("", tuple(GraphRelabellings("S", items) for items in nodes))
    return relations(replace(instance.program, symmetries={"": claim}), [""], instance.sample)


def _fresh_names(program: Program) -> Iterator[str]:
    taken = names_in(program)
    return (name for k in count() if (name := f"allowed_{k}") not in taken)


def _supports(wires: int, widest: int) -> Iterator[tuple[int, ...]]:
    return (on for size in range(widest + 1) for on in combinations(range(wires), size))


def _words(wires: int, widest: int) -> Iterator[PauliWord]:
    total = sum(comb(wires, size) * 3**size for size in range(widest + 1))
    if total > limits.TWIRL_WORDS:
        title = f"there are {total:,} Pauli words on up to {widest} of {wires} qubits"
        help = "lower --qubits, or ask about a smaller instance with --set"
        raise EqcError(f"{title}; the limit is {limits.TWIRL_WORDS:,}", help=help)
    for on in _supports(wires, widest):
        yield from (word_of(zip(on, letters, strict=True)) for letters in product("XYZ", repeat=len(on)))


def _monomials(instance: LabelledInstance, names: Sequence[str], widest: int) -> Iterator[Monomial]:
    """Products whose twirls span everything, simplest first. On spins, the rotation invariants lead."""
    moves = [move for element in fixed_generators(instance.scope, names) for move in element.moves]
    rotated = dict.fromkeys(move.spin for move in moves if isinstance(move, Rotate))
    spins = [set(spin_wires(spin, instance.scope)) for spin in rotated]
    for on in _supports(instance.qubits, widest):
        for wires in spins:
            rest = [wire for wire in on if wire not in wires]
            for couplings in _couplings(tuple(wire for wire in on if wire in wires)):
                yield from (couplings + word for word in _products(rest))
        yield from _products(on)


def _products(wires: Sequence[int]) -> Iterator[Monomial]:
    return product(*([(letter, (wire,)) for letter in "XYZ"] for wire in wires))


def _couplings(wires: tuple[int, ...]) -> Iterator[Monomial]:
    """The ways to join spins in pairs, with one triple if their number is odd."""
    if not wires:
        yield ()
    name = "CHI" if len(wires) % 2 else "SS"
    groups = combinations(wires, 3) if len(wires) % 2 else ((wires[0], other) for other in wires[1:])
    for group in groups:
        yield from (((name, group), *rest) for rest in _couplings(tuple(w for w in wires if w not in group)))


def _independent(
    monomials: Iterable[Monomial], basis: list[PauliSentence]
) -> Iterator[tuple[Monomial, PauliSentence]]:
    """Each monomial whose projection adds to the span of those before it, with that projection."""
    holders = defaultdict(list)
    for k, element in enumerate(basis):
        for word in element:
            holders[word].append(k)
    norms = [dot(element, element) for element in basis]
    span = SparseSpan()
    for monomial in monomials:
        operator = value_of(monomial)
        near = sorted({k for word in operator for k in holders.get(word, ())})
        parts = {k: overlap / norms[k] for k in near if abs(overlap := dot(operator, basis[k])) > 1e-9}
        if span.add({k: part * norms[k] for k, part in parts.items()}):
            yield monomial, combination((part, basis[k]) for k, part in parts.items())
        if len(span.rows) == len(basis):
            return
