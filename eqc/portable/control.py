"""Recording the inverse of some gates, and gates under control.

A controlled rotation is written as rotations by shares of its angle, between which the controls flip its
sign in Gray code. That takes 2^k CX for k controls, and gives a Toffoli gate in 6.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array, xp
from eqc.portable.decompositions import walsh
from eqc.portable.precision import checked_by_norm
from eqc.portable.projectors import indicator, z_words
from eqc.portable.synthesis import euler_rotations, quaternion, smooth_gates
from eqc.portable.tape import Fixed, Instruction, Recorder, inverse_circuit


class Condition(NamedTuple):
    """The wires are in one of these basis states, such as "01"."""

    wires: tuple[int, ...]
    states: tuple[str, ...]


@contextmanager
def inverse(qc: Recorder) -> Iterator[None]:
    start = len(qc.gates)
    yield
    qc.gates[start:] = inverse_circuit(qc.gates[start:])


@contextmanager
def control(qc: Recorder, wires: Sequence[Any], states: Collection[str]) -> Iterator[None]:
    """The gates inside act only where the wires, or arrays of wires, are in one of the states."""
    outer = qc.controls
    qc.controls = (*outer, Condition(tuple(int(w) for some in wires for w in np.ravel(some)), tuple(states)))
    yield
    qc.controls = outer


@contextmanager
def measured(qc: "ControlRecorder", wires: Sequence[int], states: Collection[str]) -> Iterator[None]:
    """The gates inside run if measuring the wires gives one of the states. Deferred, that is a control."""
    if not qc.stretches:
        with control(qc, wires, states):
            yield
        return
    outer = qc.stretches[-1][0]
    qc.start_stretch((*outer, Condition(tuple(map(int, wires)), tuple(states))))
    yield
    qc.start_stretch(outer)


class ControlRecorder(Recorder):
    """A recorder that puts each gate, with its global phase, under the controls that are open."""

    def __init__(self, loads_states: bool = False, call: Any = None) -> None:
        super().__init__(loads_states, call)
        self.stretches: list[tuple[tuple[Condition, ...], list[Instruction]]] = []
        """For a dynamic circuit, each run of gates with the measurements that it is conditioned on."""

    def start_stretch(self, conditions: tuple[Condition, ...]) -> None:
        self.gates = []
        self.stretches.append((conditions, self.gates))

    def add(self, name: str, wires: Sequence[int], *angles: Array, words: tuple[str, ...] = ()) -> None:
        if not self.controls:
            super().add(name, wires, *angles, words=words)
        elif name == "rv":
            vector = checked_by_norm(angles[0], xp.sum(angles[0] * angles[0]) ** 0.5 / 2)
            first, rest = smooth_gates(quaternion(Instruction(name, (), (vector,))), tuple(wires))
            for gate in (first, *euler_rotations(rest)):
                self.rotate(gate.name, wires, *gate.angles)
        elif name == "evolve":
            with self._opened(wires) as (controls, acts):
                pairs = product(z_words(acts).items(), zip(words, angles, strict=True))
                terms = {on + word: angle * weight for (on, weight), (word, angle) in pairs}
                self.add(name, [*controls, *wires], *terms.values(), words=tuple(terms))
        elif name in ("x", "z") and [condition.states for condition in self.controls] == [("1",)]:
            with self._opened(wires) as (controls, _):
                self.add(f"c{name}", [*controls, *wires])
        elif name in ("crx", "cry", "crz"):
            with control(self, wires[:1], ["1"]):
                self.rotate(name[-1].upper(), wires[1:], *angles)
        else:
            for word, multiple in self.as_rotations[name].items():
                self.rotate(word, wires, Fixed(multiple * np.pi))

    def rotate(self, word: str, wires: Sequence[int], angle: Array) -> None:
        if not self.controls:
            super().rotate(word, wires, angle)
            return
        factors = {wire: letter for wire, letter in zip(wires, word, strict=True) if letter != "I"}
        with self._opened(list(factors)) as (controls, acts):
            if factors:
                self._selected("".join(factors.values()), list(factors), angle, controls, acts)
                return
            # A phase is a Z rotation of each control in turn, by an angle that those before it select.
            for k in reversed(range(len(controls))):
                self._selected("Z", [controls[k]], angle, controls[:k], (acts[::2] - acts[1::2]) / 2)
                acts = (acts[::2] + acts[1::2]) / 2

    def _selected(
        self, word: str, wires: Sequence[int], angle: Array, controls: Sequence[int], multiples: Array
    ) -> None:
        """Rotate by multiples[k] times the angle where the controls are |k⟩."""
        shares, flip, flipped = walsh(multiples) / len(multiples), "cz" if word[0] == "X" else "cx", 0
        codes = [code for code in (k ^ k >> 1 for k in range(len(shares))) if shares[code]]
        for code in [*codes, None]:
            for bit, wire in enumerate(reversed(controls)):
                if (flipped ^ (code or 0)) >> bit & 1:
                    self.add(flip, [wire, wires[0]])
            if code is not None:
                share, flipped = angle * float(shares[code]), code
                self.rotate(word, wires, Fixed(share) if isinstance(angle, Fixed) else share)

    @contextmanager
    def _opened(self, targets: Sequence[int]) -> Iterator[tuple[list[int], Array]]:
        """The control wires, and 1 for each state of theirs in which gates act. Inside, none is open."""
        conditions, self.controls = self.controls, ()
        wires = [wire for condition in conditions for wire in condition.wires]
        if len({*wires, *map(int, targets)}) < len(wires) + len(targets):
            raise ValueError(f"a gate on {[int(wire) for wire in targets]} has the controls {wires}")
        yield wires, reduce(np.kron, (indicator(condition.states) for condition in conditions))
        self.controls = conditions
