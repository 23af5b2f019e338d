"""Circuits and predictions in Cirq."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cirq
import numpy as np
import sympy

from eqc.portable.arrays import Array
from eqc.portable.model import BoundModel, ModelDefinition, Template, bound_example, with_named_angles
from eqc.portable.observables import (
    NEEDS_SHOTS,
    WIDEST_DENSITY_MATRIX,
    Observable,
    exact_values,
    measurement_circuits,
    measurement_settings,
    refuse_seed,
    refuse_wide_state,
    shot_count,
    shot_means,
)
from eqc.portable.tape import Instruction


def circuit(
    model: ModelDefinition, /, params: Mapping[str, Any], *, prune: bool = True, **inputs: Any
) -> cirq.Circuit:
    """The optimised circuit. Wire k is LineQubit(k). With prune=False, it keeps gates no output can see."""
    bound = BoundModel(model, params, inputs, prune)
    return to_cirq(bound.gates, bound.qubits)


def symbolic(model: ModelDefinition, /, **inputs: Any) -> "Template":
    """The circuit with a symbol for each angle. Give the inputs that shape it, such as a graph.

    template = symbolic()
    sweep = [template.angles(params, **sample) for sample in samples]
    values = simulator.simulate_expectation_values_sweep(template.circuit, template.observables, sweep)
    template.outputs(params, values[0], **samples[0])
    """
    bound = bound_example(model, inputs)
    observables = [to_pauli_sum(observable) for observable in bound.observables]
    return Template(bound, to_cirq(with_named_angles(bound.gates)[0], bound.qubits), observables)


def predict(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    *,
    sampler: Any = None,
    transformer: Callable[[cirq.Circuit], cirq.Circuit] | None = None,
    shots: int | None = None,
    seed: int | None = None,
    **inputs: Any,
) -> dict[str, Any]:
    """The outputs, in the data's units: exact by default, and otherwise from shots or your own sampler.

    A transformer fits each circuit, measurements included, to the sampler's qubits and gates.
    """
    bound = BoundModel(model, params, inputs)
    return bound.outputs(measure(bound, sampler, transformer, shots, seed) if bound.observables else [])


CIRQ_GATES: dict[str, Callable[..., cirq.Gate]] = {
    "h": lambda: cirq.H,
    "x": lambda: cirq.X,
    "y": lambda: cirq.Y,
    "z": lambda: cirq.Z,
    "cx": lambda: cirq.CNOT,
    "cz": lambda: cirq.CZ,
    "swap": lambda: cirq.SWAP,
    "X": cirq.rx,
    "Y": cirq.ry,
    "Z": cirq.rz,
    "XX": lambda t: cirq.XXPowGate(exponent=t / np.pi, global_shift=-0.5),
    "YY": lambda t: cirq.YYPowGate(exponent=t / np.pi, global_shift=-0.5),
    "ZZ": lambda t: cirq.ZZPowGate(exponent=t / np.pi, global_shift=-0.5),
    "crx": lambda t: cirq.ControlledGate(cirq.rx(t)),
    "cry": lambda t: cirq.ControlledGate(cirq.ry(t)),
    "crz": lambda t: cirq.ControlledGate(cirq.rz(t)),
    "rot": lambda a, b, c: cirq.PhasedXZGate(
        x_exponent=b / np.pi, z_exponent=(a + c) / np.pi, axis_phase_exponent=0.5 - a / np.pi
    ),
    "unitary": cirq.MatrixGate,
}


def to_cirq(gates: Sequence[Instruction], qubits: int) -> cirq.Circuit:
    line = cirq.LineQubit.range(qubits)
    # Cirq would drop a wire that has no gate.
    idle = sorted(set(range(qubits)).difference(*(gate.wires for gate in gates)))
    operations = [cirq.I(line[wire]) for wire in idle]
    for gate in gates:
        angles = [sympy.Symbol(angle) if isinstance(angle, str) else angle for angle in gate.angles]
        operations.append(CIRQ_GATES[gate.name](*angles).on(*(line[wire] for wire in gate.wires)))
    return cirq.Circuit(operations)


def to_pauli_sum(observable: Observable) -> cirq.PauliSum:
    return cirq.PauliSum.from_pauli_strings(
        [cirq.PauliString({cirq.LineQubit(w): p for w, p in s}, weight) for weight, s in observable.terms()]
    )


def measure(bound: BoundModel, sampler: Any, transformer: Any, shots: int | None, seed: Any) -> Array:
    if sampler is not None:
        refuse_seed(seed, "sampler")
    if shots is None and transformer is None:
        if sampler is None:
            return exact_values(ExactState(bound.gates, bound.qubits), bound.observables)
        if isinstance(sampler, cirq.SimulatesExpectationValues):
            return simulated_means(bound, sampler)
    if sampler is None:
        refuse_wide_state(bound.qubits)
        sampler = cirq.Simulator(dtype=np.complex128, seed=seed)
    settings = measurement_settings(bound.observables)
    circuits = [
        to_cirq(gates, bound.qubits) + cirq.Moment(cirq.measure(*map(cirq.LineQubit, wires), key="bits"))
        for gates, wires in measurement_circuits(bound.gates, settings)
    ]
    repetitions = 1024 if shots is None else shot_count(shots)
    results = sampler.run_batch(list(map(transformer or cirq.Circuit, circuits)), repetitions=repetitions)
    return shot_means(bound.observables, settings, [result.measurements["bits"] for (result,) in results])


def simulated_means(bound: BoundModel, simulator: Any) -> Array:
    """The exact means in the user's simulator, under its noise if it has any."""
    built, line = to_cirq(bound.gates, bound.qubits), cirq.LineQubit.range(bound.qubits)
    observables, places = list(map(to_pauli_sum, bound.observables)), {qubit: qubit.x for qubit in line}
    noise = getattr(simulator, "noise", None) or cirq.NO_NOISE
    if noise != cirq.NO_NOISE and not isinstance(simulator, cirq.DensityMatrixSimulator):
        # A state vector would follow one random trajectory through the noise.
        if bound.qubits > WIDEST_DENSITY_MATRIX:
            raise ValueError(NEEDS_SHOTS)
        simulator = cirq.DensityMatrixSimulator(noise=noise, dtype=np.complex128)
    if isinstance(simulator, cirq.DensityMatrixSimulator):
        state = simulator.simulate(built, qubit_order=line).final_density_matrix
        mean = cirq.PauliSum.expectation_from_density_matrix
    elif isinstance(simulator, cirq.Simulator):
        state = simulator.simulate(built, qubit_order=line).final_state_vector
        mean = cirq.PauliSum.expectation_from_state_vector
    else:
        return np.real(simulator.simulate_expectation_values(built, observables))
    # Cirq simulates in single precision by default, and its own checks then reject the state.
    return np.real([mean(each, state, places, check_preconditions=False) for each in observables])


class ExactState:
    def __init__(self, gates: Sequence[Instruction], qubits: int) -> None:
        refuse_wide_state(qubits)
        self.line = cirq.LineQubit.range(qubits)
        self.state = self.run(gates, 0)

    def run(self, gates: Sequence[Instruction], start: Array) -> Array:
        built, simulator = to_cirq(gates, len(self.line)), cirq.Simulator(dtype=np.complex128)
        return simulator.simulate(built, qubit_order=self.line, initial_state=start).final_state_vector

    def expectation(self, observable: Observable) -> float:
        places = {qubit: k for k, qubit in enumerate(self.line)}
        return float(to_pauli_sum(observable).expectation_from_state_vector(self.state, places).real)

    def distribution(self, measured: Observable) -> Array:
        rotated = self.run(measured.rotation(), self.state).reshape((2,) * len(self.line))
        return (np.abs(rotated) ** 2).sum(axis=tuple(set(range(rotated.ndim)) - set(measured.wires))).ravel()
