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

from eqc.engine.plan.projectors import as_expectation
from eqc.engine.plan.stages import PlanResults, ReadGroup
from eqc.engine.plan.unrolled import distinct_rows, sorted_factors
from eqc.interpret.operators import Operator
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Axis, Tensor, combine, constant, is_static, joint_axes, sizes
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.expressions import Expr
from eqc.limits import NARROW_QUBITS
from eqc.portable.arrays import Array


class _ReadPositions(NamedTuple):
    """Where the strings of one operator stand among the noted ones, either static or traced."""

    positions: Array
    is_traced: bool


@dataclass
class Readout:
    sample: Axis
    defines: Mapping[str, Expr]
    read_each_string: bool
    """Whether each string's own expectation is wanted, even if the outputs need only one sum of them."""
    qubits: int
    probabilities: tuple[Request, ...] = ()
    _expectations: list[tuple[Request, _ReadPositions]] = field(default_factory=list)
    _static: list[Array] = field(default_factory=list)
    """The sorted factors of the strings that are the same for all samples."""
    _traced: list[ReadGroup] = field(default_factory=list)

    def note(self, request: Request) -> Tensor:
        """The Measurement of the first pass, which answers with zeros."""
        request = self._as_read(request)
        if request.outcome:
            self.probabilities += (request,)
        else:
            self._expectations.append((request, self._add_reads(request.operator.normal_form())))
        operator, samples = request.operator, Tensor(np.zeros(self.sample.size), (self.sample,))
        outcome = request.outcome or constant(0)
        axes = joint_axes(samples, outcome, operator.coefficients, operator.wires, operator.letters)
        return Tensor(jnp.zeros(sizes(axes)), axes)

    def _as_read(self, request: Request) -> Request:
        """On many qubits, a probability is better read from Pauli strings than from the whole final state."""
        is_wide = self.qubits > NARROW_QUBITS
        return as_expectation(request) if is_wide and not self.read_each_string else request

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
            positions = sum(map(len, self._static)) + np.arange(prod(shape))
            factors = sorted_factors(wires.spread(axes), letters.spread(axes))
            self._static.append(factors.reshape(prod(shape), letters.shape[1]))
        return _ReadPositions(positions.reshape(shape), is_traced)

    def _loop_axes(self, operator: Operator) -> tuple[Axis, ...]:
        """Those along which its strings vary. Each pass makes axes of its own."""
        return tuple(axis for axis in joint_axes(operator.wires, operator.letters) if axis is not self.sample)

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        """The static strings, each once and in order of appearance, and which of them each noted one is."""
        width = max((int((part > 0).sum(axis=1).max(initial=0)) for part in self._static), default=0)
        parts = (np.pad(part, [(0, 0), (width, 0)])[:, part.shape[1] :] for part in self._static)
        factors = np.concatenate([np.zeros((0, width), int), *parts])
        first, which = distinct_rows(factors)
        factors = factors[np.sort(first)]
        identities_last = np.argsort(factors == 0, axis=1, kind="stable")
        return np.take_along_axis(factors, identities_last, axis=1), np.argsort(np.argsort(first))[which]

    def reads(self) -> tuple[ReadGroup, ...]:
        return ReadGroup(*map(constant, np.divmod(self._distinct[0], 4))), *self._traced

    @cached_property
    def read_weights(self) -> Tensor | None:
        """The weight of each read, if the only request is one expectation and its weights are constants."""
        if self.read_each_string or len(self._expectations) != 1 or self.probabilities or self._traced:
            return None
        request, (positions, _) = self._expectations[0]
        operator, dependencies = request.terms(), DependencyAnalysis(self.defines)(request.node.operator)
        varies = dependencies.on("weight", "real input", "measurement") or dependencies.variables
        if varies or set(operator.axes) - {self.sample}:
            return None
        strings, numbers = self._distinct
        weights = operator.coefficients
        return Tensor(totals_by(weights.data.real, numbers[positions], len(strings)), weights.axes)

    def measurement(self, results: PlanResults) -> Measurement:
        """The Measurement of the second pass, which must make the same requests in the same order."""
        noted = (place for _, place in self._expectations)

        def answer(request: Request) -> Tensor:
            if self.read_weights:
                return Tensor(results.expectations[:, 0], (self.sample,))
            request = self._as_read(request)
            if request.outcome:
                assert results.probability
                return results.probability(replace(request, operator=request.operator.masked(request.mask)))
            operator, (positions, is_traced) = request.terms(), next(noted)
            strings, numbers = self._distinct
            positions = positions + len(strings) if is_traced else numbers[positions]
            if results.columns is not None:
                shared = Tensor(results.columns[positions], self._loop_axes(operator))
                return _from_few(Tensor(results.expectations, (self.sample,)), shared, operator.coefficients)
            columns = _columns(results.expectations, positions)
            values = Tensor(columns, (self.sample, *self._loop_axes(operator)))
            return combine(lambda xp, w, v: xp.sum(w.real * v, axis=-1), operator.coefficients, values)

        return answer


def totals_by(values: Array, groups: Array, count: int) -> Array:
    """The sum of each group of entries on the last axis."""
    shape = (*values.shape[:-1], count)
    if not is_static(values):
        return jnp.zeros(shape, values.dtype).at[..., groups].add(values)
    totals = np.zeros(shape)
    np.add.at(totals.T, groups, values.T)
    return totals


def _from_few(table: Tensor, columns: Tensor, coefficients: Tensor) -> Tensor:
    """Σ coefficient · table[column]. It lacks the axes along which nothing changes."""
    columns, coefficients = _without_repeats(columns), _without_repeats(coefficients)
    if not columns.axes:
        totals = totals_by(coefficients.data.real, columns.data, table.shape[0])
        return combine(lambda xp, w, v: xp.sum(w * v, axis=-1), Tensor(totals, coefficients.axes), table)
    values = Tensor(table.data[:, columns.data], (*table.axes, *columns.axes))
    return combine(lambda xp, w, v: xp.sum(w.real * v, axis=-1), coefficients, values)


def _without_repeats(terms: Tensor) -> Tensor:
    for axis in terms.axes if terms.is_static else ():
        along = terms.pack([axis])
        if axis.size and (along.data == along.data[..., :1, :]).all():
            terms = Tensor(along.data[..., 0, :], along.axes)
    return terms


def _columns(table: Array, positions: Array) -> Array:
    """table[:, positions]. A slice costs nothing, where a gather needs a scatter for its gradient."""
    first = int(positions.min()) if positions.size else 0
    if np.array_equal(positions.ravel(), first + np.arange(positions.size)):
        return table[:, first : first + positions.size].reshape(len(table), *positions.shape)
    return table[:, positions.ravel()].reshape(len(table), *positions.shape)
