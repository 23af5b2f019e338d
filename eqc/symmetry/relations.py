"""What each generator of some symmetries does to a Pauli word."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from eqc.circuit.exponents import exponents
from eqc.diagnostics import EqcError
from eqc.interpret.scope import Scope
from eqc.ir import claims
from eqc.ir.expressions import Feature, Name
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Program, reachable
from eqc.pauli.propagation import conjugated
from eqc.pauli.sentences import PauliSentence, commutator, moved, sentence_of, total
from eqc.portable.paulis import PauliWord, word_of
from eqc.samples.draw import random_sample
from eqc.symmetry.elements import Encoded, Follow, GroupElement, Rotate, generators
from eqc.symmetry.qubits import Rewire, charge, qubit_steps, spin_wires
from eqc.symmetry.twirl import Relation


def relations(program: Program, names: Iterable[str], sample: Encoded | None = None) -> list[Relation]:
    """One for each generator that acts on the qubits. The sample gives the size of each graph."""
    scope = Scope(program, {}, random_sample(program, np.random.default_rng(0)) if sample is None else sample)
    return [relation for element in elements(scope, names) if (relation := _relation(element, scope))]


def elements(scope: Scope, names: Iterable[str]) -> Iterator[GroupElement]:
    for name in names:
        symmetry = scope.program.symmetries[name]
        for node in reachable(scope.program.defines, *_on_qubits(symmetry)):
            if isinstance(node, Feature) or (isinstance(node, Name) and node.role == "input"):
                title = (
                    f"what '{name}' does to the qubits depends on an input, so it allows no fixed operators"
                )
                raise EqcError(title, node.span)
        yield from generators(symmetry, scope.inputs)


def _on_qubits(symmetry: claims.Symmetry) -> Iterator[Node]:
    for node in walk(symmetry):
        match node:
            case claims.Generator(qubits=body):
                yield from body
            case claims.Flow(qubits=Node() as part) | (claims.Rotations() as part):
                yield part


def _relation(element: GroupElement, scope: Scope) -> Relation | None:
    match element.moves:
        case [Rotate(group, vector)]:
            axis = [(letter, part) for letter, part in zip("XYZ", vector.tolist(), strict=True)]
            spins = spin_wires(group, scope)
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
