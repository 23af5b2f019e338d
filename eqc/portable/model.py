"""From weights and a sample to a circuit, and from measured values to outputs.

The code generator writes a `ModelDefinition`. A `BoundModel` is that at one sample: its `gates`, and the
`observables` whose values its `outputs` need. A `Template` names the angles instead.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array, array, namespace
from eqc.portable.blocks import Block, device_blocks, lowered
from eqc.portable.inputs import InputType, Params, attribute, by_declared_name, read_inputs, read_weights
from eqc.portable.observables import FinalState, Observable, allocated, measured_axes
from eqc.portable.scaling import DERIVED, OFFSET, SCALED_OUTPUTS, refuse_stray_scaling, scaled_output
from eqc.portable.schedule import scheduled
from eqc.portable.simplify import light_cone, paired, simplified
from eqc.portable.sweeps import named_angles, refuse_matrix_gates
from eqc.portable.tape import Instruction, Recorder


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
    calls: bool = False
    """Whether it calls circuits as functions."""


class BoundCircuit:
    """The gates that `record` gives, and what is measured after them.

    `prune` drops the gates that no output can see. `smooth` keeps each angle differentiable everywhere.
    """

    def __init__(
        self,
        recorder: Callable[[bool], Recorder],
        record: Callable[[Recorder], None],
        qubits: int,
        observables: list[Observable],
        prune: bool = True,
        smooth: bool = False,
    ) -> None:
        self.recorder, self.record, self.qubits, self.observables = recorder, record, qubits, observables
        self.prune, self.smooth = prune, smooth

    def reduced_gates(self, loads_states: bool = False) -> list[Instruction]:
        """The gates that remain once those that cancel, or cannot affect an output, are gone."""
        qc = self.recorder(loads_states)
        with np.errstate(all="ignore"):
            self.record(qc)
        gates = simplified(qc.gates)
        # A model that measures nothing is wanted for its circuit.
        if not self.prune or not self.observables:
            return gates
        return light_cone(gates, measured_axes(self.observables))

    @cached_property
    def blocks(self) -> list[Block]:
        """The optimised circuit. No choice on the way to it rests on the value of a weight."""
        gates = scheduled(paired(self.reduced_gates()))
        # JAX and Autograd cannot trace the synthesis of a matrix.
        return device_blocks(gates, synthesises=namespace([gate.angles for gate in gates]) is np)

    @cached_property
    def gates(self) -> list[Instruction]:
        """The same as a device's gates."""
        angles = [gate.angles for block in self.blocks for gate in block.parts]
        smooth = self.smooth or namespace(angles) is not np
        return [gate for block in self.blocks for gate in lowered(block, smooth)]


def refuse_call(*circuit: Any) -> Any:
    raise ValueError("this needs the values of called circuits: use predict, or rounds to see the circuits")


class BoundModel(BoundCircuit):
    """The model for one set of weights and one sample. `call` gives the values of the circuits it calls."""

    def __init__(
        self,
        model: ModelDefinition,
        params: Params,
        inputs: Mapping[str, Any],
        prune: bool = True,
        smooth: bool = False,
        call: Callable[..., Any] = refuse_call,
    ) -> None:
        weights, given = read_weights(params, model.weights), read_inputs(inputs, model.inputs)
        qubits, wires = allocated(model.registers(*given))
        self.model, self.arguments, self.call, survey = model, [weights, *given, *wires], call, FinalState()
        with np.errstate(all="ignore"):
            refuse_stray_scaling(weights, model.outputs(survey, *self.arguments))
        recorder = partial(model.recorder, call=call)
        super().__init__(
            recorder, lambda qc: model.gates(qc, *self.arguments), qubits, list(survey.asked), prune, smooth
        )

    def outputs(self, values: Sequence[Array]) -> dict[str, Array]:
        """The outputs in the data's units, given the value of each observable."""
        final = FinalState(dict(zip(self.observables, values, strict=True)), self.call)
        compute = partial(scaled_outputs, self.model, final, self.arguments)
        with np.errstate(all="ignore"):
            return finite_outputs(compute(), compute)


def calling_at_once(model: ModelDefinition, measure: Callable[[BoundCircuit], Any]) -> Callable[..., Any]:
    """A `FinalState.call` that runs each circuit when it is reached, for a library that traces the model."""

    def call(registers: Mapping[str, tuple[int, ...]], gates: Any, value: Callable[..., Any]) -> Any:
        (qubits, wires), survey = allocated(registers), FinalState()
        value(survey, *wires)
        recorder, asked = partial(model.recorder, call=call), list(survey.asked)
        values = measure(BoundCircuit(recorder, lambda qc: gates(qc, *wires), qubits, asked)) if asked else []
        return value(FinalState(dict(zip(asked, values, strict=True)), call), *wires)

    return call


def finite_outputs(outputs: dict[str, Array], compute: Callable[[], Any]) -> dict[str, Array]:
    for name, value in outputs.items():
        if namespace(value) is np and not np.isfinite(value).all():
            try:  # once more, so that the traceback leads to the expression
                with np.errstate(all="raise", under="ignore"):
                    compute()
            except FloatingPointError as fault:
                raise ValueError(f"the output '{name}' is not finite: {fault}") from fault
            raise ValueError(f"the output '{name}' is not finite")
    return outputs


def scaled_outputs(model: ModelDefinition, final: FinalState, arguments: Sequence[Any]) -> dict[str, Array]:
    """The outputs in the data's units. The arguments are the weights, the inputs and the registers."""
    params, *rest = arguments
    offsets = partial(node_offsets, model, params, dict(zip(model.inputs, rest, strict=False)))

    def scaled(given: Params) -> dict[str, Array]:
        # An output may be a plain Python number, which has no shape.
        arrays = {name: value * np.float64(1) for name, value in model.outputs(final, given, *rest).items()}
        return {name: scaled_output(name, x, params, offsets) for name, x in arrays.items()}

    found = scaled(params)
    refuse_stray_scaling(params, found)
    derived = [name for name in found if DERIVED + name in params]
    # Each pass settles at least one more of the outputs that are computed from others.
    for _ in derived:
        again = scaled({**params, SCALED_OUTPUTS: found})
        found |= {name: again[name] for name in derived if name in again}
    return found


def node_offsets(model: ModelDefinition, params: Params, inputs: Mapping[str, Any], key: str) -> Array:
    """Each node's row of an offset table, by its value of the feature if there is one, or their sum."""
    output, _, rest = key.removeprefix(OFFSET).partition(".")
    name, _, feature = rest.partition(".")
    graph: Any = inputs.get(name)
    declared: Any = model.inputs.get(name)
    if not hasattr(graph, "nodes") or (feature and not hasattr(declared.nodes.get(feature), "among")):
        raise ValueError(f"the weights have '{key}', but the model has no such graph or feature")
    table = params[key]
    if feature:
        among = declared.nodes[feature].among
        if table.shape[:1] != (len(among),):
            raise ValueError(f"'{key}' has shape {table.shape}, but '{feature}' has {len(among)} values")
        values = [getattr(node, attribute(feature)) for node in graph.nodes]
        rows = table[np.array(values if isinstance(among[0], str) else list(map(among.index, values)))]
    else:
        rows = array([table for _ in graph.nodes])
    return rows if (output, name) in model.per_node else rows.sum(axis=0)


def with_named_angles(gates: Sequence[Instruction]) -> tuple[tuple[Instruction, ...], dict[str, Array]]:
    """One sample's gates for a device, with a name for each angle that can vary, and those angles."""
    if any(gate.name == "evolve" and namespace(gate.angles) is not np for gate in gates):
        raise ValueError("the angles of an exact 'evolve' have no derivative: differentiate predict instead")
    refuse_matrix_gates(gates)
    named, values = named_angles(gates)
    return named, {name: float(angle) if namespace(angle) is np else angle for name, angle in values.items()}


def bound_example(
    model: ModelDefinition,
    inputs: Mapping[str, Any],
    smooth: bool = False,
    kind: type[BoundModel] = BoundModel,
) -> BoundModel:
    """The model at its initial weights, with made-up values for the inputs that are not given."""
    given = by_declared_name(inputs, model.inputs)
    made_up = {name: each.example(name) for name, each in model.inputs.items() if name not in given}
    return kind(model, model.init_params(), given | made_up, smooth=smooth)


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
        bound = type(self._example)(self._example.model, params, inputs, smooth=self._example.smooth)
        if bound.observables != self._example.observables:
            raise ValueError(
                "these inputs or weights need other observables: call symbolic() again with them"
            )
        return bound
