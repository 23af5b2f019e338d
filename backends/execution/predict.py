"""Predictions from the emitted circuit in an SDK: exact, from shots, or under noise."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.util import find_spec
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np

from eqc import limits
from eqc.backends.codegen.emit import model_definition
from eqc.backends.execution.estimates import (
    STEP,
    force_errors,
    has_several_rounds,
    output_errors,
    readouts_of,
)
from eqc.backends.refusals import portable_errors, refuse_matrices
from eqc.backends.targets import SDKS, sdk_target
from eqc.backends.verify import SmokeCase, smoke_case
from eqc.chem.forces import position_inputs, positions_in
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError
from eqc.engine.noisy.channels import ErrorRates, error_rates
from eqc.ir.program import PRESENT, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.portable.batches import Differentiated, evaluated, gathered, with_leaves
from eqc.portable.inputs import attribute
from eqc.portable.rounds import CallKey, Evaluation
from eqc.portable.sweeps import Means, Measurer, Sweep
from eqc.portable.tracing import Traced, derivatives_of, is_differentiated, rows_of
from eqc.samples.decode import decode, unpadded
from eqc.samples.encode import SAMPLES, Batch, select
from eqc.samples.trees import tree_leaves, tree_map
from eqc.samples.weights import Weights

if TYPE_CHECKING:
    from eqc.backends.execution.devices import NoisyDevice

ERROR = "_stderr"
"""After an output's name, or after `forces`, its standard error."""

Evaluator = Callable[[Weights, Batch, Differentiated, Sequence[str]], list[Evaluation]]
"""Evaluates a batch, given the place that errors name for each sample."""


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
                program, replace(self, shots=None).measurer(program), partial(_displaced, program)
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
        return partial(_in_your_own, max(self.own), measure) if self.own else measure


def _in_your_own(option: str, measure: Measurer, sweeps: Sequence[Sweep]) -> list[Means]:
    """It may lack a gate or a qubit, or lose its service. The exception is kept as the error's cause."""
    try:
        return measure(sweeps)
    except Exception as error:
        raise EqcError(f"your {option} could not run the circuits: {error}") from error


def store_outputs(group: Evaluation, rows: Array, outputs: dict[str, Array]) -> None:
    for name, value in group.known.items():
        index = (rows, *map(slice, value.shape))
        outputs[name][index] = rows_of(value)
        if group.by_means:
            outputs[name + ERROR][index] = output_errors(group, name)


def store_forces(
    program: Program,
    group: Evaluation,
    energy: str,
    rows: Array,
    forces: dict[str, Batch],
    rates: Mapping[CallKey, Array] | None = None,
) -> None:
    entries = _positions(program, group)
    positions = [position for _, _, position in entries]
    found = {"forces": [-slope for slope in derivatives_of(group.known[energy], positions, len(rows))]}
    if group.by_means:
        found["forces" + ERROR] = force_errors(group, energy, positions, rates)
    for name, values in found.items():
        arrays = list(tree_leaves(forces[name]))
        for (k, index, _), value in zip(entries, values, strict=True):
            arrays[k][(rows, *index)] = value


def force_rates(
    program: Program,
    exact: Evaluator,
    params: Weights,
    samples: Iterable[Batch],
    group: Evaluation,
    energy: str,
) -> dict[CallKey, Array] | None:
    """For `force_errors`: ∂²E / ∂x ∂m for each coordinate x and each mean m, by forward differences in x.

    None at a branch of the model, where other circuits would run, and if only shots can run the circuits.
    """
    copies, found = 1 + sum(position.size for *_, position in _positions(program, group)), []
    measured = {key: observables for key, (observables, _) in group.circuits.items()}
    for sample in samples:
        by = Differentiated(inputs=positions_in(program, sample), means=True)
        try:
            groups = exact(params, select(sample, np.zeros(copies, int)), by, [""] * copies)
        except EqcError:
            return None  # As under noise on more qubits than a density matrix can have.
        if any({key: own for key, (own, _) in g.circuits.items()} != measured for g in groups):
            return None
        readouts = [readouts_of(g, energy) for g in groups]
        rows = {key: gathered(groups, [own[key] for own in readouts]) for key in measured}
        found.append({key: (own[1:] - own[0]) / STEP for key, own in rows.items()})
    return {key: np.array([own[key] for own in found]) for key in measured}


def _displaced(
    program: Program, model: Any, params: Weights, inputs: Sequence[Any], copies: Array, *others: Any
) -> Evaluation:
    """Copy k of a sample has its k-th coordinate moved. That comes after reading it, so its arcs stay."""
    fixed = [
        with_leaves(x, lambda leaf: Traced(leaf.rows) if is_differentiated(leaf) else leaf) for x in inputs
    ]
    group, first = Evaluation(model, params, fixed, copies, *others), 1
    for *_, position in _positions(program, group):
        is_moved = copies[:, None] == first + np.arange(position.size)
        position.rows = position.rows + STEP * is_moved.reshape(position.rows.shape)
        first += position.size
    return group


def blank_output(program: Program, output: str, batch: Batch) -> Array:
    """Zeros for an output of every sample, padded as the batch is."""
    rows = len(batch[SAMPLES])
    dims = program.outputs[output].value.type.dims
    lengths = [batch[d.graph][d.part][PRESENT].shape[1] if isinstance(d, GraphSet) else d.size for d in dims]
    return np.zeros((rows, *lengths))


def _positions(program: Program, group: Evaluation) -> list[tuple[int, tuple[int, ...], Traced]]:
    """Each traced position: which of the batch's position arrays has it, and its index in a sample's row."""
    inputs = dict(zip(program.inputs, group.inputs, strict=True))
    arrays: list[list[tuple[tuple[int, ...], Traced]]] = [
        [((), inputs[given.name])] for given in position_inputs(program)
    ]
    for name, graph in program.graphs.items():
        for feature in (attribute(f.name) for f in graph.nodes if f.quantity == "position"):
            arrays.append([((k,), getattr(node, feature)) for k, node in enumerate(inputs[name].nodes)])
    return [(k, index, position) for k, entries in enumerate(arrays) for index, position in entries]
