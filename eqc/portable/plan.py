"""From weights and inputs to a circuit"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import prod as product
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array, array, namespace
from eqc.portable.euler import merged
from eqc.portable.inputs import InputType, Params, attribute, by_declared_name, read_inputs, read_weights
from eqc.portable.observables import FinalState, measured_axes
from eqc.portable.scaling import refuse_stray_scaling
from eqc.portable.schedule import scheduled
from eqc.portable.simplify import paired, pruned, simplified
from eqc.portable.synthesis import synthesised
from eqc.portable.tape import Fixed, Instruction, Recorder


class Definition(NamedTuple):
    """The functions at the top of this file."""

    weights: Mapping[str, tuple[int, ...]]
    init_params: Callable[[], Params]
    inputs: Mapping[str, InputType]
    registers: Callable[..., Mapping[str, tuple[int, ...]]]
    gates: Callable[..., None]
    outputs: Callable[..., Mapping[str, Array]]
    recorder: type[Recorder]


class BoundModel:
    """The model for one set of weights and one sample: what to run, what to measure, and what follows."""

    def __init__(
        self,
        model: Definition,
        params: Params,
        inputs: Mapping[str, Any],
        prune: bool = True,
        smooth: bool = False,
    ) -> None:
        self.model, self.prune, self.smooth = model, prune, smooth
        self.params, given = read_weights(params, model.weights), read_inputs(inputs, model.inputs)
        self.qubits, self.arguments = 0, [self.params, *given]
        for shape in model.registers(*given).values():
            self.arguments.append(self.qubits + np.arange(product(shape)).reshape(shape))
            self.qubits += product(shape)
        survey = FinalState()
        with np.errstate(all="ignore"):
            refuse_stray_scaling(self.params, model.outputs(survey, *self.arguments))
        self.observables = list(survey.asked)

    def written(self, loads_states: bool = False) -> list[Instruction]:
        """The gates that remain once those that cancel, or cannot affect an output, are gone."""
        qc = self.model.recorder(loads_states)
        with np.errstate(all="ignore"):
            self.model.gates(qc, *self.arguments)
        gates = simplified(qc.gates)
        # A model that measures nothing is wanted for its circuit.
        return pruned(gates, measured_axes(self.observables)) if self.prune and self.observables else gates

    @cached_property
    def gates(self) -> list[Instruction]:
        """The optimised circuit. No choice on the way to it rests on the value of a weight."""
        gates = list(synthesised(scheduled(paired(self.written()))))
        return list(merged(gates, self.smooth or namespace([gate.angles for gate in gates]) is not np))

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
        found = {
            name: self._scaled(name, x) for name, x in self.model.outputs(final, *self.arguments).items()
        }
        derived = [name for name in found if f"_derived_{name}" in self.params]
        # Each pass settles at least one more of the outputs that are computed from others.
        for _ in derived:
            given = {**self.params, "_outputs": True, **{f"_output_{name}": x for name, x in found.items()}}
            again = self.model.outputs(final, given, *self.arguments[1:])
            found |= {name: self._scaled(name, again[name]) for name in derived}
        return found

    def _scaled(self, name: str, value: Array) -> Array:
        value = value * self.params.get(f"_scale_{name}", np.float64(1)) + self.params.get(
            f"_shift_{name}", 0
        )
        graphs = dict(zip(self.model.inputs, self.arguments[1:], strict=False))
        for key in (key for key in self.params if key.startswith(f"_offset_{name}.")):
            _, graph, *feature = key.split(".")
            terms = node_offsets(
                key, self.params[key], self.model.inputs.get(graph), graphs.get(graph), *feature
            )
            # An output that is indexed by the nodes has as many axes as their offsets together.
            added = terms if len(value.shape) == len(terms.shape) else terms.sum(axis=0)
            if added.shape != value.shape:
                raise ValueError(f"'{key}' does not have the shape of the output '{name}'")
            value = value + added
        return value


def node_offsets(key: str, table: Array, declared: Any, graph: Any, feature: str = "") -> Array:
    """Each node's row of a table, by its value of the feature. Without a feature, the table is one row."""
    if not hasattr(graph, "nodes") or (feature and not hasattr(declared.nodes.get(feature), "among")):
        raise ValueError(f"the weights have '{key}', but the model has no such graph or feature")
    if not feature:
        return array([table for _ in graph.nodes])
    among = declared.nodes[feature].among
    if table.shape[:1] != (len(among),):
        raise ValueError(f"'{key}' has shape {table.shape}, but '{feature}' has {len(among)} values")
    values = [getattr(node, attribute(feature)) for node in graph.nodes]
    return table[np.array(values if isinstance(among[0], str) else [among.index(value) for value in values])]


def with_names(gates: Sequence[Instruction]) -> tuple[tuple[Instruction, ...], dict[str, Array]]:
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
        values[name := f"a{len(values):0{width}}"] = float(angle) if namespace(angle) is np else angle
        return name

    return tuple(Instruction(gate.name, gate.wires, tuple(map(named, gate.angles))) for gate in gates), values


def example_plan(model: Definition, inputs: Mapping[str, Any], smooth: bool = False) -> BoundModel:
    """A plan at the initial weights, with made-up values for the inputs that are not given."""
    given = by_declared_name(inputs, model.inputs)
    made_up = {name: kind.example(name) for name, kind in model.inputs.items() if name not in given}
    return BoundModel(model, model.init_params(), given | made_up, smooth=smooth)


class Template:
    """A circuit with named angles, to transpile once and bind many times, and the observables to measure."""

    def __init__(self, plan: BoundModel, circuit: Any, observables: list[Any]) -> None:
        self.circuit, self.observables, self.qubits = circuit, observables, plan.qubits
        self._example, self._gates = plan, with_names(plan.gates)[0]

    def angles(self, params: Params, /, **inputs: Any) -> dict[str, Array]:
        """The value of each angle, by name."""
        plan = self._plan(params, inputs)
        gates, values = with_names(plan.gates)
        if gates != self._gates or plan.qubits != self.qubits:
            raise ValueError("these inputs or weights need other gates: call symbolic() again with them")
        return values

    def outputs(self, params: Params, expectations: Sequence[Array], /, **inputs: Any) -> dict[str, Array]:
        """The model's outputs, given the expectation value of each of `observables`."""
        return self._plan(params, inputs).outputs(expectations)

    def _plan(self, params: Params, inputs: Mapping[str, Any]) -> BoundModel:
        plan = BoundModel(self._example.model, params, inputs, smooth=self._example.smooth)
        if plan.observables != self._example.observables:
            raise ValueError(
                "these inputs or weights need other observables: call symbolic() again with them"
            )
        return plan
