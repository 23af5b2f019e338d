"""Circuits and predictions in Cirq."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import cirq
import numpy as np
import sympy

from eqc.portable.arrays import Array
from eqc.portable.batches import (
    Samples,
    batch_cost,
    batch_jacobian,
    circuits_by_round,
    predict_batch,
    predict_one,
)
from eqc.portable.dynamic import DynamicModel, branches
from eqc.portable.model import BoundModel, ModelDefinition, Template, bound_example, with_named_angles
from eqc.portable.observables import (
    NEEDS_SHOTS,
    WIDEST_DENSITY_MATRIX,
    Observable,
    refuse_seed,
    require_kind,
    shot_count,
)
from eqc.portable.readout import Outcomes, Readout, counted, fused_matrices, sampling, simulating
from eqc.portable.sweeps import Means, Measurer, Sweep, in_cz_gates, with_matrices
from eqc.portable.tape import Instruction


def circuit(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    *,
    prune: bool = True,
    dynamic: bool = True,
    **inputs: Any,
) -> cirq.Circuit:
    """The optimised circuit. Wire k is LineQubit(k). With prune=False, it keeps gates no output can see."""
    bound = (DynamicModel if dynamic else BoundModel)(model, params, inputs, prune)
    return to_cirq(bound.gates, bound.qubits)


def rounds(model: ModelDefinition, /, params: Mapping[str, Any], **inputs: Any) -> list[list[cirq.Circuit]]:
    """The circuits that a prediction runs, round by round. Later angles come from exact earlier results."""
    return [
        [to_cirq(c.gates, c.qubits) for c in each]
        for each in circuits_by_round(model, params, inputs, measurer())
    ]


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
    transformer: Any = None,
    shots: int | None = None,
    seed: int | None = None,
    **inputs: Any,
) -> dict[str, Any]:
    """The outputs, in the data's units: exact by default, and otherwise from shots or your own sampler.

    A transformer fits each circuit, measurements included, to the sampler's qubits and gates.
    """
    return predict_one(model, params, inputs, measurer(sampler, transformer, shots, seed))


def predict_many(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    samples: Samples,
    *,
    sampler: Any = None,
    transformer: Any = None,
    shots: int | None = None,
    seed: int | None = None,
) -> dict[str, Any]:
    """`predict` for a list of samples, as one job. Each output has a leading sample axis."""
    return predict_batch(model, params, samples, measurer(sampler, transformer, shots, seed))


def jacobian(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    samples: Samples,
    *,
    sampler: Any = None,
    transformer: Any = None,
    shots: int | None = None,
    seed: int | None = None,
) -> dict[str, dict[str, Any]]:
    """{output: {weight: derivatives}} of `predict_many`, by parameter shift and the chain rule."""
    return batch_jacobian(model, params, samples, measurer(sampler, transformer, shots, seed))


def cost(
    model: ModelDefinition, /, params: Mapping[str, Any], samples: Samples, *, derivatives: bool = False
) -> dict[str, int]:
    """The jobs, sweeps and circuits that `predict_many`, or `jacobian`, runs with shots. Nothing is run."""
    return batch_cost(model, params, samples, derivatives)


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
    for bits, run in branches(with_matrices(gates)):
        if isinstance(bits, int):
            operations.append(cirq.measure(line[bits], key=f"m{bits}"))
            continue
        tests = [f"m{wire}" if bit else sympy.Eq(sympy.Symbol(f"m{wire}"), 0) for wire, bit in bits.items()]
        for gate in run:
            angles = [sympy.Symbol(angle) if isinstance(angle, str) else angle for angle in gate.angles]
            operation = CIRQ_GATES[gate.name](*angles).on(*(line[wire] for wire in gate.wires))
            operations.append(operation.with_classical_controls(*tests) if tests else operation)
    return cirq.Circuit(operations)


def to_pauli_sum(observable: Observable) -> cirq.PauliSum:
    return cirq.PauliSum.from_pauli_strings(
        [cirq.PauliString({cirq.LineQubit(w): p for w, p in s}, weight) for weight, s in observable.terms()]
    )


def measurer(
    sampler: Any = None, transformer: Any = None, shots: int | None = None, seed: Any = None
) -> Measurer:
    require_kind("sampler", sampler, "a cirq.Sampler", "run_batch")
    require_kind("transformer", transformer, "a function of a circuit", "__call__")
    shots = shot_count(shots)
    if sampler is not None:
        refuse_seed(seed, "sampler")
    elif transformer is None:
        return simulating(partial(final_states, cirq.Simulator(dtype=np.complex128)), shots, seed)
    else:
        sampler = cirq.Simulator(dtype=np.complex128, seed=seed)
    if shots := shots or default_shots(sampler, transformer):
        return sampling(partial(sample, sampler, transformer, shots))
    if isinstance(sampler, cirq.Simulator) and sampler.noise == cirq.NO_NOISE:
        return simulating(partial(final_states, sampler), None, None)
    return lambda sweeps: [Means(np.real(simulated_means(sampler, sweep))) for sweep in sweeps]


def default_shots(sampler: Any = None, transformer: Any = None) -> int:
    """The shots for each circuit if none are given, or 0 for exact means."""
    return 1024 if transformer or not isinstance(sampler, cirq.SimulatesExpectationValues) else 0


class SweptMatrix(cirq.Gate):  # type: ignore[misc]
    """One of many matrices, which the symbol `row` chooses."""

    def __init__(self, matrices: Array, row: int | None = None) -> None:
        self.matrices, self.row = matrices, row

    def _num_qubits_(self) -> int:
        return int(self.matrices.shape[-1]).bit_length() - 1

    def _is_parameterized_(self) -> bool:
        return self.row is None

    def _parameter_names_(self) -> set[str]:
        return {"row"} if self.row is None else set()

    def _resolve_parameters_(self, resolver: cirq.ParamResolver, recursive: bool) -> "SweptMatrix":
        return SweptMatrix(self.matrices, int(resolver.param_dict["row"]))

    def _unitary_(self) -> Array:
        return NotImplemented if self.row is None else self.matrices[self.row]


def final_states(simulator: cirq.Simulator, sweep: Sweep) -> Array:
    line = cirq.LineQubit.range(sweep.qubits)
    if sweep.rows == 1:
        return simulator.simulate(to_cirq(sweep.bound(0), sweep.qubits), qubit_order=line).final_state_vector
    steps = (SweptMatrix(g.angles[0]).on(*(line[w] for w in g.wires)) for g in fused_matrices(sweep))
    results = simulator.simulate_sweep(cirq.Circuit(steps), cirq.Points("row", range(sweep.rows)), line)
    return [result.final_state_vector for result in results]


def swept_circuits(sweep: Sweep, has_symbols: bool = True) -> list[tuple[cirq.Circuit, Any]]:
    """One circuit and its sweep or, without symbols, a circuit for each row."""
    if has_symbols and sweep.rows > 1 and sweep.angles and not sweep.has_matrices:
        points = cirq.Zip(*(cirq.Points(name, values.tolist()) for name, values in sweep.angles.items()))
        return [(to_cirq(sweep.gates, sweep.qubits), points)]
    return [(to_cirq(sweep.bound(row), sweep.qubits), None) for row in range(sweep.rows)]


def sample(sampler: Any, transformer: Any, shots: int, readouts: list[Readout]) -> Iterator[Outcomes]:
    circuits, sweeps = [], []
    for sweep, _, wires in readouts:
        # Cirq's transformers may leave a gate with symbols as it is, so give them gates that devices have.
        for built, points in swept_circuits(in_cz_gates(sweep) if transformer and sweep.rows > 1 else sweep):
            built += cirq.Moment(cirq.measure(*map(cirq.LineQubit, wires), key="bits"))
            circuits.append(transformer(built) if transformer else built)
            sweeps.append(points)
    for results in sampler.run_batch(circuits, sweeps, repetitions=shots):
        yield from (counted(result.measurements["bits"]) for result in results)


def simulated_means(simulator: Any, sweep: Sweep) -> Array:
    """The exact means in the user's simulator, under its noise if it has any."""
    observables, line = list(map(to_pauli_sum, sweep.observables)), cirq.LineQubit.range(sweep.qubits)
    noise = getattr(simulator, "noise", None) or cirq.NO_NOISE
    if not isinstance(simulator, cirq.DensityMatrixSimulator):
        if noise == cirq.NO_NOISE:
            run = simulator.simulate_expectation_values_sweep
            return [row for built, points in swept_circuits(sweep) for row in run(built, observables, points)]
        # A state vector would follow one random trajectory through the noise.
        if sweep.qubits > WIDEST_DENSITY_MATRIX:
            raise ValueError(NEEDS_SHOTS)
        simulator = cirq.DensityMatrixSimulator(noise=noise, dtype=np.complex128)
    # A sweep runs the gates without symbols first, in moments of their own, which would add to the noise.
    runs = swept_circuits(sweep, has_symbols=noise == cirq.NO_NOISE)
    results = (r for built, points in runs for r in simulator.simulate_sweep_iter(built, points, line))
    # Cirq simulates in single precision by default, and its own checks then reject the state.
    options = {"qubit_map": {qubit: qubit.x for qubit in line}, "check_preconditions": False}
    return [
        [o.expectation_from_density_matrix(r.final_density_matrix, **options) for o in observables]
        for r in results
    ]
