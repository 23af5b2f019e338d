"""Calling a user's function that builds a circuit, and finding the reader for the SDK that it uses."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from eqc.check.sdk.executions import Execution
from eqc.circuit.states import zeros
from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array

_PENNYLANE = "eqc.backends.importers.pennylane"
_READERS = {
    "eqc.backends.importers.qiskit": ("qiskit", "QuantumCircuit"),
    "eqc.backends.importers.cirq": ("cirq", "AbstractCircuit"),
    _PENNYLANE: (_PENNYLANE, "Workflow"),
}
"""For each reader, the module and the class of the circuits that it reads."""


@dataclass(eq=False)
class CircuitFunction:
    function: Callable[..., Any]
    weight_names: Sequence[str] | None
    """The keys under which the function expects its tables of weights, or None if it takes one bare table."""
    wires: Sequence[Any] | None
    _readers_used: set[str | None] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        if not callable(self.function):
            given, help = type(self.function).__name__, "wrap a fixed circuit, as in 'lambda: circuit'"
            raise EqcError(f"expected a function that builds a circuit, not {given}", help=help)
        wires = self.wires
        if wires is not None and not (hasattr(wires, "__len__") and len(set(map(repr, wires))) == len(wires)):
            raise EqcError(f"'wires' must list each wire once, but it is {wires!r}")

    def execution(self, weights: Mapping[str, Array], sample: Mapping[str, Any], qubits: int) -> Execution:
        """What the SDK runs for those weights and that sample."""
        if self.wires is not None and len(self.wires) != qubits:
            raise EqcError(f"'wires' lists {len(self.wires)} wires, but 'qubits' declares {qubits}")
        # Copies, because the function may change its arguments in place.
        inputs = {name: np.copy(x) if isinstance(x, np.ndarray) else x for name, x in sample.items()}
        arguments: list[Any] = [np.copy(table)[()] for table in weights.values()]
        if self.weight_names:
            arguments = [dict(zip(self.weight_names, arguments, strict=True))]
        try:
            execution = self._read(_circuit(partial(self.function, *arguments, **inputs)), qubits)
            # Simulate now, so that what the SDK raises is reported with the call.
            execution.state()
        except EqcError:
            raise
        except Exception as error:
            call = ", ".join([*("params" for _ in arguments), *(f"{name}=..." for name in inputs)])
            raise EqcError(f"the circuit fn({call}) failed with {type(error).__name__}: {error}") from error
        return execution

    def require_circuits(self) -> None:
        """A PennyLane function may have no gates at some inputs. Any other that gave None has no return."""
        if None in self._readers_used and _PENNYLANE not in self._readers_used:
            raise _no_circuit(None)

    def _read(self, circuit: Any, qubits: int) -> Execution:
        reader = None if circuit is None else _reader_of(circuit)
        self._readers_used.add(reader)
        if reader is None:
            return Execution(qubits, (), [lambda start, _: zeros(qubits) if start is None else start])
        wires = None if self.wires is None else list(self.wires)
        execution: Execution = import_module(reader).execution(circuit, qubits, wires)
        return execution


def _circuit(call: "partial[Any]") -> Any:
    # An SDK that the caller has not imported cannot have made the circuit.
    return import_module(_PENNYLANE).recorded(call) if "pennylane" in sys.modules else call()


def _reader_of(circuit: Any) -> str:
    for reader, (module, kind) in _READERS.items():
        if isinstance(circuit, getattr(sys.modules.get(module), kind, ())):
            return reader
    raise _no_circuit(circuit)


def _no_circuit(result: Any) -> EqcError:
    return EqcError(
        f"expected a PennyLane, Qiskit or Cirq circuit, but the function gave {type(result).__name__}",
        help="return the circuit; or pass a QNode itself, not a function that calls it",
    )
