"""Looking for the states on which a readout shows a fault, where a random state would hide it.

First the hidden values are amplified (see `probes`). If the outputs still agree, and nothing branches on the
state, the readout is equivariant. Otherwise product states are tried: a varied batch, then states at the edge
of a step, then states climbed to one wire at a time. Each violation is confirmed with nothing amplified.
The finding is undecided if some value stays hidden on all of them, or if a branch that none takes may matter.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from eqc.check.findings import IMPLIED, UNDECIDED, Finding, TooLargeError
from eqc.check.instance import CheckedInstance
from eqc.check.measuring import ProductStates, of_state, outputs_of
from eqc.check.observers import Adjustment
from eqc.check.readouts.probes import BranchCoverage, ProbeReader, Probes
from eqc.check.rounding import output_noise, relative_differences
from eqc.check.sides import Sides
from eqc.circuit import statevector
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Axis, Tensor, stack
from eqc.limits import STATE_BATCH_BUDGET, STATE_SEARCH_BUDGET, TOLERANCE
from eqc.portable.arrays import Array
from eqc.samples.retry import UndefinedError

_POLES = np.vstack([np.eye(3), -np.eye(3)])
_FEWEST, _MOST = 12, 192
"""Bounds on the number of product states in a batch."""
_SUSPECTS = 3
"""How many states, those with the largest differences, are compared again with allowance for rounding."""
_EDGES, _ZOOMS = 2, 3
"""How many steps have their edge sought, and how often the interval around each is narrowed."""
_CLIMBS = 4
_FAINT, _LOST = 3.0, 7.0
"""Excesses: above the first (a size near 1e-5) a better state is sought; the second (1e-7) is hidden."""
_STEADY, _ONLY_ROUNDING = 7.0, 22.0
"""An excess that varies by less than the first barely depends on the state. The second is mere rounding."""
_THOROUGH_TRIALS = 4
"""How many trials also search past `relu` and saturation, which may be flat on every state."""


class StateSearch:
    """States are given by Bloch vectors of shape (wires, 3, states), or (wires, 3) for a single one."""

    def __init__(self, sides: Sides) -> None:
        self._sides, self._probes = sides, Probes(sides.before.program)
        self._rng = np.random.default_rng(sides.number)
        self._coverage = BranchCoverage(self._probes, frequency=1000 + sides.number)
        self._dense = False
        """Whether product states have to be made into state vectors."""

    def finding(self, before: Measurement, after: Measurement, agreed: bool) -> Finding:
        """The finding on the observables, given a random state, its image, and whether the outputs agreed."""
        branches = self._probes.branches
        if not self._probes and not branches:
            return IMPLIED if agreed else UNDECIDED
        given, amplified = self._read(self._sides.before, before, amplify=True)
        excess, steps = amplified.excess[0], amplified.are("step")
        proved = agreed and (not excess[~steps].any() or self._agrees_amplified(given, after))
        if proved and not branches and not amplified.are("step", "extremum").any():
            return IMPLIED
        # What is zero even when amplified has an infinite excess, and is zero on every state.
        best = np.zeros(len(excess)) if proved else np.where(np.isfinite(excess) & ~steps, np.inf, 0.0)
        if agreed and not proved:
            best = np.fmin(best, self._read(self._sides.before, before)[1].excess[0])
        for dense in (True,) if self._sides.unitary.entangling else (False, True):
            self._dense = dense
            try:
                finding = self._search(best, amplified)
            except TooLargeError:
                continue
            return UNDECIDED if finding.holds and self._untaken_branch_matters(before, after) else finding
        return IMPLIED if proved else UNDECIDED

    def hides_difference(self, before: Measurement, after: Measurement) -> bool:
        """Whether outputs that agree on these states would not, if a value lost in them were amplified."""
        if not self._probes:
            return False
        given, amplified = self._read(self._sides.before, before, amplify=True)
        excess = amplified.excess[0, amplified.are("size")]
        lost = np.isfinite(excess) & (excess > _LOST)
        return bool(lost.any()) and not self._agrees_amplified(given, after)

    def _read(
        self,
        instance: CheckedInstance,
        measurement: Measurement,
        axis: Axis | None = None,
        amplify: bool = False,
    ) -> tuple[dict[str, Array], ProbeReader]:
        """The outputs, with a first axis of states, and the probes' readings."""
        reader = ProbeReader(self._probes, axis or Axis("state", 1), amplify)
        self._sides.work += instance.evaluation_cost + reader.axis.size * self._state_cost
        adjustments = [reader] if amplify else [reader, self._coverage.record]
        return outputs_of(instance, measurement, *adjustments, each=[reader.axis]), reader

    @property
    def _state_cost(self) -> float:
        evaluation, qubits = self._sides.before.evaluation_cost, self._sides.unitary.qubits
        return evaluation + 50 * 2.0 ** min(qubits, 100) if self._dense else evaluation / 100

    def _agrees_amplified(self, given: dict[str, Array], after: Measurement) -> bool:
        outputs, amplified = self._read(self._sides.after, after, amplify=True)
        return _is_finite(outputs) and self._agree(_row(given, 0), _row(outputs, 0), after, amplified)

    def _untaken_branch_matters(self, before: Measurement, after: Measurement) -> bool:
        if not self._coverage.one_sided:
            return False
        sides, disturb = self._sides, self._coverage.disturb
        sides.work += 2 * sides.before.evaluation_cost
        given, actual = outputs_of(sides.before, before, disturb), outputs_of(sides.after, after, disturb)
        return _is_finite(given) and _is_finite(actual) and not self._agree(given, actual, after, disturb)

    def _agree(
        self, given: dict[str, Array], actual: dict[str, Array], after: Measurement, adjustment: Adjustment
    ) -> bool:
        noise = partial(output_noise, self._sides.after, after, adjustments=[adjustment])
        apart = relative_differences(self._sides.action.outputs(given), actual, noise)
        return all(residual <= TOLERANCE for residual in apart.values())

    def _search(self, best: Array, reader: ProbeReader) -> Finding:
        """A violation, or a pass if each probe was visible on some state. `best` has their least excesses."""
        qubits, sizes, steps = self._sides.unitary.qubits, reader.are("size"), reader.are("step")
        thorough = self._sides.number < _THOROUGH_TRIALS
        if self._dense and qubits > statevector.MOST_QUBITS:
            raise TooLargeError
        count = int(np.clip(STATE_BATCH_BUDGET / self._state_cost, _FEWEST, _MOST))
        blochs = _varied(qubits, count, self._rng)
        finding, excess = self._try(blochs)
        for step in self._rng.permutation(np.flatnonzero(steps))[:_EDGES]:
            if finding.holds:
                finding = self._try_edge(blochs, excess[:, step], step)
        least = excess.min(axis=0)
        # A value that is small because of an input or a weight is no larger on any other state.
        steady = sizes & (least < _ONLY_ROUNDING) & (np.median(excess, axis=0) < least + _STEADY)
        best = np.minimum(best, np.where(steps | steady, 0, least))
        enough = np.where(sizes, _FAINT, 0 if thorough else np.inf)
        for target in self._rng.permutation(np.flatnonzero(best > enough))[:_CLIMBS]:
            if finding.holds and best[target] > enough[target]:
                summit = self._climb(blochs[..., excess[:, target].argmin()], target)
                nearby = np.stack([_tilted(summit, tilt, self._rng) for tilt in (0, 0.03, 0.1)], axis=-1)
                finding, reached = self._try(nearby)
                best = np.minimum(best, np.where(steps, 0, reached.min(axis=0)))
        hidden = sizes | (reader.are("saturation") & thorough)
        return UNDECIDED if finding.holds and (best[hidden] > _LOST).any() else finding

    def _try(self, blochs: Array) -> tuple[Finding, Array]:
        """The finding on some product states, and the excess of each probe on each."""
        sides, states = self._sides, _product_states(blochs)
        given, reader = self._read(sides.before, self._measurement(states), states.axis)
        actual, _ = self._read(sides.after, self._measurement(states, image=True), states.axis)
        rows = range(states.axis.size)
        gaps = np.array([_gap(sides.action.outputs(_row(given, k)), _row(actual, k)) for k in rows])
        for k in np.argsort(-gaps)[: min(_SUSPECTS, np.count_nonzero(gaps > TOLERANCE))]:
            one = _product_states(blochs[..., k : k + 1])
            before, after = (_without(one.axis, self._measurement(one, image)) for image in (False, True))
            try:
                finding = sides.compare_outputs("observables", before, after)
            except UndefinedError:
                continue
            if not finding.holds:
                return replace(finding, evidence="witness"), reader.excess
        return IMPLIED, np.where(np.isnan(gaps[:, None] + reader.excess), np.inf, reader.excess)

    def _try_edge(self, blochs: Array, levels: Array, step: int) -> Finding:
        """Close in on the edge of a step, between two states on which it has different levels."""
        finding, shares = IMPLIED, np.linspace(0, 1, 2 * _FEWEST)
        for _ in range(_ZOOMS):
            changes = np.diff(levels)
            edges = np.flatnonzero(np.isfinite(changes) & (changes != 0))
            if not finding.holds or not edges.size:
                break
            edge = self._rng.choice(edges)
            blochs = (1 - shares) * blochs[..., edge, None] + shares * blochs[..., edge + 1, None]
            finding, excess = self._try(blochs)
            levels = excess[:, step]
        return finding

    def _climb(self, start: Array, target: int) -> Array:
        """Coordinate descent on one probe's excess: each wire goes to the pole at which it is least."""
        # Wires that have not had their turn are half mixed, so that they sway the choice less.
        best, most = start if self._dense else start / 2, self._sides.work + STATE_SEARCH_BUDGET
        for wire in range(len(start)):
            if self._sides.work > most:
                return np.vstack([best[:wire], start[wire:]])
            choices = np.repeat(best[..., None], len(_POLES) + 1, axis=-1)
            choices[wire] = np.vstack([start[wire], _tilted(_POLES, 0.03, self._rng)]).T
            states = _product_states(choices)
            _, reader = self._read(self._sides.before, self._measurement(states), states.axis)
            best = choices[..., np.nan_to_num(reader.excess[:, target], nan=np.inf).argmin()]
        return best

    def _measurement(self, states: ProductStates, image: bool = False) -> Measurement:
        """The measurement of the states, or of their images under U."""
        unitary = self._sides.unitary
        if not self._dense:
            return states.transformed(unitary) if image else states
        vectors = map(states.vector, range(states.axis.size))
        answers = [of_state(unitary.apply(vector) if image else vector) for vector in vectors]
        return lambda request: stack([answer(request) for answer in answers]).unpack(states.axis)


def _product_states(blochs: Array) -> ProductStates:
    return ProductStates(blochs, Axis("state", blochs.shape[-1]))


def _varied(qubits: int, count: int, rng: np.random.Generator) -> Array:
    """Product states that lie near one axis, or less near, with some share of the wires flipped."""
    poles = _POLES[np.arange(count) % len(_POLES)]
    # Few flips are drawn as often as many, since a threshold may lie at any share.
    shares = np.where(rng.random(count) < 0.5, rng.random(count), rng.random(count) ** 4) / 2
    flipped = rng.random((qubits, count)) < shares
    tilts = 10 ** rng.uniform(-2, 0.3, count)
    # The first ones are uniform along each pole, and then alternating.
    flipped[:, : len(_POLES)] = False
    flipped[:, len(_POLES) : _FEWEST] = np.arange(qubits)[:, None] % 2
    tilts[:_FEWEST] = 0.05
    return _tilted(poles * np.where(flipped, -1, 1)[..., None], tilts[:, None], rng).transpose(0, 2, 1)


def _tilted(directions: Array, tilt: Array, rng: np.random.Generator) -> Array:
    """Bloch vectors tilted at random and shortened: different readouts can agree on all pure products."""
    moved = directions + tilt * rng.normal(size=directions.shape)
    lengths = 1 - np.minimum(tilt, 0.7) ** 2 * rng.random((*directions.shape[:-1], 1))
    return lengths * moved / np.linalg.norm(moved, axis=-1, keepdims=True)


def _is_finite(outputs: Mapping[str, Array]) -> bool:
    return all(np.isfinite(values).all() for values in outputs.values())


def _row(outputs: dict[str, Array], state: int) -> dict[str, Array]:
    return {name: values[state] for name, values in outputs.items()}


def _gap(expected: Mapping[str, Array], actual: Mapping[str, Array]) -> float:
    """The largest difference before any allowance for rounding, or NaN where the readout is undefined."""
    return float(np.max([0.0, *relative_differences(expected, actual).values()]))


def _without(axis: Axis, measurement: Measurement) -> Measurement:
    """For a single state, answers without the axis of states."""

    def answer(request: Request) -> Tensor:
        packed = measurement(request).pack([axis])
        return packed.reshape(*packed.shape[1:])

    return answer
