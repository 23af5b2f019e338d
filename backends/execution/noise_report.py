"""How far routing and noise break each declared symmetry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from eqc.api.model import Model
from eqc.backends.build import runtime_faults
from eqc.backends.execution.estimates import Estimate
from eqc.backends.execution.predict import noisy_device, reader, sdk_module
from eqc.backends.smoke_case import smoke_case
from eqc.interpret.tensor import Array
from eqc.ir.program import Program
from eqc.samples.decode import decode
from eqc.samples.encode import Batch, Sample, encode
from eqc.samples.scaling import SCALE
from eqc.samples.weights import Weights
from eqc.symmetry.actions import Action, act
from eqc.symmetry.elements import generators, random_element
from eqc.symmetry.qubits import apply_steps

if TYPE_CHECKING:
    from eqc.backends.execution.devices import Device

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
    model: Model,
    noise: Any,
    params: Weights | None = None,
    samples: Sequence[Sample] | None = None,
    seed: int = 0,
) -> NoiseReport:
    """Compare the model at x and at g·x in Aer's density-matrix simulator, so with no shot noise.

    Weights and a sample that are not given are drawn at random.
    """
    program, rng, case = model.program, np.random.default_rng(seed), smoke_case(model.program, seed)
    device, module = noisy_device(program, noise), sdk_module(program, "qiskit")
    weights = case.params if params is None else params
    points = [encode(program, sample) for sample in samples] if samples else [case.encoded]
    actions = {
        name: [a for x in points for a in _actions(program, name, x, rng)] for name in program.symmetries
    }
    outputs: dict[str, dict[str, float]] = {name: {} for name in actions}
    states: dict[str, dict[str, float]] = {n: {} for n, s in program.symmetries.items() if not s.outputs_only}
    benches = {name: _Bench(program, module, d, weights) for name, d in _conditions(device).items()}
    with runtime_faults():
        for condition, bench in benches.items():
            for name, tried in actions.items():
                outputs[name][condition] = float(np.max([bench.output_error(action) for action in tried]))
                if name in states:
                    states[name][condition] = float(np.max([bench.state_error(action) for action in tried]))
        ideal = benches["ideal"]
        drift = {
            c: float(np.max([b.gap(b.outputs(x), ideal.outputs(x)) for x in points]))
            for c, b in benches.items()
        }
    return NoiseReport(outputs, states, drift)


def _conditions(device: "Device") -> dict[str, "Device"]:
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


class _Bench:
    """A model on one device, which runs each sample once."""

    def __init__(self, program: Program, module: ModuleType, device: "Device", params: Weights) -> None:
        self._program, self._module, self._device = program, module, device
        # A symmetry acts on the model's own outputs, before any shift into the data's units.
        self._params = {name: params[name] for name in program.params if name in params}
        self._scales = {name: np.abs(params.get(SCALE + name, 1.0)) for name in program.outputs}
        self._reader = reader(module, None, device, np.random.default_rng(0))
        self._outputs: dict[int, dict[str, Array]] = {}
        self._states: dict[int, Array] = {}

    def _plan(self, sample: Mapping[str, Any], prune: bool) -> Any:
        return self._module.BoundModel(self._module.MODEL, self._params, decode(self._program, sample), prune)

    def outputs(self, sample: Mapping[str, Any]) -> dict[str, Array]:
        if id(sample) not in self._outputs:
            self._outputs[id(sample)] = Estimate(self._plan(sample, prune=True), self._reader).values
        return self._outputs[id(sample)]

    def _state(self, sample: Mapping[str, Any]) -> Array:
        plan = self._plan(sample, prune=False)
        return (
            self._device.states(self._module, [plan.gates], plan.qubits)[0]
            if plan.qubits
            else np.ones((1, 1))
        )

    def gap(self, first: Mapping[str, Array], second: Mapping[str, Array]) -> float:
        gaps = [np.max(np.abs(first[n] - second[n]) * scale, initial=0) for n, scale in self._scales.items()]
        return float(np.max(gaps, initial=0))

    def output_error(self, action: Action) -> float:
        return self.gap(self.outputs(action.inputs), action.outputs(self.outputs(action.samples[0])))

    def state_error(self, action: Action) -> float:
        if id(start := action.samples[0]) not in self._states:
            self._states[id(start)] = self._state(start)
        moved = self._states[id(start)]
        wires = (2,) * (len(moved).bit_length() - 1)
        for _ in range(2):
            moved = apply_steps(moved.reshape(*wires, -1), action.qubits).reshape(moved.shape).conj().T
        return float(np.abs(np.linalg.eigvalsh(self._state(action.inputs) - moved)).sum() / 2)
