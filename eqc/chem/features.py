"""The features that a spec can ask of a molecule's atoms and bonds, by name. RDKit works them out."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from math import isfinite
from operator import methodcaller
from typing import Any

from eqc.diagnostics import EqcError, did_you_mean
from eqc.ir.program import Input
from eqc.ir.sets import Labels
from eqc.samples.invalid import Invalid

Featuriser = Callable[[Any, list[Any]], list[Any]]
"""From a molecule and all its atoms, or all its bonds, to a value for each."""

_MOST_CIP_STEPS = 1_250_000
"""RDKit's suggestion, about a second. Highly symmetric cages can take without end."""
_SIGNS = {"R": 1, "r": 1, "S": -1, "s": -1, "E": 1, "e": 1, "Z": -1, "z": -1}
_ACID = "[$([OX2H][C,S,P]=O),$([nH]1nnnc1),$([nH]1nncn1),$([NH](C=O)S(=O)=O)]"
_BASE = "[$([NX3;+0;!$(N-[!C;!#1]);!$(N-C=,#*)]),$([NX2]=C-[NX3])]"


def _each(method: str, *arguments: Any) -> Featuriser:
    get = methodcaller(method, *arguments)
    return lambda _, parts: list(map(get, parts))


@cache
def _pattern(smarts: str) -> Any:
    from rdkit import Chem

    return Chem.MolFromSmarts(smarts)


def _matching(smarts: str) -> Featuriser:
    def matches(molecule: Any, atoms: list[Any]) -> list[int]:
        found = {atom for (atom,) in molecule.GetSubstructMatches(_pattern(smarts), maxMatches=len(atoms))}
        return [int(k in found) for k in range(len(atoms))]

    return matches


def _rings(molecule: Any, atoms: list[Any]) -> list[int]:
    return list(map(molecule.GetRingInfo().NumAtomRings, range(len(atoms))))


def _ring_size(molecule: Any, atoms: list[Any]) -> list[int]:
    return list(map(molecule.GetRingInfo().MinAtomRingSize, range(len(atoms))))


def _crippen(column: int) -> Featuriser:
    return lambda molecule, _: [pair[column] for pair in _crippen_pairs(molecule)]


@lru_cache(maxsize=1)
def _crippen_pairs(molecule: Any) -> Any:
    """The costliest of the features, which two of them share."""
    from rdkit.Chem import rdMolDescriptors

    return rdMolDescriptors._CalcCrippenContribs(molecule)


def _polar_area(molecule: Any, _: list[Any]) -> list[float]:
    from rdkit.Chem import rdMolDescriptors

    return list(rdMolDescriptors._CalcTPSAContribs(molecule))


def _partial_charge(molecule: Any, atoms: list[Any]) -> list[float]:
    """Gasteiger's, which is not finite in a fragment with an element that he gave no parameters for."""
    from rdkit.Chem import rdPartialCharges

    rdPartialCharges.ComputeGasteigerCharges(molecule)
    charges = [atom.GetDoubleProp("_GasteigerCharge") for atom in atoms]
    return [q if isfinite(q) else atom.GetFormalCharge() for q, atom in zip(charges, atoms, strict=True)]


def _descriptor(_: Any, parts: list[Any]) -> list[int]:
    return [_SIGNS.get(part.GetProp("_CIPCode"), 0) if part.HasProp("_CIPCode") else 0 for part in parts]


def label_stereochemistry(molecule: Any) -> None:
    """Give atoms and bonds their Cahn-Ingold-Prelog descriptors, which no numbering or spelling changes."""
    from rdkit.Chem import rdCIPLabeler

    try:
        rdCIPLabeler.AssignCIPLabels(molecule, maxRecursiveIterations=_MOST_CIP_STEPS)
    except RuntimeError:
        raise Invalid("RDKit cannot rank the groups at its stereocentres", "write it without them") from None


_SHARED: dict[str, Featuriser] = {
    "aromatic": _each("GetIsAromatic"),
    "in_ring": _each("IsInRing"),
}
OF_ATOMS: dict[str, Featuriser] = _SHARED | {
    "hydrogens": _each("GetTotalNumHs", True),
    "hybridisation": _each("GetHybridization"),
    "degree": _each("GetDegree"),
    "valence": _each("GetTotalValence"),
    "charge": _each("GetFormalCharge"),
    "radical_electrons": _each("GetNumRadicalElectrons"),
    "rings": _rings,
    "ring_size": _ring_size,
    "chirality": _descriptor,
    "acidic": _matching(_ACID),
    "basic": _matching(_BASE),
    "partial_charge": _partial_charge,
    "logp": _crippen(0),
    "refractivity": _crippen(1),
    "polar_area": _polar_area,
}
OF_BONDS: dict[str, Featuriser] = _SHARED | {
    "bond": _each("GetBondType"),
    "conjugated": _each("GetIsConjugated"),
    "geometry": _descriptor,
}
_AS_NUMBERS: dict[str, Any] = {
    "hybridisation": {"S": 0, "SP": 1, "SP2": 2, "SP3": 3, "SP3D": 4, "SP3D2": 5},
    "bond": {"SINGLE": 1, "AROMATIC": 1.5, "DOUBLE": 2, "TRIPLE": 3, "QUADRUPLE": 4, "DATIVE": 1},
}
_ALSO_CALLED = {
    "hybridisation": ("hybridization",),
    "hydrogens": ("num_hydrogens", "n_hydrogens", "num_hs"),
    "aromatic": ("aromaticity", "is_aromatic"),
    "in_ring": ("ring",),
    "charge": ("formal_charge",),
    "bond": ("bond_type", "type", "order", "bond_order"),
    "geometry": ("stereo",),
}


def featurisers(features: Iterable[Input], known: dict[str, Featuriser], part: str) -> dict[str, Featuriser]:
    """A feature is chosen by its name."""
    chosen = {}
    for feature in features:
        name = next((n for n in known if feature.name.lower() in (n, *_ALSO_CALLED.get(n, ()))), None)
        if name is None:
            names = [*known, *(("element", "atomic_number", "outer_electrons") if "degree" in known else ())]
            help = did_you_mean(feature.name, names) or f"the features are: {', '.join(sorted(names))}"
            title = f"eqc cannot work out '{feature.name}' for {part} of a molecule"
            raise EqcError(title, feature.span, help=help)
        chosen[feature.name] = _named(feature, name, known[name]) if name in _AS_NUMBERS else known[name]
    return chosen


def is_stereochemical(featuriser: Featuriser) -> bool:
    return featuriser is _descriptor


def _named(feature: Input, name: str, get: Featuriser) -> Featuriser:
    """RDKit's names for values as the feature's own labels, or as numbers. `other` takes all the rest."""
    labels = feature.values.labels if isinstance(feature.values, Labels) else None
    values = {label.upper(): label for label in labels} if labels else _AS_NUMBERS[name]

    @cache
    def value(member: Any) -> Any:
        found = member.name
        if found not in values and "OTHER" not in values:
            listed = ", ".join(values).lower()
            raise Invalid(f"'{feature.name}' is {found.lower()}, which is not one of {listed}")
        return values[found if found in values else "OTHER"]

    return lambda molecule, parts: list(map(value, get(molecule, parts)))
