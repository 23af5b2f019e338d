"""`check_circuit`: the symmetry check for a circuit written in PennyLane, Qiskit or Cirq."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

from eqc.backends.importers.function import CircuitFunction
from eqc.check.report import Report
from eqc.check.sdk.checker import check_function, claimed_program
from eqc.diagnostics import EqcError
from eqc.samples.encode import Sample

Shape = int | Sequence[int]


def check_circuit(
    fn: Callable[..., Any],
    *,
    symmetry: Mapping[str, Any],
    qubits: str | int,
    inputs: Mapping[str, Any] | None = None,
    sets: Mapping[str, Any] | None = None,
    constants: Mapping[str, float] | None = None,
    params: Mapping[str, Shape] | Shape | None = None,
    wires: Sequence[Any] | None = None,
    samples: Sequence[Sample] | None = None,
    layer: bool | None = None,
    seed: int = 0,
) -> Report:
    """Check that a circuit's state has ψ(g·x) = U(g) ψ(x), and that its measurements transform with it.

    `symmetry`, `qubits`, `inputs`, `sets` and `constants` are those sections of a spec. `params` is the shape
    of the weights, or a dict of shapes. The call is `fn(params, **inputs)` at random weights, or without
    any, `fn(**inputs)`. `fn` gives a Qiskit, Cirq or PennyLane circuit, or is a QNode or a quantum function.
    `wires` lists the SDK's qubits in the order of `qubits`, if they are not 0, 1, ...
    A `layer` is judged on every state. By default, that is a circuit that leaves the state of zeros as it is.
    """
    if samples is not None and not (isinstance(samples, Sequence) and not isinstance(samples, str)):
        raise EqcError(f"'samples' must be a list with a dict for each sample, not {type(samples).__name__}")
    if layer is not None and not isinstance(layer, bool):
        raise EqcError(f"'layer' must be True, False or None, not {layer!r}")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise EqcError(f"a seed is a whole number that is not negative, but this one is {seed!r}")
    shapes = params if isinstance(params, Mapping) else {} if params is None else {"": params}
    function = CircuitFunction(fn, list(shapes) if shapes is params else None, wires)
    sections = {
        "constants": constants,
        "sets": sets,
        "inputs": inputs,
        "qubits": qubits,
        "symmetry": symmetry,
    }
    program = claimed_program(getattr(fn, "__name__", "circuit"), sections, shapes)
    report = check_function(program, function.execution, int(seed), samples, layer)
    function.require_circuits()
    return report
