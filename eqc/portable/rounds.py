"""Evaluating a model in rounds, for a group of samples that take the same path through its code.

Each attempt runs the model from the start. A circuit that has not been measured answers with pending values,
and is put up for the next job, unless its own gates rest on pending values. A model with one circuit thus
takes two attempts, around one job.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.inputs import Params
from eqc.portable.model import BoundCircuit, ModelDefinition, finite_outputs, scaled_outputs
from eqc.portable.observables import FinalState, Observable, allocated
from eqc.portable.shifts import Linearised, Measured, linearised
from eqc.portable.tracing import PendingError, Traced

CallKey = tuple[Any, ...]
"""Where a call stands among the calls of one attempt, which is the same in every attempt."""


def once(known: dict[Any, Any], key: Any, call: Callable[[], Any]) -> Any:
    """The value of a call, which runs only the first time that its key comes up."""
    if key not in known:
        known[key] = call()
    return known[key]


class Evaluation:
    """After `advance`, either the outputs are `known`, or the `waiting` circuits must be run.

    `results` are those of a larger group that these samples came from, so that nothing is run twice.
    """

    def __init__(
        self,
        model: ModelDefinition,
        params: Params,
        inputs: Sequence[Any],
        samples: Array,
        results: dict[CallKey, Measured],
        by_means: bool,
    ) -> None:
        self.model, self.params, self.inputs, self.samples = model, params, inputs, samples
        self.results, self.by_means = results, by_means
        self.known: dict[str, Array] = {}
        self.waiting: dict[CallKey, BoundCircuit] = {}
        self.circuits: dict[CallKey, tuple[list[Observable], Linearised]] = {}
        self._keys: Iterator[CallKey] = iter(())

    def receive(self, key: CallKey, measured: Measured) -> None:
        circuit, self.results[key] = self.waiting.pop(key), measured
        self.circuits[key] = circuit.observables, linearised(circuit, measured, self.by_means)

    def advance(self) -> None:
        """Go on until the outputs are known, or a circuit must be run."""
        while not self.waiting:
            with np.errstate(all="ignore"), suppress(PendingError):
                found = self._attempt()
                if not self.waiting:
                    self.known = finite_outputs(found, self._attempt)
                    return
            if not self.waiting:
                raise ValueError("what a circuit measures cannot depend on its own results")
            for key in [key for key in self.waiting if key in self.results]:
                self.receive(key, self.results[key])

    def _attempt(self) -> Any:
        model, given = self.model, [self.params, *self.inputs]
        with self._within(()):
            return self.call(
                model.registers(*self.inputs),
                lambda qc, *wires: model.gates(qc, *given, *wires),
                lambda final, *wires: scaled_outputs(model, final, [*given, *wires]),
            )

    def call(
        self, registers: Mapping[str, tuple[int, ...]], gates: Callable[..., None], value: Callable[..., Any]
    ) -> Any:
        """The value of a circuit: `value(final, *wires)`, after `gates(qc, *wires)`."""
        key, (qubits, wires) = next(self._keys), allocated(registers)
        with self._within((key, "value")):
            if key in self.circuits:
                observables, found = self.circuits[key]
                return value(FinalState(dict(zip(observables, found.values, strict=True)), self.call), *wires)
            survey = FinalState(call=self.call)
            if self.model.calls:
                survey.unknown = Traced(np.full(1, survey.unknown), is_pending=True)
            unknown = value(survey, *wires)
        if survey.asked:
            recorder = partial(self.model.recorder, call=self.call)
            circuit = BoundCircuit(recorder, lambda qc: gates(qc, *wires), qubits, list(survey.asked))
            with self._within((key, "gates")), suppress(PendingError):
                # The gates are recorded here, where the calls in their angles can be numbered.
                circuit.blocks  # noqa: B018
                self.waiting[key] = circuit
        return unknown

    @contextmanager
    def _within(self, place: CallKey) -> Iterator[None]:
        outer, self._keys = self._keys, ((*place, k) for k in count())
        try:
            yield
        finally:
            self._keys = outer
