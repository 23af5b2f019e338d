"""Predictions from the emitted circuit in an SDK: exact, from shots, or under noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.util import find_spec
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np

from eqc import limits
from eqc.backends.codegen.emit import model_definition
from eqc.backends.execution.estimates import (
    has_several_rounds,
)
from eqc.backends.execution.results import (
    ERROR,
    blank_output,
    displaced,
    force_rates,
    store_forces,
    store_outputs,
)
from eqc.backends.refusals import portable_errors, refuse_matrices
from eqc.backends.targets import SDKS, sdk_target
from eqc.backends.verify import SmokeCase, smoke_case
from eqc.chem.forces import positions_in
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError
from eqc.engine.noisy.channels import ErrorRates, error_rates
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.portable.batches import Differentiated, evaluated
from eqc.portable.rounds import Evaluation
from eqc.portable.sweeps import Means, Measurer, Sweep
from eqc.samples.decode import decode, unpadded
from eqc.samples.encode import Batch, select
from eqc.samples.trees import tree_map
from eqc.samples.weights import Weights

if TYPE_CHECKING:
    from eqc.backends.execution.devices import NoisyDevice


Evaluator = Callable[[Weights, Batch, Differentiated, Sequence[str]], list[Evaluation]]
"""Evaluates a batch. Its last argument has a name for each sample, for error messages."""


def evaluator(
    program: Program, measurer: Measurer, kind: Callable[..., Evaluation] = Evaluation
) -> Evaluator:
    model = model_definition(program)

    def evaluate(
        params: Weights, batch: Batch, by: Differentiated, places: Sequence[str]
    ) -> list[Evaluation]:
        samples = [decode(program, unpadded(program, batch, row)) for row in range(len(places))]
        with portable_errors():
            return evaluated(model, params, samples, measurer, by, places.__getitem__, kind)

    return evaluate


def samples_at_once(are_differentiated: bool) -> int:
    """A large file goes in several batches, which bounds the memory and moves the progress bar."""
    return 16 if are_differentiated else 256


def noisy_device(case: SmokeCase, noise: Any) -> "NoisyDevice":
    """The device that `noise` names, if it can run the case's circuit."""
    if not (find_spec("qiskit") and find_spec("qiskit_aer")):
        raise EqcError("noise needs Qiskit Aer", help="pip install 'eqc[qiskit]'")
    from eqc.backends.execution.devices import find_device

    refuse_matrices(case.all_operations, "a device")
    return find_device(noise)


@dataclass(frozen=True)
class SdkPredictor:
    """Where and how circuits run. `shots` are for each group of commuting terms."""

    backend: str | None = None
    shots: int | None = None
    noise: Any = None
    seed: int | np.random.Generator = 0
    own: Mapping[str, Any] = field(default_factory=dict)
    """The user's estimator, sampler or device, as options of the emitted `predict`."""

    def of_dataset(
        self,
        program: Program,
        params: Weights,
        dataset: Dataset,
        energy: str | None = None,
        after_samples: Callable[[int], object] = lambda count: None,
    ) -> tuple[dict[str, Array], dict[str, Batch]]:
        """The outputs, and the `forces` of the output `energy` if one is named. Shots add their errors."""
        evaluate = self.evaluator(program)
        suffixes = ["", ERROR] if self.shots else [""]
        outputs = {
            name + s: blank_output(program, name, dataset.batch) for name in program.outputs for s in suffixes
        }
        positions = positions_in(program, dataset.batch) if energy else {}
        if energy and not positions:
            raise EqcError(f"'{program.name}' has no position input, so it has no forces")
        forces = {f"forces{s}": tree_map(np.zeros_like, positions) for s in suffixes if energy}

        by = Differentiated(inputs=positions, means=bool(self.shots))
        step = samples_at_once(bool(energy))

        @cache
        def exact() -> Evaluator:
            return evaluator(
                program, replace(self, shots=None).measurer(program), partial(displaced, program)
            )

        for start in range(0, len(dataset), step):
            rows = np.arange(start, min(start + step, len(dataset)))
            places = [dataset.place(row) for row in rows.tolist()]
            for group in evaluate(params, select(dataset.batch, rows), by, places):
                store_outputs(group, rows[group.samples], outputs)
                if energy:
                    own, rates = rows[group.samples], None
                    if self.shots and has_several_rounds(group):
                        samples = (select(dataset.batch, [row]) for row in own)
                        rates = force_rates(program, exact(), params, samples, group, energy)
                    store_forces(program, group, energy, own, forces, rates)
            after_samples(len(rows))
        return outputs, forces

    @property
    def engine_rates(self) -> ErrorRates | None:
        """Error rates alone need no SDK."""
        return None if self.backend or self.shots else error_rates(self.noise)

    def evaluator(self, program: Program) -> Evaluator:
        if not (rates := self.engine_rates):
            return evaluator(program, self.measurer(program))
        from eqc.backends.execution.noisy_model import AdjointEvaluation, measure_sweeps

        refuse_matrices(smoke_case(program).all_operations, "a device")
        return evaluator(program, partial(measure_sweeps, rates), partial(AdjointEvaluation, rates))

    def measurer(self, program: Program) -> Measurer:
        """What runs the circuits, for the functions of `eqc.portable.batches`."""
        shots, rng = self.shots, np.random.default_rng(self.seed)
        if shots is not None and not (isinstance(shots, int | np.integer) and 2 <= shots <= limits.SHOTS):
            raise EqcError(f"shots must be a whole number from 2 to {limits.SHOTS:,}, not {shots!r}")
        for name in program.outputs:
            if shots and name + ERROR in program.outputs:
                raise EqcError(f"the output '{name}{ERROR}' has the name of the standard error of '{name}'")
        if self.noise is not None:
            if self.backend not in (None, "qiskit"):
                raise EqcError("noise is simulated by Qiskit Aer", help="use --backend qiskit, or --noise 0")
            return noisy_device(smoke_case(program), self.noise).measurer(shots and int(shots), rng)
        if self.backend is None:
            raise EqcError("shots need an SDK to take them", help=f"give --backend: {', '.join(SDKS)}")
        measurer_of = sdk_target(self.backend).measurer
        if unknown := self.own.keys() - signature(measurer_of).parameters.keys():
            raise EqcError(f"{self.backend} takes no '{min(unknown)}'")
        with portable_errors():
            measure: Measurer = measurer_of(**self.own, shots=shots, seed=None if self.own else rng)
        return partial(_naming_failures, " or ".join(self.own), measure) if self.own else measure


def _naming_failures(option: str, measure: Measurer, sweeps: Sequence[Sweep]) -> list[Means]:
    """The user's sampler, estimator or device may lack a gate or a qubit, or lose its connection."""
    try:
        return measure(sweeps)
    except Exception as error:
        raise EqcError(f"your {option} could not run the circuits: {error}") from error
