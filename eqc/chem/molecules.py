"""RDKit molecules from SMILES, with the same atoms and bonds however they were written."""

import re
from dataclasses import dataclass
from typing import Any

from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid, quoted

MOST_ATOMS = 1000


@dataclass(frozen=True)
class PackedMolecule:
    """A molecule in RDKit's binary form, to save memory. It is empty if RDKit could not parse it."""

    binary: bytes

    @classmethod
    def of(cls, molecule: Any) -> "PackedMolecule":
        return cls(b"" if molecule is None else molecule.ToBinary())


def is_molecule(value: Any) -> bool:
    """Text counts as SMILES unless it is a graph in JSON."""
    if isinstance(value, str):
        return not value.lstrip().startswith("{")
    return isinstance(value, PackedMolecule) or hasattr(value, "GetNumAtoms")


def parse(value: Any, hydrogens: bool = False, by_map: bool = False) -> Any:
    """A sanitised molecule with all its hydrogens as atoms or none, however it was spelt.

    `by_map` puts its atoms in the order of their map numbers, if it has any.
    """
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        molecule = _unsanitised(value)
        if (count := molecule.GetNumAtoms()) > MOST_ATOMS:
            raise Invalid(f"the molecule has {count:,} atoms, and the limit is {MOST_ATOMS:,}")
        try:
            Chem.SanitizeMol(molecule)
            molecule = _in_map_order(molecule, hydrogens) if by_map else molecule
            if hydrogens:
                molecule = Chem.AddHs(molecule)
                Chem.SanitizeMol(molecule)
                return molecule
            # The default removal keeps hydrogens that are isotopes or that fix a stereochemistry.
            return Chem.RemoveAllHs(molecule) if molecule.GetNumHeavyAtoms() < count else molecule
        except (ValueError, RuntimeError) as error:
            raise Invalid(f"{described(value)} is invalid: {' '.join(str(error).split())}") from None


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
        raise Invalid(f"{described(value)} is invalid: it contains {stray[0]!r}")
    else:
        molecule = Chem.MolFromSmiles(re.sub(r"\s+", " ", value.strip(), count=1), sanitize=False)
    if molecule is None:
        raise Invalid(f"{described(value)} is invalid: RDKit cannot parse it")
    return molecule


def described(value: Any) -> str:
    return f"the SMILES {quoted(value)}" if isinstance(value, str) else "the molecule"


def canonical(value: Any, hydrogens: bool = False, maps: bool = False) -> str:
    """Canonical SMILES, without stereochemistry or isotopes, and without atom `maps` unless asked.

    >>> canonical("OCC"), canonical("[CH3:1][CH2:2][OH:3]")
    ('CCO', 'CCO')
    """
    from rdkit import Chem

    molecule = parse(value)
    if hydrogens and _hydrogen_count(whole := parse(value, True)) != _hydrogen_count(molecule):
        molecule = whole  # It has hydrogens that belong to no other atom, such as a proton or H2.
    if not maps and (type(value) is not str or ":" in value):
        for atom in molecule.GetAtoms():
            atom.SetAtomMapNum(0)
    return str(Chem.MolToSmiles(molecule, isomericSmiles=False))


def _hydrogen_count(molecule: Any) -> int:
    return sum(atom.GetTotalNumHs() + (atom.GetAtomicNum() == 1) for atom in molecule.GetAtoms())


def geometry(molecule: Any) -> tuple[list[int], Array]:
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
