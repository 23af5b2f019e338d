"""Circuits and predictions in Qiskit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import BackendSamplerV2, BaseEstimatorV1, BaseEstimatorV2, BaseSamplerV1, BaseSamplerV2
from qiskit.providers import BackendV2
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector

from eqc.backends.targets.qiskit_jobs import (
    active_qubits,
    is_from,
    primitive_shots,
    pubs_of,
    sampler_jobs,
    to_qiskit,
)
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
    refuse_seed,
    require_kind,
    shot_count,
)
from eqc.portable.paulis import PauliTerm
from eqc.portable.readout import Outcomes, Readout, counted, fused_matrices, sampling, simulating
from eqc.portable.sweeps import Means, Measurer, Sweep
from eqc.portable.tape import Instruction


def circuit(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    *,
    prune: bool = True,
    dynamic: bool = True,
    **inputs: Any,
) -> QuantumCircuit:
    """The optimised circuit. Wire k is qubit k. With prune=False, it keeps gates that no output can see."""
    bound = (DynamicModel if dynamic else BoundModel)(model, params, inputs, prune)
    return to_dynamic_qiskit(bound.gates, bound.qubits)


def rounds(model: ModelDefinition, /, params: Mapping[str, Any], **inputs: Any) -> list[list[QuantumCircuit]]:
    """The circuits that a prediction runs, round by round. Later angles come from exact earlier results."""
    return [
        [to_qiskit(c.gates, c.qubits) for c in each]
        for each in circuits_by_round(model, params, inputs, measurer())
    ]


def symbolic(model: ModelDefinition, /, **inputs: Any) -> "Template":
    """The circuit with a Parameter for each angle. Give the inputs that shape it, such as a graph.

    template = symbolic()
    isa = transpile(template.circuit, backend)
    observables = [observable.apply_layout(isa.layout) for observable in template.observables]
    job = estimator.run([(isa, observables, template.angles(params, **sample))])
    template.outputs(params, job.result()[0].data.evs, **sample)
    """
    bound = bound_example(model, inputs)
    observables = [to_sparse_pauli(observable.terms(), bound.qubits) for observable in bound.observables]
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
    return predict_one(model, params, inputs, measurer(estimator, sampler, backend, shots, seed))


def predict_many(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    samples: Samples,
    *,
    estimator: Any = None,
    sampler: Any = None,
    backend: Any = None,
    shots: int | None = None,
    seed: int | None = None,
) -> dict[str, Any]:
    """`predict` for a list of samples, as one job. Each output has a leading sample axis."""
    return predict_batch(model, params, samples, measurer(estimator, sampler, backend, shots, seed))


def jacobian(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    samples: Samples,
    *,
    estimator: Any = None,
    sampler: Any = None,
    backend: Any = None,
    shots: int | None = None,
    seed: int | None = None,
) -> dict[str, dict[str, Any]]:
    """{output: {weight: derivatives}} of `predict_many`, by parameter shift and the chain rule."""
    return batch_jacobian(model, params, samples, measurer(estimator, sampler, backend, shots, seed))


def cost(
    model: ModelDefinition, /, params: Mapping[str, Any], samples: Samples, *, derivatives: bool = False
) -> dict[str, int]:
    """The jobs, sweeps and circuits that `predict_many`, or `jacobian`, runs with shots. Nothing is run."""
    return batch_cost(model, params, samples, derivatives)


def to_dynamic_qiskit(gates: Sequence[Instruction], qubits: int) -> QuantumCircuit:
    """A circuit with mid-circuit measurements. The outcome of wire k is bit k of the register m."""
    built = QuantumCircuit(qubits)
    if any(gate.name == "measure" for gate in gates):
        built.add_register(ClassicalRegister(qubits, "m"))
    for bits, run in branches(gates):
        if isinstance(bits, int):
            built.measure(bits, bits)
            continue
        with ExitStack() as tests:
            for wire, bit in bits.items():
                tests.enter_context(built.if_test((wire, bit)))
            built.compose(to_qiskit(run, qubits), inplace=True)
    return built


def to_sparse_pauli(terms: Sequence[PauliTerm], qubits: int) -> SparsePauliOp:
    listed = [("".join(p for _, p in s), [wire for wire, _ in s], weight) for weight, s in terms]
    return SparsePauliOp.from_sparse_list(listed, qubits)


def measurer(
    estimator: Any = None,
    sampler: Any = None,
    backend: Any = None,
    shots: int | None = None,
    seed: Any = None,
) -> Measurer:
    neither = BackendV2, BaseEstimatorV1, BaseSamplerV1
    require_kind("estimator", estimator, "a V2 estimator of Qiskit's", "run", (BaseSamplerV2, *neither))
    require_kind("sampler", sampler, "a V2 sampler of Qiskit's", "run", (BaseEstimatorV2, *neither))
    require_kind("backend", backend, "a Qiskit backend", "target")
    if estimator is not None and sampler is not None:
        raise ValueError("give an estimator or a sampler, not both")
    if (primitive := estimator or sampler) is not None:
        refuse_seed(seed, "primitive")
        backend = backend_of(primitive) if backend is None else backend
    elif backend is None:
        return simulating(final_states, shot_count(shots), seed)
    else:
        if not hasattr(backend.options, "seed_simulator"):
            refuse_seed(seed, "backend")
        sampler = BackendSamplerV2(backend=backend, options={} if seed is None else {"seed_simulator": seed})
    if estimator is not None:
        return partial(estimate, estimator, backend, shot_count(shots))
    return sampling(partial(sample, sampler, backend, shot_count(shots)))


def default_shots(estimator: Any = None, sampler: Any = None, backend: Any = None) -> int | None:
    """The shots for each circuit if none are given: 0 for exact means, and None if that is unknown."""
    return primitive_shots(estimator or sampler or BackendSamplerV2(backend=backend))


def backend_of(primitive: Any) -> Any:
    """What the primitive's circuits must be transpiled for, if anything."""
    if (simulator := aer_simulator(primitive)) is not None:
        # Aer puts noise only on the gates that its model names.
        return simulator if simulator.coupling_map or aer_option(primitive, "noise_model") else None
    backend = getattr(primitive, "backend", None)
    return backend() if callable(backend) else backend


def aer_simulator(primitive: Any) -> Any:
    """Aer's primitives have no public name for their simulator."""
    return primitive._backend if is_from("qiskit_aer", primitive) else None


def aer_option(primitive: Any, name: str) -> Any:
    return primitive.options.run_options.get(name, getattr(aer_simulator(primitive).options, name))


def exact_under_noise(estimator: Any, circuits: Sequence[QuantumCircuit], shots: int | None) -> Any:
    """An estimator that gives the mean under noise. Aer's may follow a few trajectories, and not say so."""
    simulator = aer_simulator(estimator)
    noise = simulator is not None and aer_option(estimator, "noise_model")
    if not noise or noise.is_ideal() or aer_option(estimator, "method") == "density_matrix":
        return estimator
    if max(map(active_qubits, circuits)) <= WIDEST_DENSITY_MATRIX:
        settings = estimator.options.run_options | {"method": "density_matrix"}
    elif shots is None:
        raise ValueError(NEEDS_SHOTS)
    else:
        settings = estimator.options.run_options | {"shots": shots}
    return estimator.from_backend(simulator, options=vars(estimator.options) | {"run_options": settings})


def final_states(sweep: Sweep) -> Array:
    # Qiskit's first qubit is the least significant.
    if sweep.rows == 1:
        return Statevector(to_qiskit(sweep.bound(0), sweep.qubits)).reverse_qargs().data
    steps = [(g.angles[0], [sweep.qubits - 1 - w for w in reversed(g.wires)]) for g in fused_matrices(sweep)]
    states = [Statevector.from_int(0, (2,) * sweep.qubits)] * sweep.rows
    for matrices, qubits in steps:
        states = [state.evolve(Operator(m), qubits) for state, m in zip(states, matrices, strict=True)]
    return [state.data for state in states]


def estimate(estimator: Any, backend: Any, shots: int | None, sweeps: Sequence[Sweep]) -> list[Means]:
    pubs = []
    for sweep in sweeps:
        observables = [to_sparse_pauli(observable.terms(), sweep.qubits) for observable in sweep.observables]
        for built, values in pubs_of(sweep, (), backend):
            placed = [observable.apply_layout(built.layout) for observable in observables]
            # The rows of values broadcast against the observables.
            pubs.append((built, placed, None if values is None else values[:, None]))
    estimator = exact_under_noise(estimator, [pub[0] for pub in pubs], shots)
    results = estimator.run(pubs, precision=shots and shots**-0.5).result()
    means = np.concatenate([np.ravel(result.data.evs) for result in results])
    parts = np.split(means, np.cumsum([sweep.rows * len(sweep.observables) for sweep in sweeps])[:-1])
    return [Means(part.reshape(sweep.rows, -1)) for sweep, part in zip(sweeps, parts, strict=True)]


def sample(sampler: Any, backend: Any, shots: int | None, readouts: list[Readout]) -> Iterator[Outcomes]:
    pubs = [pub for readout in readouts for pub in pubs_of(readout.sweep, readout.wires, backend)]
    jobs = [sampler.run(part, shots=shots) for part in sampler_jobs(pubs, sampler, backend, shots)]
    for bits in (result.data.bits for job in jobs for result in job.result()):
        yield from map(counted, bits.to_bool_array("little").reshape(-1, bits.num_shots, bits.num_bits))
