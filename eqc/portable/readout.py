"""From a sweep's shots or final states to the means of its observables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.blocks import joined, matrix_of, product_of
from eqc.portable.observables import MeasurementSetting, Observable, measurement_settings, refuse_wide_state
from eqc.portable.sweeps import Means, Measurer, Spreads, Sweep
from eqc.portable.tape import Instruction

ENTRIES_AT_ONCE = 2**21
"""How many complex numbers a simulator's rows may hold together."""
FUSED_WIRES = 2
# The angles of rz and ry after which Z stands for each letter.
READOUT_ANGLES = {"X": (0.0, -np.pi / 2), "Y": (-np.pi / 2, -np.pi / 2), "Z": (0.0, 0.0)}


class Outcomes(NamedTuple):
    """Rows of bits, each with its share of the shots. With infinitely many shots, they are probabilities."""

    bits: Array
    shares: Array
    shots: float


def counted(bits: Array) -> Outcomes:
    """From a row of bits for each shot."""
    packed = np.ascontiguousarray(np.packbits(np.asarray(bits, bool), axis=1))
    _, first, counts = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True, return_counts=True)
    return Outcomes(np.asarray(bits)[first], counts / len(bits), len(bits))


def drawn(probabilities: Array, shots: int | None, rng: np.random.Generator | None = None) -> Outcomes:
    """Shots from a distribution over bits, the first most significant. Without shots, the distribution."""
    shares = probabilities.clip(0) / probabilities.clip(0).sum()
    shares = rng.multinomial(shots, shares) / shots if rng and shots else shares
    seen, places = np.flatnonzero(shares), np.arange(len(shares).bit_length() - 1)[::-1]
    return Outcomes(seen[:, None] >> places & 1, shares[seen], shots or np.inf)


class Tally:
    """Collects the means of a sweep, from the outcomes of each row in each setting."""

    def __init__(self, sweep: Sweep) -> None:
        self.observables, self.values = sweep.observables, np.zeros((sweep.rows, len(sweep.observables)))
        self.spreads: list[Spreads] = [() for _ in range(sweep.rows)]

    def add(self, row: int, setting: MeasurementSetting, wires: Sequence[int], outcomes: Outcomes) -> None:
        bits = dict(zip(wires, np.asarray(outcomes.bits, int).T, strict=True))
        values = np.array([self.observables[k].in_shots(bits) for k in setting.serves]).T
        self.values[row, setting.serves] = means = outcomes.shares @ values
        if 1 < outcomes.shots < np.inf:
            spread = (values - means) * np.sqrt(outcomes.shares / (outcomes.shots - 1))[:, None]
            self.spreads[row] = [*self.spreads[row], (setting.serves, spread)]

    def means(self) -> Means:
        return Means(self.values, self.spreads)


class Readout(NamedTuple):
    """A sweep whose gates end in a change of basis, with each row repeated for each of the settings."""

    sweep: Sweep
    settings: list[MeasurementSetting]
    wires: tuple[int, ...]
    """Those to measure."""


def readouts(sweep: Sweep) -> Iterator[Readout]:
    """The settings differ only in angles, so they share a circuit, unless one needs a matrix."""
    settings = measurement_settings(sweep.observables)
    for setting in (setting for setting in settings if setting.entangled):
        (change,) = setting.measured.rotation()
        angles = sweep.angles | {
            "basis": np.broadcast_to(change.angles[0], (sweep.rows, *change.angles[0].shape))
        }
        changed = sweep._replace(gates=(*sweep.gates, change._replace(angles=("basis",))), angles=angles)
        yield Readout(changed, [setting], change.wires)
    if settings := [setting for setting in settings if not setting.entangled]:
        wires, gates = sorted({wire for setting in settings for wire in setting.letters}), list(sweep.gates)
        angles = {name: values.repeat(len(settings), axis=0) for name, values in sweep.angles.items()}
        for wire in wires:
            if len(letters := {s.letters[wire] for s in settings if wire in s.letters}) == 1:
                gates += Observable(((wire, letters.pop()),)).rotation()
                continue
            turns = np.array([READOUT_ANGLES[setting.letters.get(wire, "Z")] for setting in settings])
            for axis, values in zip("ZY", turns.T, strict=True):
                gates.append(Instruction(axis, (wire,), (f"basis{wire}{axis}",)))
                angles[f"basis{wire}{axis}"] = np.tile(values, sweep.rows)
        changed = sweep._replace(gates=tuple(gates), angles=angles, rows=sweep.rows * len(settings))
        yield Readout(changed, settings, tuple(wires))


def sampling(run: Callable[[list[Readout]], Iterable[Outcomes]]) -> Measurer:
    """A measurer, from a function that gives the outcomes of each row of each readout, in order."""

    def measure(sweeps: Sequence[Sweep]) -> list[Means]:
        tallies = list(map(Tally, sweeps))
        wanted = [(tally, r) for tally, sweep in zip(tallies, sweeps, strict=True) for r in readouts(sweep)]
        results = iter(run([readout for _, readout in wanted]))
        for tally, (sweep, settings, wires) in wanted:
            for row in range(sweep.rows):
                tally.add(row // len(settings), settings[row % len(settings)], wires, next(results))
        return [tally.means() for tally in tallies]

    return measure


def fused_matrices(sweep: Sweep) -> list[Instruction]:
    """The gates multiplied into few matrices for each row, since a simulator's time goes by the gate."""
    blocks = joined(sweep.bound(), lambda gate: len(gate.wires) <= FUSED_WIRES)
    matrices = (product_of(block.parts, block.wires) for block in blocks)
    return [
        Instruction("unitary", block.wires, (np.broadcast_to(matrix + 0j, (sweep.rows, *matrix.shape[-2:])),))
        for block, matrix in zip(blocks, matrices, strict=True)
    ]


def pieces(sweep: Sweep, is_mixed: bool = False) -> Iterator[tuple[int, Sweep]]:
    """Parts of a sweep whose states and matrices fit in memory, each with its first row."""
    size = (4 if is_mixed else 2) ** sweep.qubits + sum(4 ** len(gate.wires) for gate in sweep.gates)
    step = max(1, ENTRIES_AT_ONCE // size)
    return ((start, sweep.part(start, start + step)) for start in range(0, sweep.rows, step))


def distributions(states: Array, measured: Observable) -> Array:
    """For each state, the probabilities of the bits in that basis, with an axis for each measured wire."""
    qubits = states.shape[1].bit_length() - 1
    tensor = states.reshape(-1, *[2] * qubits)
    for gate in measured.rotation():
        axes, own = [wire + 1 for wire in gate.wires], range(len(gate.wires))
        matrix = matrix_of(gate).reshape([2] * 2 * len(own))
        tensor = np.moveaxis(np.tensordot(matrix, tensor, ([k + len(own) for k in own], axes)), own, axes)
    unread = tuple(wire + 1 for wire in range(qubits) if wire not in measured.wires)
    return (tensor.real**2 + tensor.imag**2).sum(axis=unread)


def exact_mean(observable: Any, probabilities: Array, wires: Sequence[int]) -> Array:
    others = tuple(k + 1 for k, wire in enumerate(wires) if wire not in observable.wires)
    marginal = probabilities.sum(axis=others)
    if observable.is_probability:
        return marginal.reshape(len(marginal), -1) @ observable.indicator()
    return reduce(lambda rest, _: rest[..., 0] - rest[..., 1], observable.wires, marginal)


def simulating(final_states: Callable[[Sweep], Array], shots: int | None, seed: Any) -> Measurer:
    """A measurer, from an SDK's simulator that gives each row's state vector, wire 0 most significant.

    Drawing counts from the state's own distribution takes no longer for many shots than for few.
    """
    rng = np.random.default_rng(seed)

    def means(sweep: Sweep) -> Means:
        refuse_wide_state(sweep.qubits)
        tally, settings = Tally(sweep), measurement_settings(sweep.observables)
        for start, piece in pieces(sweep):
            states = np.reshape(final_states(piece), (piece.rows, -1))
            for setting in settings:
                found, wires = distributions(states, setting.measured), setting.measured.wires
                for row, probabilities in enumerate(found if shots else (), start):
                    tally.add(row, setting, wires, drawn(probabilities.ravel(), shots, rng))
                for k in () if shots else setting.serves:
                    tally.values[start : start + piece.rows, k] = exact_mean(
                        sweep.observables[k], found, wires
                    )
        return tally.means()

    return lambda sweeps: list(map(means, sweeps))
