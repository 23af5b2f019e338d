"""The linear equations that an invariant operator obeys: one for each generator and Pauli word P.

A discrete generator U gives U P U† - P, and a Lie generator H gives [H, P]. See `eqc.symmetry.twirl`.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from eqc.circuit.operations import exponents
from eqc.diagnostics import EqcError
from eqc.interpret.scope import Scope
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.nodes import Node
from eqc.ir.program import Program
from eqc.pauli.propagation import conjugated
from eqc.pauli.sentences import PauliSentence, commutator, moved, sentence_of, total
from eqc.portable.paulis import PauliWord, word_of
from eqc.samples.draw import random_sample
from eqc.samples.trees import Nested
from eqc.symmetry.elements import Follow, GroupElement, Invert, Move, Rotate, Substitute, generators
from eqc.symmetry.qubits import Rewire, charge, qubit_steps, spin_wires
from eqc.symmetry.twirl import Relation


def relations(program: Program, names: Iterable[str], sample: Nested | None = None) -> list[Relation]:
    """One for each generator that acts on the qubits. The sample gives the size of each graph."""
    scope = Scope(program, {}, random_sample(program, np.random.default_rng(0)) if sample is None else sample)
    found = (_relation(element, scope) for element in fixed_generators(scope, names))
    return [relation for relation in found if relation]


def fixed_generators(scope: Scope, names: Iterable[str]) -> Iterator[GroupElement]:
    """The generators of those symmetries, whose action on the qubits must not depend on an input."""
    dependencies = DependencyAnalysis(scope.program.defines)
    for name in names:
        for element in generators(scope.program.symmetries[name], scope.inputs):
            for node in (node for move in element.moves for node in _on_qubits(move)):
                if dependencies(node).on("real input", "discrete input"):
                    title = f"what '{name}' does to the qubits depends on an input"
                    raise EqcError(f"{title}, so it allows no fixed operators", node.span)
            yield element


def _on_qubits(move: Move) -> Sequence[Node]:
    match move:
        case Rotate(spin=spin):
            return spin
        case Invert(gates):
            return gates
        case Substitute(generator):
            return generator.qubits
        case Follow(flow) if flow.qubits:
            return [flow.qubits]
    return []


def _relation(element: GroupElement, scope: Scope) -> Relation | None:
    match element.moves:
        case [Rotate(vector, spin)]:
            axis = list(zip("XYZ", vector.tolist(), strict=True))
            spins = spin_wires(spin, scope)
            return _lie(total((word_of([(wire, letter)]), part) for wire in spins for letter, part in axis))
        case [Follow(flow)]:
            return _lie(sentence_of(charge(flow, scope)))
    steps = [step for move in element.moves for step in qubit_steps(move, scope)]
    parts = [step if isinstance(step, Rewire) else exponents(step) for step in steps]
    return partial(_discrete, parts) if parts else None


def _lie(generator: PauliSentence) -> Relation | None:
    scale = max(map(abs, generator.values()), default=0)
    return (lambda word: commutator(generator, {word: 0.5 / scale})) if generator else None


def _discrete(steps: list[Rewire | list[PauliSentence]], word: PauliWord) -> PauliSentence:
    image = {word: 1.0}
    for step in steps:
        if isinstance(step, Rewire):
            image = {moved(part, step.images): coefficient for part, coefficient in image.items()}
        else:
            image = conjugated(image, step)
    return total([*image.items(), (word, -1.0)])
