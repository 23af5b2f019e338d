"""What an importer writes a circuit to, gate by gate. It defers measurements to the end.

Until the circuit is finished, each outcome is a wire of its own, with a negative number, and a conditioned
gate is controlled by it. If the measured wire keeps its value to the end, it then stands for the outcome, as
in `eqc.circuit.deferral`. Otherwise the outcome is copied to an ancilla, which is exact too.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product

import numpy as np

from eqc.check.sdk.origins import Origin
from eqc.check.sdk.reading import Instruction, ReadCircuit, Readout
from eqc.circuit.statevector import MOST_QUBITS
from eqc.diagnostics import EqcError
from eqc.ir.derived_gates import controlled_gate, dense_record
from eqc.ir.gates import GATES
from eqc.limits import CHECKED_GATES, NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.portable.decompositions import evolution_matrix
from eqc.portable.paulis import PauliTerm, dense_matrix, moved_terms, support

Predicate = Callable[[Mapping[int, int]], object]
"""From the value of each outcome to whether a condition holds."""

NARROW, WIDEST_MATRIX = 6, 11
"""Gates up to the first width are read as one matrix; up to the second, only if they do not decompose."""

_CX, _SWAP = (GATES[name].matrix(np.zeros(0)) for name in ("cx", "swap"))
_RESET = np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]], complex)
_CHEAP_WIDTH = 14


class CircuitBuilder:
    def __init__(self, qubits: int, from_zeros: bool) -> None:
        self.qubits = self.width = qubits
        self.single_precision = False
        self._from_zeros, self._permuted = from_zeros, False
        self._instructions: list[Instruction] = []
        self._touched: set[int] = set()
        self._outcomes: dict[int, Instruction] = {}
        """For each outcome, the CNOT that would copy it to an ancilla."""
        self._held: dict[int, int] = {}
        """The outcome of each measured wire that no later gate has changed."""
        self._conditions: list[tuple[Sequence[int], Predicate]] = []

    def ancilla(self) -> int:
        self.width += 1
        return self.width - 1

    def permute(self, images: Mapping[int, int], origin: Origin) -> None:
        """Before any gate, move what is on each of these wires to its image."""
        places = {wire: wire for wire in images}
        for wire, image in images.items():
            if (place := places[wire]) != image:
                self._instructions.append(Instruction("gate", "swap", origin, (place, image), _SWAP))
                places = {w: {place: image, image: place}.get(p, p) for w, p in places.items()}
                self._permuted = True

    def gate(self, name: str, origin: Origin, wires: Sequence[int], matrix: Array) -> None:
        """The first wire is the most significant."""
        self.single_precision |= matrix.dtype in (np.float32, np.complex64)
        matrix = np.ascontiguousarray(matrix, complex)
        controls, states = self._controls()
        if self._held:
            rows, columns = np.nonzero(np.abs(matrix) > NEGLIGIBLE)
            flips = int(np.bitwise_or.reduce(rows ^ columns))
            flipped = [wire for k, wire in enumerate(reversed(wires)) if flips >> k & 1]
            self._release([*flipped, *(wire for wire in wires if self._held.get(wire) in controls)])
        if controls and states:
            _require_narrow(name, origin, len(controls) + len(wires))
            matrix = controlled_gate(dense_record(len(wires)), states).matrix(matrix.ravel().view(float))
        if states:
            self._add(Instruction("gate", name, origin, (*controls, *wires), matrix, measured=controls))

    def evolution(self, name: str, origin: Origin, terms: Sequence[PauliTerm]) -> None:
        """exp(-i H)"""
        wires = support(terms)
        if self._conditions and wires:
            _require_narrow(name, origin, len(wires))
            self.gate(name, origin, wires, evolution_matrix(dense_matrix(terms, wires)))
        elif wires:
            self._release(_flipped_by(terms))
            coefficients, strings = zip(*terms, strict=True)
            self._add(Instruction("evolution", name, origin, wires, np.real(coefficients), strings))

    def channel(self, name: str, origin: Origin, wires: Sequence[int], kraus: Array) -> None:
        self._require_unconditional(name, origin)
        self._release(wires)
        self._add(Instruction("channel", name, origin, tuple(wires), np.array(kraus, complex)))

    def reset(self, origin: Origin, wire: int) -> None:
        if wire in self._touched or not self._from_zeros:
            self.channel("reset", origin, [wire], _RESET)

    def can_load(self, wires: Iterable[int]) -> bool:
        return self._touched.isdisjoint(wires) and not self._conditions and not self._permuted

    def load(self, name: str, origin: Origin, wires: Sequence[int], amplitudes: Array) -> None:
        self.single_precision |= amplitudes.dtype in (np.float32, np.complex64)
        self._add(Instruction("load", name, origin, tuple(wires), np.array(amplitudes, complex).ravel()))

    def measure(self, origin: Origin, wire: int) -> int:
        """The outcome, for use in a condition or a readout."""
        self._require_unconditional("measurement", origin)
        if wire not in self._held:
            outcome = self._held[wire] = -1 - len(self._outcomes)
            self._outcomes[outcome] = Instruction("gate", "measure", origin, (wire, outcome), _CX)
            self._add(self._outcomes[outcome])
        return self._held[wire]

    @contextmanager
    def condition(self, outcomes: Sequence[int], holds: Predicate) -> Iterator[None]:
        self._conditions.append((outcomes, holds))
        yield
        self._conditions.pop()

    def finish(self, readouts: Sequence[Readout]) -> ReadCircuit:
        for readout in readouts:
            self._release(readout.wires if readout.kind == "other" else _flipped_by(readout.terms))
        places = {outcome: wire for wire, outcome in self._held.items()}
        needless = {self._outcomes[outcome] for outcome in places}
        places |= {outcome: self.ancilla() for outcome in self._outcomes if outcome not in places}
        places |= {wire: wire for wire in range(self.width)}
        instructions = [_placed(each, places) for each in self._instructions if each not in needless]
        instructions = self._with_resets_as_swaps(instructions)
        self._require_room(instructions)
        held = tuple(sorted(wire for wire in self._held if wire < self.qubits))
        collapsed = Readout("bits", self._outcomes[self._held[held[0]]].origin, held) if held else None
        placed = [_placed_readout(readout, places) for readout in readouts]
        return ReadCircuit(instructions, placed, self.width - self.qubits, collapsed, self.single_precision)

    def _add(self, instruction: Instruction) -> None:
        self._touched.update(instruction.wires)
        self._instructions.append(instruction)
        if len(self._instructions) > CHECKED_GATES:
            raise EqcError(f"the circuit has more than {CHECKED_GATES:,} gates", instruction.origin.span)

    def _release(self, wires: Iterable[int]) -> None:
        for wire in wires:
            self._held.pop(wire, None)

    def _controls(self) -> tuple[tuple[int, ...], tuple[str, ...]]:
        """The outcomes that the conditions read, and the values of those for which all of them hold."""
        outcomes = tuple(dict.fromkeys(outcome for read, _ in self._conditions for outcome in read))
        if len(outcomes) >= WIDEST_MATRIX:
            raise EqcError(f"a condition reads {len(outcomes)} bits, and the limit is {WIDEST_MATRIX - 1}")
        return outcomes, tuple(
            "".join(map(str, bits))
            for bits in product((0, 1), repeat=len(outcomes))
            if all(holds(dict(zip(outcomes, bits, strict=True))) for _, holds in self._conditions)
        )

    def _require_unconditional(self, name: str, origin: Origin) -> None:
        if self._conditions:
            raise EqcError(f"only gates can be conditioned on an outcome, not a {name}", origin.span)

    def _with_resets_as_swaps(self, instructions: list[Instruction]) -> list[Instruction]:
        """Each reset as a swap with a new ancilla, if there is room: a density matrix costs more."""
        channels = [each for each in instructions if each.kind == "channel"]
        room = _CHEAP_WIDTH if 2 * self.width <= MOST_QUBITS else MOST_QUBITS
        if self.width + len(channels) > room or any(each.name != "reset" for each in channels):
            return instructions
        swaps = {
            c: replace(c, kind="gate", wires=(*c.wires, self.ancilla()), numbers=_SWAP) for c in channels
        }
        return [swaps.get(each, each) for each in instructions]

    def _require_room(self, instructions: Sequence[Instruction]) -> None:
        channel = next((each for each in instructions if each.kind == "channel"), None)
        if channel and self.width > MOST_QUBITS // 2:
            title = f"'{channel.name}' needs a density matrix, whose limit is {MOST_QUBITS // 2} qubits"
            raise EqcError(f"{title}, not {self.width}", channel.origin.span)
        if self.width > max(self.qubits, MOST_QUBITS):
            title = f"with its ancillas the circuit uses {self.width} qubits, and the limit is {MOST_QUBITS}"
            raise EqcError(title, help="a measured wire that is changed again needs one, and so may a layout")


def _require_narrow(name: str, origin: Origin, wires: int) -> None:
    if wires > WIDEST_MATRIX:
        title = f"with its condition '{name}' spans {wires} wires, and the limit is {WIDEST_MATRIX}"
        raise EqcError(title, origin.span)


def _flipped_by(terms: Iterable[PauliTerm]) -> list[int]:
    return [wire for _, string in terms for wire, letter in string if letter != "Z"]


def _placed(instruction: Instruction, places: Mapping[int, int]) -> Instruction:
    if min(instruction.wires) >= 0:
        return instruction
    wires, measured = (tuple(places[w] for w in some) for some in (instruction.wires, instruction.measured))
    return replace(instruction, wires=wires, measured=measured)


def _placed_readout(readout: Readout, places: Mapping[int, int]) -> Readout:
    wires = tuple(dict.fromkeys(places[wire] for wire in readout.wires))
    return replace(readout, wires=wires, terms=tuple(moved_terms(readout.terms, places)))
