"""`check_circuit`: the symmetry check for a circuit written in PennyLane, Qiskit or Cirq."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from eqc.backends.importers.function import UserCircuit
from eqc.check.report import Report
from eqc.check.sdk.checker import check_function
from eqc.check.sdk.claims import chosen_cases, claimed_program
from eqc.diagnostics import EqcError
from eqc.samples.decode import decode
from eqc.samples.encode import Sample
from eqc.samples.retry import DRAWS


def check_circuit(
    fn: Any,
    *,
    symmetry: Mapping[str, Any],
    qubits: str | int,
    inputs: Mapping[str, Any] | None = None,
    sets: Mapping[str, Any] | None = None,
    constants: Mapping[str, float] | None = None,
    params: Any = None,
    observables: Any = None,
    wires: Sequence[Any] | None = None,
    samples: Sequence[Sample] | None = None,
    layer: bool | None = None,
    seed: int = 0,
) -> Report:
    """Check that a circuit's state has ψ(g·x) = U(g) ψ(x), and that its measurements transform with it.

    `symmetry`, `qubits`, `inputs`, `sets` and `constants` are those sections of a spec. `fn` is a QNode, a
    quantum function, or a function that gives a Qiskit, Cirq or PennyLane circuit. It is called as
    `fn(params, **inputs)` at random weights, or without any, as `fn(**inputs)`. `params` is a shape, an
    array, or any dicts, lists and tuples of those. `fn` may also be a circuit itself: symbols that are named
    after an input, such as `x[0]`, take its values, and the others are weights.

    `observables` are operators of the circuit's SDK, whose expectations are its outputs.
    `wires` lists the SDK's qubits in the order of `qubits`, if they are not 0, 1, ...
    A `layer` is judged on every state. By default, that is a circuit that leaves the state of zeros as it is.
    """
    if samples is not None and not (isinstance(samples, Sequence) and not isinstance(samples, str)):
        raise EqcError(f"'samples' must be a list with a dict for each sample, not {type(samples).__name__}")
    if layer is not None and not isinstance(layer, bool):
        raise EqcError(f"'layer' must be True, False or None, not {layer!r}")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise EqcError(f"a seed is a whole number that is not negative, but this one is {seed!r}")
    circuit = UserCircuit(
        fn, params, list(inputs) if isinstance(inputs, Mapping) else [], wires, observables, layer
    )
    name, seed, weights = getattr(fn, "__name__", "circuit"), int(seed), circuit.weights
    sections = {
        "constants": constants,
        "sets": sets,
        "inputs": inputs,
        "qubits": qubits,
        "symmetry": symmetry,
    }
    program = claimed_program(name, sections, weights.tables)
    cases = chosen_cases(program, samples, seed)
    small = DRAWS["between 0 and 1"](program, np.random.default_rng(seed), 0)
    if circuit.find_symbols(small, (decode(program, case.sample) for case in cases if not case.optional)):
        program = claimed_program(name, sections, weights.tables)
    given, home = len(samples or ()), circuit.search.home
    report = check_function(
        program, circuit.read, weights, cases, given=given, seed=seed, layer=layer, home=home
    )
    circuit.require_circuits()
    return report
