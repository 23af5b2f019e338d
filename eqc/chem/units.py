"""Units of energy, length and dipole, and quotients of them."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import product
from math import log
from typing import NamedTuple
from unicodedata import normalize

from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec

UnitSize = tuple[str, float]
"""What a unit measures, and how many of ASE's units (eV, Å, e·Å) it is."""

ASE_UNITS = {"length": "Å", "energy": "eV", "dipole": "e*angstrom"}
_ATOMIC = {"energy": "hartree", "length": "bohr", "force": "hartree/bohr", "dipole": "e*bohr"}


@cache
def _known() -> dict[str, UnitSize]:
    from ase import units

    spellings = {
        "eV": ("energy", 1.0),
        "meV": ("energy", 1e-3),
        "hartree hartrees ha eh e_h": ("energy", units.Hartree),
        "millihartree mha meh": ("energy", units.Hartree / 1000),
        "rydberg ry": ("energy", units.Rydberg),
        "kcal/mol kcalmol-1 kcalmol^-1": ("energy", units.kcal / units.mol),
        "kJ/mol kJmol-1 kJmol^-1": ("energy", units.kJ / units.mol),
        "cm-1 cm^-1 1/cm": ("energy", units.invcm),
        "angstrom angstroms ångström ang å a": ("length", 1.0),
        "bohr a0": ("length", units.Bohr),
        "nm": ("length", units.nm),
        "pm": ("length", units.nm / 1000),
        "debye d": ("dipole", units.Debye),
        "e*angstrom e*ang e*å eå e·å": ("dipole", 1.0),
        "e*bohr e*a0 e·bohr": ("dipole", units.Bohr),
    }
    return {name.casefold(): size for names, size in spellings.items() for name in names.split()}


def size_of(unit: str) -> UnitSize | None:
    """None for a unit that is only a label, such as `log(mol/L)`."""
    if "MeV" in unit:  # The one unit that its letter case tells from a known one.
        return None
    name = re.sub(r" |[·*.](?=mol)", "", normalize("NFKC", unit).casefold().replace("−", "-"))
    if name in _known():
        return _known()[name]
    above, _, below = name.rpartition("/")
    energy, length = _known().get(above.strip("()")), _known().get(below)
    if energy and length and (energy[0], length[0]) == ("energy", "length"):
        return "force", energy[1] / length[1]
    return None


def spelt_out(unit: str, measure: str) -> str:
    """The unit that `a.u.` means for this kind of quantity. Other units stay as they are."""
    atomic = unit.casefold().replace(".", "").replace(" ", "") in ("au", "atomicunits")
    return _ATOMIC.get(measure, unit) if atomic else unit


def ratio(given: str, wanted: str) -> float | None:
    """How many of `wanted` one `given` is, or None if they cannot be compared.

    >>> round(ratio("Ha", "eV"), 4), ratio("eV", "bohr")
    (27.2114, None)
    """
    a, b = size_of(given), size_of(wanted)
    if not (a or b) and given.casefold() == wanted.casefold():
        return 1.0
    return a[1] / b[1] if a and b and a[0] == b[0] else None


def declared_size(spec: Spec, name: str, measure: str) -> float:
    """An entry of `data.units` in ASE's units, which are also what is assumed without one."""
    unit = spec.data.units.get(name)
    size = size_of(unit) if unit else (measure, 1.0)
    if size is None or size[0] != measure:
        fitting = [known for known, (kind, _) in _known().items() if kind == measure]
        listed = ", ".join(fitting) or "an energy over a length, such as hartree/bohr"
        help = did_you_mean(unit or "", fitting) or f"use one of: {listed}"
        raise EqcError(f"'{unit}' is not a unit of {measure}", spec.locate("data", "units", name), help=help)
    return size[1]


def to_ase(spec: Spec, output: str) -> tuple[float, float]:
    """The eV in a unit of this output, and the ångströms in a unit of length."""
    return declared_size(spec, output, "energy"), declared_size(spec, "length", "length")


def gradient_unit(units: Mapping[str, str], output: str) -> str:
    """The unit of the model's own forces."""
    return f"{units.get(output, 'eV')}/{units.get('length', 'Å')}"


class Mistake(NamedTuple):
    """Forces in this unit, beside energies in that one, are `factor` times too large."""

    factor: float
    energy: str
    forces: str


def mistakes_between(low: float, high: float, energy: str | None, length: str) -> list[Mistake]:
    """The common mix-ups of units whose factors are in this range, one for each factor."""
    common = ("eV", "hartree", "kcal/mol", "kJ/mol")
    length = length.replace("Å", "angstrom")
    found: dict[float, Mistake] = {}
    for below, own, above in product((length, "angstrom", "bohr"), (energy or "eV", *common), common):
        factor = ratio(f"{own}/{length}", f"{above}/{below}")
        if factor and low <= factor <= high:
            found.setdefault(round(log(factor), 6), Mistake(factor, own, f"{above}/{below}"))
    return list(found.values())
