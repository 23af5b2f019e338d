"""Samples as emitted modules take them, and a trial case to run a module on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from eqc.diagnostics import EqcError
from eqc.ir.domains import random_sample
from eqc.ir.operations import Operation, operations
from eqc.ir.program import Graph, Input, Program
from eqc.ir.samples import PRESENT, Batch
from eqc.ir.scope import Scope
from eqc.ir.sets import Labels
from eqc.ir.tensor import Array
from eqc.ir.weights import initial_weights

_QUICK_QUBITS = 10
_ATTEMPTS = 8


def decode(program: Program, encoded: Mapping[str, Any]) -> dict[str, Any]:
    """An encoded sample as a user would write it, without any padding."""
    return {
        name: _graph(given, encoded[name]) if isinstance(given, Graph) else _value(given, encoded[name])
        for name, given in program.inputs.items()
    }


def _value(declared: Input, encoded: Array) -> Any:
    if isinstance(declared.values, Labels):
        encoded = np.array(declared.values.labels, object)[encoded]
    return np.asarray(encoded).tolist()


def _graph(declared: Graph, encoded: Mapping[str, Any]) -> dict[str, Any]:
    def records(part: str, features: tuple[Input, ...]) -> list[dict[str, Any]]:
        present = np.flatnonzero(encoded[part][PRESENT])
        return [{f.name: _value(f, encoded[part][f.name][k]) for f in features} for k in present]

    ends = Input("source", "element"), Input("target", "element")
    return {"nodes": records("nodes", declared.nodes), "edges": records("edges", ends + declared.edges)}


class Trial(NamedTuple):
    params: dict[str, Array]
    encoded: Batch
    qubits: int
    circuit: list[Operation]


def trial(program: Program, seed: int = 0) -> Trial:
    """Weights near the initial ones, and a random sample on which they give a circuit. Graphs are small."""
    rng, failure = np.random.default_rng(seed), None
    for attempt in range(_ATTEMPTS):
        # Far from the initial values, a root or a logarithm may be undefined.
        spread = 0.5 / 4**attempt
        params = {
            name: w + rng.normal(0, spread, w.shape) for name, w in initial_weights(program, seed).items()
        }
        scopes = [Scope(program, params, random_sample(program, rng, nodes)) for nodes in (5, 4, 3)]
        scope = next((scope for scope in scopes if scope.qubits <= _QUICK_QUBITS), scopes[-1])
        try:
            found = Trial(params, dict(scope.inputs), scope.qubits, operations(program.statements, scope))
        except EqcError as error:
            failure = error
            continue
        if all(np.isfinite(getattr(step, "angles", 0)).all() for step in found.circuit):
            return found
    raise failure or EqcError("the circuit's angles are not finite at random inputs")
