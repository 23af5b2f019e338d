"""Molecules as graphs: a node for each atom and an edge for each bond. A feature is chosen by its name."""

from collections.abc import Callable, Iterable
from typing import Any

from eqc.chem.elements import element_check, element_feature
from eqc.chem.molecules import canonical, described, parse
from eqc.chem.ranking import numbering_matters
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.ir.program import Graph, Input
from eqc.ir.sets import GraphSet, Labels
from eqc.samples.invalid import Invalid

Featuriser = Callable[[Any], Any]
"""From an atom, a bond or an atomic number to a value."""

_HYBRIDS = {"S": 0, "SP": 1, "SP2": 2, "SP3": 3, "SP3D": 4, "SP3D2": 5}
_ORDERS = {"SINGLE": 1, "AROMATIC": 1.5, "DOUBLE": 2, "TRIPLE": 3}
_SHARED: dict[str, Featuriser] = {
    "aromatic": lambda part: int(part.GetIsAromatic()),
    "in_ring": lambda part: int(part.IsInRing()),
}
ATOM_FEATURES: dict[str, Featuriser] = _SHARED | {
    "hydrogens": lambda atom: atom.GetTotalNumHs(True),
    "hybridisation": lambda atom: atom.GetHybridization().name,
    "degree": lambda atom: atom.GetDegree(),
    "valence": lambda atom: atom.GetTotalValence(),
    "charge": lambda atom: atom.GetFormalCharge(),
    "radical_electrons": lambda atom: atom.GetNumRadicalElectrons(),
}
BOND_FEATURES: dict[str, Featuriser] = _SHARED | {
    "bond": lambda bond: bond.GetBondType().name,
    "conjugated": lambda bond: int(bond.GetIsConjugated()),
}
_AS_NUMBERS: dict[str, Any] = {"hybridisation": _HYBRIDS, "bond": _ORDERS}
_ALSO_CALLED = {
    "hybridisation": ("hybridization",),
    "hydrogens": ("num_hydrogens", "n_hydrogens", "num_hs"),
    "aromatic": ("aromaticity", "is_aromatic"),
    "in_ring": ("ring",),
    "charge": ("formal_charge",),
    "bond": ("bond_type", "type", "order", "bond_order"),
}


class MoleculeGraphs:
    """Turns molecules into values of one graph input."""

    def __init__(self, spec: Spec, graph: Graph) -> None:
        self._directed, self._hydrogens = graph.directed, spec.data.explicit_hydrogens
        self._by_element = [(f.name, get) for f in graph.nodes if (get := element_feature(f))]
        self._atoms = _getters([f for f in graph.nodes if not element_feature(f)], ATOM_FEATURES, "an atom")
        self._bonds = _getters(graph.edges, BOND_FEATURES, "a bond")
        self._check_elements = element_check(spec, graph.name, graph.nodes)
        # Canonical order, unless an output has to come back in the order of the input.
        self._renumber = numbering_matters(spec.program, graph) and not _has_outputs_on_graphs(spec)
        self._as_listed = spec.data.atom_order == "file"
        self._by_map = _has_outputs_on_graphs(spec) and not self._as_listed
        self.disconnected = 0

    def __call__(self, value: Any) -> dict[str, Any]:
        from rdkit import Chem

        spelt = canonical(value, self._hydrogens, self._as_listed) if self._renumber else value
        molecule = parse(spelt, self._hydrogens, self._by_map)
        # By index, which is several times as fast as RDKit's iterators.
        atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
        bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
        if not atoms:
            raise Invalid(f"{described(value)} has no atoms other than hydrogen")
        if type(value) is not str or "." in value:
            self.disconnected += len(Chem.GetMolFrags(molecule)) > 1
        return {"nodes": self._nodes(atoms), "edges": self._edges(bonds)}

    def _nodes(self, atoms: list[Any]) -> list[dict[str, Any]]:
        numbers = [atom.GetAtomicNum() for atom in atoms]
        self._check_elements(numbers)
        nodes: list[dict[str, Any]] = [{} for _ in atoms]
        _fill(nodes, self._by_element, numbers)
        _fill(nodes, self._atoms, atoms)
        return nodes

    def _edges(self, bonds: list[Any]) -> list[dict[str, Any]]:
        edges = [{"source": bond.GetBeginAtomIdx(), "target": bond.GetEndAtomIdx()} for bond in bonds]
        _fill(edges, self._bonds, bonds)
        if self._directed:
            edges += [edge | {"source": edge["target"], "target": edge["source"]} for edge in edges]
        return edges


def _fill(records: list[dict[str, Any]], getters: list[tuple[str, Featuriser]], parts: list[Any]) -> None:
    for name, get in getters:
        for record, part in zip(records, parts, strict=True):
            record[name] = get(part)


def _has_outputs_on_graphs(spec: Spec) -> bool:
    return any(isinstance(dim, GraphSet) for output in spec.program.outputs.values() for dim in output.dims)


def _getters(
    features: Iterable[Input], known: dict[str, Featuriser], part: str
) -> list[tuple[str, Featuriser]]:
    getters = []
    for feature in features:
        name = next((n for n in known if feature.name.lower() in (n, *_ALSO_CALLED.get(n, ()))), None)
        if name is None:
            names = [*known, *(("element", "atomic_number", "outer_electrons") if "degree" in known else ())]
            help = did_you_mean(feature.name, names) or f"the features are: {', '.join(sorted(names))}"
            raise EqcError(
                f"eqc cannot work out '{feature.name}' for {part} of a molecule", feature.span, help=help
            )
        getters.append(
            (feature.name, _named(feature, name, known[name]) if name in _AS_NUMBERS else known[name])
        )
    return getters


def _named(feature: Input, name: str, get: Featuriser) -> Featuriser:
    """RDKit's name for a value as the feature's own label, or as a number."""
    labels = feature.values.labels if isinstance(feature.values, Labels) else None
    values = {label.upper(): label for label in labels} if labels else _AS_NUMBERS[name]

    def value(part: Any) -> Any:
        if (found := get(part)) not in values:
            raise Invalid(
                f"'{feature.name}' is {found.lower()}, which is not one of {', '.join(values).lower()}"
            )
        return values[found]

    return value
