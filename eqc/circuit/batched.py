"""All the runs of a call at once in NumPy, for the checker, which evaluates a model hundreds of times.

A batch of states has one axis of length 2 per wire, and then one for the runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from eqc.circuit import reference
from eqc.circuit.operations import Point, at, flatten, loop_order
from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate
from eqc.interpret.operators import Operator, letter_bits, pauli_strings
from eqc.interpret.runs import Runs
from eqc.interpret.scope import Measurement, Request, Scope
from eqc.interpret.tensor import Tensor, combine
from eqc.interpret.unfold import EvolveStep, GateStep, GroupStep, LoopStep, Step, unfold
from eqc.ir.expressions import CircuitCall
from eqc.portable.arrays import Array
from eqc.portable.paulis import dense_matrix, row_entries
from eqc.portable.precision import LARGEST_NORM
from eqc.samples.dry_run import dry_call

_WIDEST_MATRIX = 4
_MOST_AMPLITUDES = 2**24
"""In all the runs of one call together."""


def run_call(call: CircuitCall, inside: Scope) -> Tensor:
    """The value of a called circuit."""
    if not fits(inside):
        raise EqcError(f"this call of {inside.qubits} qubits is too large to simulate here", call.span)
    runs = Runs.of(inside)
    steps = runs.flattened(unfold(call.circuit.statements, inside))
    with np.errstate(all="ignore"):
        final = run(zeros(inside.qubits, runs), steps, runs)
    return evaluate(call.value, replace(inside, measurement=measure(final, runs)))


def run_if_small(call: CircuitCall, inside: Scope) -> Tensor:
    """For those who only look at a model's gates, and can do with a stand-in for a wide call's value."""
    return (run_call if fits(inside) else dry_call)(call, inside)


def fits(inside: Scope) -> bool:
    return max(1, Runs.of(inside).axis.size) << inside.qubits <= _MOST_AMPLITUDES


def zeros(qubits: int, runs: Runs) -> Array:
    states = np.zeros((2,) * qubits + (runs.axis.size,), complex)
    states[(0,) * qubits] = 1
    return states


def run(states: Array, steps: Sequence[Step], runs: Runs) -> Array:
    """The states after steps that `runs` has flattened."""
    return _Simulation(runs).run(states, steps, {}) if runs.axis.size else states


@dataclass(frozen=True)
class _Simulation:
    runs: Runs
    _matrices: dict[GateStep, Tensor] = field(default_factory=dict)
    """Those of a gate are made for all its iterations at once."""

    def run(self, states: Array, steps: Sequence[Step], point: Point) -> Array:
        for step in steps:
            match step:
                case GroupStep():
                    states = self.run(states, step.body, point)
                case LoopStep() if self._shared(*step.keys):
                    for k in loop_order(step, point):
                        states = self.run(states, step.body, {**point, step.axis: k})
                case GateStep() if self._shared(step.wires) and step.gate.wires <= _WIDEST_MATRIX:
                    states = self._gate(states, step, point)
                case EvolveStep() if self._shared(step.operator.wires, step.operator.letters):
                    states = self._evolution(states, step, point)
                case _:
                    states = self._one_by_one(states, step, point)
        return states

    def _shared(self, *tensors: Tensor) -> bool:
        return all(self.runs.axis not in tensor.axes for tensor in tensors)

    def _in_each_run(self, tensor: Tensor, point: Point) -> Array:
        """A tensor in one iteration, with a first axis for the runs, of length 1 if they share it."""
        return at(tensor, {**point, self.runs.axis: slice(None)}).reshape(-1, *tensor.shape)  # type: ignore[dict-item]

    def _gate(self, states: Array, step: GateStep, point: Point) -> Array:
        active = self._in_each_run(step.active, point) if step.active else None
        if active is not None and not active.any():
            return states
        if step not in self._matrices:
            matrices = step.gate.matrix(step.angles.data)
            self._matrices[step] = Tensor(matrices, step.angles.axes if matrices.ndim > 2 else ())
        after = _applied(
            states, self._in_each_run(self._matrices[step], point), at(step.wires, point).tolist()
        )
        return after if active is None else np.where(active, after, states)

    def _evolution(self, states: Array, step: EvolveStep, point: Point) -> Array:
        operator = step.operator.masked(step.active).normal_form()
        strings = pauli_strings(*(Tensor(at(part, point)) for part in (operator.wires, operator.letters)))
        wires = sorted({wire for string in strings for wire, _ in string})
        if not wires:
            return states
        weights = self._in_each_run(operator.coefficients, point).real
        is_bounded = (abs(weights).sum(axis=1) <= LARGEST_NORM).all()
        if step.statement.steps or len(wires) > _WIDEST_MATRIX or not is_bounded:
            return self._one_by_one(states, step, point)
        paulis = np.array([dense_matrix([(1.0, string)], wires) for string in strings])
        energies, basis = np.linalg.eigh(np.tensordot(weights, paulis, 1))
        return _applied(states, basis * np.exp(-1j * energies)[:, None] @ basis.conj().swapaxes(1, 2), wires)

    def _one_by_one(self, states: Array, step: Step, point: Point) -> Array:
        states = states.copy()
        for k in self.runs.numbers():
            states[..., k] = reference.run(states[..., k], flatten([step], {**point, self.runs.axis: k}))
        return states


def _applied(states: Array, matrices: Array, wires: Sequence[int]) -> Array:
    last = states.ndim - 1
    order = [last, *wires, *(axis for axis in range(last) if axis not in wires)]
    moved = states.transpose(order)
    after = matrices @ moved.reshape(len(moved), matrices.shape[-1], -1)
    return after.reshape(moved.shape).transpose(np.argsort(order))


def measure(states: Array, runs: Runs) -> Measurement:
    """Answers on the axes of the call."""
    size, count = 2 ** (states.ndim - 1), runs.axis.size
    amplitudes = states.transpose().reshape(count, size)  # Wire w is bit w of an index.
    rows, numbers = np.arange(size), Tensor(np.arange(count), (runs.axis,))

    def of_word(word: int) -> Array:
        x, z = divmod(word, size)
        return ((amplitudes.conj() * amplitudes[:, rows ^ x]) @ row_entries((x, z), rows)).real

    def of_strings(_: object, wires: Array, letters: Array, number: Array) -> Array:
        x, z = ((bits << wires).sum(axis=-1) for bits in letter_bits(letters))
        words, position = np.unique(x * size + z, return_inverse=True)
        table = np.reshape([of_word(word) for word in words.tolist()], (len(words), count))
        return table[position.reshape(x.shape), number[..., 0]]

    def expectation(operator: Operator) -> Tensor:
        values = combine(of_strings, operator.wires, operator.letters, numbers)
        return combine(lambda _, c, v: (c.real * v).sum(axis=-1), operator.coefficients, values)

    def answer(request: Request) -> Tensor:
        asked = runs.flattened(request)
        if not asked.outcome:
            return runs.restored(expectation(asked.terms()))
        return runs.gathered(
            {k: reference.measure(states[..., k])(runs.one(asked, k)) for k in runs.numbers()}
        )

    return answer
