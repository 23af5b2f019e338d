"""Predictions from the emitted circuit in an SDK: exact, from shots, or under noise."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import reduce
from importlib.util import find_spec
from operator import getitem
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from eqc.backends.build import runtime_faults
from eqc.backends.codegen.emit import load_module, model_source
from eqc.backends.execution.estimates import (
    STEP,
    Circuits,
    Estimate,
    Outcomes,
    Reader,
    Reading,
    drawn,
    grouped,
)
from eqc.backends.matrices import refuse_matrices
from eqc.backends.smoke_case import smoke_case
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.interpret.tensor import Array
from eqc.ir.program import Program
from eqc.ir.sets import GraphSet
from eqc.portable.observables import exact_values
from eqc.portable.plan import BoundModel
from eqc.portable.shots import Setting, measuring
from eqc.progress import bar
from eqc.samples.decode import decode
from eqc.samples.encode import PRESENT, SAMPLES, Batch, select
from eqc.samples.weights import Weights

if TYPE_CHECKING:
    from eqc.backends.execution.devices import Device

SDKS = ("pennylane", "cirq", "qiskit")
ERROR = "_stderr"
"""After an output's name, or after `forces`, its standard error."""


def sdk_module(program: Program, backend: str) -> ModuleType:
    if backend not in SDKS:
        raise EqcError(f"'{backend}' cannot run circuits", help=f"the SDKs are {', '.join(SDKS)}")
    try:
        return load_module(model_source(program, backend, also=["Simulation"]))
    except ImportError:
        raise EqcError(f"{backend} is not installed", help=f"pip install 'eqc[{backend}]'") from None


def noisy_device(program: Program, noise: Any) -> "Device":
    if not (find_spec("qiskit") and find_spec("qiskit_aer")):
        raise EqcError("noise needs Qiskit Aer", help="pip install 'eqc[qiskit]'")
    from eqc.backends.execution.devices import find_device

    refuse_matrices(smoke_case(program).circuit, "a device")
    return find_device(noise)


def reader(
    module: ModuleType, shots: int | None, device: "Device | None", rng: np.random.Generator
) -> Reader:
    def exact(plan: BoundModel, circuits: Circuits) -> list[Reading]:
        return [Reading(exact_values(module.Simulation(g, plan.qubits), plan.observables)) for g in circuits]

    def sampled(circuits: Circuits, settings: list[Setting], qubits: int) -> Iterator[Outcomes]:
        # Drawing counts from the SDK's own distribution takes no longer for many shots than for few.
        for simulation in (module.Simulation(gates, qubits) for gates in circuits):
            yield from (drawn(simulation.distribution(s.measured), shots, rng) for s in settings)

    def noisy(circuits: Circuits, settings: list[Setting], qubits: int) -> list[Outcomes]:
        assert device
        jobs = (job for gates in circuits for job in measuring(gates, settings))
        # A new seed for each call keeps the errors of different samples independent.
        return device.outcomes(module, jobs, qubits, shots, int(rng.integers(2**31)))

    return grouped(noisy) if device else grouped(sampled) if shots else exact


@dataclass(frozen=True)
class Execution:
    """Where and how circuits run. `shots` are for each group of commuting terms."""

    backend: str | None = None
    shots: int | None = None
    noise: Any = None
    seed: int = 0

    def of_dataset(
        self, spec: Spec, params: Weights, dataset: Dataset, energy: str | None, progress: bool = False
    ) -> tuple[dict[str, Array], dict[str, Batch]]:
        """The outputs, and the `forces` of the output `energy` if one is named. Shots add their errors."""
        program, module = spec.program, self._module(spec.program)
        device = None if self.noise is None else noisy_device(program, self.noise)
        read = reader(module, self.shots, device, np.random.default_rng(self.seed))
        suffixes = ["", ERROR] if self.shots else [""]
        outputs = {
            name + s: _blank(program, name, dataset.batch) for name in program.outputs for s in suffixes
        }
        forces = {f"forces{s}": _blank_forces(program, dataset.batch) for s in suffixes if energy}

        def plan(encoded: Batch) -> Any:
            return module.BoundModel(module.MODEL, params, decode(program, encoded))

        with bar("predict", len(dataset), 0, "sample", progress and len(dataset) > 1) as line:
            for row in range(len(dataset)):
                sample = select(dataset.batch, row)
                with runtime_faults(dataset.place(row)):
                    estimate = Estimate(plan(sample), read)
                    errors = estimate.errors() if self.shots else {}
                    for name, value in (estimate.values | {n + ERROR: e for n, e in errors.items()}).items():
                        outputs[name][(row, *map(slice, np.shape(value)))] = value
                    if energy:
                        _fill_forces(list(forces.values()), row, estimate, energy, sample, plan)
                line.update()
        return outputs, forces

    def _module(self, program: Program) -> ModuleType:
        if self.shots is not None and (not isinstance(self.shots, int) or not 2 <= self.shots <= 10**8):
            raise EqcError(f"shots must be a whole number from 2 to 100,000,000, not {self.shots!r}")
        if self.noise is not None and self.backend not in (None, "qiskit"):
            raise EqcError("noise is simulated by Qiskit Aer", help="use --backend qiskit")
        if self.backend is None and self.noise is None:
            raise EqcError("shots need an SDK to take them", help=f"give --backend: {', '.join(SDKS)}")
        for name in program.outputs if self.shots else ():
            if name + ERROR in program.outputs:
                raise EqcError(f"the output '{name}{ERROR}' has the name of the standard error of '{name}'")
        return sdk_module(program, self.backend or "qiskit")

    def with_errors(self, spec: Spec) -> Spec:
        """The spec with an output for each standard error, so that they are written like the outputs."""
        outputs = {}
        for name, output in spec.program.outputs.items():
            outputs[name] = output
            outputs |= {name + ERROR: replace(output, name=name + ERROR)} if self.shots else {}
        return replace(spec, program=replace(spec.program, outputs=outputs))


def _blank(program: Program, output: str, batch: Batch) -> Array:
    """Zeros for an output of every sample, padded as the batch is."""
    rows = len(batch[SAMPLES])
    dims = program.outputs[output].value.type.dims
    lengths = [batch[d.graph][d.part][PRESENT].shape[1] if isinstance(d, GraphSet) else d.size for d in dims]
    return np.zeros((rows, *lengths))


def _blank_forces(program: Program, batch: Batch) -> Batch:
    from jax.tree import map as tree_map

    from eqc.samples.positions import positions_in

    if not (positions := positions_in(program, batch)):
        raise EqcError(f"'{program.name}' has no position input, so it has no forces")
    return dict(tree_map(np.zeros_like, positions))


def _fill_forces(
    trees: Sequence[Batch],
    row: int,
    estimate: Estimate,
    energy: str,
    sample: Batch,
    plan: Callable[[Batch], BoundModel],
) -> None:
    """Write one sample's forces into the first tree and, if there is a second, their errors."""
    places = list(_coordinates(select(trees[0], row), sample))
    neighbours = [
        (plan(_moved(sample, *place, -STEP)), plan(_moved(sample, *place, STEP))) for place in places
    ]
    slopes, errors = estimate.derivatives(energy, neighbours)
    for tree, values in zip(trees, (-slopes, errors), strict=False):
        for (path, index), value in zip(places, values, strict=True):
            _at(tree, path)[(row, *index)] = value


def _coordinates(positions: Batch, sample: Batch) -> Iterator[tuple[tuple[str, ...], tuple[int, ...]]]:
    """The path and the index of each coordinate that is not padding."""
    for name, entry in positions.items():
        if isinstance(entry, dict):
            yield from (((name, *path), index) for path, index in _coordinates(entry, sample[name]))
        else:
            indices = np.ndindex(entry.shape)
            yield from (((name,), k) for k in indices if PRESENT not in sample or sample[PRESENT][k[0]])


def _at(tree: Any, path: Sequence[str]) -> Array:
    return reduce(getitem, path, tree)


def _moved(sample: Batch, path: Sequence[str], index: tuple[int, ...], step: float) -> Batch:
    moved = deepcopy(sample)
    _at(moved, path)[index] += step
    return moved
