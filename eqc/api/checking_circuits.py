"""`check_circuit`: the symmetry check for a circuit written in PennyLane, Qiskit or Cirq."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np

from eqc.check.instance import Weights
from eqc.check.report import Report
from eqc.check.sdk.driver import check_prepared
from eqc.check.sdk.executions import Execution
from eqc.circuit.reference import zeros
from eqc.diagnostics import EqcError
from eqc.frontend.load import parse_spec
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
    _require_sound(fn, symmetry, wires, samples, layer, seed)
    shapes = params if isinstance(params, Mapping) else {} if params is None else {"": params}
    names = {name: f"weights_{k}" for k, name in enumerate(shapes)}
    sections = {
        "eqc": 1,
        "constants": constants,
        "sets": sets,
        "inputs": inputs,
        "qubits": f"q[{qubits}]" if isinstance(qubits, Integral) else qubits,
        "symmetry": symmetry,
        "params": {names[name] + _dimensions(name, shape): 0 for name, shape in shapes.items()},
        "outputs": {"unused": 0},
    }
    program = parse_spec(_spec(sections), "<check_circuit>").program
    if not program.registers:
        raise EqcError("'qubits' must be a number, or registers such as 'q[site]'")
    gave: set[str] = set()

    def prepare(weights: Weights, sample: Mapping[str, Any], count: int) -> Execution:
        if wires is not None and len(wires) != count:
            raise EqcError(f"'wires' lists {len(wires)} wires, but 'qubits' declares {count}")
        # Copies, because the function may change its arguments in place.
        given = {
            name: np.copy(value) if isinstance(value, np.ndarray) else value for name, value in sample.items()
        }
        tables = {name: np.copy(weights[own])[()] for name, own in names.items()}
        arguments = [tables if isinstance(params, Mapping) else tables[""]] if tables else []
        call = f"fn({', '.join(['params'] * len(arguments) + [f'{name}=...' for name in given])})"
        with _reported(call):
            circuit = _built(partial(fn, *arguments, **given))
            gave.add(_sdk_of(circuit))
            execution = _execution(circuit, count, None if wires is None else list(wires))
            execution.state()
        return execution

    name = getattr(fn, "__name__", "circuit")
    report = check_prepared(replace(program, name=name, outputs={}), prepare, int(seed), samples, layer)
    # A quantum function may have no gates at some inputs. Any other has lost its `return`.
    if "" in gave and "pennylane" not in gave:
        raise _no_circuit(None)
    return report


def _require_sound(fn: Any, symmetry: Any, wires: Any, samples: Any, layer: Any, seed: Any) -> None:
    if not callable(fn):
        help = "wrap a fixed circuit, as in 'lambda: circuit'"
        raise EqcError(f"expected a function that builds a circuit, not {type(fn).__name__}", help=help)
    if not isinstance(symmetry, Mapping) or not symmetry:
        raise EqcError("'symmetry' must be a dict with at least one claim, such as {'relabel': 'S(site)'}")
    if wires is not None and not (hasattr(wires, "__len__") and len(set(map(repr, wires))) == len(wires)):
        raise EqcError(f"'wires' must list each wire once, but it is {wires!r}")
    if samples is not None and not (isinstance(samples, Sequence) and not isinstance(samples, str)):
        raise EqcError(f"'samples' must be a list with a dict for each sample, not {type(samples).__name__}")
    if layer is not None and not isinstance(layer, bool):
        raise EqcError(f"'layer' must be True, False or None, not {layer!r}")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise EqcError(f"a seed is a whole number that is not negative, but this one is {seed!r}")


def _dimensions(name: str, shape: Any) -> str:
    lengths = list(shape) if isinstance(shape, tuple | list) else [shape]
    # A name stands for a set or a constant.
    if not all(isinstance(n, str) or (isinstance(n, Integral) and int(n) > 0) for n in lengths):
        subject = f"params[{name!r}]" if name else "'params'"
        help = "the weights are drawn at random, so give a shape such as 24, (2, 3) or weights.shape"
        raise EqcError(f"{subject} is not a shape", help=help)
    return f"[{', '.join(map(str, lengths))}]" if lengths else ""


def _spec(sections: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        return (
            list(value)
            if isinstance(value, range)
            else dict(value)
            if isinstance(value, Mapping)
            else value.tolist()
        )

    written = {
        key: value
        for key, value in sections.items()
        if value is not None and not (isinstance(value, Mapping) and not value)
    }
    try:
        return json.dumps(written, indent=2, ensure_ascii=False, default=plain)
    except (TypeError, AttributeError) as error:
        help = "write them as in a spec, as in inputs={'x': 'real[site]'}"
        raise EqcError("the claims may hold only text, numbers, lists and dicts", help=help) from error


@contextmanager
def _reported(call: str) -> Iterator[None]:
    try:
        yield
    except EqcError:
        raise
    except Exception as error:
        raise EqcError(f"the circuit {call} failed with {type(error).__name__}: {error}") from error


def _built(call: "partial[Any]") -> Any:
    # An SDK that the caller has not imported cannot have made the circuit.
    if "pennylane" not in sys.modules:
        return call()
    from eqc.backends.importers.pennylane import recorded

    return recorded(call)


def _sdk_of(circuit: Any) -> str:
    """By the class, or for PennyLane by the workflow that was recorded. It is '' for None."""
    for sdk, module, kind in (
        ("qiskit", "qiskit", "QuantumCircuit"),
        ("cirq", "cirq", "AbstractCircuit"),
        ("pennylane", "eqc.backends.importers.pennylane", "Workflow"),
    ):
        if isinstance(circuit, getattr(sys.modules.get(module), kind, ())):
            return sdk
    if circuit is None:
        return ""
    raise _no_circuit(circuit)


def _execution(circuit: Any, count: int, wires: list[Any] | None) -> Execution:
    if circuit is None:
        return Execution(count, (), [lambda start, _: zeros(count) if start is None else start])
    found: Execution = import_module(f"eqc.backends.importers.{_sdk_of(circuit)}").execution(
        circuit, count, wires
    )
    return found


def _no_circuit(result: Any) -> EqcError:
    return EqcError(
        f"expected a PennyLane, Qiskit or Cirq circuit, but the function gave {type(result).__name__}",
        help="return the circuit; or pass a QNode itself, not a function that calls it",
    )
