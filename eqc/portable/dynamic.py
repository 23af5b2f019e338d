"""Dynamic circuits, in which a measurement's outcome decides whether later gates run.

They have three more instructions: `measure`, then `if`, whose one word has the outcome of each of its wires,
and `end`. Everything but `circuit` and OpenQASM runs the deferred form instead, which needs no feed-forward.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from eqc.portable.model import BoundCircuit, BoundModel
from eqc.portable.tape import Instruction, Recorder

Bits = dict[int, int]
"""A bit for each of some wires."""


class DynamicModel(BoundModel):
    """A model whose `gates` keep its measurements, if it has any."""

    @cached_property
    def gates(self) -> list[Instruction]:
        qc: Any = self.recorder(False)
        if not hasattr(qc, "stretches"):
            return super().gates
        qc.start_stretch(())
        with np.errstate(all="ignore"):
            self.record(qc)
        if len(qc.stretches) == 1:
            return super().gates
        found: list[Instruction] = []
        seen: set[int] = set()
        for conditions, recorded in qc.stretches:
            gates = BoundCircuit(Recorder, partial(replay, recorded), self.qubits, []).gates
            wires = [wire for condition in conditions for wire in condition.wires]
            found += [Instruction("measure", (wire,)) for wire in wires if wire not in seen]
            seen.update(wires)
            for states in product(*(condition.states for condition in conditions)) if gates else ():
                opening = Instruction("if", tuple(wires), words=("".join(states),))
                found += [opening, *gates, Instruction("end", ())] if wires else gates
        return found


def replay(gates: list[Instruction], qc: Recorder) -> None:
    qc.gates += gates


def branches(gates: Iterable[Instruction]) -> Iterator[tuple[int | Bits, list[Instruction]]]:
    """Each wire to measure, and each run of gates with the outcomes that it waits for, in order."""
    outcomes: Bits = {}
    run: list[Instruction] = []
    for gate in [*gates, Instruction("end", ())]:
        if gate.name not in ("measure", "if", "end"):
            run.append(gate)
            continue
        if run:
            yield outcomes, run
        outcomes, run = {}, []
        if gate.name == "measure":
            yield gate.wires[0], []
        elif gate.name == "if":
            outcomes = dict(zip(gate.wires, map(int, gate.words[0]), strict=True))
