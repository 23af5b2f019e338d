"""Estimating observables from shots.

Observables that have the same letter on each wire they share (qubit-wise commuting) are read from the same
shots. The groups are found greedily, the widest observables first.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.observables import Observable
from eqc.portable.paulis import PauliString
from eqc.portable.tape import Instruction


class MeasurementSetting(NamedTuple):
    """A basis to measure in, and the positions of the observables that it serves."""

    letters: dict[int, str]
    serves: list[int]
    entangled: Observable | None = None

    def admits(self, observable: Observable) -> bool:
        if self.entangled or observable.is_entangled:
            return self.entangled == observable.basis
        return all(self.letters.get(wire, letter) == letter for wire, letter in observable.string)

    @property
    def measured(self) -> Observable:
        return self.entangled or Observable(tuple(sorted(self.letters.items())))


def measurement_settings(observables: Sequence[Observable]) -> list[MeasurementSetting]:
    """Group the observables that commute wire by wire, the widest first."""
    settings: list[MeasurementSetting] = []
    for k in sorted(range(len(observables)), key=lambda k: -len(observables[k].string)):
        observable = observables[k]
        if (setting := next((s for s in settings if s.admits(observable)), None)) is None:
            setting = MeasurementSetting({}, [], observable.basis if observable.is_entangled else None)
            settings.append(setting)
        setting.letters.update(observable.string)
        setting.serves.append(k)
    return settings


def measurement_circuits(
    gates: Sequence[Instruction], settings: Sequence[MeasurementSetting]
) -> list[tuple[list[Instruction], list[int]]]:
    """For each setting, the gates to run and the wires to read."""
    return [([*gates, *s.measured.rotation()], s.measured.wires) for s in settings]


def shot_values(observables: Sequence[Observable], setting: MeasurementSetting, bits: Array) -> Array:
    """Each served observable's value in each shot. `bits` has a column per wire of the setting, in order."""
    wires, columns, bits = sorted(setting.letters), [], np.asarray(bits, int)

    def parity(string: PauliString) -> Array:
        return 1.0 - 2 * (bits[:, [wires.index(wire) for wire, _ in string]].sum(axis=1) % 2)

    for observable in (observables[k] for k in setting.serves):
        if observable.is_entangled:
            columns.append(observable.indicator()[bits @ 2 ** np.arange(len(wires))[::-1]])
        elif observable.is_probability:
            columns.append(observable.accepts(sum(w * parity(string) for w, string in observable.operator)))
        else:
            columns.append(parity(observable.string))
    return np.array(columns).T


def shot_means(
    observables: Sequence[Observable], settings: Sequence[MeasurementSetting], bits: Iterable[Any]
) -> Array:
    means = np.zeros(len(observables))
    for setting, shots in zip(settings, bits, strict=True):
        means[setting.serves] = shot_values(observables, setting, shots).mean(axis=0)
    return means


def refuse_seed(seed: Any, owner: str) -> None:
    if seed is not None:
        raise ValueError(f"'seed' cannot reach your own {owner}: leave it out, and seed the {owner} instead")


def shot_count(shots: Any) -> int:
    if not isinstance(shots, int | np.integer) or shots < 1:
        raise ValueError(f"shots must be a positive whole number, not {shots!r}")
    return int(shots)
