"""Chemical elements, and the features that an atom has by its element alone."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.ir.program import Input
from eqc.ir.sets import Labels
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid, quoted

ANY = "any"
_LAST_OF_SECOND_ROW = 10


@cache
def symbols() -> tuple[str, ...]:
    """By atomic number."""
    from ase.data import chemical_symbols

    return tuple(chemical_symbols)


@cache
def _by_name() -> dict[str, int]:
    from ase.data import atomic_names

    names = {name.lower(): number for number, name in enumerate(atomic_names) if name}
    return names | {"sulphur": 16, "aluminum": 13}


def element_in(name: str) -> int | None:
    """The element that a name in a spec stands for: `oxygen`, `hydrogens`, `carbon_a`, `Li` or `H2`.

    >>> element_in("hydrogens"), element_in("O2"), element_in("p")
    (1, 8, None)
    """
    words = re.findall(r"[A-Za-z]+", name)
    named = {_by_name().get(word.lower()) or _by_name().get(word.lower().removesuffix("s")) for word in words}
    if len(named := named - {None}) == 1:
        return named.pop()
    # In lower case, most symbols are likelier to be plain variables: p, v, u.
    symbol = words[0].title() if words and words[0] in ("h", "li", "c", "n", "o") else "".join(words[:1])
    return symbols().index(symbol) if symbol in symbols()[1:] else None


def atomic_numbers(values: Any) -> Array:
    """From symbols in any case, or numbers. Zero pads a frame that has fewer atoms."""
    return np.array([_atomic_number(str(value)) for value in np.ravel(values).tolist()], int)


@cache
def _atomic_number(text: str) -> int:
    number, symbol = text.removesuffix(".0"), text.strip().capitalize()
    if number.isdecimal() and len(number) < 4 and int(number) < len(symbols()):
        return int(number)
    if symbol not in symbols()[1:]:
        raise Invalid(f"{quoted(text)} is not an element")
    return symbols().index(symbol)


def formula(numbers: Iterable[int]) -> str:
    """In Hill's order."""
    from ase.formula import Formula

    return str(Formula.from_list([symbols()[number] for number in numbers]).format("hill"))


def declared_elements(spec: Spec, name: str) -> list[int] | None:
    """An input's entry in `data.elements`, with zero for any element."""
    if (given := spec.data.elements.get(name)) is None:
        return None
    listed = [given] if isinstance(given, str) else given
    for symbol in listed:
        if symbol != ANY and symbol not in symbols()[1:]:
            help = did_you_mean(symbol, symbols()[1:]) or f"write a symbol such as O or Li, or '{ANY}'"
            raise EqcError(f"'{symbol}' is not an element", spec.locate("data", "elements", name), help=help)
    return [0 if symbol == ANY else symbols().index(symbol) for symbol in listed]


@cache
def _outer_electrons(number: int) -> int:
    from rdkit import Chem

    return int(Chem.GetPeriodicTable().GetNOuterElecs(number))


@cache
def _mass(number: int) -> float:
    from ase.data import atomic_masses

    return float(atomic_masses[number])


_NAMING = ("element", "symbol", "species", "atomic_number", "z", "atom_type")
_GROUPING = ("outer_electrons", "valence_electrons")


def element_feature(feature: Input) -> Callable[[int], Any] | None:
    """How this feature follows from an atomic number, if it does."""
    name = feature.name.lower()
    if name in _NAMING:
        return symbols().__getitem__ if isinstance(feature.values, Labels) else int
    return _outer_electrons if name in _GROUPING else _mass if name == "mass" else None


def element_check(spec: Spec, name: str, features: Sequence[Input]) -> Callable[[Iterable[int]], None]:
    """Refuses elements that the spec does not list, or that its features would mistake for lighter ones."""
    names = {feature.name.lower() for feature in features}
    declared, reason = declared_elements(spec, name), "which the spec's data.elements does not list"
    if declared is None and not names.isdisjoint(_GROUPING) and names.isdisjoint((*_NAMING, "mass")):
        declared = list(range(1, _LAST_OF_SECOND_ROW + 1))
        reason = "which its outer electrons alone cannot tell from a lighter element"
    inferred = [spec.program.sets[items] for items in spec.inferred("elements")]
    listed = next(
        (f.values.labels for f in features if isinstance(f.values, Labels) and f.values in inferred), ()
    )
    known = set(declared if declared and 0 not in declared else range(1, len(symbols())))

    def check(numbers: Iterable[int]) -> None:
        if listed and (unseen := [symbols()[k] for k in sorted(set(numbers)) if symbols()[k] not in listed]):
            cause = f"it has {' and '.join(unseen)}, but the model's elements are {', '.join(listed)}"
            raise Invalid(cause, "they are those of its training data, so train on data that has them all")
        if known.issuperset(numbers):
            return
        if (unknown := min(set(numbers) - known)) == 0:
            raise Invalid("it has an atom of no known element")
        help = f"give the atoms an `element` feature, or allow them with --set data.elements.{name}={ANY}"
        raise Invalid(f"it has the unknown element {symbols()[unknown]}, {reason}", help)

    return check
