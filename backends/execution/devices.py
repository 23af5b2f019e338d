"""Noisy devices, as Qiskit Aer simulates them. Importing this needs Qiskit and Aer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit.transpiler.exceptions import TranspilerError
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error

from eqc.backends.execution.estimates import Circuits, Measurer, Outcomes, drawn, grouped
from eqc.backends.targets.qiskit import runnable, transpiled
from eqc.diagnostics import EqcError, did_you_mean
from eqc.portable.arrays import Array
from eqc.portable.observables import WIDEST_DENSITY_MATRIX, MeasurementSetting, measurement_circuits
from eqc.portable.tape import Instruction

_BASIS = ["rz", "sx", "x", "cx"]


@dataclass(frozen=True)
class NoisyDevice:
    """Circuits are transpiled for `backend`, and run under `noise`."""

    backend: Any
    noise: NoiseModel
    is_routed: bool

    def without_noise(self) -> "NoisyDevice":
        return replace(self, noise=NoiseModel())

    def without_routing(self) -> "NoisyDevice":
        """All qubits coupled, and each with this device's median error rates."""
        target = self.backend.target

        def median(names: Sequence[str]) -> float:
            listed = [p for name in names if name in target for p in target[name].values()]
            return float(np.median([p.error for p in listed if p and p.error is not None] or [0.0]))

        pairs = [name for name in target if any(len(qubits or ()) == 2 for qubits in target[name])]
        return _uniform(median(["sx"]), median(pairs), median(["measure"]))

    def measurer(self, shots: int | None, rng: np.random.Generator) -> Measurer:
        return grouped(partial(self._outcomes, shots, rng))

    def _outcomes(
        self, shots: int | None, rng: Any, batch: Circuits, settings: list[MeasurementSetting], qubits: int
    ) -> list[Outcomes]:
        """The bits of each circuit in each setting: from shots, or else from the density matrix."""
        experiments = (each for gates in batch for each in measurement_circuits(gates, settings))
        circuits = [self._transpiled(gates, qubits, tuple(wires)) for gates, wires in experiments]
        if shots:
            # A new seed for each call keeps the errors of different samples independent.
            result = self._run(circuits, shots=shots, seed_simulator=int(rng.integers(2**31)))
            return [_from_counts(result.get_counts(k), shots) for k in range(len(circuits))]
        read = [_take_measurements(circuit) for circuit in circuits]
        for circuit, physical in zip(circuits, read, strict=True):
            circuit.save_probabilities(physical[::-1])
        result = self._exactly(circuits)
        return [self._misread(result.data(k)["probabilities"], physical) for k, physical in enumerate(read)]

    def states(self, circuits: Circuits, qubits: int) -> list[Array]:
        """Each circuit's density matrix on the model's wires, wire 0 most significant."""
        # With measurements, the transpiler would drop the diagonal gates before them.
        bound = [self._transpiled(gates, qubits, ()) for gates in circuits]
        for circuit in bound:
            physical = circuit.layout.final_index_layout() if circuit.layout else list(range(qubits))
            circuit.save_density_matrix(physical[::-1])
        result = self._exactly(bound)
        return [np.asarray(result.data(k)["density_matrix"]) for k in range(len(bound))]

    def _transpiled(self, gates: Sequence[Instruction], qubits: int, read: tuple[int, ...]) -> Any:
        try:
            circuit, values = runnable(gates, qubits, read, self.backend)
        except TranspilerError as error:
            raise EqcError(f"the circuit does not fit the device: {error.message}") from None
        return circuit.assign_parameters(values or [])

    def _exactly(self, circuits: Sequence[QuantumCircuit]) -> Any:
        widest = max(len({qubit for step in circuit.data for qubit in step.qubits}) for circuit in circuits)
        if widest > WIDEST_DENSITY_MATRIX:
            raise EqcError(
                f"a density matrix of {widest} qubits is too large; the limit is {WIDEST_DENSITY_MATRIX}",
                help="`eqc predict --shots N` samples the noise instead",
            )
        return self._run(circuits, shots=1, method="density_matrix")

    def _run(self, circuits: Sequence[QuantumCircuit], **options: Any) -> Any:
        result = AerSimulator(noise_model=self.noise).run(circuits, **options).result()
        if not result.success:
            raise EqcError(f"Aer could not run the circuit: {result.status}")
        return result

    def _misread(self, probabilities: Array, physical: Sequence[int]) -> Outcomes:
        """Aer applies readout errors only to shots, so apply its matrices to the probabilities."""
        errors = [entry for entry in self.noise.to_dict()["errors"] if entry["type"] == "roerror"]
        confusion = {tuple(on): e["probabilities"] for e in errors for on in e.get("gate_qubits", [()])}
        if any(len(on) > 1 for on in confusion):
            raise EqcError("a readout error on several qubits needs shots")
        shares = np.reshape(probabilities, (2,) * len(physical))
        for qubit in physical:
            shares = np.tensordot(shares, confusion.get((qubit,), confusion.get((), np.eye(2))), ([0], [0]))
        return drawn(shares.ravel(), None)


def _take_measurements(circuit: QuantumCircuit) -> list[int]:
    """Remove the measurements, and give the physical qubit that each bit was to come from."""
    measures = [step for step in circuit.data if step.name == "measure"]
    circuit.data = [step for step in circuit.data if step.name != "measure"]
    source = {circuit.find_bit(m.clbits[0]).index: circuit.find_bit(m.qubits[0]).index for m in measures}
    return [source[bit] for bit in sorted(source)]


def _from_counts(counts: dict[str, int], shots: int) -> Outcomes:
    bits = np.array([[int(bit) for bit in reversed(key)] for key in counts])
    return Outcomes(bits, np.array(list(counts.values())) / shots, shots)


def find_device(noise: Any) -> NoisyDevice:
    """From a NoiseModel, a Qiskit backend, a two-qubit error rate, `heavy_hex` or a fake backend's name."""
    transpiled.cache_clear()  # The caller may have changed a backend since it was last used.
    if isinstance(noise, str):
        try:
            noise = float(noise)
        except ValueError:
            noise = _named_backend(noise)
    if isinstance(noise, AerSimulator):
        return NoisyDevice(noise, noise.options.noise_model or NoiseModel(), noise.coupling_map is not None)
    if isinstance(noise, BackendV2):
        return NoisyDevice(noise, NoiseModel.from_backend(noise), noise.coupling_map is not None)
    if isinstance(noise, NoiseModel):
        return NoisyDevice(AerSimulator(noise_model=noise), noise, is_routed=False)
    if not (isinstance(noise, int | float) and 0 <= noise <= 0.5):
        raise EqcError(f"the noise {noise!r} is neither a device nor an error rate from 0 to 0.5")
    return _uniform(noise / 10, noise, 0.0)


def _uniform(one: float, two: float, readout: float) -> NoisyDevice:
    """Depolarising noise with these average gate errors: r on n qubits depolarises by r 2ⁿ / (2ⁿ - 1)."""
    model = NoiseModel(basis_gates=_BASIS)
    model.add_all_qubit_quantum_error(depolarizing_error(2 * one, 1), ["sx", "x"])
    model.add_all_qubit_quantum_error(depolarizing_error(4 / 3 * two, 2), ["cx"])
    model.add_all_qubit_readout_error(ReadoutError([[1 - readout, readout], [readout, 1 - readout]]))
    return NoisyDevice(AerSimulator(basis_gates=_BASIS), model, is_routed=False)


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
