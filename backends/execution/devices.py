"""Noisy devices, as Qiskit Aer simulates them. Importing this needs Qiskit and Aer."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, Target
from qiskit.transpiler.exceptions import TranspilerError
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors

from eqc.backends.targets.qiskit_jobs import Pub, active_qubits, pubs_of, transpiled
from eqc.diagnostics import EqcError, did_you_mean
from eqc.engine.noisy.channels import NOISE, ErrorRates, error_rates, with_noise
from eqc.portable.arrays import Array
from eqc.portable.model import BoundCircuit
from eqc.portable.observables import WIDEST_DENSITY_MATRIX
from eqc.portable.readout import Outcomes, Readout, drawn, sampling
from eqc.portable.shifts import sweep_of
from eqc.portable.sweeps import Measurer, Sweep, named_angles, refuse_matrix_gates

_BASIS = ["rz", "sx", "x", "cx"]


@dataclass(frozen=True)
class NoisyDevice:
    """Circuits are transpiled for `backend`, and run under `noise`, or if that is None, the backend's own.

    Without a backend, they run as they are emitted, with the marks of `with_noise`.
    """

    backend: Any
    noise: NoiseModel | None
    is_routed: bool
    _simulators: dict[frozenset[int], "_Simulator"] = field(default_factory=dict, init=False)

    def without_noise(self) -> "NoisyDevice":
        return replace(self, noise=NoiseModel())

    def without_routing(self) -> "NoisyDevice":
        """All qubits coupled, and each with this device's median error rates."""
        target = self.backend.target

        def median(names: Sequence[str]) -> float:
            listed = [p for name in names if name in target for p in target[name].values()]
            return float(np.median([p.error for p in listed if p and p.error is not None] or [0.0]))

        pairs = [name for name in target if any(len(qubits or ()) == 2 for qubits in target[name])]
        return _uniform(ErrorRates(median(["sx"]), median(pairs), median(["measure"])))

    def measurer(self, shots: int | None, rng: np.random.Generator) -> Measurer:
        measure = sampling(partial(self._sampled, shots, rng) if shots else self._distributions)
        return lambda sweeps: measure(list(map(self._marked, sweeps)))

    def state(self, bound: BoundCircuit) -> Array:
        """The density matrix on the model's wires, wire 0 most significant."""
        # With measurements, the transpiler would drop the diagonal gates before them.
        ((circuit, values),) = self._pubs(self._marked(sweep_of(bound, 1)[0]), ())
        physical = circuit.layout.final_index_layout() if circuit.layout else list(range(bound.qubits))
        circuit = circuit.copy()
        circuit.save_density_matrix(physical[::-1])
        return np.asarray(self._exactly([(circuit, values)])[0]["density_matrix"])

    def _marked(self, sweep: Sweep) -> Sweep:
        if self.backend is not None:
            return sweep
        refuse_matrix_gates(sweep.gates)
        gates, angles = named_angles(list(with_noise(sweep.bound())))
        return sweep._replace(
            gates=gates, angles={k: np.broadcast_to(a, sweep.rows) for k, a in angles.items()}
        )

    def _sampled(self, shots: int, rng: np.random.Generator, readouts: list[Readout]) -> list[Outcomes]:
        pubs = [pub for readout in readouts for pub in self._pubs(readout.sweep, readout.wires)]
        widths = [len(readout.wires) for readout in readouts for _ in range(readout.sweep.rows)]
        # A new seed for each job keeps the errors of different jobs independent.
        results = self._run(pubs, shots=shots, seed_simulator=int(rng.integers(2**31)))
        return [_from_counts(r["counts"], width, shots) for r, width in zip(results, widths, strict=True)]

    def _distributions(self, readouts: list[Readout]) -> list[Outcomes]:
        pubs, read = [], []
        for measuring, values in (pub for r in readouts for pub in self._pubs(r.sweep, r.wires)):
            circuit, physical = _without_measurements(measuring)
            circuit.save_probabilities(physical[::-1])
            pubs.append((circuit, values))
            read += [physical] * (1 if values is None else len(values))
        results, misread = self._exactly(pubs), self._simulator(pubs).misread
        return [misread(result["probabilities"], on) for result, on in zip(results, read, strict=True)]

    def _pubs(self, sweep: Sweep, read: tuple[int, ...]) -> list[Pub]:
        try:
            return pubs_of(sweep, read, self.backend)
        except TranspilerError as error:
            raise EqcError(f"the circuit does not fit the device: {error.message}") from None

    def _exactly(self, pubs: Sequence[Pub]) -> list[Any]:
        if (widest := max(active_qubits(circuit) for circuit, _ in pubs)) > WIDEST_DENSITY_MATRIX:
            raise EqcError(
                f"a density matrix of {widest} qubits is too large; the limit is {WIDEST_DENSITY_MATRIX}",
                help="`eqc predict --shots N` samples the noise instead",
            )
        return self._run(pubs, shots=1, method="density_matrix")

    def _run(self, pubs: Sequence[Pub], **options: Any) -> list[Any]:
        """The data of each row of each PUB, from one job."""
        circuits = [circuit for circuit, _ in pubs]
        binds = [{} if v is None else dict(zip(c.parameters, v.T, strict=True)) for c, v in pubs]
        result = self._simulator(pubs).aer.run(circuits, parameter_binds=binds, **options).result()
        if not result.success:
            raise EqcError(f"Aer could not run the circuit: {result.status}")
        return [result.data(k) for k in range(len(result.results))]

    def _simulator(self, pubs: Sequence[Pub]) -> "_Simulator":
        """Aer takes seconds to build, and again to read, the noise of a whole large device."""
        steps = ((circuit, step) for circuit, _ in pubs for step in circuit.data if self.noise is None)
        used = frozenset(circuit.find_bit(qubit).index for circuit, step in steps for qubit in step.qubits)
        if not any(used <= known for known in self._simulators):
            self._simulators[used] = _Simulator(self.noise or _noise_on(self.backend.target, used))
        return next(simulator for known, simulator in self._simulators.items() if used <= known)


def _noise_on(target: Target, qubits: Set[int]) -> NoiseModel:
    """The part of `NoiseModel.from_backend` that acts on these qubits."""
    part = Target(num_qubits=target.num_qubits, dt=target.dt, qubit_properties=target.qubit_properties)
    for name in target.operation_names:
        if on := {key: properties for key, properties in target[name].items() if key and set(key) <= qubits}:
            part.add_instruction(target.operation_from_name(name), on, name)
    model = NoiseModel(basis_gates=list(target.operation_names))
    for on, error in basic_device_readout_errors(target=part):
        model.add_readout_error(error, on)
    for name, on, error in basic_device_gate_errors(target=part):
        model.add_quantum_error(error, name, on)
    return model


class _Simulator:
    def __init__(self, noise: NoiseModel) -> None:
        self.noise, self.aer = noise, AerSimulator(noise_model=noise)

    @cached_property
    def _confusion(self) -> dict[tuple[int, ...], Array]:
        """The confusion matrices by qubits. The key () has the one for all other qubits."""
        errors = [entry for entry in self.noise.to_dict()["errors"] if entry["type"] == "roerror"]
        return {
            tuple(on): error["probabilities"] for error in errors for on in error.get("gate_qubits", [()])
        }

    def misread(self, probabilities: Array, physical: Sequence[int]) -> Outcomes:
        """Aer applies readout errors only to shots, so apply its matrices to the probabilities."""
        confusion = self._confusion
        if any(len(on) > 1 for on in confusion):
            raise EqcError("a readout error on several qubits needs shots")
        shares = np.reshape(probabilities, (2,) * len(physical))
        for qubit in physical:
            matrix: Array = confusion.get((qubit,), confusion.get((), np.eye(2)))
            shares = np.tensordot(shares, matrix, ([0], [0]))
        return drawn(shares.ravel(), None)


def _without_measurements(circuit: QuantumCircuit) -> tuple[QuantumCircuit, list[int]]:
    """A copy without measurements, and the physical qubit that each bit was measured from."""
    measures, rest = [step for step in circuit.data if step.name == "measure"], circuit.copy()
    rest.data = [step for step in circuit.data if step.name != "measure"]
    source = {circuit.find_bit(m.clbits[0]).index: circuit.find_bit(m.qubits[0]).index for m in measures}
    return rest, [source[bit] for bit in sorted(source)]


def _from_counts(counts: dict[str, int], width: int, shots: int) -> Outcomes:
    bits = np.array([[int(key, 16) >> k & 1 for k in range(width)] for key in counts])
    return Outcomes(bits, np.array(list(counts.values())) / shots, shots)


def find_device(noise: Any) -> NoisyDevice:
    """From a NoiseModel, a Qiskit backend, error rates, `heavy_hex` or a fake backend's name."""
    transpiled.cache_clear()  # The caller may have changed a backend since it was last used.
    if rates := error_rates(noise):
        return _uniform(rates)
    if isinstance(noise, str):
        noise = _named_backend(noise)
    if isinstance(noise, AerSimulator):
        return NoisyDevice(noise, noise.options.noise_model or NoiseModel(), noise.coupling_map is not None)
    if isinstance(noise, BackendV2):
        return NoisyDevice(noise, None, noise.coupling_map is not None)
    if isinstance(noise, NoiseModel):
        return NoisyDevice(AerSimulator(noise_model=noise), noise, is_routed=False)
    raise EqcError(f"the noise {noise!r} is neither a device nor an error rate")


def _uniform(rates: ErrorRates) -> NoisyDevice:
    model, flip = NoiseModel(), rates.readout
    model.add_all_qubit_quantum_error(depolarizing_error(rates.depolarising(1), 1), [NOISE])
    model.add_all_qubit_quantum_error(depolarizing_error(rates.depolarising(2), 2), ["cx", "cz"])
    model.add_all_qubit_readout_error(ReadoutError([[1 - flip, flip], [flip, 1 - flip]]))
    return NoisyDevice(None, model, is_routed=False)


def _named_backend(name: str) -> Any:
    if name == "heavy_hex":
        coupling = CouplingMap.from_heavy_hex(3)
        return GenericBackendV2(coupling.size(), _BASIS, coupling_map=coupling, seed=0)
    kinds = "an error rate such as 0.01, heavy_hex, or a fake IBM backend such as fake_manila"
    if not name.lower().startswith("fake"):
        raise EqcError(f"unknown noise '{name}'", help=f"give {kinds}")
    try:
        from qiskit_ibm_runtime import fake_provider
    except ImportError:
        raise EqcError(f"'{name}' needs qiskit-ibm-runtime", help="pip install 'eqc[ibm]'") from None
    # These are snapshots on disk: nothing contacts IBM.
    known = [kind for kind in vars(fake_provider).values() if getattr(kind, "backend_name", None)]
    fakes = {key: kind for kind in known for key in (kind.backend_name, kind.__name__)}
    if name not in fakes:
        help = did_you_mean(name, fakes) or f"give {kinds}"
        raise EqcError(f"there is no fake backend '{name}'", help=help)
    return fakes[name]()
