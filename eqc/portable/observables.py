"""What a model measures, exactly or from shots.

Its `outputs` function runs twice: on an empty `FinalState`, which notes the observables that it asks for, and
on one that holds their measured values.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array, namespace
from eqc.portable.decompositions import WIDEST_MATRIX, walsh
from eqc.portable.operators import PauliSum
from eqc.portable.paulis import PauliString, PauliTerm, dense_matrix, pauli_terms, support
from eqc.portable.precision import eigenvalue_tolerance
from eqc.portable.synthesis import onto_z
from eqc.portable.tape import Instruction

WIDEST_STATE = 28
WIDEST_DENSITY_MATRIX = 12
NEEDS_SHOTS = f"the exact mean under noise is limited to {WIDEST_DENSITY_MATRIX} qubits: give 'shots'"


class Observable(NamedTuple):
    """A Pauli string. Only a `Probability` has an operator and an outcome."""

    string: PauliString
    operator: tuple[PauliTerm, ...] = ()
    outcome: float | None = None

    @property
    def wires(self) -> list[int]:
        return [wire for wire, _ in self.string]

    @property
    def is_probability(self) -> bool:
        return self.outcome is not None

    @property
    def is_entangled(self) -> bool:
        return any(letter == "*" for _, letter in self.string)

    @property
    def basis(self) -> "Observable":
        """What is measured, which other observables may share."""
        return self._replace(outcome=None) if self.is_entangled else Observable(self.string)

    def rotation(self) -> list[Instruction]:
        """The change of basis that comes before measuring the wires."""
        return onto_z(self.string)

    def terms(self) -> list[PauliTerm]:
        """The same as a sum of Pauli strings."""
        return [(1.0, self.string)]

    def in_shots(self, bits: Mapping[int, Array]) -> Array:
        """Its value in each shot, given each wire's bit in each shot."""
        return 1.0 - 2 * (sum(bits[wire] for wire in self.wires) % 2)


class Probability(Observable):
    """The probability of the eigenvalue `outcome` of `operator`.

    The string has the operator's letter on each wire, or all * if its eigenstates may be entangled.
    """

    def rotation(self) -> list[Instruction]:
        if self.is_entangled:
            return [Instruction("unitary", tuple(self.wires), (spectrum(self.operator, True)[1].conj().T,))]
        return onto_z(self.string)

    def accepts(self, eigenvalues: Array) -> Array:
        tolerance = eigenvalue_tolerance(np.array([weight for weight, _ in self.operator]))
        return 1.0 * (np.abs(eigenvalues - self.outcome) <= tolerance)

    def indicator(self) -> Array:
        """For each string of bits, the first wire most significant, 1 if it means the outcome, else 0."""
        return self.accepts(spectrum(self.operator, self.is_entangled)[0])

    def projector(self) -> Array:
        states = spectrum(self.operator, True)[1]
        return (states * self.indicator()) @ states.conj().T

    def terms(self) -> list[PauliTerm]:
        if self.is_entangled:
            return [(weight.real, string) for weight, string in pauli_terms(self.projector(), self.wires)]
        weights, last = walsh(self.indicator()) / 2 ** len(self.string), len(self.string) - 1
        return [
            (weights[k], tuple(factor for place, factor in enumerate(self.string) if k >> last - place & 1))
            for k in np.flatnonzero(weights)
        ]

    def in_shots(self, bits: Mapping[int, Array]) -> Array:
        if self.is_entangled:
            return self.indicator()[sum(bits[wire] << k for k, wire in enumerate(reversed(self.wires)))]
        return self.accepts(sum(w * Observable(string).in_shots(bits) for w, string in self.operator))


@lru_cache(maxsize=16)
def spectrum(terms: tuple[PauliTerm, ...], is_entangled: bool) -> tuple[Array, Array]:
    """The eigenvalue that each string of bits stands for and, if they are entangled, the eigenstates."""
    wires, limit = support(terms), WIDEST_MATRIX if is_entangled else WIDEST_STATE
    if len(wires) > limit:
        raise ValueError(f"this 'probability' is on {len(wires)} wires; the limit is {limit}")
    if is_entangled:
        return np.linalg.eigh(dense_matrix(terms, wires))
    weights = np.zeros(2 ** len(wires))
    for weight, string in terms:
        weights[sum(1 << wires[::-1].index(wire) for wire, _ in string)] = weight
    return walsh(weights), None


def allocated(registers: Mapping[str, tuple[int, ...]]) -> tuple[int, list[Array]]:
    """The number of qubits, and each register's wires, given its shape."""
    qubits, wires = 0, []
    for shape in registers.values():
        wires.append(qubits + np.arange(np.prod(shape, dtype=int)).reshape(shape))
        qubits += np.size(wires[-1])
    return qubits, wires


def unmeasured_call(registers: Mapping[str, tuple[int, ...]], gates: Any, value: Callable[..., Any]) -> Any:
    return value(FinalState(), *allocated(registers)[1])


class FinalState:
    """Answers the outputs from measured values. Before there are any, it notes what must be measured.

    `call(registers, gates, value)` gives the value of another circuit: see `Evaluation.call`.
    """

    def __init__(
        self, values: Mapping[Observable, Array] | None = None, call: Callable[..., Any] = unmeasured_call
    ) -> None:
        self.values, self.call = values, call
        self.asked: dict[Observable, None] = {}
        self.unknown: Array = np.float64(0.5)

    def value(self, observable: Observable) -> Array:
        if not observable.string:
            return np.float64(1)
        self.asked[observable] = None
        return self.unknown if self.values is None else self.values[observable]

    def expval(self, operator: PauliSum) -> Array:
        return sum((w * self.value(Observable(string)) for w, string in operator.collected()), np.float64(0))


def probability(final: FinalState, operator: PauliSum, outcome: float) -> Array:
    """The probability that measuring the operator gives that eigenvalue."""
    if namespace(outcome, [weight for weight, _ in operator.collected()]) is not np:
        raise ValueError("the operator and the outcome of a 'probability' cannot depend on a traced input")
    terms = tuple((float(weight), string) for weight, string in operator.collected() if weight != 0)
    factors, wires = sorted({factor for _, string in terms for factor in string}), support(terms)
    letters = factors if len(factors) == len(wires) else [(wire, "*") for wire in wires]
    event = Probability(tuple(letters), terms, float(outcome))
    # Estimators refuse an observable that is zero.
    if len(wires) <= 16 and not event.indicator().any():
        return np.float64(0)
    if event.is_entangled and len(wires) <= 4:
        # A small projector has few Pauli terms, which any device can measure.
        return final.expval(PauliSum((weight, 0, string) for weight, string in event.terms()))
    return final.value(event)


def measured_axes(observables: Iterable[Observable]) -> dict[int, str]:
    """The letter that is read on each wire, or * for several."""
    axes: dict[int, str] = {}
    for observable in observables:
        axes |= {
            wire: letter if axes.get(wire, letter) == letter else "*" for wire, letter in observable.string
        }
    return axes


def refuse_wide_state(qubits: int) -> None:
    if qubits > WIDEST_STATE:
        raise ValueError(
            f"{qubits} qubits are too many for a state vector (the limit is {WIDEST_STATE}): "
            "run the circuit on another simulator or on a device"
        )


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
    """Group the observables that commute wire by wire, to share shots: greedily, the widest first."""
    settings: list[MeasurementSetting] = []
    for k in sorted(range(len(observables)), key=lambda k: -len(observables[k].string)):
        observable = observables[k]
        if (setting := next((s for s in settings if s.admits(observable)), None)) is None:
            setting = MeasurementSetting({}, [], observable.basis if observable.is_entangled else None)
            settings.append(setting)
        setting.letters.update(observable.string)
        setting.serves.append(k)
    return settings


def refuse_seed(seed: Any, owner: str) -> None:
    if seed is not None:
        raise ValueError(f"'seed' cannot reach your own {owner}: leave it out, and seed the {owner} instead")


def require_kind(option: str, value: Any, wanted: str, member: str, others: tuple[type, ...] = ()) -> None:
    """Your own object may be of any class but these `others`, if it has the `member` that will be used."""
    if isinstance(value, type):
        raise ValueError(f"'{option}' must be {wanted}, not a class: call {value.__name__}(...) to make one")
    if value is not None and (isinstance(value, others) or not hasattr(value, member)):
        given = repr(value) if isinstance(value, str) else f"this {type(value).__name__}"
        raise ValueError(f"'{option}' must be {wanted}, and {given} is not")


def shot_count(shots: Any) -> int | None:
    if shots is None:
        return None
    if not isinstance(shots, int | np.integer) or shots < 1:
        raise ValueError(f"shots must be a positive whole number, not {shots!r}")
    return int(shots)
