"""Forces against their energies."""

import re

import ase.io
import numpy as np
import pytest
from ase import units
from ase.build import molecule
from ase.calculators.emt import EMT
from ase.md.verlet import VelocityVerlet
from rdkit import Chem
from rdkit.Chem import AllChem, rdMolTransforms
from scipy.spatial.transform import Rotation

from eqc.chem.consistency import terms_of
from eqc.data.load import load_dataset
from eqc.data.sources import find_data
from eqc.frontend.load import parse_spec

CLOUD = """eqc: 1
inputs:
  g: {nodes: {atomic_number: 1..118, r: position}}
outputs:
  energy: sum(norm(e.source.r - e.target.r) for e in g.edges)
symmetry: {atoms: S(g.nodes)}
"""
KCAL = units.kcal / units.mol
SHIPPED = ["lih", "water", "h2co", "water_dimer"]


def record(atoms):
    labels = {"energy": atoms.get_potential_energy(), "forces": atoms.get_forces()}
    return {"numbers": atoms.numbers, "positions": atoms.get_positions(), **labels}


def by_mmff(conformer):
    field = AllChem.MMFFGetMoleculeForceField(conformer, AllChem.MMFFGetMoleculeProperties(conformer))
    return {
        "numbers": np.array([atom.GetAtomicNum() for atom in conformer.GetAtoms()]),
        "positions": conformer.GetConformer().GetPositions(),
        "energy": field.CalcEnergy(),
        "forces": -np.reshape(field.CalcGrad(), (-1, 3)),
    }


def scrambled(frame, rng):
    order, turn = rng.permutation(len(frame["numbers"])), Rotation.from_quat(rng.normal(size=4)).apply
    moved = {"positions": turn(frame["positions"][order]) + 3, "forces": turn(frame["forces"][order])}
    return frame | moved | {"numbers": frame["numbers"][order]}


@pytest.fixture(scope="module")
def sets():
    rng = np.random.default_rng(0)
    found = {
        name: list(map(record, ase.io.read(find_data(f"eqc:{name}.extxyz"), ":150"))) for name in SHIPPED
    }
    found |= {"trajectory": [], "butanol": [], "scan": []}
    atoms = molecule("C2H6", calculator=EMT())
    atoms.rattle(0.05)
    for _ in VelocityVerlet(atoms, 0.3 * units.fs).irun(40):
        found["trajectory"].append(record(atoms))
    butanol = Chem.AddHs(Chem.MolFromSmiles("CCCCO"))
    AllChem.EmbedMolecule(butanol, randomSeed=1)
    AllChem.MMFFOptimizeMolecule(butanol)
    for angle in range(1, 360, 4):
        rdMolTransforms.SetDihedralDeg((turned := Chem.Mol(butanol)).GetConformer(), 0, 1, 2, 3, angle)
        found["scan"].append(by_mmff(turned))
        shaken = Chem.Mol(butanol)
        shaken.GetConformer().SetPositions(
            butanol.GetConformer().GetPositions() + rng.normal(0, 0.04, (15, 3))
        )
        found["butanol"].append(scrambled(by_mmff(shaken), rng))
    return found


@pytest.fixture(scope="module")
def cloud():
    return parse_spec(CLOUD)


def times(frames, factor):
    return [frame | {"forces": frame["forces"] * factor} for frame in frames]


@pytest.mark.parametrize("factor", [-1, units.Hartree, 1 / KCAL, KCAL, units.Bohr, -units.Hartree, 10])
@pytest.mark.parametrize("name", ["lih", "water", "h2co", "trajectory", "scan"])
def test_the_setting_in_the_refusal_restores_the_forces(sets, cloud, refusal, name, factor):
    frames = sets[name][:60]
    message = refusal(cloud, times(frames, factor))
    assert ("wrong sign" in message) == (factor < 0)
    corrected = parse_spec(CLOUD, overrides=dict(re.findall(r"--set (\S+)=(\S+)", message)))
    forces = load_dataset(corrected, times(frames, factor)).forces["g"]["nodes"]["r"]
    np.testing.assert_allclose(
        forces, [frame["forces"] for frame in frames], rtol=0.02 if factor == 10 else 1e-6
    )


def test_the_units_in_the_refusal_restore_them_too(sets, cloud, refusal):
    frames = [frame | {"energy": frame["energy"] / units.Hartree} for frame in sets["lih"]]
    message = refusal(cloud, frames)
    assert "27.21 times too large" in message
    assert "data.units: {energy: hartree, forces: eV/angstrom}" in message
    stated = parse_spec(CLOUD + "data: {units: {energy: hartree, forces: eV/angstrom}}")
    forces = load_dataset(stated, frames).forces["g"]["nodes"]["r"]
    np.testing.assert_allclose(forces[0], frames[0]["forces"] / units.Hartree)


@pytest.mark.parametrize("factor", [-1, units.Hartree, KCAL])
@pytest.mark.parametrize("name", ["butanol", "water_dimer"])
def test_structures_that_are_far_apart_in_any_order(sets, cloud, refusal, name, factor):
    message = refusal(cloud, times(sets[name], factor))
    assert float(re.search(r"force_scale=(\S+)", message)[1]) * factor == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("name", [*SHIPPED, "trajectory", "butanol", "scan"])
def test_sound_data_is_not_refused_however_sparse_or_noisy(sets, cloud, name):
    rng, frames = np.random.default_rng(1), sets[name]
    for count in (1, 2, 3, 5, 8, 12, 20, 40):
        for noise in ((0, 0), (0.3, 0), (0, 0.3), (3, 3)):
            chosen = [dict(frames[k]) for k in rng.choice(len(frames), count)]
            for label, share in zip(("energy", "forces"), noise, strict=True):
                size = share * np.std([frame[label] for frame in frames])
                for frame in chosen:
                    frame[label] = frame[label] + rng.normal(0, size, np.shape(frame[label]))
            assert len(load_dataset(cloud, chosen)) == count


def test_structures_are_compared_only_where_the_other_inputs_are_equal(sets, refusal):
    model = parse_spec(CLOUD.replace("inputs:", "inputs:\n  bias: real"))
    # The bias is scanned with the geometry, and adds twice as much energy with the other sign.
    frames = [frame | {"bias": frame["energy"], "energy": -frame["energy"]} for frame in sets["lih"]]
    assert load_dataset(model, frames).forces
    assert "wrong sign" in refusal(model, [frame | {"bias": 0.0} for frame in frames])


def test_the_potential_has_the_gradients_of_its_values():
    atoms, rng = molecule("CH3CH2OH"), np.random.default_rng(0)
    middle, step = atoms.positions + rng.normal(0, 0.15, (9, 3)), rng.normal(0, 1e-6, (9, 3))
    [(values, gradients)] = terms_of([(atoms.numbers, np.array([middle - step, middle, middle + step]))])
    np.testing.assert_allclose(values[2] - values[0], 2 * np.tensordot(step, gradients[1], 2), atol=1e-12)
