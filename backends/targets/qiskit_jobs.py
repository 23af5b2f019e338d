"""Sweeps as Qiskit's PUBs, and IBM's rules for them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import Parameter

from eqc.portable.arrays import Array
from eqc.portable.sweeps import Sweep, refuse_matrix_gates, with_matrices
from eqc.portable.synthesis import split_symbolic_rot
from eqc.portable.tape import Instruction

IBM_EXECUTIONS = 10_000_000
"""The most circuits times shots in a sampler's job: quantum.cloud.ibm.com/docs/guides/job-limits."""
IBM_DEFAULT_SHOTS = 4096

Pub = tuple[QuantumCircuit, Array]
"""A circuit, and rows of values for its parameters, or None if it has none."""


def to_qiskit(gates: Sequence[Instruction], qubits: int, read: Sequence[int] = ()) -> QuantumCircuit:
    built = QuantumCircuit(qubits)
    for gate in split_symbolic_rot(with_matrices(gates)):
        angles = [Parameter(angle) if isinstance(angle, str) else angle for angle in gate.angles]
        if gate.name == "unitary":
            built.unitary(angles[0], gate.wires[::-1])  # Qiskit's first qubit is the least significant.
        elif gate.name == "rot":
            built.u(angles[1], angles[2], angles[0], *gate.wires)
        else:
            getattr(built, f"r{gate.name.lower()}" if gate.is_rotation else gate.name)(*angles, *gate.wires)
    if read:
        built.add_register(bits := ClassicalRegister(len(read), "bits"))
        built.measure(read, bits)
    return built


def active_qubits(built: QuantumCircuit) -> int:
    return len({qubit for step in built.data for qubit in step.qubits})


def pubs_of(sweep: Sweep, read: tuple[int, ...], backend: Any) -> list[Pub]:
    """One PUB for all rows, unless they differ in a matrix or in nothing. The wires `read` are measured."""
    if backend is None and (sweep.rows == 1 or sweep.has_matrices):
        return [(to_qiskit(sweep.bound(row), sweep.qubits, read), None) for row in range(sweep.rows)]
    refuse_matrix_gates(sweep.gates)
    built, folds = transpiled(sweep.gates, sweep.qubits, read, backend)
    if not built.num_parameters:
        return [(built, None)] * sweep.rows
    angles = sweep.angles | {name: values for fold in folds for name, values in fold.angles(sweep).items()}
    return [(built, np.stack([angles[parameter.name] for parameter in built.parameters], axis=1))]


class Fold(NamedTuple):
    """An rzz by any angle, as one by 0 to π/2 between one-qubit gates, which is all that IBM calibrates.

    rzz(π) is rz(π) on both qubits, and rx(π) on one qubit, before and after, negates the angle.
    """

    name: str
    angle: Any
    """A number, or an expression in the circuit's parameters."""

    def angles(self, sweep: Sweep) -> dict[str, Array]:
        if isinstance(self.angle, Parameter):
            values = sweep.angles[self.angle.name]
        elif hasattr(self.angle, "parameters"):
            rows = (
                {p: sweep.angles[p.name][row] for p in self.angle.parameters} for row in range(sweep.rows)
            )
            values = np.array([float(self.angle.bind(row)) for row in rows])
        else:
            values = np.full(sweep.rows, self.angle)
        turns = np.round(values / np.pi)
        rest = values - np.pi * turns
        size, flip = np.minimum(np.abs(rest), np.pi / 2), np.pi * (rest < 0)
        return {f"{self.name}size": size, f"{self.name}flip": flip, f"{self.name}turn": np.pi * (turns % 2)}

    def apply(self, built: QuantumCircuit, first: Any, second: Any) -> None:
        size, flip, turn = (Parameter(self.name + part) for part in ("size", "flip", "turn"))
        built.rx(flip, first)
        built.rzz(size, first, second)
        built.rx(flip, first)
        built.rz(turn, [first, second])


@lru_cache(maxsize=256)
def transpiled(
    gates: tuple[Instruction, ...], qubits: int, read: tuple[int, ...], backend: Any
) -> tuple[QuantumCircuit, list[Fold]]:
    built = to_qiskit(gates, qubits, read)
    if backend is None:
        return built, []
    built = transpile(built, backend, optimization_level=3, seed_transpiler=0)
    if not (backend.coupling_map and "rzz" in backend.target and "rx" in backend.target):
        return built, []
    # Folding comes last, because the transpiler may make or merge rzz gates.
    folded, folds = built.copy_empty_like(), list[Fold]()
    for step in built.data:
        if step.name == "rzz" and (step.is_parameterized() or not 0 <= step.params[0] <= np.pi / 2):
            folds.append(Fold(f"fold{len(folds)}", step.params[0]))
            folds[-1].apply(folded, *step.qubits)
        else:
            folded.append(step, copy=False)
    return folded, folds


def is_from(package: str, value: Any) -> bool:
    return any(kind.__module__.startswith(f"{package}.") for kind in type(value).__mro__)


def primitive_shots(primitive: Any) -> int | None:
    """A primitive's default shots for each circuit: 0 for exact means, and None if it does not say."""
    for settings in (primitive, getattr(primitive, "options", None)):
        if isinstance(shots := getattr(settings, "default_shots", None), int):
            return shots
        if isinstance(precision := getattr(settings, "default_precision", None), int | float):
            return ceil(precision**-2) if precision else 0
    return IBM_DEFAULT_SHOTS if is_from("qiskit_ibm_runtime", primitive) else None


def sampler_jobs(pubs: list[Pub], sampler: Any, backend: Any, shots: int | None) -> Iterator[list[Pub]]:
    """The PUBs as one job or, for IBM, in as few as its limit allows. An estimator has no such limit."""
    if not (is_from("qiskit_ibm_runtime", sampler) or is_from("qiskit_ibm_runtime", backend)):
        yield pubs
        return
    most = max(1, IBM_EXECUTIONS // (shots or primitive_shots(sampler) or IBM_DEFAULT_SHOTS))
    job, room = list[Pub](), most
    for built, values in pubs:
        start, rows = 0, 1 if values is None else len(values)
        while start < rows:
            if not room:
                yield job
                job, room = [], most
            taken = min(room, rows - start)
            job.append((built, None if values is None else values[start : start + taken]))
            start, room = start + taken, room - taken
    yield job
