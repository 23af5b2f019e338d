"""What an importer is told beside the circuit."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from eqc.check.sdk.builder import CircuitBuilder
from eqc.check.sdk.guesses import Clues, SourceSearch
from eqc.check.sdk.origins import GateLog, Origin
from eqc.check.sdk.reading import Readout
from eqc.diagnostics import EqcError
from eqc.limits import TOLERANCE
from eqc.portable.paulis import PauliTerm, support


@dataclass(frozen=True)
class Request:
    qubits: int
    wires: Sequence[Any] | None
    from_zeros: bool
    observables: Sequence[Any]
    observed_at: Origin
    value_of: Callable[[str], float]
    """Gives the value of a symbol, by its name."""
    log: GateLog
    search: SourceSearch

    def builder(self) -> CircuitBuilder:
        return CircuitBuilder(self.qubits, self.from_zeros)

    def origin(self, keys: Iterable[Hashable], clues: Callable[[], Clues]) -> Origin:
        """Where a gate was seen being made, or else where the source suggests."""
        return self.log.find(*keys) or self.search.origin(clues())

    def mean(self, terms: Iterable[PauliTerm]) -> Readout:
        """The readout for one of `observables`, from its Pauli terms."""
        terms = tuple((complex(coefficient), tuple(sorted(string))) for coefficient, string in terms)
        if any(abs(coefficient.imag) > TOLERANCE for coefficient, _ in terms):
            raise EqcError("an observable is not Hermitian", self.observed_at.span)
        return Readout("mean", self.observed_at, support(terms), terms)

    def require_wires(self, used: Iterable[object], order: Sequence[object]) -> None:
        if len(order) != self.qubits or not set(used) <= set(order):
            title = f"the circuit's wires {list(used)} are not the {self.qubits} that 'qubits' declares"
            raise EqcError(title, help="list them, in the order of 'qubits', as wires=[...]")


def unknown(what: str, origin: Origin) -> EqcError:
    return EqcError(f"{what} cannot be checked", origin.span)
