"""Calling the user's function, or taking their circuit as it is, and finding the importer for its SDK."""

import inspect
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from eqc.backends.importers.request import Request
from eqc.check.sdk.guesses import SourceSearch
from eqc.check.sdk.origins import GateLog, Origin, Sources
from eqc.check.sdk.reading import ReadCircuit, Reading
from eqc.check.sdk.weights import WeightTables, input_entries
from eqc.diagnostics import EqcError
from eqc.samples.weights import Weights

_CIRCUITS = {
    "qiskit": ("qiskit", "QuantumCircuit"),
    "cirq": ("cirq", "AbstractCircuit"),
    "pennylane": ("eqc.backends.importers.workflows", "Workflow"),
}
"""For each SDK, the module and the class of the circuits that its importer reads."""
_WATCHING = threading.RLock()
"""Recording where gates are made patches an SDK's classes, which two threads must not do at once."""


class UserCircuit:
    """A function that builds a circuit, or a circuit that is already built."""

    def __init__(
        self,
        subject: Any,
        params: Any,
        inputs: Sequence[str],
        wires: Sequence[Any] | None,
        observables: Any,
        layer: bool | None,
    ) -> None:
        if wires is not None and not (hasattr(wires, "__len__") and len(set(map(repr, wires))) == len(wires)):
            raise EqcError(f"'wires' must list each wire once, but it is {wires!r}")
        self._subject, self._wires = subject, None if wires is None else list(wires)
        self._observables, self._layer, self._sources = observables, layer, Sources()
        self._sdks_used: set[str | None] = set()
        self.search = SourceSearch(self._sources, subject)
        self._parameters = _parameters(subject)
        self._others = [name for name in self._parameters if name not in inputs]
        self._takes_weights = (
            callable(subject) and params is not None and not (isinstance(params, Mapping) and not params)
        )
        self.weights = WeightTables(params if self._takes_weights else None, [*self._others, "params"][0])

    def find_symbols(self, weights: Weights, samples: Iterator[Mapping[str, Any]]) -> bool:
        """Make a weight of each symbol that is not named after an input. False if there is none."""
        free: set[str] = set()
        for number, sample in enumerate(samples):
            with self._reported(sample):
                circuit, _ = self._built(weights, sample, GateLog(self._sources))
                symbols = [] if circuit is None else _importer(_sdk_of(circuit)).symbols(circuit)
            bound = {symbol: name for symbol in symbols for name, _ in input_entries(symbol, sample)}
            free |= set(symbols) - bound.keys()
            if not callable(self._subject):
                _require_symbols(set(sample) - set(bound.values()), symbols)
            if not callable(self._subject) or (number == 0 and not free and circuit is not None):
                break
        self.weights.add_symbols(list(free))
        return bool(free)

    def read(self, weights: Weights, sample: Mapping[str, Any], qubits: int) -> Reading:
        """What the SDK runs for those weights and that sample."""
        if self._wires is not None and len(self._wires) != qubits:
            raise EqcError(f"'wires' lists {len(self._wires)} wires, but 'qubits' declares {qubits}")
        log, values = GateLog(self._sources), self.weights.symbol_values(weights)

        def value_of(symbol: str) -> float:
            if symbol in values:
                return values[symbol]
            for _, value in input_entries(symbol, sample):
                return value
            raise EqcError(f"the symbol '{symbol}' is in the circuit at only a few inputs", help="bind it")

        with self._reported(sample):
            circuit, observables = self._built(weights, sample, log)
            self._sdks_used.add(sdk := None if circuit is None else _sdk_of(circuit))
            if sdk is None:
                return Reading([ReadCircuit((), ())])
            search, wires = self.search, self._wires
            place = Origin(search.last_return if self._observables is None else search.caller)
            request = Request(qubits, wires, not self._layer, observables, place, value_of, log, search)
            reading: Reading = _importer(sdk).read(circuit, request)
        return reading

    def require_circuits(self) -> None:
        """Refuse a function that returned None. Only a PennyLane function may, at inputs with no gates."""
        if None in self._sdks_used and "pennylane" not in self._sdks_used:
            raise _no_circuit(None)

    def _built(self, weights: Weights, sample: Mapping[str, Any], log: GateLog) -> tuple[Any, list[Any]]:
        """The circuit and its observables."""
        call = self._call(weights, sample) if callable(self._subject) else partial(lambda: self._subject)
        with _WATCHING, ExitStack() as stack:
            # An SDK that the caller has not imported cannot have made the circuit.
            for sdk in filter(sys.modules.get, _CIRCUITS):
                stack.enter_context(_importer(sdk).watch(log))
            uses_pennylane = "pennylane" in sys.modules
            result = log.run(partial(_importer("workflows").recorded, call) if uses_pennylane else call)
        is_pair = isinstance(result, tuple) and len(result) == 2
        circuit, observables = result if is_pair else (result, self._observables)
        if isinstance(observables, list | tuple):
            return circuit, list(observables)
        return circuit, [] if observables is None else [observables]

    def _call(self, weights: Weights, sample: Mapping[str, Any]) -> "partial[Any]":
        # Copies, because the function may change its arguments in place.
        inputs = {name: np.copy(x) if isinstance(x, np.ndarray) else x for name, x in sample.items()}
        if not self._takes_weights:
            return partial(self._subject, **inputs)
        params = self.weights.rebuilt(weights)
        if isinstance(params, dict) and set(params) <= set(self._others) and self._spreads(params):
            return partial(self._subject, **params, **inputs)
        if self._others and self._parameters[0] != self._others[0]:
            return partial(self._subject, **{self._others[0]: params}, **inputs)
        return partial(self._subject, params, **inputs)

    def _spreads(self, params: Mapping[str, Any]) -> bool:
        """Whether each table is an argument of its own. `f(params)` with {"params": ...} is the exception."""
        return len(params) > 1 or not (self._parameters[0] in params or "params" in params)

    @contextmanager
    def _reported(self, sample: Mapping[str, Any]) -> Iterator[None]:
        try:
            yield
        except EqcError:
            raise
        except Exception as error:
            call = ", ".join([*["params"] * self._takes_weights, *(f"{name}=..." for name in sample)])
            subject = f"the circuit fn({call})" if callable(self._subject) else "reading the circuit"
            raise EqcError(f"{subject} failed with {type(error).__name__}: {error}") from error


def _parameters(function: Any) -> list[str]:
    """The function's parameters that can be given by name, and that a `partial` has not given."""
    with suppress(TypeError, ValueError):
        listed = inspect.signature(function).parameters.values()
        given = getattr(function, "keywords", {})
        return [
            p.name for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name not in given
        ]
    return []


def _require_symbols(unused: set[str], symbols: Sequence[str]) -> None:
    for name in sorted(unused):
        has = (
            f"its symbols are {', '.join(symbols[:6])}{', ...' * bool(symbols[6:])}"
            if symbols
            else "it has none"
        )
        help = f"name them {name}, {name}[0] or {name}_0, or pass a function that builds the circuit; {has}"
        raise EqcError(f"no symbol of the circuit is named after the input '{name}'", help=help)


def _importer(name: str) -> Any:
    return import_module(f"eqc.backends.importers.{name}")


def _sdk_of(circuit: Any) -> str:
    for sdk, (module, kind) in _CIRCUITS.items():
        if isinstance(circuit, getattr(sys.modules.get(module), kind, ())):
            return sdk
    raise _no_circuit(circuit)


def _no_circuit(result: Any) -> EqcError:
    return EqcError(
        f"expected a PennyLane, Qiskit or Cirq circuit, but the function gave {type(result).__name__}",
        help="return the circuit; or pass a QNode itself, not a function that calls it",
    )
