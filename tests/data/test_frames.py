"""Structures from extxyz, ASE and NumPy. ASE's own reader is the reference."""

import io
import re

import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms
from hypothesis import given, settings
from hypothesis import strategies as st

from eqc.chem.units import to_ase
from eqc.data.load import load_dataset
from eqc.data.sources import find_data

FRAMES = ase.io.read(find_data("eqc:water.extxyz"), ":4")
R = np.array([atoms.positions for atoms in FRAMES])
E = np.array([atoms.get_potential_energy() for atoms in FRAMES])
F = np.array([atoms.get_forces() for atoms in FRAMES])
TEXT = "".join(find_data("eqc:water.extxyz").read_text().splitlines(keepends=True)[:20])

DIMER = """
sets: {molecule: 2, H: 2}
inputs: {oxygen: "position[molecule]", hydrogen: "position[molecule, H]"}
outputs: {energy: "norm(oxygen[0] - oxygen[1])"}
"""
ETHANOL = """
inputs: {oxygen: position, carbon_a: position, carbon_b: position,
         hydroxyl: position, methylene: "position[2]", methyl: "position[3]"}
outputs: {energy: norm(oxygen - carbon_a)}
data:
  elements: {hydroxyl: H, methylene: H, methyl: H}
  attached: {carbon_a: oxygen, carbon_b: carbon_a, hydroxyl: oxygen, methylene: carbon_a, methyl: carbon_b}
"""
CLOUD = """
inputs:
  mol:
    nodes: {element: [H, C, O], r: position}
outputs:
  energy: sum(norm(e.source.r - e.target.r) for e in mol.edges)
"""


def labelled(symbols, positions, **results):
    atoms = Atoms(symbols, positions)
    atoms.calc = SinglePointCalculator(atoms, **results)
    return atoms


def extxyz(frames):
    ase.io.write(text := io.StringIO(), frames, format="extxyz")
    return text.getvalue()


def assert_is_water(dataset, rtol=0):
    for tree, expected in ((dataset.batch, R), (dataset.forces, F)):
        np.testing.assert_allclose(tree["oxygen"], expected[:, 0], rtol=rtol)
        np.testing.assert_allclose(tree["hydrogen"], expected[:, 1:], rtol=rtol)
    np.testing.assert_allclose(dataset.targets["energy"], E, rtol=rtol)
    assert dataset.force_output == "energy"


def reordered(order):
    symbols = np.array(["O", "H", "H"])[order]
    return [labelled(symbols, r[order], energy=e, forces=f[order]) for r, e, f in zip(R, E, F, strict=True)]


SAVED = {
    "as it is": TEXT,
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "blank lines": "\n" + TEXT.replace("\n3\n", "\n\n  \n3\n") + "\n\n",
    "REF keys": TEXT.replace("energy", "REF_energy").replace("forces", "REF_forces"),
    "capitals": TEXT.replace("energy", "Energy").replace("forces", "Force").replace("\nO ", "\no "),
    "numbers": TEXT.replace("species:S", "Z:I").replace("\nO ", "\n8 ").replace("\nH ", "\n1 "),
    "decimal commas": re.sub(r"(?<= )(-?\d+)\.", r"\1,", TEXT),
    "Fortran": re.sub(r"(?<= )(-?\d+\.\d+)", r"\1D0", TEXT),
    "lower-case types": TEXT.replace(":S:", ":s:").replace(":R:", ":r:"),
    "box": TEXT.replace("pbc", 'Lattice="9 0 0 0 9 0 0 0 9" pbc'),
    "mixed orders": extxyz(reordered([1, 0, 2])[:2] + reordered([1, 2, 0])[2:]),
}


@pytest.mark.parametrize("way", SAVED)
def test_extxyz_reads_the_same_however_it_was_saved(water, file, way):
    dataset = load_dataset(water, file("at@1.xyz", SAVED[way]))
    assert_is_water(dataset)
    assert bool(dataset.notes) == (way in ("REF keys", "capitals"))


def test_constraints_do_not_zero_the_forces(water, file, tmp_path):
    frames = reordered([1, 2, 0])
    for atoms in frames:
        atoms.set_constraint(FixAtoms([0]))
    ase.io.write(tmp_path / "a.traj", frames)
    for source in (frames, tmp_path / "a.traj"):
        assert_is_water(load_dataset(water, source))


def test_results_from_before_the_atoms_moved_are_no_labels(water):
    frames = reordered([0, 1, 2])
    for atoms in frames:
        atoms.positions[0] += 0.1
    assert not load_dataset(water, frames).targets


@pytest.mark.parametrize(
    "arrays",
    [
        {"R": R[:, [1, 2, 0]], "Z": np.tile([1, 1, 8], (4, 1)), "E": E, "F": F[:, [1, 2, 0]]},
        {"R": R, "z": [8, 1, 1], "E": E[:, None], "F": F, "name": b"water", "other": np.zeros(7)},
        {"coords": R.reshape(4, 9), "species": ["O", "H", "H"], "energies": E, "gradients": -F},
        {
            "R": np.pad(R, [(0, 0), (0, 1), (0, 0)]),
            "Z": [8, 1, 1, 0],
            "E": E,
            "F": np.pad(F, [(0, 0), (0, 1), (0, 0)]),
        },
    ],
)
def test_npz(water, tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    assert_is_water(load_dataset(water, tmp_path / "a.npz"))


@pytest.mark.parametrize("name", ["", "Positions.npy", "Energy.npy"])
def test_three_npy_files(water, tmp_path, refusal, name):
    for stem, array in {"Positions": R, "Energy": E[:, None], "Forces": F}.items():
        np.save(tmp_path / stem, array)
    dataset = load_dataset(water, tmp_path / name)
    assert_is_water(dataset)
    assert "taken to be O, H, H" in str(dataset.notes[0])
    np.save(tmp_path / "Positions", R[:, ::-1])
    assert "not to be in the spec's order" in refusal(water, tmp_path / name)


def test_faults_in_arrays_are_named(water, tmp_path, file, refusal):
    np.savez(path := tmp_path / "a.npz", R=R, Z=[8, 1, 1], E=E[:3])
    assert "'E' has 3 entries, but there are 4 samples" in refusal(water, path)
    np.savez(path, R=R, Z=[8, 1, 1], E=np.array(list(E), object))
    assert "never unpickles" in refusal(water, path)
    np.savez(path, R=R, Z=[8, 1, 1], E=E, F=F[:, 1:])
    assert "index 0: 'F' has shape (2, 3)" in refusal(water, path)
    assert "damaged" in refusal(water, file("b.npz", path.read_bytes()[:200]))


def test_units_that_the_file_states_are_converted(variant, tmp_path):
    kcal = units.kcal / units.mol
    arrays = {"R": R / units.Bohr, "E": E / kcal, "F": F / kcal * units.Bohr}
    np.savez(tmp_path / "a.npz", z=[8, 1, 1], r_unit="Bohr", e_unit="kcal/mol", **arrays)
    dataset = load_dataset(variant("water", units={"energy": "eV"}), tmp_path / "a.npz")
    assert_is_water(dataset, rtol=1e-12)
    assert (dataset.units["energy"], len(dataset.notes)) == ("eV", 3)


def test_declared_units_stay_but_forces_become_a_gradient_in_them(variant, file, refusal):
    declared = variant("water", units={"energy": "Ha", "length": "angstrom", "forces": "hartree/bohr"})
    dataset = load_dataset(declared, file("a.xyz", TEXT))
    np.testing.assert_array_equal(dataset.targets["energy"], E)
    np.testing.assert_allclose(dataset.forces["oxygen"], F[:, 0] / 0.529177211, rtol=1e-8)
    assert to_ase(declared, "energy") == pytest.approx((27.211386, 1))
    assert "did you mean 'bohr'" in refusal(variant("water", units={"length": "bohrs"}), file("a.xyz", TEXT))


def second_frame(old, new):
    lines = TEXT.splitlines(keepends=True)
    return "".join(lines[:5]) + "".join(lines[5:10]).replace(old, new, 1) + "".join(lines[10:])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("\nO ", "\nS ", "its formula is H2S, but the model is for H2O"),
        ("\nO ", "\nQq ", "'Qq' is not an element"),
        ('pbc="F F F"', 'Lattice="9 0 0 0 9 0 0 0 9"', "periodic cell"),
        ("F F F", "T T F", "periodic cell"),
        ("energy=", "energy=nan old=", "'energy' is nan"),
        ("forces:R:3", "forces:R:999999999", "is not a list of name:type:width"),
        (f"{F[1, 1, 2]:.8f}", "1_0", "which is not a number"),
        (f"{R[1, 0, 0]:.8f}", "nan", "'positions' holds nan"),
        (f"{F[1, 1, 2]:.8f}", "", "atom 2 has 6 entries, but 7 are expected"),
        (f"{F[1, 1, 2]:.8f}", "*****", "'forces' is '*****', which is not a number"),
    ],
)
def test_a_bad_frame_is_named_or_skipped(water, file, refusal, old, new, expected):
    path = file("bad.xyz", second_frame(old, new))
    assert "bad.xyz:6, frame 2: " in (message := refusal(water, path))
    assert expected in message
    kept = load_dataset(water, path, skip_invalid=True)
    np.testing.assert_array_equal(kept.targets["energy"], E[[0, 2, 3]])
    np.testing.assert_array_equal(kept.forces["oxygen"], F[[0, 2, 3], 0])


def test_a_file_that_is_cut_short_or_miscounted(water, file, refusal):
    assert "frame 4: the frame should have 3 atoms" in refusal(
        water, file("a.xyz", TEXT[: TEXT.rindex("H ")])
    )
    assert "a.xyz:5: expected the number of atoms" in refusal(water, file("a.xyz", "2" + TEXT[1:]))


def test_decimal_marks_follow_the_rule_of_tables(water, file, refusal):
    ambiguous = "3\n\nO 0 0 0\nH 1,234 0 0\nH 0 1 0\n"
    assert "does not show whether that mark is decimal" in refusal(water, file("a.xyz", ambiguous))
    settled = load_dataset(water, file("b.xyz", ambiguous + ambiguous.replace("1,234", "0,9")))
    assert settled.batch["hydrogen"][:, 0, 0].tolist() == [1.234, 0.9]


def test_doubtful_keys_are_pointed_out(water, file, refusal):
    both = load_dataset(water, file("a.xyz", TEXT.replace("pbc", "REF_energy=1 pbc")))
    assert "not from 'REF_energy'" in str(both.notes[0])
    foreign = file("b.xyz", TEXT.replace("forces", "MACE_forces"))
    assert 'data.columns.forces="MACE_forces"' in refusal(water, foreign)


def test_a_dipole_and_a_label_for_each_atom(spec, file):
    model = spec(
        "sets: {atom: [C, O, H1, H2]}\ninputs: {r: 'position[atom]'}\n"
        "outputs: {dipole: 'vector = r[O]', 'q[a in atom]': 'norm(r[a])'}"
    )
    atoms = labelled("HOHC", np.arange(12.0).reshape(4, 3), dipole=[1.0, 2.0, 3.0])
    atoms.positions[0, 1] = -5  # The hydrogen that is farther from the oxygen comes second.
    atoms.new_array("q", np.array([0.1, -0.5, 0.2, 0.3]))
    dataset = load_dataset(model, file("a.xyz", extxyz([atoms])))
    assert dataset.batch["r"][0, :, 0].tolist() == [9, 3, 6, 0]
    assert dataset.targets["dipole"].tolist() == [[1, 2, 3]]
    assert dataset.targets["q"].tolist() == [[0.3, -0.5, 0.2, 0.1]]


def test_an_input_named_like_the_array_is_still_matched_by_element(spec):
    model = spec("inputs: {R: 'position[2]'}\noutputs: {y: 'norm(R[0])'}\ndata: {elements: {R: [Li, H]}}")
    assert load_dataset(model, {"R": np.eye(3)[None, :2], "Z": np.array([1, 3])}).batch["R"][0, 0, 1] == 1


def test_unnamed_elements_must_be_declared_if_they_differ(spec, refusal):
    text = "inputs: {p: 'position[3]'}\noutputs: {y: 'norm(p[0])'}\n"
    assert "elements: {p: [O, H, H]}" in refusal(spec(text), FRAMES)
    assert len(load_dataset(spec(text), [Atoms("Ar3", R[0])])) == 1
    as_listed = spec(text + "data: {elements: {p: any}, atom_order: file}")
    assert np.array_equal(load_dataset(as_listed, FRAMES).batch["p"], R)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.permutations(range(6)))
def test_a_dimers_hydrogens_stay_with_their_oxygen(spec, order):
    from ase.data.s22 import create_s22_system

    dimer = create_s22_system("Water_dimer")[list(order)]
    # With forces equal to positions, any mismatch of the two shows.
    frames = [labelled(dimer.symbols, dimer.positions, energy=0.0, forces=dimer.positions)]
    dataset = load_dataset(spec(DIMER), frames)
    bonds = dataset.batch["hydrogen"] - dataset.batch["oxygen"][:, :, None]
    assert np.linalg.norm(bonds, axis=-1).max() < 1.0
    np.testing.assert_array_equal(dataset.forces["hydrogen"], dataset.batch["hydrogen"])
    sites = "sets: {m: 2, site: [H1, O, H2]}\ninputs: {r: 'position[m, site]'}\noutputs: {y: 'norm(r[0, O])'}"
    rows = load_dataset(spec(sites), frames).batch["r"][0]
    assert np.linalg.norm(rows - rows[:, 1:2], axis=-1).max() < 1.0


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.permutations(range(9)))
def test_attached_atoms_are_found_in_any_order(spec, order):
    from ase.build import molecule

    batch = load_dataset(model := spec(ETHANOL), [molecule("CH3CH2OH")[list(order)]]).batch
    for name, anchor in model.data.attached.items():
        lengths = np.linalg.norm(batch[name][0] - batch[anchor][0], axis=-1)
        assert lengths.max() < (1.6 if "carbon" in name else 1.15)


def test_structures_of_any_formula_as_graphs(spec, file, refusal):
    carbonyl = labelled("CO", np.eye(3)[:2], energy=1.0, forces=np.ones((2, 3)))
    path = file("a.xyz", extxyz([FRAMES[0], carbonyl]))
    dataset = load_dataset(spec(CLOUD), path)
    assert dataset.batch["mol"]["nodes"]["element"][0].tolist() == [2, 0, 0]
    assert dataset.batch["mol"]["edges"]["_present"].sum(axis=1).tolist() == [3, 1]
    np.testing.assert_array_equal(dataset.forces["mol"]["nodes"]["r"], [F[0], [[1] * 3, [1] * 3, [0] * 3]])
    near = load_dataset(spec(CLOUD + "data: {cutoff: 1.2}"), path)
    assert near.batch["mol"]["edges"]["_present"].sum(axis=1).tolist() == [2, 0]
    assert "need SMILES or SDF" in refusal(
        spec(CLOUD.replace("r: position", "r: position, hydrogens: 4")), path
    )


def test_the_wrong_kind_of_file_says_what_is_needed(water, qm9, file, refusal):
    assert "give structures as extxyz" in refusal(water, file("a.csv", "smiles,energy\nO,1\n"))
    assert "SMILES" in refusal(qm9, file("a.xyz", TEXT))
