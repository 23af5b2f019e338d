"""Uniform noise: its rates, and where it acts in an emitted circuit, for Aer and for the kernel alike."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from eqc.diagnostics import EqcError
from eqc.portable.blocks import Block, lowered
from eqc.portable.synthesis import cz_circuit
from eqc.portable.tape import Fixed, Instruction

NOISE = "id"
"""The gate that stands for the noise of the one-qubit gate before it. A CX or CZ has its own."""
_VIRTUAL = ("Z", "z")
"""Devices turn about z by changing the phase of later pulses, without error."""


class ErrorRates(NamedTuple):
    """The average error of a one-qubit gate and of a CX, and the probability that a bit is misread."""

    one_qubit: float = 0.0
    two_qubit: float = 0.0
    readout: float = 0.0

    def depolarising(self, qubits: int) -> float:
        """The λ in ρ → (1 - λ)ρ + λ I / 2ⁿ. An average error r on n qubits has λ = r 2ⁿ / (2ⁿ - 1)."""
        return 2 * self.one_qubit if qubits == 1 else 4 / 3 * self.two_qubit


def error_rates(noise: Any) -> ErrorRates | None:
    """From rates by name, or that of a CX, a tenth of which is a one-qubit gate's. None for a device."""
    if isinstance(noise, str):
        with suppress(ValueError):
            noise = float(noise)
    if isinstance(noise, Real):
        noise = {"one_qubit": float(noise) / 10, "two_qubit": float(noise)}
    if not isinstance(noise, Mapping):
        return noise if isinstance(noise, ErrorRates) else None
    for name, rate in reversed(list(noise.items())):
        if name not in ErrorRates._fields:
            raise EqcError(f"there is no error rate '{name}'", help=f"give {', '.join(ErrorRates._fields)}")
        if not (isinstance(rate, Real) and 0 <= float(rate) <= 0.5):
            raise EqcError(f"the noise {rate!r} is neither a device nor an error rate from 0 to 0.5")
    return ErrorRates(**noise)


def with_noise(gates: Iterable[Instruction]) -> Iterator[Instruction]:
    """A device's gates, with `NOISE` in its places, and no gate on two wires but CX and CZ.

    Depolarising two wires commutes with every gate on them, so it does not matter how a gate is spelt.
    """
    for gate in gates:
        yield from [gate] if gate.name == "cx" else cz_circuit(gate)
        if len(gate.wires) == 1 and gate.name not in _VIRTUAL:
            yield Instruction(NOISE, gate.wires)


def run_with_noise(run: Block) -> list[Instruction]:
    """The same for a block on one wire, which keeps its parts: their product's angles are not smooth."""

    def stand_in(gate: Instruction) -> Instruction:
        made_up = np.ones(3) if gate.name == "rv" else 1.0
        return gate._replace(angles=tuple(a if isinstance(a, Fixed) else made_up for a in gate.angles))

    emitted = lowered(run._replace(parts=list(map(stand_in, run.parts))))
    return run.parts + [gate for gate in with_noise(emitted) if gate.name == NOISE]
