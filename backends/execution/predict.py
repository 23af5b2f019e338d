"""Predictions from the emitted circuit in an SDK: exact, from shots, or under noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from eqc import limits
from eqc.backends.codegen.emit import model_definition
from eqc.backends.execution.estimates import STEP, Estimate, Measurer, simulator_measurer
from eqc.backends.refusals import portable_errors, refuse_matrices
from eqc.backends.targets import SDKS, sdk_target
from eqc.backends.verify import SmokeCase, smoke_case
from eqc.chem.forces import positions_in
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.ir.program import PRESENT, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.portable.model import BoundModel
from eqc.samples.decode import decode, unpadded
from eqc.samples.encode import SAMPLES, Batch
from eqc.samples.trees import tree_leaves, tree_map
from eqc.samples.weights import Weights

if TYPE_CHECKING:
    from eqc.backends.execution.devices import NoisyDevice

ERROR = "_stderr"
"""After an output's name, or after `forces`, its standard error."""


def noisy_device(case: SmokeCase, noise: Any) -> "NoisyDevice":
    """The device that `noise` names, if it can run the case's circuit."""
    if not (find_spec("qiskit") and find_spec("qiskit_aer")):
        raise EqcError("noise needs Qiskit Aer", help="pip install 'eqc[qiskit]'")
    from eqc.backends.execution.devices import find_device

    refuse_matrices(case.operations, "a device")
    return find_device(noise)


@dataclass(frozen=True)
class SdkPredictor:
    """Where and how circuits run. `shots` are for each group of commuting terms."""

    backend: str | None = None
    shots: int | None = None
    noise: Any = None
    seed: int = 0

    def of_dataset(
        self,
        program: Program,
        params: Weights,
        dataset: Dataset,
        energy: str | None = None,
        after_sample: Callable[[], object] = lambda: None,
    ) -> tuple[dict[str, Array], dict[str, Batch]]:
        """The outputs, and the `forces` of the output `energy` if one is named. Shots add their errors."""
        measurer, model = self._measurer(program), model_definition(program)
        suffixes = ["", ERROR] if self.shots else [""]
        outputs = {
            name + s: _blank(program, name, dataset.batch) for name in program.outputs for s in suffixes
        }
        positions = positions_in(program, dataset.batch) if energy else {}
        if energy and not positions:
            raise EqcError(f"'{program.name}' has no position input, so it has no forces")
        forces = {f"forces{s}": tree_map(np.zeros_like, positions) for s in suffixes if energy}

        def bind(encoded: Batch) -> BoundModel:
            return BoundModel(model, params, decode(program, encoded))

        for row in range(len(dataset)):
            sample = unpadded(program, dataset.batch, row)
            with portable_errors(dataset.place(row)):
                estimate = Estimate(bind(sample), measurer)
                errors = estimate.errors() if self.shots else {}
                for name, value in (estimate.values | {n + ERROR: e for n, e in errors.items()}).items():
                    outputs[name][(row, *map(slice, np.shape(value)))] = value
                for k, index, found in _forces(program, sample, estimate, energy, bind) if energy else ():
                    for tree, number in zip(forces.values(), found, strict=False):
                        list(tree_leaves(tree))[k][(row, *index)] = number
            after_sample()
        return outputs, forces

    def _measurer(self, program: Program) -> Measurer:
        shots, rng = self.shots, np.random.default_rng(self.seed)
        if shots is not None and not (isinstance(shots, int | np.integer) and 2 <= shots <= limits.SHOTS):
            raise EqcError(f"shots must be a whole number from 2 to {limits.SHOTS:,}, not {shots!r}")
        for name in program.outputs:
            if shots and name + ERROR in program.outputs:
                raise EqcError(f"the output '{name}{ERROR}' has the name of the standard error of '{name}'")
        if self.noise is not None:
            if self.backend not in (None, "qiskit"):
                raise EqcError("noise is simulated by Qiskit Aer", help="use --backend qiskit")
            return noisy_device(smoke_case(program), self.noise).measurer(shots and int(shots), rng)
        if self.backend is None:
            raise EqcError("shots need an SDK to take them", help=f"give --backend: {', '.join(SDKS)}")
        return simulator_measurer(sdk_target(self.backend), shots, rng)

    def with_errors(self, spec: Spec) -> Spec:
        """The spec with an output for each standard error, so that they are written like the outputs."""
        outputs = {}
        for name, output in spec.program.outputs.items():
            outputs[name] = output
            if self.shots:
                outputs[name + ERROR] = replace(output, name=name + ERROR)
        return replace(spec, program=replace(spec.program, outputs=outputs))


def _blank(program: Program, output: str, batch: Batch) -> Array:
    """Zeros for an output of every sample, padded as the batch is."""
    rows = len(batch[SAMPLES])
    dims = program.outputs[output].value.type.dims
    lengths = [batch[d.graph][d.part][PRESENT].shape[1] if isinstance(d, GraphSet) else d.size for d in dims]
    return np.zeros((rows, *lengths))


def _forces(
    program: Program, sample: Batch, estimate: Estimate, energy: str, bind: Callable[[Batch], BoundModel]
) -> Iterator[tuple[int, tuple[int, ...], tuple[float, float]]]:
    """For each coordinate: which position input has it, its index there, and the force with its error."""
    shapes = [leaf.shape for leaf in tree_leaves(positions_in(program, sample))]
    coordinates = [(k, index) for k, shape in enumerate(shapes) for index in np.ndindex(shape)]

    def moved(k: int, index: tuple[int, ...], step: float) -> BoundModel:
        copy = tree_map(np.array, sample)
        list(tree_leaves(positions_in(program, copy)))[k][index] += step
        return bind(copy)

    slopes, errors = estimate.derivatives(energy, [(moved(*c, -STEP), moved(*c, STEP)) for c in coordinates])
    for (k, index), slope, error in zip(coordinates, slopes, errors, strict=True):
        yield k, index, (-slope, error)
