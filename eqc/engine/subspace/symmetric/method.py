"""Finding a circuit's symmetric registers, what they cost, and running the circuit on them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from math import comb, prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.method import CALL_SECONDS, Cost, Inapplicable, Workload, seconds_of
from eqc.engine.plan.factors import factor_rows, factor_wires
from eqc.engine.plan.generic import GenericValues
from eqc.engine.plan.stages import CircuitPlan, PlanResults
from eqc.engine.subspace.method import SubspaceMethod
from eqc.engine.subspace.rotations import require_fixed_circuit
from eqc.engine.subspace.symmetric import spin
from eqc.engine.subspace.symmetric.layers import Repeat, Segment, parts_of, segments_in
from eqc.engine.subspace.symmetric.outcomes import Spectrum
from eqc.engine.subspace.symmetric.registers import (
    Orbit,
    Shape,
    orbits_of,
    registers_of,
    shapes_of,
)
from eqc.engine.subspace.symmetric.state import EULER_AXES, SpinState, Z, euler_angles, renamed
from eqc.engine.subspace.symmetric.steps import (
    Evolution,
    Exponential,
    Loop,
    applied,
    exponentials_of,
)
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Tensor
from eqc.limits import LONG_ROUNDING
from eqc.portable.arrays import Array

_LEAST_SECONDS = 1e-6
_LONGEST_HISTORY = 1 << 25


class Registers:
    def __init__(self, workload: Workload, plan: CircuitPlan) -> None:
        require_fixed_circuit(plan)
        if workload.budget < _LEAST_SECONDS or plan.qubits < 2:
            raise Inapplicable("the circuit is too small to gain from it")
        self._plan, generic = plan, GenericValues(plan)
        parts = parts_of(plan, generic)
        self._registers = registers_of(plan, list(segments_in(parts)), generic)
        self._sizes: list[int] = np.bincount(self._registers).tolist()
        self._steps = list(self._steps_of(parts))
        wires, letters = (tensor.data for tensor in plan.reads[0])
        self._shapes, self._columns = shapes_of(wires, letters, self._registers)
        for request in plan.probabilities:
            Spectrum(request, self._registers)  # it may refuse
        self.cost, self._is_native = self._cost(), False
        native = self._native_cost()
        if native and not workload.why_not_native and jax.default_backend() == "cpu":
            samples = plan.sample.size
            self._is_native = native.seconds_for(samples) < self.cost.seconds_for(samples)
            self.cost = native if self._is_native else self.cost

    def _steps_of(self, parts: list[Segment | Repeat]) -> Iterator[Exponential | Loop]:
        for part in parts:
            if isinstance(part, Segment):
                for orbits in orbits_of(part, self._registers):
                    yield from exponentials_of(part, orbits, self._ratios)
            elif body := list(self._steps_of(part.body)):
                yield Loop(part.axis, part.backward, body)

    @cached_property
    def _second_point(self) -> GenericValues:
        return GenericValues(self._plan, seed=1)

    def _ratios(self, segment: Segment, orbits: list[Orbit]) -> Array | None:
        points = segment.values, segment.values_at(self._second_point)
        first, second = (np.array([values[orbit.rows].sum() for orbit in orbits]) for values in points)
        return (
            first / first[0] if np.allclose(first / first[0], second / second[0], LONG_ROUNDING, 0) else None
        )

    def _cost(self) -> Cost:
        size, samples = prod(n + 1 for n in self._sizes), self._plan.sample.size
        work, shared, stored, calls = size * 4 * len(self._shapes), 0, 4 * size, 0
        matrices = sum(3 * (n + 1) ** 2 for n in set(self._sizes))
        for step, times in _runs(self._steps):
            widths = [self._sizes[register] + 1 for register in step.bases]
            work += times * size * (25 + sum(widths) // 6)
            shared += times * sum(width**2 for width in widths) // 4
            stored, calls = stored + 6 * times * size, calls + times
            if isinstance(step, Evolution):
                dense = prod(widths)
                matrices += (4 * len(step.orbits) + 10) * dense**2
                work += times * size * dense
                shared += times * dense**2 * (2 if step.ratios is not None else 20 * dense * samples)
                stored += 0 if step.ratios is not None else times * 100 * dense**2
        reason = (
            f"its gates treat the wires of {_described(self._sizes)} alike, which leaves {size:,} amplitudes"
        )
        overhead = CALL_SECONDS + seconds_of(shared, 1) + seconds_of(calls + 2, 4000)
        is_polynomial = size**2 < 2**self._plan.qubits or len(self._sizes) == 1
        return Cost(seconds_of(work, 1), 8 * matrices, 8 * stored, "", overhead, reason, is_polynomial)

    def _native_cost(self) -> Cost | None:
        """The kernel takes only diagonal layers, and a register of samples at a time."""
        size, runs = prod(n + 1 for n in self._sizes), list(_runs(self._steps))
        transforms = [(self._sizes[register], times) for step, times in runs for register in step.bases]
        history = 16 * size * (1 + sum(times for _, times in transforms))
        if any(isinstance(step, Evolution) for step, _ in runs) or history > _LONGEST_HISTORY:
            return None
        work = size * (
            30 * len(self._shapes) + sum(times * (n // (10 - 4 * (n % 2)) + 20) for n, times in transforms)
        )
        seconds = seconds_of(work, 1 / min(8, self._plan.sample.size))
        fixed = self.cost.fixed_bytes + 8 * history
        return replace(
            self.cost, seconds=seconds, fixed_bytes=fixed, bytes_per_sample=history, overhead=CALL_SECONDS
        )

    def results(self, dtype: np.dtype[Any]) -> PlanResults:
        real, sample = jax.dtypes.canonicalize_dtype(dtype).type, self._plan.sample
        angles = [step.angles(sample, real) for step in self._steps]
        start = partial(self._initial_state, np.result_type(real, np.complex64))
        if self._is_native:
            from eqc.engine.subspace.symmetric.native import SpinCircuit

            circuit = SpinCircuit(self._plan, self._sizes, self._steps, angles, self._shapes)
            values, state = circuit.run(start() if self._plan.initial else None, angles)
        else:
            state = applied(self._steps, start(), angles)
            values = jnp.broadcast_to(_expectations(state, self._shapes), (sample.size, len(self._shapes)))

        def probability(request: Request) -> Tensor:
            assert state and request.outcome
            return Spectrum(request, self._registers).probability(state, sample, request.outcome)

        return PlanResults(values.astype(real), probability, self._columns)

    def _initial_state(self, dtype: np.dtype[np.complexfloating]) -> SpinState:
        state = SpinState(jnp.ones((1, *(n + 1 for n in self._sizes)), dtype), (Z,) * len(self._sizes))
        loaded, coherent = set[int](), {}
        for factor in self._plan.initial:
            rows = jnp.asarray(factor_rows(factor, factor.amplitudes, self._plan.sample), dtype)
            for point, wires in factor_wires(factor, self._plan.sample).items():
                if len(wires) > 1:
                    state = state.times(self._symmetric_part(rows[:, point], wires, state))
                    loaded.update(self._registers[wires].tolist())
                elif self._registers[wires[0]] not in coherent:
                    coherent[int(self._registers[wires[0]])] = rows[:, point]
        for register in set(range(len(self._sizes))) - loaded:
            state = state.times(state.along(register, np.eye(1, self._sizes[register] + 1)))
        for register, amplitudes in coherent.items():
            for letter, angles in zip(EULER_AXES, euler_angles(*amplitudes.T), strict=True):
                state = state.turned(register, letter, angles)
        return state

    def _symmetric_part(self, amplitudes: Array, wires: list[int], state: SpinState) -> Array:
        """A Dicke state's amplitude is that of one of its basis states, times the root of their number."""
        own, index, root = self._registers[wires], np.zeros((), int), np.ones(())
        for register in np.unique(own).tolist():
            bits, n = 1 << (len(wires) - 1 - np.flatnonzero(own == register)), self._sizes[register]
            index = index + state.along(register, np.cumsum([0, *bits]))[0]
            root = root * state.along(register, np.sqrt([comb(n, k) for k in range(n + 1)]))[0]
        return amplitudes[:, index] * root


def _runs(steps: list[Exponential | Loop], times: int = 1) -> Iterator[tuple[Exponential, int]]:
    for step in steps:
        yield from _runs(step.body, times * step.axis.size) if isinstance(step, Loop) else [(step, times)]


def _described(sizes: list[int]) -> str:
    return "one register" if len(sizes) == 1 else f"each of {len(sizes)} registers"


def _expectations(state: SpinState, shapes: list[Shape]) -> Array:
    """A string's bands serve in any basis, once its letters are renamed for it."""
    amplitudes, values = (
        state.amplitudes,
        [jnp.zeros((len(state.amplitudes), 0), state.amplitudes.real.dtype)],
    )
    for shape in shapes:
        image = amplitudes
        for register, counts in shape.items():
            letters, sign = renamed(counts, state.bases[register])
            parts = (
                jnp.roll(image * state.along(register, sign * band).astype(image.dtype), shift, 1 + register)
                for shift, band in spin.bands(state.sizes[register], letters).items()
            )
            image = sum(parts, 0 * image)
        values.append((amplitudes.conj() * image).real.reshape(len(image), -1).sum(axis=1, keepdims=True))
    return jnp.concatenate(values, axis=1)


class SymmetricMethod(SubspaceMethod):
    def analyse(self, workload: Workload, plan: CircuitPlan) -> Registers:
        return Registers(workload, plan)
