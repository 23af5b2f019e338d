"""An operation as a product of exponentials exp(-i H), with each H a sum of Pauli words."""

from eqc.circuit.operations import EvolveOperation, GateOperation, Operation
from eqc.pauli.sentences import PauliSentence, commutator, sentence_of
from eqc.portable.paulis import trotter_terms, word_of


def exponents(operation: Operation) -> list[PauliSentence]:
    """Operators H whose exp(-i H), applied in order, make up the operation."""
    if isinstance(operation, GateOperation):
        found = [
            {
                word_of(zip(operation.wires, word, strict=True)): rotation.scale
                / 2
                * (float(operation.angles[rotation.slots[k]]) if rotation.slots else 1)
                for k, word in enumerate(rotation.words)
            }
            for rotation in operation.gate.rotations
        ]
        return [{word: -c for word, c in h.items()} for h in reversed(found)] if operation.inverted else found
    assert isinstance(operation, EvolveOperation)
    steps, order = operation.statement.steps, operation.statement.order
    if steps:
        return [sentence_of([term]) for term in trotter_terms(operation.terms, steps, order)]
    whole = sentence_of(operation.terms)
    parts = [{word: coefficient} for word, coefficient in whole.items()]
    return [whole] if any(commutator(part, whole) for part in parts) else parts
