"""Circuits and predictions in Qiskit."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.quantum_info import SparsePauliOp, Statevector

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
from eqc.portable.synthesis import split_symbolic_rot
from eqc.portable.tape import Instruction


def circuit(
    model: ModelDefinition, /, params: Mapping[str, Any], *, prune: bool = True, **inputs: Any
) -> QuantumCircuit:
    """The optimised circuit. Wire k is qubit k. With prune=False, it keeps gates that no output can see."""
    bound = BoundModel(model, params, inputs, prune)
    return to_qiskit(bound.gates, bound.qubits)


def symbolic(model: ModelDefinition, /, **inputs: Any) -> "Template":
    """The circuit with a Parameter for each angle. Give the inputs that shape it, such as a graph.

    template = symbolic()
    isa = transpile(template.circuit, backend)
    observables = [observable.apply_layout(isa.layout) for observable in template.observables]
    job = estimator.run([(isa, observables, template.angles(params, **sample))])
    template.outputs(params, job.result()[0].data.evs, **sample)
    """
    bound = bound_example(model, inputs)
    observables = [to_sparse_pauli(observable, bound.qubits) for observable in bound.observables]
    return Template(bound, to_qiskit(with_named_angles(bound.gates)[0], bound.qubits), observables)


def predict(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    *,
    estimator: Any = None,
    sampler: Any = None,
    backend: Any = None,
    shots: int | None = None,
    seed: int | None = None,
    **inputs: Any,
) -> dict[str, Any]:
    """The outputs, in the data's units: exact by default, and otherwise from shots or your own V2 primitive.

    With a backend, given here or held by the primitive, each distinct circuit is transpiled for it once.
    """
    bound = BoundModel(model, params, inputs)
    return bound.outputs(
        measure(bound, estimator, sampler, backend, shots, seed) if bound.observables else []
    )


def to_qiskit(gates: Sequence[Instruction], qubits: int) -> QuantumCircuit:
    built = QuantumCircuit(qubits)
    for gate in split_symbolic_rot(gates):
        angles = [Parameter(angle) if isinstance(angle, str) else angle for angle in gate.angles]
        if gate.name == "unitary":
            built.unitary(angles[0], gate.wires[::-1])  # Qiskit's first qubit is the least significant.
        elif gate.name == "rot":
            built.u(angles[1], angles[2], angles[0], *gate.wires)
        else:
            getattr(built, f"r{gate.name.lower()}" if gate.is_rotation else gate.name)(*angles, *gate.wires)
    return built


def to_sparse_pauli(observable: Observable, qubits: int) -> SparsePauliOp:
    terms = [("".join(p for _, p in s), [wire for wire, _ in s], weight) for weight, s in observable.terms()]
    return SparsePauliOp.from_sparse_list(terms, qubits)


def measure(
    bound: BoundModel, estimator: Any, sampler: Any, backend: Any, shots: int | None, seed: Any
) -> Array:
    if estimator is not None and sampler is not None:
        raise ValueError("give an estimator or a sampler, not both")
    if (primitive := estimator or sampler) is not None:
        refuse_seed(seed, "primitive")
        backend = backend_of(primitive) if backend is None else backend
    elif backend is not None and not hasattr(backend.options, "seed_simulator"):
        refuse_seed(seed, "backend")
    if estimator is not None:
        return estimate(bound, estimator, backend, shots)
    if sampler is None and backend is None and shots is None:
        return exact_values(ExactState(bound.gates, bound.qubits), bound.observables)
    return sample(bound, sampler, backend, shots, seed)


def backend_of(primitive: Any) -> Any:
    """What the primitive's circuits must be transpiled for, if anything."""
    if (simulator := aer_simulator(primitive)) is not None:
        # Aer puts noise only on the gates that its model names.
        return simulator if simulator.coupling_map or aer_option(primitive, "noise_model") else None
    backend = getattr(primitive, "backend", None)
    return backend() if callable(backend) else backend


def aer_simulator(primitive: Any) -> Any:
    """Aer's primitives have no public name for their simulator."""
    is_aers = any(kind.__module__.startswith("qiskit_aer.") for kind in type(primitive).__mro__)
    return primitive._backend if is_aers else None


def aer_option(primitive: Any, name: str) -> Any:
    return primitive.options.run_options.get(name, getattr(aer_simulator(primitive).options, name))


def exact_under_noise(estimator: Any, built: QuantumCircuit, shots: int | None) -> Any:
    """An estimator that gives the mean under noise. Aer's may follow a few trajectories, and not say so."""
    simulator = aer_simulator(estimator)
    noise = simulator is not None and aer_option(estimator, "noise_model")
    if not noise or noise.is_ideal() or aer_option(estimator, "method") == "density_matrix":
        return estimator
    if len({qubit for step in built.data for qubit in step.qubits}) <= WIDEST_DENSITY_MATRIX:
        settings = estimator.options.run_options | {"method": "density_matrix"}
    elif shots is None:
        raise ValueError(NEEDS_SHOTS)
    else:
        settings = estimator.options.run_options | {"shots": shots}
    return estimator.from_backend(simulator, options=vars(estimator.options) | {"run_options": settings})


class ExactState:
    def __init__(self, gates: Sequence[Instruction], qubits: int) -> None:
        refuse_wide_state(qubits)
        self.state, self.qubits = Statevector(to_qiskit(gates, qubits)), qubits

    def expectation(self, observable: Observable) -> float:
        return float(self.state.expectation_value(to_sparse_pauli(observable, self.qubits)).real)

    def distribution(self, measured: Observable) -> Array:
        rotated = self.state.evolve(to_qiskit(measured.rotation(), self.qubits))
        return rotated.probabilities(measured.wires[::-1])


def estimate(bound: BoundModel, estimator: Any, backend: Any, shots: int | None) -> Array:
    built, angles = runnable(bound.gates, bound.qubits, (), backend)
    observables = [to_sparse_pauli(o, bound.qubits).apply_layout(built.layout) for o in bound.observables]
    precision = None if shots is None else shot_count(shots) ** -0.5
    job = exact_under_noise(estimator, built, shots).run([(built, observables, angles)], precision=precision)
    return job.result()[0].data.evs


def sample(bound: BoundModel, sampler: Any, backend: Any, shots: int | None, seed: Any) -> Array:
    if sampler is None and backend is None:
        refuse_wide_state(bound.qubits)
        # Given a number, the sampler would start every circuit from the same random state.
        sampler = StatevectorSampler(seed=np.random.default_rng(seed))
    elif sampler is None:
        sampler = BackendSamplerV2(backend=backend, options={} if seed is None else {"seed_simulator": seed})
    settings = measurement_settings(bound.observables)
    circuits = measurement_circuits(bound.gates, settings)
    pubs = [runnable(gates, bound.qubits, tuple(wires), backend) for gates, wires in circuits]
    results = sampler.run(pubs, shots=None if shots is None else shot_count(shots)).result()
    return shot_means(bound.observables, settings, [r.data.bits.to_bool_array("little") for r in results])


def runnable(gates: Sequence[Instruction], qubits: int, read: tuple[int, ...], backend: Any) -> Any:
    """A circuit and the values to bind to it."""
    if backend is None:
        return with_readout(to_qiskit(gates, qubits), read), None
    named, angles = with_named_angles(gates)
    built = transpiled(named, qubits, read, backend)
    return built, [angles[parameter.name] for parameter in built.parameters] or None


@lru_cache(maxsize=256)
def transpiled(gates: tuple[Instruction, ...], qubits: int, read: tuple[int, ...], backend: Any) -> Any:
    built = with_readout(to_qiskit(gates, qubits), read)
    return transpile(built, backend, optimization_level=3, seed_transpiler=0)


def with_readout(built: QuantumCircuit, wires: Sequence[int]) -> QuantumCircuit:
    if wires:
        built.add_register(bits := ClassicalRegister(len(wires), "bits"))
        built.measure(wires, bits)
    return built
