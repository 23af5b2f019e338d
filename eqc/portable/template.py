"""Circuits with named angles.

A template is transpiled once, and then serves all weights and samples that give the same gates.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eqc.portable.arrays import Array, namespace
from eqc.portable.inputs import Params, by_declared_name
from eqc.portable.model import BoundModel, ModelDefinition
from eqc.portable.tape import Fixed, Instruction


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
