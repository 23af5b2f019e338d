"""Looking for the states on which a readout shows a fault, where a random state would hide it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary, TooLargeError
from eqc.check.explain.undefined import UndefinedError
from eqc.check.findings import UNDECIDED, Finding
from eqc.check.inputs.branch_distances import branches_on_measurements
from eqc.check.instance import Instance
from eqc.check.readouts.gauges import Gauging, gauged
from eqc.check.readouts.measuring import Products, of_state, outputs_of
from eqc.check.rounding import output_noise, relative_differences
from eqc.circuit import statevector
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Array, Axis, Tensor, stack
from eqc.ir.program import Program
from eqc.limits import STATE_BATCH_BUDGET, STATE_SEARCH_BUDGET, TOLERANCE
from eqc.symmetry.actions import Action

_HOLDS = Finding(True, None, "certificate")
_POLES = np.vstack([np.eye(3), -np.eye(3)])
_FEWEST, _MOST = 12, 192
"""Product states that are tried at once."""
_CLIMBS = 4
_SUSPECTS, _EDGES, _ZOOMS = 3, 2, 3
_FAINT, _LOST = 3.0, 7.0
"""The excess of a size near 1e-5, for which a better state is sought, and near 1e-7, which is too small."""
_STEADY, _ROUNDING = 7.0, 22.0
"""The spread of an excess that owes little to the state, and the excess of what may be only rounding."""
_THOROUGH = 4
"""The trials in which a state is also sought for functions that are flat, and may be so on every state."""


@dataclass(eq=False)
class StateSearch:
    before: Instance
    after: Instance
    action: Action
    frame: SymmetryUnitary
    number: int
    compare: Callable[[Measurement, Measurement], Finding]
    """The outputs on one state, and on its image."""
    work: float = 0.0
    _dense: bool = False
    """Whether product states have to be simulated."""

    def finding(self, before: Measurement, after: Measurement, agreed: bool) -> Finding:
        """Given a random state and its image, and whether the outputs agreed on them."""
        branches = branches_on_measurements(self.before.program)
        if self._gauged is None and not branches:
            return _HOLDS if agreed else UNDECIDED
        amplified = Gauging(before, amplify=True)
        given = self._outputs(self.before, amplified)
        # What is zero even when amplified is zero on every state.
        excess, steps = amplified.excess[0], amplified.are("step")
        proved = agreed and (not excess[~steps].any() or self._agrees_amplified(given, after))
        if proved and not branches and not amplified.are("step", "contest").any():
            return _HOLDS
        best = np.where(np.isfinite(excess) & ~steps & (not proved), np.inf, 0.0)
        if agreed and not proved:
            self._outputs(self.before, plain := Gauging(before))
            best = np.fmin(best, plain.excess[0])
        for dense in (True,) if self.frame.rest else (False, True):
            self._dense = dense
            try:
                return self._searched(best, amplified.are("size"), steps)
            except TooLargeError:
                continue
        return _HOLDS if proved else UNDECIDED

    def hides_difference(self, before: Measurement, after: Measurement) -> bool:
        """Whether outputs that agree on these states would not, if a value lost in them were amplified."""
        if self._gauged is None:
            return False
        amplified = Gauging(before, amplify=True)
        given = self._outputs(self.before, amplified)
        lost = amplified.excess[0, amplified.are("size")]
        return bool((np.isfinite(lost) & (lost > _LOST)).any()) and not self._agrees_amplified(given, after)

    @cached_property
    def _gauged(self) -> Program | None:
        return gauged(self.before.program)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.number)

    def _outputs(self, instance: Instance, gauging: Gauging) -> dict[str, Array]:
        self.work += instance.evaluation_cost + gauging.axis.size * self._state_cost
        program = self._gauged or instance.program
        return outputs_of(
            program, instance.weights, instance.sample, gauging, instance.settle, each=[gauging.axis]
        )

    def _agrees_amplified(self, given: dict[str, Array], after: Measurement) -> bool:
        amplified = Gauging(after, amplify=True)
        image = replace(self.after, program=self._gauged or self.after.program)
        expected, actual = self.action.outputs(_row(given, 0)), _row(self._outputs(image, amplified), 0)
        if not all(np.isfinite(value).all() for value in actual.values()):
            return False
        apart = relative_differences(expected, actual, lambda: output_noise(image, amplified))
        return all(residual <= TOLERANCE for residual in apart.values())

    @property
    def _state_cost(self) -> float:
        if not self._dense:
            return self.before.evaluation_cost / 100
        return self.before.evaluation_cost + 50 * 2.0 ** min(self.frame.qubits, 100)

    def _searched(self, best: Array, sizes: Array, steps: Array) -> Finding:
        """A violation, or a pass if every size has shown. `best` has the least excess of each so far."""
        if self._dense and self.frame.qubits > statevector.MOST_QUBITS:
            raise TooLargeError
        blochs = _varied(
            self.frame.qubits, int(np.clip(STATE_BATCH_BUDGET / self._state_cost, _FEWEST, _MOST)), self._rng
        )
        finding, excess = self._tried(blochs)
        for step in self._rng.permutation(np.flatnonzero(steps))[:_EDGES]:
            finding = self._at_edge(blochs, excess[:, step], step) if finding.holds else finding
        least = excess.min(axis=0)
        # What a small input or weight keeps small, no state would show better.
        steady = sizes & (least < _ROUNDING) & (np.median(excess, axis=0) < least + _STEADY)
        best = np.minimum(best, np.where(steps | steady, 0, least))
        enough = np.where(sizes, _FAINT, 0 if self.number < _THOROUGH else np.inf)
        for target in self._rng.permutation(np.flatnonzero(best > enough))[:_CLIMBS]:
            if finding.holds and best[target] > enough[target]:
                start = blochs[..., excess[:, target].argmin()]
                finding, reached = self._tried(_around(self._climbed(start, target), self._rng))
                best = np.minimum(best, np.where(steps, 0, reached.min(axis=0)))
        return UNDECIDED if finding.holds and (best[sizes] > _LOST).any() else finding

    def _tried(self, blochs: Array) -> tuple[Finding, Array]:
        """The finding on some product states, and the excess of each gauged value on each."""
        gauging = self._gauging(blochs)
        given = self._outputs(self.before, gauging)
        actual = self._outputs(self.after, self._gauging(blochs, turned=True))
        gaps = np.array(
            [_gap(self.action.outputs(_row(given, k)), _row(actual, k)) for k in range(blochs.shape[-1])]
        )
        for k in np.argsort(-gaps)[: min(_SUSPECTS, np.count_nonzero(gaps > TOLERANCE))]:
            one = blochs[..., k : k + 1]
            try:
                finding = self.compare(_alone(self._gauging(one)), _alone(self._gauging(one, turned=True)))
            except UndefinedError:
                continue
            if not finding.holds:
                return replace(finding, evidence="witness"), gauging.excess
        return _HOLDS, np.where(np.isnan(gaps[:, None] + gauging.excess), np.inf, gauging.excess)

    def _at_edge(self, blochs: Array, levels: Array, step: int) -> Finding:
        """Close in on the edge of a step, between two states on which it has different levels."""
        finding, shares = _HOLDS, np.linspace(0, 1, 2 * _FEWEST)[:, None]
        for _ in range(_ZOOMS):
            edges = np.flatnonzero(np.isfinite(change := np.diff(levels)) & (change != 0))
            if not finding.holds or not edges.size:
                break
            edge = self._rng.choice(edges)
            between = (1 - shares) * blochs[:, None, :, edge] + shares * blochs[:, None, :, edge + 1]
            blochs = between.transpose(0, 2, 1)
            finding, excess = self._tried(blochs)
            levels = excess[:, step]
        return finding

    def _climbed(self, start: Array, target: int) -> Array:
        """Turn one wire after another to the pole at which a gauged value shows best."""
        # The wires yet to come are half mixed, so that they bind less than those that are settled.
        best, most = start if self._dense else start / 2, self.work + STATE_SEARCH_BUDGET
        for wire in range(len(start)):
            if self.work > most:
                return np.vstack([best[:wire], start[wire:]])
            choices = np.repeat(best[..., None], len(_POLES) + 1, axis=-1)
            choices[wire] = np.vstack([start[wire], _tilted(_POLES, 0.03, self._rng)]).T
            self._outputs(self.before, gauging := self._gauging(choices))
            best = choices[..., np.nan_to_num(gauging.excess[:, target], nan=np.inf).argmin()]
        return best

    def _gauging(self, blochs: Array, turned: bool = False) -> Gauging:
        products = Products(blochs, axis := Axis("state", blochs.shape[-1]))
        if not self._dense:
            return Gauging(products.turned(self.frame) if turned else products, axis)

        def vectors() -> Iterator[Array]:
            for k in range(axis.size):
                (state,) = Products(blochs[..., k : k + 1], Axis("state", 1)).vectors(range(len(blochs)))
                state = state.reshape((2,) * len(blochs))
                yield self.frame.apply(state) if turned else state

        answers = [of_state(state) for state in vectors()]
        return Gauging(lambda request: stack([answer(request) for answer in answers]).unpack(axis), axis)


def _varied(qubits: int, count: int, rng: np.random.Generator) -> Array:
    """Product states that lie near one axis, or less near, with some share of the wires flipped."""
    poles = _POLES[np.arange(count) % len(_POLES)]
    # Few flips are drawn as often as many, since a threshold may lie at any share.
    shares = np.where(rng.random(count) < 0.5, rng.random(count), rng.random(count) ** 4) / 2
    flipped = rng.random((qubits, count)) < shares
    tilts = 10 ** rng.uniform(-2, 0.3, count)
    first = len(_POLES)
    flipped[:, :first], flipped[:, first:_FEWEST], tilts[:_FEWEST] = (
        False,
        np.arange(qubits)[:, None] % 2,
        0.05,
    )
    return _tilted(poles * np.where(flipped, -1, 1)[..., None], tilts[:, None], rng).transpose(0, 2, 1)


def _around(blochs: Array, rng: np.random.Generator) -> Array:
    """A state, and a few near it."""
    return np.stack([_tilted(blochs, tilt, rng) for tilt in (0, 0.03, 0.1)], axis=-1)


def _tilted(directions: Array, tilt: Array, rng: np.random.Generator) -> Array:
    """A little mixed, too, since readouts that differ can agree on all pure product states."""
    moved = directions + tilt * rng.normal(size=directions.shape)
    lengths = 1 - np.minimum(tilt, 0.7) ** 2 * rng.random((*directions.shape[:-1], 1))
    return lengths * moved / np.linalg.norm(moved, axis=-1, keepdims=True)


def _row(outputs: dict[str, Array], state: int) -> dict[str, Array]:
    return {name: values[state] for name, values in outputs.items()}


def _gap(expected: Mapping[str, Array], actual: Mapping[str, Array]) -> float:
    """The largest difference before any allowance for rounding, or NaN where the readout is undefined."""
    apart = relative_differences(expected, actual, lambda: {n: np.zeros(v.shape) for n, v in actual.items()})
    return float(np.max([0.0, *apart.values()]))


def _alone(gauging: Gauging) -> Measurement:
    """For a single state, answers without an axis of states."""

    def answer(request: Request) -> Tensor:
        packed = gauging.measurement(request).pack([gauging.axis])
        return packed.reshape(*packed.shape[1:])

    return answer
