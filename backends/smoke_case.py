"""A trial case to run an emitted module on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, PrepareOperation, operations
from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Array, constant
from eqc.ir.program import Input, Program
from eqc.samples.draw import random_sample
from eqc.samples.encode import Batch
from eqc.samples.weights import initial_weights

_QUICK_QUBITS = 10
_ATTEMPTS = 8


class SmokeCase(NamedTuple):
    params: dict[str, Array]
    encoded: Batch
    qubits: int
    circuit: list[Operation]
    is_defined: bool
    """Whether every angle and output is a finite number there."""


def smoke_case(program: Program, seed: int = 0) -> SmokeCase:
    """Weights near the initial ones and a random sample, where the model is defined if that can be found."""
    rng, start = np.random.default_rng(seed), initial_weights(program, seed)
    found: SmokeCase | EqcError
    for attempt in range(_ATTEMPTS):
        # A root or an arccosine may be undefined far from the initial weights, or outside 0 to 1.
        params = {name: w + rng.normal(0, 0.5 / 4**attempt, w.shape) for name, w in start.items()}
        scopes = [Scope(program, params, random_sample(program, rng, nodes)) for nodes in (5, 4, 3)]
        scope = next((scope for scope in scopes if scope.qubits <= _QUICK_QUBITS), scopes[-1])
        encoded = _squashed(program, scope.inputs) if attempt >= _ATTEMPTS // 2 else dict(scope.inputs)
        try:
            found = _tried(replace(scope, inputs=encoded, measurement=lambda _: constant(0.5)))
        except EqcError as error:
            found = error
        if isinstance(found, SmokeCase) and found.is_defined:
            break
    if isinstance(found, EqcError):
        raise found
    return found


def _squashed(program: Program, encoded: Mapping[str, Any]) -> Batch:
    """With each real input that has no declared range between 0 and 1."""
    free = [
        name
        for name, x in program.inputs.items()
        if isinstance(x, Input) and x == Input(name, "real", x.dims, x.symmetric)
    ]
    return {**encoded, **{name: np.abs(np.tanh(encoded[name])) for name in free}}


def _tried(scope: Scope) -> SmokeCase:
    circuit = operations(scope.program.main.statements, scope)
    values = [output.data for output in evaluate_outputs(scope).values()]
    for operation in circuit:
        match operation:
            case GateOperation(angles=numbers) | PrepareOperation(amplitudes=numbers):
                values.append(numbers)
            case EvolveOperation(terms=terms):
                values.append([weight for weight, _ in terms])
    is_defined = all(np.isfinite(value).all() for value in values)
    return SmokeCase(dict(scope.params), dict(scope.inputs), scope.qubits, circuit, is_defined)
