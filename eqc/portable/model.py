"""From weights and a sample to a circuit, and from measured values to outputs.

The code generator writes a `ModelDefinition`. A target binds it as a `BoundModel`, runs its `gates`, measures
its `observables`, and hands their values to its `outputs`. A `Template` names the angles instead.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import prod as product
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array, array, namespace
from eqc.portable.inputs import InputType, Params, attribute, by_declared_name, read_inputs, read_weights
from eqc.portable.observables import FinalState, measured_axes
from eqc.portable.scaling import DERIVED, OFFSET, SCALED_OUTPUTS, refuse_stray_scaling, scaled_output
from eqc.portable.schedule import scheduled
from eqc.portable.simplify import light_cone, paired, simplified
from eqc.portable.synthesis import fused, synthesised
from eqc.portable.tape import Fixed, Instruction, Recorder


class ModelDefinition(NamedTuple):
    """A model as Python: what the code generator writes from a spec."""

    weights: Mapping[str, tuple[int, ...]]
    init_params: Callable[[], Params]
    inputs: Mapping[str, InputType]
    registers: Callable[..., Mapping[str, tuple[int, ...]]]
    gates: Callable[..., None]
    outputs: Callable[..., Mapping[str, Array]]
    recorder: type[Recorder]
    per_node: Sequence[tuple[str, str]] = ()
    """Each output that is indexed by a graph's nodes, with that graph."""


class BoundModel:
    """The model for one set of weights and one sample: what to run, what to measure, and what follows.

    `prune` drops the gates that no output can see. `smooth` keeps each angle differentiable everywhere.
    """

    def __init__(
        self,
        model: ModelDefinition,
        params: Params,
        inputs: Mapping[str, Any],
        prune: bool = True,
        smooth: bool = False,
    ) -> None:
        self.model, self.prune, self.smooth = model, prune, smooth
        self.params, given = read_weights(params, model.weights), read_inputs(inputs, model.inputs)
        self.inputs: dict[str, Any] = dict(zip(model.inputs, given, strict=True))
        self.qubits, self.arguments = 0, [self.params, *given]
        for shape in model.registers(*given).values():
            self.arguments.append(self.qubits + np.arange(product(shape)).reshape(shape))
            self.qubits += product(shape)
        survey = FinalState()
        with np.errstate(all="ignore"):
            refuse_stray_scaling(self.params, model.outputs(survey, *self.arguments))
        self.observables = list(survey.asked)

    def reduced_gates(self, loads_states: bool = False) -> list[Instruction]:
        """The gates that remain once those that cancel, or cannot affect an output, are gone."""
        qc = self.model.recorder(loads_states)
        with np.errstate(all="ignore"):
            self.model.gates(qc, *self.arguments)
        gates = simplified(qc.gates)
        # A model that measures nothing is wanted for its circuit.
        if not self.prune or not self.observables:
            return gates
        return light_cone(gates, measured_axes(self.observables))

    @cached_property
    def gates(self) -> list[Instruction]:
        """The optimised circuit. No choice on the way to it rests on the value of a weight."""
        gates = list(synthesised(scheduled(paired(self.reduced_gates()))))
        return list(fused(gates, self.smooth or namespace([gate.angles for gate in gates]) is not np))

    def outputs(self, values: Sequence[Array]) -> dict[str, Array]:
        """The outputs in the data's units, given the value of each observable."""
        final = FinalState(dict(zip(self.observables, values, strict=True)))
        with np.errstate(all="ignore"):
            found = self._in_data_units(final)
        for name, value in found.items():
            if namespace(value) is np and not np.isfinite(value).all():
                try:  # once more, so that the traceback leads to the expression
                    with np.errstate(all="raise", under="ignore"):
                        self._in_data_units(final)
                except FloatingPointError as fault:
                    raise ValueError(f"the output '{name}' is not finite: {fault}") from fault
                raise ValueError(f"the output '{name}' is not finite")
        return found

    def _in_data_units(self, final: FinalState) -> dict[str, Array]:
        def scaled(params: Params) -> dict[str, Array]:
            values = self.model.outputs(final, params, *self.arguments[1:])
            # An output may be a plain Python number, which has no shape.
            arrays = {name: value * np.float64(1) for name, value in values.items()}
            return {name: scaled_output(name, x, self.params, self._offsets) for name, x in arrays.items()}

        found = scaled(self.params)
        derived = [name for name in found if DERIVED + name in self.params]
        # Each pass settles at least one more of the outputs that are computed from others.
        for _ in derived:
            again = scaled({**self.params, SCALED_OUTPUTS: found})
            found |= {name: again[name] for name in derived if name in again}
        return found

    def _offsets(self, key: str) -> Array:
        """Each node's row of an offset table, by its value of the feature if there is one, or their sum."""
        output, _, rest = key.removeprefix(OFFSET).partition(".")
        name, _, feature = rest.partition(".")
        graph: Any = self.inputs.get(name)
        declared: Any = self.model.inputs.get(name)
        if not hasattr(graph, "nodes") or (feature and not hasattr(declared.nodes.get(feature), "among")):
            raise ValueError(f"the weights have '{key}', but the model has no such graph or feature")
        table = self.params[key]
        if feature:
            among = declared.nodes[feature].among
            if table.shape[:1] != (len(among),):
                raise ValueError(f"'{key}' has shape {table.shape}, but '{feature}' has {len(among)} values")
            values = [getattr(node, attribute(feature)) for node in graph.nodes]
            rows = table[np.array(values if isinstance(among[0], str) else list(map(among.index, values)))]
        else:
            rows = array([table for _ in graph.nodes])
        return rows if (output, name) in self.model.per_node else rows.sum(axis=0)


def with_named_angles(gates: Sequence[Instruction]) -> tuple[tuple[Instruction, ...], dict[str, Array]]:
    """The gates with a name for each angle that can vary, and those angles by name."""
    if any(gate.name in ("unitary", "state") for gate in gates):
        raise ValueError(
            "this needs a matrix, which only a simulator takes. For an 'evolve' of terms that do not "
            "commute, ask for a product formula in the spec, as in evolve(H, steps=4)"
        )
    # With equal widths, the order of the names is that of the gates.
    width = len(str(sum(len(gate.angles) for gate in gates)))
    values: dict[str, Array] = {}

    def named(angle: Array) -> float | str:
        if isinstance(angle, Fixed):
            return float(angle)
        name = f"a{len(values):0{width}}"
        values[name] = float(angle) if namespace(angle) is np else angle
        return name

    return tuple(Instruction(gate.name, gate.wires, tuple(map(named, gate.angles))) for gate in gates), values


def bound_example(model: ModelDefinition, inputs: Mapping[str, Any], smooth: bool = False) -> BoundModel:
    """The model at its initial weights, with made-up values for the inputs that are not given."""
    given = by_declared_name(inputs, model.inputs)
    made_up = {name: kind.example(name) for name, kind in model.inputs.items() if name not in given}
    return BoundModel(model, model.init_params(), given | made_up, smooth=smooth)


class Template:
    """A circuit with named angles, to transpile once and bind many times, and the observables to measure."""

    def __init__(self, example: BoundModel, circuit: Any, observables: list[Any]) -> None:
        self.circuit, self.observables, self.qubits = circuit, observables, example.qubits
        self._example, self._gates = example, with_named_angles(example.gates)[0]

    def angles(self, params: Params, /, **inputs: Any) -> dict[str, Array]:
        """The value of each angle, by name."""
        bound = self._bind(params, inputs)
        gates, values = with_named_angles(bound.gates)
        if gates != self._gates or bound.qubits != self.qubits:
            raise ValueError("these inputs or weights need other gates: call symbolic() again with them")
        return values

    def outputs(self, params: Params, expectations: Sequence[Array], /, **inputs: Any) -> dict[str, Array]:
        """The model's outputs, given the expectation value of each of `observables`."""
        return self._bind(params, inputs).outputs(expectations)

    def _bind(self, params: Params, inputs: Mapping[str, Any]) -> BoundModel:
        bound = BoundModel(self._example.model, params, inputs, smooth=self._example.smooth)
        if bound.observables != self._example.observables:
            raise ValueError(
                "these inputs or weights need other observables: call symbolic() again with them"
            )
        return bound
