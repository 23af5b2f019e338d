"""What plain XYZ files say in a frame's title, by the program or data set that wrote them."""

import re
from typing import Any

from eqc.data.records import Records
from eqc.samples.invalid import Invalid

_NUMBER = r"[-+]?\d+\.\d*(?:[eE][-+]?\d+)?"
_ENERGY_IN_HARTREE = [
    re.compile(pattern.replace("NUMBER", f"({_NUMBER})"))
    for pattern in (
        r"energy:\s*NUMBER\s+gnorm:.*\bxtb:",
        r"Coordinates from ORCA-job .*\sE\s+NUMBER$",
        r"# ORCA AIMD Position Step .*\bE_Pot=NUMBER Hartree, Unit is Angstrom",
    )
]
_UNNAMED = "title_number"

# Ramakrishnan et al., Scientific Data 1, 140022 (2014). U, H and G are named as in MoleculeNet, so that G is
# not taken for a graph called g.
_QM9_TITLE = re.compile(r"gdb9?\s+\d+(?:\s+\S+){15}")
_QM9_UNITS = {
    **dict.fromkeys(("A", "B", "C"), "GHz"),
    "mu": "debye",
    "alpha": "bohr^3",
    **dict.fromkeys(("homo", "lumo", "gap"), "hartree"),
    "r2": "bohr^2",
    **dict.fromkeys(("zpve", "U0", "U298", "H298", "G298"), "hartree"),
    "Cv": "cal/(mol K)",
}
QM9_COLUMNS = "species:S:1:pos:R:3:charges:R:1"
QM9_FOOTER = 3
"""Lines below the atoms: the frequencies, two SMILES and two InChIs."""


def is_qm9(title: str) -> bool:
    return bool(_QM9_TITLE.fullmatch(title.strip()))


def qm9_record(title: str, footer: list[str], units: dict[str, str]) -> dict[str, Any]:
    """The first SMILES is the molecule as GDB-17 lists it, and the second what its geometry relaxed to."""
    _, index, *values = title.split()
    record = {"mol_id": f"gdb_{index}", **dict(zip(_QM9_UNITS, values, strict=True))}
    units |= _QM9_UNITS
    if not footer:
        return record
    if len(footer) < QM9_FOOTER or not footer[2].lstrip().startswith("InChI="):
        raise Invalid("a QM9 molecule ends with a line each of frequencies, SMILES and InChIs")
    smiles = footer[1].split()
    return record | {"smiles": smiles[0], "relaxed_smiles": smiles[-1]}


def title_record(title: str, units: dict[str, str]) -> dict[str, Any]:
    """The keys of a title, with any unit that it implies added to `units`."""
    from ase.io.extxyz import key_val_str_to_dict

    for pattern in _ENERGY_IN_HARTREE:
        if found := pattern.match(title):
            units["energy"] = "hartree"
            return {"comment": title, "energy": float(found[1])}
    if "=" not in title:
        number = re.match(rf"{_NUMBER}(?!\S)", title)
        return ({"comment": title} if title else {}) | ({_UNNAMED: float(number[0])} if number else {})
    try:
        record = dict(key_val_str_to_dict(title))
    except (ValueError, IndexError, RecursionError) as error:
        raise Invalid(f"the comment line cannot be read: {error}") from None
    # ASE puts the axes in columns here, and in rows everywhere else.
    return record | {"Lattice": record["Lattice"].T} if "Lattice" in record else record


def explain_bare_numbers(records: Records) -> None:
    """CREST's titles are energies in hartree, but other programs write other units, or the time."""
    if _UNNAMED in records.columns and "energy" not in records.columns:
        records.unusable["energy"] = (
            "is not named: the titles only start with a number. If that is the energy, add "
            f"--set data.columns.energy={_UNNAMED} and its unit, which for CREST is "
            "--set data.units.energy=hartree"
        )
