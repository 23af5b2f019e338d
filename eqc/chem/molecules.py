"""Molecules as graphs, with the same atoms and bonds however they were written. RDKit does the chemistry."""

import re
from dataclasses import dataclass
from typing import Any

from eqc.chem.elements import element_check, element_feature
from eqc.chem.features import OF_ATOMS, OF_BONDS, featurisers, is_stereochemical, label_stereochemistry
from eqc.chem.geometry import numbering_matters
from eqc.frontend.load import Spec
from eqc.ir.program import Graph
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid, quoted
from eqc.samples.tables import ItemTable

MOST_ATOMS = 1000
_STEREO_MARK = re.compile(r"[@/\\|]")
"""A SMILES without one has no stereochemistry. A bar opens the extensions of a CXSMILES."""
_TOO_MANY_BONDS = "give that atom its charge, as in [NH+] or [B-], or take a hydrogen or a bond from it"


@dataclass(frozen=True)
class PackedMolecule:
    """A molecule in RDKit's binary form, to save memory. It is empty if RDKit could not parse it."""

    binary: bytes


def is_molecule(value: Any) -> bool:
    """Text counts as SMILES unless it is a graph in JSON."""
    if isinstance(value, str):
        return not value.lstrip().startswith("{")
    return isinstance(value, PackedMolecule) or hasattr(value, "GetNumAtoms")


def _parse(value: Any, hydrogens: bool = False, by_map: bool = False, stereo: bool = False) -> Any:
    """A sanitised molecule with all its hydrogens as atoms or none, however it was spelt.

    `by_map` puts its atoms in the order of their map numbers, if it has any.
    `stereo` prepares it for `label_stereochemistry`.
    """
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        molecule = _unsanitised(value)
        if (count := molecule.GetNumAtoms()) > MOST_ATOMS:
            raise Invalid(f"the molecule has {count:,} atoms, and the limit is {MOST_ATOMS:,}")
        try:
            _sanitised(molecule)
            if stereo:
                _find_stereochemistry(molecule)
            molecule = _in_map_order(molecule, hydrogens) if by_map else molecule
            if hydrogens:
                return _sanitised(Chem.AddHs(molecule))
            if molecule.GetNumHeavyAtoms() == count:
                return molecule
            # The default removal keeps hydrogens that are isotopes or that fix a stereochemistry.
            return _sanitised(Chem.RemoveAllHs(molecule, sanitize=False))
        except (ValueError, RuntimeError) as error:
            help = _TOO_MANY_BONDS if isinstance(error, Chem.AtomValenceException) else ""
            raise Invalid(f"{_described(value)} is invalid: {' '.join(str(error).split())}", help) from None


def _sanitised(molecule: Any) -> Any:
    """In place. A metal may have any valence, since its hydrogens and its charge are always written out."""
    from rdkit import Chem
    from rdkit.Chem import rdqueries

    try:
        Chem.SanitizeMol(molecule)
    except Chem.AtomValenceException:
        metals = {atom.GetIdx() for atom in molecule.GetAtomsMatchingQuery(rdqueries.MAtomQueryAtom())}
        for atom in molecule.GetAtoms():
            atom.UpdatePropertyCache(strict=atom.GetIdx() not in metals)
        Chem.SanitizeMol(molecule, Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES)
    return molecule


def _find_stereochemistry(molecule: Any) -> None:
    """Parsing gives only the directions of the bonds beside a double bond.

    Isotopes make no centre, and nor does a mark on an amine that inverts freely.
    """
    from rdkit import Chem
    from rdkit.Chem import rdqueries

    for atom in molecule.GetAtomsMatchingQuery(rdqueries.IsotopeGreaterQueryAtom(0)):
        atom.SetIsotope(0)
    Chem.SetBondStereoFromDirections(molecule)
    Chem.FindPotentialStereo(molecule, cleanIt=True)


def _in_map_order(molecule: Any, hydrogens: bool) -> Any:
    """Hydrogens without a number come last, in the order of their atoms, as those that RDKit adds do."""
    from rdkit import Chem

    atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
    numbers = {k: atom.GetAtomMapNum() for k, atom in enumerate(atoms) if atom.HasProp("molAtomMapNumber")}
    heavy = [k for k, atom in enumerate(atoms) if atom.GetAtomicNum() != 1]
    nodes = {k: number for k, number in numbers.items() if hydrogens or atoms[k].GetAtomicNum() != 1}
    if not any(nodes.values()):
        return molecule
    if len(set(nodes.values())) < len(nodes) or not nodes.keys() >= set(heavy):
        raise Invalid(
            "its atom map numbers do not give one order for the values of its atoms",
            "give each atom a number of its own, or none; or ignore them with --set data.atom_order=file",
        )

    def place(k: int) -> tuple[bool, int]:
        owners = [k] if k in nodes else [other.GetIdx() for other in atoms[k].GetNeighbors()]
        return k not in nodes, min((nodes.get(owner, 0) for owner in owners), default=0)

    return Chem.RenumberAtoms(molecule, sorted(range(len(atoms)), key=place))


def _unsanitised(value: Any) -> Any:
    from rdkit import Chem

    if isinstance(value, PackedMolecule):
        molecule = Chem.Mol(value.binary) if value.binary else None
    elif not isinstance(value, str):
        molecule = Chem.Mol(value)
    # RDKit stops without complaint at a space or a letter that is not ASCII, and returns what came before.
    elif stray := re.search(r"[^!-~]", re.sub(r"\s+\|.*\|$", "", value.strip())):
        raise Invalid(f"{_described(value)} is invalid: it contains {stray[0]!r}")
    else:
        molecule = Chem.MolFromSmiles(re.sub(r"\s+", " ", value.strip(), count=1), sanitize=False)
    if molecule is None:
        raise Invalid(f"{_described(value)} is invalid: RDKit cannot parse it")
    return molecule


def _described(value: Any) -> str:
    return f"the SMILES {quoted(value)}" if isinstance(value, str) else "the molecule"


def canonical(value: Any, hydrogens: bool = False, maps: bool = False, stereo: bool = False) -> str:
    """Canonical SMILES, without isotopes, and without atom `maps` or `stereo` marks unless asked.

    >>> canonical("OCC"), canonical("[CH3:1][CH2:2][OH:3]")
    ('CCO', 'CCO')
    """
    from rdkit import Chem

    molecule = _parse(value, stereo=stereo)
    if hydrogens and _hydrogen_count(whole := _parse(value, True, stereo=stereo)) != _hydrogen_count(
        molecule
    ):
        molecule = whole  # It has hydrogens that belong to no other atom, such as a proton or H2.
    if not maps and (type(value) is not str or ":" in value):
        for atom in molecule.GetAtoms():
            atom.SetAtomMapNum(0)
    return str(Chem.MolToSmiles(molecule, isomericSmiles=stereo))


def scaffold(value: Any) -> str:
    """The Bemis-Murcko scaffold of the largest fragment, neutralised, so that a salt has its parent's.

    >>> scaffold("CCc1ccccc1CN.Cl"), scaffold("C[NH+]1CCCC1.[Cl-]"), scaffold("CCO")
    ('c1ccccc1', 'C1CCNC1', '')
    """
    from rdkit import Chem, rdBase
    from rdkit.Chem.MolStandardize.rdMolStandardize import Uncharger

    fragments = map(_parse, Chem.GetMolFrags(_parse(value), asMols=True, sanitizeFrags=False))
    largest = max(fragments, key=lambda part: (part.GetNumAtoms(), canonical(part)))
    core = Chem.MurckoDecompose(largest)
    core.UpdatePropertyCache(strict=False)
    for atom in core.GetAtoms():
        atom.SetAtomMapNum(0)
    with rdBase.BlockLogs():
        return str(Chem.MolToSmiles(Uncharger(canonicalOrder=False).uncharge(core), isomericSmiles=False))


def _hydrogen_count(molecule: Any) -> int:
    return sum(atom.GetTotalNumHs() + (atom.GetAtomicNum() == 1) for atom in molecule.GetAtoms())


def atoms_in_space(molecule: Any) -> tuple[list[int], Array]:
    """The atomic numbers and positions of all atoms of an unsanitised molecule."""
    if molecule is None:
        raise Invalid("the molecule is invalid: RDKit cannot parse it")
    if not molecule.GetNumConformers() or not molecule.GetConformer().Is3D():
        raise Invalid("the molecule is a 2D drawing, and the model needs positions in space")
    numbers = [atom.GetAtomicNum() for atom in molecule.GetAtoms()]
    if 0 in numbers:
        raise Invalid("it has an atom of no known element")
    molecule.UpdatePropertyCache(strict=False)
    # A file that was converted from XYZ may list all its atoms and no bonds.
    unbonded = not molecule.GetNumBonds() and molecule.GetNumHeavyAtoms() < molecule.GetNumAtoms()
    if not unbonded and (implicit := sum(atom.GetTotalNumHs() for atom in molecule.GetAtoms())):
        raise Invalid(
            f"{implicit} of the molecule's hydrogens are implicit, so they have no positions",
            "save it with all its hydrogens; RDKit adds them with AddHs(molecule, addCoords=True)",
        )
    return numbers, molecule.GetConformer().GetPositions()


class MoleculeGraphs:
    """Turns molecules into values of one graph input."""

    def __init__(self, spec: Spec, graph: Graph) -> None:
        self._directed, self._hydrogens = graph.directed, spec.data.explicit_hydrogens
        self._by_element = {f.name: get for f in graph.nodes if (get := element_feature(f))}
        self._atoms = featurisers([f for f in graph.nodes if not element_feature(f)], OF_ATOMS, "an atom")
        self._bonds = featurisers(graph.edges, OF_BONDS, "a bond")
        self._stereo = any(map(is_stereochemical, [*self._atoms.values(), *self._bonds.values()]))
        self._check_elements = element_check(spec, graph.name, graph.nodes)
        per_part = any(isinstance(dim, GraphSet) for out in spec.program.outputs.values() for dim in out.dims)
        # Canonical order, unless an output has to come back in the order of the input.
        self._renumber = numbering_matters(spec.program, graph) and not per_part
        self._as_listed = spec.data.atom_order == "file"
        self._by_map = per_part and not self._as_listed
        self._expects_ions = OF_ATOMS["charge"] in self._atoms.values()
        self.disconnected = 0
        """The salts and mixtures so far, unless atoms have a charge, so that the model is meant for them."""

    def __call__(self, value: Any) -> dict[str, Any]:
        from rdkit import Chem

        spelt = canonical(value, self._hydrogens, self._as_listed, self._stereo) if self._renumber else value
        stereo = self._stereo and (type(spelt) is not str or bool(_STEREO_MARK.search(spelt)))
        molecule = _parse(spelt, self._hydrogens, self._by_map, stereo)
        if stereo:
            label_stereochemistry(molecule)
        # By index, which is several times as fast as RDKit's iterators.
        atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
        bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
        if not atoms:
            raise Invalid(f"{_described(value)} has no atoms other than hydrogen")
        if not self._expects_ions and (type(value) is not str or "." in value):
            self.disconnected += len(Chem.GetMolFrags(molecule)) > 1
        numbers = list(map(Chem.Atom.GetAtomicNum, atoms))
        self._check_elements(numbers)
        nodes = {name: list(map(get, numbers)) for name, get in self._by_element.items()}
        nodes |= {name: get(molecule, atoms) for name, get in self._atoms.items()}
        edges = {name: get(molecule, bonds) * (1 + self._directed) for name, get in self._bonds.items()}
        begins, ends = list(map(Chem.Bond.GetBeginAtomIdx, bonds)), list(map(Chem.Bond.GetEndAtomIdx, bonds))
        edges["source"], edges["target"] = (
            (begins + ends, ends + begins) if self._directed else (begins, ends)
        )
        return {"nodes": ItemTable(len(atoms), nodes), "edges": ItemTable(len(edges["source"]), edges)}
