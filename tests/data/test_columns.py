"""No column is taken on a guess, no label is dropped, and no unit is inherited."""

import ase.io
import numpy as np
import pytest
from ase import units

from eqc.data.load import load_dataset
from eqc.data.sources import find_data
from eqc.frontend.load import examples, load_spec, parse_spec

TEXT = "".join(find_data("eqc:water.extxyz").read_text().splitlines(keepends=True)[:20])
FRAMES = ase.io.read(find_data("eqc:water.extxyz"), ":4")
ENERGY = "inputs: {x: real}\noutputs: {energy: x}\n"
BY_DISTANCE = """
inputs:
  g: {nodes: {element: [H, O]}, edges: {distance: positive real}}
outputs:
  energy: sum(e.distance for e in g.edges)
"""


@pytest.mark.parametrize(
    "heading",
    [
        *("homo_energy", "LUMO energy", "kinetic_energy", "rdkit_energy", "-energy", "|energy|"),
        *("energy (HOMO)", "energy [predicted]", "energy (eV/atom)", "energy (S1)", "energy (HF)"),
    ],
)
def test_another_quantity_is_not_taken(spec, heading):
    dataset = load_dataset(spec(ENERGY), {"x": [1.0], heading: [2.0]})
    assert not dataset.targets
    assert f'data.columns.energy="{heading}"' in str(dataset.unlabelled("energy"))


@pytest.mark.parametrize(
    ("heading", "named"),
    [
        *((heading, False) for heading in ("ENERGY", "Energy (kJ mol-1)", "energy_eV", "energy [µJ/cm^2]")),
        *(
            (heading, True)
            for heading in ("REF_energy", "Total Energy (eV)", "potential_energy", "target", "y")
        ),
    ],
)
def test_an_inexact_match_is_named(spec, file, heading, named):
    dataset = load_dataset(spec(ENERGY), file("a.csv", f"id,x,{heading}\n7,1.5,2\n"))
    assert dataset.targets["energy"].tolist() == [2]
    assert [note.title.endswith(f"is read from '{heading}'") for note in dataset.notes] == [True] * named


@pytest.mark.parametrize("pair", [("total_energy", "kinetic_energy"), ("dft_energy", "ccsd_energy")])
def test_one_of_several_versions_is_not_chosen(spec, refusal, pair):
    message = refusal(spec(ENERGY), {"x": [1.0], pair[0]: [2.0], pair[1]: [3.0]})
    assert all(word in message for word in (*pair, "data.columns.energy="))


@pytest.mark.parametrize(
    "others",
    [{"label": [1, 2, 3], "U0": [0.1, 0.2, 0.3]}, {"y": [1, 2, 3], "z": [0, 0, 1]}, {"class": [1, 2, 3]}],
)
def test_a_general_name_that_may_mean_something_else_is_not_taken(spec, others):
    assert not load_dataset(spec(ENERGY), {"x": [1, 2, 3], **others}).targets


@pytest.mark.parametrize("heading", ["scf_energy", "TotalEnergy", "Etot", "U0"])
def test_an_output_is_not_left_to_chance_beside_its_likely_labels(water, variant, file, refusal, heading):
    path = file("a.xyz", TEXT.replace("energy", heading))
    assert f'data.columns.energy="{heading}"' in refusal(water, path)
    assert load_dataset(variant("water", columns={"energy": False}), path).forces


def test_forces_are_trained_on_or_ignored_on_purpose(spec, refusal):
    other_name = "inputs: {oxygen: position, hydrogen: 'position[2]'}\noutputs: {u: norm(oxygen)}\n"
    renamed = [{"Z": a.numbers, "R": a.positions, "u": 1.0, "forces": a.get_forces()} for a in FRAMES]
    for text, data in ((BY_DISTANCE, FRAMES), (other_name, renamed)):
        assert "data.columns.forces=false" in refusal(spec(text), data)
        assert "cannot be trained on" in refusal(spec(text + "data: {columns: {forces: forces}}"), data)
        assert load_dataset(spec(text + "data: {columns: {forces: false}}"), data).targets
    assert load_dataset(spec(other_name + "data: {forces: u}"), renamed).forces
    # These belong to the file's energy, which this model does not predict.
    assert load_dataset(spec(other_name), [record | {"energy": 0.0} for record in renamed]).targets


def test_a_name_that_is_run_into_another_is_not_overlooked(spec, refusal):
    model, table = spec("inputs: {x: real}\noutputs: {homo: x, lumo: x}"), {"x": [1], "homo": [0.5]}
    assert 'data.columns.lumo="eLUMO"' in refusal(model, table | {"eLUMO": [0.7]})
    assert list(load_dataset(model, table | {"haslumo": ["no"]}).targets) == ["homo"]


def test_forces_under_another_name_are_noticed_though_the_first_frame_has_none(water, file, refusal):
    path = file("a.xyz", "1\nenergy=-13.6\nH 0 0 0\n" + TEXT.replace("forces", "ccsd_forces"))
    assert "'ccsd_forces' may hold forces" in refusal(water, path, skip_invalid=True)


@pytest.mark.parametrize("unit", ["kJ mol⁻¹", "kJ·mol−1", "KJ/MOL"])
def test_a_unit_is_converted_however_it_is_typeset(spec, unit):
    dataset = load_dataset(spec(ENERGY + "data: {units: {energy: eV}}"), {"x": [1], f"energy ({unit})": [2]})
    assert dataset.targets["energy"] == pytest.approx([2 / 96.4853])


@pytest.mark.parametrize("unit", ["MeV", "keV", "J", "K"])
def test_labels_in_a_unit_that_cannot_be_converted_are_refused(spec, refusal, unit):
    table = {"x": [1], f"energy ({unit})": [2]}
    assert f'data.units.energy="{unit}"' in refusal(spec(ENERGY + "data: {units: {energy: meV}}"), table)
    kept = load_dataset(spec(ENERGY + f"data: {{units: {{energy: {unit}}}}}"), table)
    assert (kept.targets["energy"].tolist(), kept.notes) == ([2], ())


def test_the_headings_of_entries_and_positions_may_have_units(spec, refusal):
    text = "inputs: {r: position}\noutputs: {dipole: 'vector = r'}\ndata: {units: {dipole: e*angstrom}%s}"
    table = {
        f"{name}_{axis} ({unit})": [2.0] for name, unit in (("r", "pm"), ("dipole", "D")) for axis in "xyz"
    }
    dataset = load_dataset(spec(text % ""), table)
    np.testing.assert_allclose(dataset.batch["r"], [[0.02] * 3])
    np.testing.assert_allclose(dataset.targets["dipole"], [[2 * units.Debye] * 3])
    assert dataset.units["length"] == "Å"
    as_in_format_1 = load_dataset(spec(text % ", loose_columns: true"), {"r (pm)": [[2, 2, 2]]}, labels=False)
    assert as_in_format_1.batch["r"].tolist() == [[2, 2, 2]]
    assert load_dataset(spec(text % ""), {"r (m)": [[2, 2, 2]]}).batch["r"].tolist() == [[2, 2, 2]]
    table["r_z (nm)"] = table.pop("r_z (pm)")
    assert "'r' mixes nm and pm" in refusal(spec(text % ""), table)


def test_a_number_about_forces_is_no_label(water):
    frames = [{"Z": a.numbers, "R": a.positions, "energy": 1.0, "max_force": 0.1} for a in FRAMES]
    assert not load_dataset(water, frames).forces


def test_a_named_column_is_used_or_refused(variant, refusal):
    table = {"smiles": ["C"], "gap": [1.0], "h": [[4]]}
    assert "'h' would not be used" in refusal(variant("qm9_edu", columns={"hydrogens": "h"}), table)
    renamed = variant("qm9_edu", columns={"mol": "product"})
    assert "no column for 'product'" in refusal(renamed, table)
    assert "is read from 'smiles'" in load_dataset(renamed, table, labels=False).notes[0].title


def test_an_examples_units_describe_only_its_own_file(file):
    mine = file("mine.xyz", TEXT)
    extending = file("child.yaml", "eqc: 1\nextends: water_deep\ndata: {file: mine.xyz}")
    copy = file("copy.yaml", examples()["water"].read_text())
    for model, source in [
        (load_spec("water"), mine),
        (load_spec(copy), mine),
        (load_spec(extending), None),
        (load_spec("water", {"data.file": str(mine)}), None),
        (parse_spec(load_spec(extending).to_yaml()), mine),
    ]:
        dataset = load_dataset(model, source)
        assert dataset.units == {"length": "Å"}
        assert not parse_spec(dataset.spec.to_yaml()).data.units
    assert load_dataset(load_spec(extending), "eqc:water.extxyz").units["energy"] == "eV"
    assert load_dataset(load_spec("water", {"data.units.energy": "eV"}), mine).units["energy"] == "eV"
    edited = file("edited.yaml", copy.read_text().replace("energy: eV", "energy: kcal/mol"))
    assert load_dataset(load_spec(edited), mine).units["energy"] == "kcal/mol"


@pytest.mark.parametrize("name", ["water", "lih", "h2co", "water_dimer", "water_untied", "qm9_edu"])
def test_every_unit_of_an_example_is_recognised_as_its_own(name):
    model = load_spec(name)
    assert model.for_other_data().example_units == model.data.units != {}


def test_only_ase_lays_down_a_unit_of_energy(water, variant, tmp_path):
    ase.io.write(tmp_path / "a.traj", FRAMES)
    for source in (FRAMES, iter(FRAMES), tmp_path / "a.traj"):
        assert load_dataset(load_spec("water"), source).units["energy"] == "eV"
    kept = load_dataset(variant("water", units={"energy": "kcal/mol"}), FRAMES)
    assert (kept.units["energy"], kept.targets["energy"][0]) == ("kcal/mol", FRAMES[0].get_potential_energy())
    np.savez(tmp_path / "a.npz", Z=[8, 1, 1], R=[FRAMES[0].positions], E=[1.0])
    assert not load_dataset(load_spec("water"), tmp_path / "a.npz").units


def test_a_stated_unit_is_understood_or_refused(refusal):
    water, frame = load_spec("water"), {"Z": [8, 1, 1], "R": FRAMES[0].positions, "E": 1.0}
    atomic = load_dataset(water, [frame | {"r_unit": "a.u.", "e_unit": "a.u."}])
    assert atomic.units["energy"] == "hartree"
    np.testing.assert_allclose(atomic.batch["oxygen"][0], FRAMES[0].positions[0] * units.Bohr)
    assert "data.units.length" in refusal(water, [frame | {"r_unit": "lattice"}])
    forces = {"F": np.ones((3, 3)), "f_unit": "kcal/mol/angstrom"}
    assert "data.units.energy=kcal/mol" in refusal(water, [frame | forces])


def test_a_formats_length_is_converted_to_a_trained_models(variant):
    in_bohr = variant("water", units={"length": "bohr"})
    batch = load_dataset(in_bohr, FRAMES, labels=False, format_length=True).batch
    np.testing.assert_allclose(batch["oxygen"][0], FRAMES[0].positions[0] / units.Bohr)


@pytest.mark.parametrize("heading", ["homo_x", "x (scaled)", "-x", "measured_x"])
def test_loose_columns_are_matched_and_named(spec, heading):
    table = {heading: [3.0], "x_error": [0.1]}
    dataset = load_dataset(spec(ENERGY + "data: {loose_columns: true}"), table, labels=False)
    assert dataset.batch["x"].tolist() == [3]
    assert f"is read from '{heading}'" in dataset.notes[0].title


def test_an_output_of_forces_takes_gradients_with_their_sign_changed(spec):
    model = spec("inputs: {r: 'position[H]'}\nsets: {H: 2}\noutputs: {'forces[h in H]': 'vector = r[h]'}")
    frame = {"Z": [1, 1], "R": np.eye(3)[:2], "gradient": np.ones((2, 3))}
    np.testing.assert_array_equal(load_dataset(model, [frame]).targets["forces"], -np.ones((1, 2, 3)))
