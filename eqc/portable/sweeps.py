"""Sweeps, which are what a target runs: one circuit with named angles, at many rows of values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.blocks import is_on_one_wire, joined, matrix_of
from eqc.portable.observables import Observable
from eqc.portable.synthesis import composed, cz_circuit, euler_angles, quaternion
from eqc.portable.tape import Fixed, Instruction
from eqc.portable.unitaries import WIDEST_SYNTHESIS

Spreads = Sequence[tuple[list[int], Array]]
"""Each spread S, on the observables at these positions, adds SᵀS to the covariance of their means."""


class Sweep(NamedTuple):
    gates: tuple[Instruction, ...]
    qubits: int
    observables: tuple[Observable, ...]
    angles: dict[str, Array]
    """For each name in the gates, its value in each row."""
    rows: int

    @property
    def has_matrices(self) -> bool:
        return any(gate.name in ("unitary", "evolve") for gate in self.gates)

    def bound(self, rows: Any = slice(None)) -> list[Instruction]:
        """The gates with the values of one row, or of several, in place of the names."""

        def value(angle: Array) -> Array:
            return self.angles[angle][rows] if isinstance(angle, str) else angle

        return [Instruction(g.name, g.wires, tuple(map(value, g.angles)), None, g.words) for g in self.gates]

    def part(self, start: int, stop: int) -> "Sweep":
        angles = {name: values[start:stop] for name, values in self.angles.items()}
        return self._replace(angles=angles, rows=min(stop, self.rows) - start)


class Means(NamedTuple):
    """For each row of a sweep, the mean of each observable and, if they come from shots, their spreads."""

    values: Array
    spreads: Sequence[Spreads] = ()

    def at(self, rows: Array) -> "Means":
        return Means(self.values[rows], [self.spreads[row] for row in rows] if self.spreads else ())


Measurer = Callable[[Sequence[Sweep]], list[Means]]
"""Runs sweeps as one job."""


def named_angles(gates: Sequence[Instruction]) -> tuple[tuple[Instruction, ...], dict[str, Array]]:
    """The gates with a name for each angle that can vary, and those angles by name."""
    # With equal widths, the order of the names is that of the gates.
    width = len(str(sum(len(gate.angles) for gate in gates)))
    values: dict[str, Array] = {}

    def named(angle: Array) -> float | str:
        if isinstance(angle, Fixed):
            return angle
        name = f"a{len(values):0{width}}"
        values[name] = angle
        return name

    return tuple(g._replace(angles=tuple(map(named, g.angles)), origin=None) for g in gates), values


def refuse_matrix_gates(gates: Iterable[Instruction]) -> None:
    """For a device, which takes gates alone."""
    for gate in gates:
        if gate.name in ("unitary", "evolve", "state"):
            raise ValueError(
                f"this needs a matrix on {len(gate.wires)} wires, and only those on up to {WIDEST_SYNTHESIS} "
                "become gates. For an 'evolve' of terms that do not commute, ask for a product formula in "
                "the spec, as in evolve(H, steps=4)"
            )


def with_matrices(gates: Iterable[Instruction]) -> list[Instruction]:
    """The gates, with each `evolve` as the matrix that a simulator takes."""
    return [Instruction("unitary", g.wires, (matrix_of(g),)) if g.name == "evolve" else g for g in gates]


def in_cz_gates(sweep: Sweep) -> Sweep:
    """The same sweep with no gates but `cz` and `rot`, unless it has matrices."""
    if sweep.has_matrices:
        return sweep
    gates: list[Instruction] = []
    for block in joined((part for gate in sweep.bound() for part in cz_circuit(gate)), is_on_one_wire):
        if not block.is_open:
            gates += block.parts
            continue
        angles = euler_angles(composed(map(quaternion, block.parts)))
        gates.append(Instruction("rot", block.wires, tuple(a if np.ndim(a) else Fixed(a) for a in angles)))
    named, values = named_angles(gates)
    return sweep._replace(gates=named, angles=values)


def measured_together(sweeps: Sequence[Sweep], measurer: Measurer) -> list[Means]:
    """Run the sweeps as one job, in which those with the same circuit and observables are one sweep."""
    alike: dict[Any, list[int]] = defaultdict(list)
    for k, sweep in enumerate(sweeps):
        alike[sweep.gates, sweep.qubits, sweep.observables].append(k)
    merged = [stacked_sweeps([sweeps[k] for k in places]) for places in alike.values()]
    found = {}
    for places, means in zip(alike.values(), measurer(merged) if merged else [], strict=True):
        start = 0
        for k in places:
            found[k], start = means.at(np.arange(start, start + sweeps[k].rows)), start + sweeps[k].rows
    return [found[k] for k in range(len(sweeps))]


def stacked_sweeps(sweeps: Sequence[Sweep]) -> Sweep:
    first, *others = sweeps
    if not others:
        return first
    angles = {name: np.concatenate([sweep.angles[name] for sweep in sweeps]) for name in first.angles}
    return first._replace(angles=angles, rows=sum(sweep.rows for sweep in sweeps))
