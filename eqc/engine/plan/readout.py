"""Answering the measurements of one circuit.

The outputs are evaluated twice. The first pass only notes which Pauli strings they need. After the
simulation, the second gets each operator's expectation as a weighted sum of those of its strings.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.stages import PlanResults, ReadGroup
from eqc.interpret.operators import Operator, from_strings, pauli_strings
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Axis, Tensor, combine, constant, joint_axes, sizes
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.expressions import Expr
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliString


class _ReadPositions(NamedTuple):
    """Where the strings of one operator stand among the static reads, or else among the traced ones."""

    positions: Array
    is_traced: bool


@dataclass
class Readout:
    sample: Axis
    defines: Mapping[str, Expr]
    read_each_string: bool
    """Whether each string's own expectation is wanted, even if the outputs need only one sum of them."""
    probabilities: tuple[Request, ...] = ()
    _expectations: list[tuple[Request, _ReadPositions]] = field(default_factory=list)
    _static: dict[PauliString, int] = field(default_factory=dict)
    """The strings that are the same for all samples, each once, with its position."""
    _traced: list[ReadGroup] = field(default_factory=list)

    def note(self, request: Request) -> Tensor:
        """The Measurement of the first pass, which answers with zeros."""
        if request.outcome:
            self.probabilities += (request,)
        else:
            self._expectations.append((request, self._add_reads(request.operator.normal_form())))
        operator, samples = request.operator, Tensor(np.zeros(self.sample.size), (self.sample,))
        outcome = request.outcome or constant(0)
        axes = joint_axes(samples, outcome, operator.coefficients, operator.wires, operator.letters)
        return Tensor(jnp.zeros(sizes(axes)), axes)

    def _add_reads(self, operator: Operator) -> _ReadPositions:
        wires, letters = operator.wires, operator.letters
        axes = self._loop_axes(operator)
        shape = (*sizes(axes), letters.shape[0])
        is_traced = self.sample in joint_axes(wires, letters) or not (wires.is_static and letters.is_static)
        if is_traced:
            positions = sum(group.letters.shape[0] for group in self._traced) + np.arange(prod(shape))
            rows = (part.pack(axes).reshape(prod(shape), letters.shape[1]) for part in (wires, letters))
            self._traced.append(ReadGroup(*rows))
        else:
            strings = pauli_strings(wires, letters)
            positions = np.array([self._static.setdefault(s, len(self._static)) for s in strings], int)
        return _ReadPositions(positions.reshape(shape), is_traced)

    def _loop_axes(self, operator: Operator) -> tuple[Axis, ...]:
        """Those along which its strings vary. Each pass makes axes of its own."""
        return tuple(axis for axis in joint_axes(operator.wires, operator.letters) if axis is not self.sample)

    def reads(self) -> tuple[ReadGroup, ...]:
        static = from_strings([(1.0, string) for string in self._static])
        return ReadGroup(static.wires, static.letters), *self._traced

    @cached_property
    def read_weights(self) -> Tensor | None:
        """The weight of each read, if the only request is one expectation and its weights are constants."""
        if self.read_each_string or len(self._expectations) != 1 or self.probabilities or self._traced:
            return None
        request, (positions, _) = self._expectations[0]
        operator, dependencies = _counted(request), DependencyAnalysis(self.defines)(request.node.operator)
        varies = dependencies.on("weight", "real input", "measurement") or dependencies.variables
        if varies or set(operator.axes) - {self.sample}:
            return None
        weights = operator.coefficients
        totals = jnp.zeros((*sizes(weights.axes), len(self._static)))
        return Tensor(totals.at[..., positions].add(weights.data.real), weights.axes)

    def measurement(self, results: PlanResults) -> Measurement:
        """The Measurement of the second pass, which must make the same requests in the same order."""
        noted = (place for _, place in self._expectations)

        def answer(request: Request) -> Tensor:
            if self.read_weights:
                return Tensor(results.expectations[:, 0], (self.sample,))
            if request.outcome:
                assert results.probability
                return results.probability(replace(request, operator=request.operator.masked(request.mask)))
            operator, (positions, is_traced) = _counted(request), next(noted)
            columns = _columns(results.expectations, positions + (len(self._static) if is_traced else 0))
            values = Tensor(columns, (self.sample, *self._loop_axes(operator)))
            return combine(lambda xp, w, v: xp.sum(w.real * v, axis=-1), operator.coefficients, values)

        return answer


def _counted(request: Request) -> Operator:
    return request.operator.masked(request.mask).normal_form()


def _columns(table: Array, positions: Array) -> Array:
    """table[:, positions]. A slice costs nothing, where a gather needs a scatter for its gradient."""
    first = int(positions.min()) if positions.size else 0
    if np.array_equal(positions.ravel(), first + np.arange(positions.size)):
        return table[:, first : first + positions.size].reshape(len(table), *positions.shape)
    return table[:, positions.ravel()].reshape(len(table), *positions.shape)
