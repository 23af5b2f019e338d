"""Deciding whether two circuits are equal, where cancelling has left something of them.

Circuits on separate wires are equal only if each connected part is, so each is decided by itself: by
simulating its wires, or else by Pauli propagation. Both are exact, whichever way they come out.

Propagation looks at W = second† · first. X and Z on each wire generate all operators, so W is a phase if and
only if W P W† = P for each of them. Likewise W keeps |0...0⟩ if and only if each W Z W† does. The sums stay
short under Clifford gates and in narrow light cones. Where they do not, the part is undecided.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from eqc.check.equivalence.matching import CircuitPair, is_small
from eqc.check.findings import UNDECIDED, Finding, measured
from eqc.circuit.ops import DenseGate, inverted, wires_of
from eqc.circuit.statevector import local_distance
from eqc.limits import SIMULATION_BUDGET
from eqc.pauli.propagation import conjugated_by_matrix
from eqc.pauli.sentences import PauliSentence, on_zeros
from eqc.portable.paulis import PauliWord, word_of

_MOST_TERMS = 2_000
_MOST_STEPS = 400_000
"""A step is one term through one gate. Skipping a gate takes a thirtieth of that."""


def decide_remainder(pair: CircuitPair, tolerance: float, from_zeros: bool = False) -> Finding:
    """Whether the circuits are equal up to a phase, or with `from_zeros`, prepare the same state."""
    finding, spent = measured(pair.error, "certificate", tolerance), 0.0
    for cost, part in sorted(((part.cost, part) for part in pair.parts()), key=lambda costed: costed[0]):
        if spent + cost <= SIMULATION_BUDGET or is_small(part):
            spent += cost
            apart = local_distance(part.first, part.second, from_zeros)
            finding &= _decided(apart, tolerance)
        else:
            finding &= decide_by_propagation(part, tolerance, from_zeros)
        if finding.holds is False:
            break
    return finding


def decide_by_propagation(pair: CircuitPair, tolerance: float, from_zeros: bool = False) -> Finding:
    first, second = ([op for op in side if isinstance(op, DenseGate)] for side in (pair.first, pair.second))
    if len(first) + len(second) < len(pair):
        return UNDECIDED
    there_and_back = _Propagator([*first, *inverted(second)])
    finding = measured(pair.error, "certificate", tolerance)
    # The light cone of a ladder is narrow at one of its ends, so the wires are taken from both.
    wires = wires_of(pair.ops)
    for wire in dict.fromkeys(w for ends in zip(wires, wires[::-1], strict=True) for w in ends):
        for letter in "Z" if from_zeros else "ZX":
            word = word_of([(wire, letter)])
            if (image := there_and_back.image_of(word)) is None:
                finding &= UNDECIDED
            else:
                apart = _distance(on_zeros(image), 0) if from_zeros else _distance(image, word)
                finding &= _decided(apart, tolerance)
            if finding.holds is False:
                return finding
            if there_and_back.steps > _MOST_STEPS:
                return UNDECIDED
    return finding


def _decided(apart: float, tolerance: float) -> Finding:
    return measured(apart, "certificate" if apart <= tolerance else "witness", tolerance)


class _Propagator:
    """Conjugates words by one circuit, and counts the steps of all of them together."""

    def __init__(self, gates: Sequence[DenseGate]) -> None:
        self.gates = [(gate, sum(1 << wire for wire in gate.wires)) for gate in gates]
        self.steps = 0.0

    def image_of(self, word: PauliWord) -> PauliSentence | None:
        """W P W† for the word P, or None if that takes too many terms or steps."""
        image, light_cone = {word: 1.0}, word[0] | word[1]
        self.steps += len(self.gates) / 30
        for gate, mask in self.gates:
            if light_cone & mask:
                self.steps += len(image)
                if len(image) > _MOST_TERMS or self.steps > _MOST_STEPS:
                    return None
                image, light_cone = conjugated_by_matrix(image, gate.matrix, gate.wires), light_cone & ~mask
                for wire in gate.wires:
                    light_cone |= any((x | z) >> wire & 1 for x, z in image) << wire
        return image


def _distance(vector: Mapping[Any, complex], key: Hashable) -> float:
    """Half the distance of a sparse vector from the unit vector at `key`."""
    others = (value for other, value in vector.items() if other != key)
    return float(np.linalg.norm([vector.get(key, 0) - 1, *others])) / 2
