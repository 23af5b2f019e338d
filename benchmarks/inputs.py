"""The batches that eqc and the peers all get."""

import csv
import itertools
from importlib.resources import files

import ase.io
import numpy as np
from rdkit import Chem

DATA = files("eqc.specs") / "data"


def water_batch(size=256, path=DATA / "water.extxyz"):
    """Positions (O, H, H), centred energies, and forces on the hydrogens."""
    frames = ase.io.read(path, f":{size}")
    energy = np.array([f.get_potential_energy() for f in frames])
    forces = np.array([f.get_forces()[1:] for f in frames])
    return np.array([f.positions for f in frames]), energy - energy.mean(), forces


def molecule_graph(smiles):
    """In node-link form."""
    mol, table = Chem.MolFromSmiles(smiles), Chem.GetPeriodicTable()
    return {
        "nodes": [
            {"outer_electrons": table.GetNOuterElecs(a.GetAtomicNum()), "hydrogens": a.GetTotalNumHs()}
            for a in mol.GetAtoms()
        ],
        "edges": [
            {
                "source": b.GetBeginAtomIdx(),
                "target": b.GetEndAtomIdx(),
                "bond": str(b.GetBondType()).lower(),
            }
            for b in mol.GetBonds()
        ],
    }


def qm9_batch(size=128, path=DATA / "qm9_12k.csv"):
    """Graphs in node-link form, and their gaps."""
    with path.open(encoding="utf-8") as file:
        rows = list(itertools.islice(csv.DictReader(file), size))
    return [molecule_graph(row["smiles"]) for row in rows], np.array([float(row["gap"]) for row in rows])


def boards(size=64):
    """Tic-tac-toe boards, and a target for each of the three outputs."""
    rng = np.random.default_rng(0)
    return rng.integers(-1, 2, (size, 9)).astype(float), 2 * np.eye(3)[rng.integers(3, size=size)] - 1


def tours(cities, size=16):
    """Distances between random cities, an angle for each city, and a target for each pair."""
    rng = np.random.default_rng(0)
    places = rng.random((size, cities, 2))
    distance = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1)
    return distance, np.pi * rng.integers(2, size=(size, cities)), -distance / 2
