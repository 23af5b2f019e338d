"""How far routing and noise break each declared symmetry."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from eqc.backends.codegen.emit import model_definition
from eqc.backends.execution.predict import noisy_device
from eqc.backends.refusals import portable_errors
from eqc.backends.verify import smoke_case
from eqc.diagnostics import EqcError
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.portable.batches import predict_one
from eqc.portable.model import BoundModel, ModelDefinition
from eqc.portable.scaling import SCALE
from eqc.samples.decode import decode
from eqc.samples.encode import Batch, Sample, encode
from eqc.samples.weights import Weights, checked_weights
from eqc.symmetry.actions import Action, act
from eqc.symmetry.elements import generators, random_element
from eqc.symmetry.qubits import apply_steps

if TYPE_CHECKING:
    from eqc.backends.execution.devices import NoisyDevice

_GENERATORS_TRIED = 2


@dataclass(frozen=True)
class NoiseReport:
    """The largest errors found, by symmetry and then by condition: ideal, routing, noise, or both.

    `outputs` are in the data's units. `states` are trace distances, from 0 to 1, and are left out for a claim
    about the outputs alone. `drift` is how far each condition moves the outputs from the ideal ones.
    """

    outputs: Mapping[str, Mapping[str, float]]
    states: Mapping[str, Mapping[str, float]]
    drift: Mapping[str, float]

    def to_json(self) -> dict[str, Any]:
        found = {name: {"outputs": row, "state": self.states.get(name)} for name, row in self.outputs.items()}
        return {"symmetries": found, "drift": self.drift}


def noise_report(
    program: Program,
    noise: Any,
    params: Weights | None = None,
    samples: Sequence[Sample] | None = None,
    seed: int = 0,
) -> NoiseReport:
    """Compare the model at x and at g·x in Aer's density-matrix simulator, so with no shot noise.

    Weights and a sample that are not given are drawn at random.
    """
    rng, case = np.random.default_rng(seed), smoke_case(program, seed)
    device, model = noisy_device(case, noise), model_definition(program)
    weights = case.weights if params is None else checked_weights(program, params)
    points = [encode(program, sample) for sample in samples] if samples else [case.sample]
    actions = {
        name: [a for x in points for a in _actions(program, name, x, rng)] for name in program.symmetries
    }
    outputs: dict[str, dict[str, float]] = {name: {} for name in actions}
    # A model that calls circuits has no one state to compare.
    on_states = [n for n, s in program.symmetries.items() if not s.outputs_only and not program.called]
    states: dict[str, dict[str, float]] = {name: {} for name in on_states}
    on_devices = {name: _OnDevice(program, model, d, weights) for name, d in _conditions(device).items()}
    with portable_errors():
        for condition, on_device in on_devices.items():
            for name, tried in actions.items():
                outputs[name][condition] = _largest(map(on_device.output_error, tried))
                if name in states:
                    states[name][condition] = _largest(map(on_device.state_error, tried))
        ideal = on_devices["ideal"]
        drift = {
            condition: _largest(ideal.gap(on_device.outputs(x), ideal.outputs(x)) for x in points)
            for condition, on_device in on_devices.items()
        }
    return NoiseReport(outputs, states, drift)


def _largest(errors: Iterable[float]) -> float:
    with np.errstate(all="ignore"):
        largest = float(np.max(list(errors)))
    if not np.isfinite(largest):
        raise EqcError(
            "the outputs overflow, so their errors are not finite", help="try other weights or samples"
        )
    return largest


def _conditions(device: "NoisyDevice") -> dict[str, "NoisyDevice"]:
    if not device.is_routed:
        return {"ideal": device.without_noise(), "noise": device}
    unrouted = device.without_routing()
    return {
        "ideal": unrouted.without_noise(),
        "routing": device.without_noise(),
        "noise": unrouted,
        "both": device,
    }


def _actions(program: Program, name: str, sample: Batch, rng: np.random.Generator) -> list[Action]:
    symmetry = program.symmetries[name]
    elements = [
        *generators(symmetry, sample)[-_GENERATORS_TRIED:],
        random_element(symmetry, program, sample, rng),
    ]
    return [act(element, program, sample) for element in elements]


class _OnDevice:
    """A model on one device, which runs each sample once."""

    def __init__(
        self, program: Program, model: ModelDefinition, device: "NoisyDevice", params: Weights
    ) -> None:
        self._program, self._model, self._device = program, model, device
        # A symmetry acts on the model's own outputs, before any shift into the data's units.
        self._params = {name: params[name] for name in program.params}
        self._scales = {name: np.abs(params.get(SCALE + name, 1.0)) for name in program.outputs}
        self._measurer = device.measurer(None, np.random.default_rng(0))
        self._outputs: dict[int, dict[str, Array]] = {}
        self._states: dict[int, Array] = {}

    def outputs(self, sample: Mapping[str, Any]) -> dict[str, Array]:
        if id(sample) not in self._outputs:
            inputs = decode(self._program, sample)
            self._outputs[id(sample)] = predict_one(self._model, self._params, inputs, self._measurer)
        return self._outputs[id(sample)]

    def _state(self, sample: Mapping[str, Any]) -> Array:
        bound = BoundModel(self._model, self._params, decode(self._program, sample), prune=False)
        return self._device.state(bound) if bound.qubits else np.ones((1, 1))

    def gap(self, first: Mapping[str, Array], second: Mapping[str, Array]) -> float:
        gaps = [np.max(np.abs(first[n] - second[n]) * scale, initial=0) for n, scale in self._scales.items()]
        return float(np.max(gaps, initial=0))

    def output_error(self, action: Action) -> float:
        return self.gap(self.outputs(action.inputs), action.outputs(self.outputs(action.samples[0])))

    def state_error(self, action: Action) -> float:
        """The trace distance between ρ(g·x) and U(g) ρ(x) U(g)†."""
        if id(start := action.samples[0]) not in self._states:
            self._states[id(start)] = self._state(start)
        moved = self._states[id(start)]
        wires = (2,) * (len(moved).bit_length() - 1)
        for _ in range(2):  # U from the left, and then, through the adjoint, U† from the right.
            moved = apply_steps(moved.reshape(*wires, -1), action.qubits).reshape(moved.shape).conj().T
        return float(np.abs(np.linalg.eigvalsh(self._state(action.inputs) - moved)).sum() / 2)
