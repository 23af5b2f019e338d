"""A circuit as a factor graph, which is a tensor network whose indices may join any number of tensors.

Rotations with the same letter on a wire are all diagonal in that letter's eigenbasis. So a whole run of
them shares one variable, the wire's value in that basis, and each is a factor on its wires' variables.
Between two runs of a wire stands one matrix, the product of all its one-wire gates in between.

An expectation joins this network with its conjugate, and a variable then has one of three levels.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from eqc.engine.network.kets import FROM_Z, TO_Z, Kets, OneWireGate
from eqc.engine.network.tape_rows import MATRIX, READ, ROTATION, STATE, Z
from eqc.portable.arrays import Array

OUTSIDE, DIAGONAL, COHERENT = range(3)
"""Outside the light cone, where ket and bra cancel. Traced or read next, so that ket and bra have one value.
Or with a value for each. A level is also the variable's number of bits."""
_NEVER = 3


class _Role(NamedTuple):
    """What a variable is to a factor."""

    demand: int
    """The least level that it has if the factor is in a light cone."""
    trigger: int
    """The level at which it draws the factor into the cone."""


_INPUT, _OUTPUT = _Role(COHERENT, _NEVER), _Role(DIAGONAL, DIAGONAL)
_PHASE, _TERM = _Role(DIAGONAL, COHERENT), _Role(COHERENT, DIAGONAL)


@dataclass(slots=True)
class _Wire:
    variable: int = -1
    """That of its latest run."""
    letter: int = Z
    waiting: list[OneWireGate] = field(default_factory=list)
    """The one-wire gates since that run began."""
    commutes: bool = True
    """Whether they all commute with the run, which can then go on."""


class FactorGraph:
    """`members` lists the variables of each factor in rising order, as (factor, variable, demand, trigger).

    `tensors` has each factor's ket, and `read_starts` says where each read's variables begin.
    """

    def __init__(self, circuit: Array) -> None:
        self.kets, self.variables = Kets(), 0
        self.tensors: list[int] = []
        self.members: list[int] = []
        self.read_variables: list[int] = []
        self.read_starts = [0]
        self.wires: dict[int, _Wire] = {}
        self._measured: dict[int, int] = {}
        entries, end = circuit.tolist(), 0
        while end < len(entries):
            kind, slot, inverted, count = entries[end : end + 4]
            end += 4 + count
            if count == 1 and kind in (ROTATION, MATRIX):
                wire, letter = self._wire(entries[end - 1]), entries[end - 1] & 3
                wire.waiting.append((kind, slot, inverted, letter))
                wire.commutes &= kind == ROTATION and letter == wire.letter
            elif kind == ROTATION:
                self._rotation(entries[end - count : end], slot, inverted)
            elif kind == READ:
                self._read(entries[end - count : end])
            else:
                self._dense(kind, entries[end - count : end], slot, inverted)

    def _rotation(self, codes: list[int], slot: int, inverted: int) -> None:
        variables = sorted({self._run(self._wire(code), code & 3) for code in codes})
        if len(variables) == 2:
            self._factor(self.kets.phases(slot, inverted), (variables[0], _PHASE), (variables[1], _PHASE))
            return
        # A long string would make a huge factor. Its rotation has two terms, which one variable numbers.
        term = self._new_variable()
        self._factor(self.kets.terms(slot, inverted), (term, _TERM))
        for variable in variables:
            self._factor(self.kets.parity, (variable, _PHASE), (term, _TERM))

    def _dense(self, kind: int, codes: list[int], slot: int, inverted: int) -> None:
        wires, inputs = [self._wire(code) for code in codes], []
        if kind != STATE:
            for wire in wires:
                wire.commutes = not wire.waiting
                inputs.append(self._run(wire, Z))
        for wire in wires:
            wire.variable = self._new_variable()
        outputs = [wire.variable for wire in wires]
        axes = [*inputs, *outputs] if inverted else [*outputs, *inputs]
        slots = slot + np.arange(1 << len(axes)).reshape((2,) * len(axes))
        tensor = self.kets.dense(slots.transpose(np.argsort(axes)[::-1]), inverted)
        self._factor(tensor, *((v, _INPUT) for v in sorted(inputs)), *((v, _OUTPUT) for v in outputs))

    def _read(self, codes: list[int]) -> None:
        for code in codes:
            if code not in self._measured:
                self._measured[code] = self._in_basis(self._wire(code), code & 3)
            self.read_variables.append(self._measured[code])
        self.read_starts.append(len(self.read_variables))

    def _run(self, wire: _Wire, letter: int) -> int:
        """The variable of the wire's next rotation with this letter."""
        variable = self._in_basis(wire, letter)
        if variable != wire.variable:
            wire.variable, wire.letter, wire.waiting, wire.commutes = variable, letter, [], True
        return variable

    def _in_basis(self, wire: _Wire, letter: int) -> int:
        """A variable for the wire's present value in the letter's eigenbasis."""
        if wire.variable >= 0 and wire.commutes and letter == wire.letter:
            return wire.variable
        variable, gates = self._new_variable(), [*FROM_Z[wire.letter], *wire.waiting, *TO_Z[letter]]
        if wire.variable < 0:
            self._factor(self.kets.state_after(gates), (variable, _OUTPUT))
        else:
            self._factor(self.kets.matrix_of(gates), (wire.variable, _INPUT), (variable, _OUTPUT))
        return variable

    def _wire(self, code: int) -> _Wire:
        return self.wires.get(code >> 2) or self.wires.setdefault(code >> 2, _Wire())

    def _new_variable(self) -> int:
        self.variables += 1
        return self.variables - 1

    def _factor(self, tensor: int, *members: tuple[int, _Role]) -> None:
        for variable, role in members:
            self.members += (len(self.tensors), variable, *role)
        self.tensors.append(tensor)
