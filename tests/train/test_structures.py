"""Training on structures of any formula: what is inferred, reference energies, stress and losses per atom."""

from importlib.resources import files
from itertools import cycle
from pathlib import Path

import ase.io
import jax
import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.singlepoint import SinglePointCalculator
from ase.neighborlist import neighbor_list

import eqc
from eqc.data.audit import audit
from eqc.data.fingerprints import fingerprints
from eqc.data.load import load_dataset
from eqc.diagnostics import EqcError
from eqc.frontend.load import parse_spec
from eqc.samples import ragged, spool
from eqc.train.metrics import part_metrics
from eqc.train.preparation import read_problem

SPEC = Path(__file__).with_name("embedded_atom.yaml")
ALL_TRAINED = {"train.split.validation": 0, "train.split.test": 0}


def labelled(atoms, **labels):
    atoms = atoms.copy()
    atoms.calc = SinglePointCalculator(atoms, **labels)
    return atoms


def problem_of(data, **overrides):
    model = eqc.load(SPEC, **overrides)
    return read_problem(model.spec, model.settings, data, skip_invalid=False)


@pytest.fixture(scope="module")
def alloy():
    return ase.io.read(files("eqc.specs") / "data" / "alloy.extxyz", ":12")


def test_the_elements_and_constants_come_from_the_data(alloy):
    problem = problem_of(alloy, **ALL_TRAINED)
    program, force = problem.spec.program, np.sqrt(np.mean(np.vstack([a.get_forces() for a in alloy]) ** 2))
    assert program.sets["element"].labels == ("Cu", "Ag", "Au")
    arcs = sum(len(neighbor_list("i", atoms, 4)) for atoms in alloy)
    assert program.constants["neighbours"] == pytest.approx(arcs / sum(map(len, alloy)))
    assert problem.scaling["_scale_energy"] == pytest.approx(force)
    assert program.constants["eV"] == pytest.approx(1 / force)
    assert problem_of(alloy, neighbours=7).spec.program.constants["neighbours"] == 7
    kcal = eqc.load(SPEC, **{"data.units.energy": "kcal/mol"})
    constants = read_problem(kcal.spec, kcal.settings, alloy, False).spec.program.constants
    assert constants["eV"] == pytest.approx(units.mol / units.kcal / force, rel=0.2)  # on another split


def test_every_symbol_can_be_an_element():
    samples = [labelled(Atoms([number]), energy=-1.0 * number) for number in range(1, 119)]
    np.testing.assert_allclose(
        problem_of(samples).scaling["_offset_energy.atoms.element"], -np.arange(1, 119)
    )


def test_losses_are_per_atom_in_units_of_the_force(alloy):
    missing = [labelled(alloy[0], energy=1.0), labelled(alloy[1], forces=alloy[1].get_forces()), *alloy[2:]]
    problem = problem_of(missing, **ALL_TRAINED)
    results = problem.evaluate(problem.weights.params(problem.weights.start), "train")
    found, scale = results["predicted"], problem.scaling["_scale_energy"]
    for k, atoms in enumerate(missing):
        count, given, expected = len(atoms), atoms.calc.results, 0.0
        if "energy" in given:
            expected += ((found["energy"][k] - given["energy"]) / count) ** 2
        if "forces" in given:
            expected += np.mean((found["forces"][k] - given["forces"]) ** 2)
        if "stress" in given:
            error = found["stress"][k] - atoms.get_stress(voigt=False)
            expected += np.mean((error * atoms.get_volume() / count) ** 2)
        assert results["losses"][k] == pytest.approx(expected / scale**2)
    metrics = problem.metrics("train", results)
    assert [metrics[name]["labelled"] for name in ("energy", "forces", "stress")] == [11, 11, 10]


def test_forces_are_compiled_for_few_classes_and_a_small_set_is_evaluated_in_one():
    problem, shapes = problem_of(None, **{"train.epochs": 100_000}), set()
    assert len(problem.batch.members) == 4

    def evaluate(params, batch):
        shapes.add(batch["labels"]["forces"].shape)
        return {"losses": batch["rows"], "outputs": {}, "predicted": {}}

    problem._evaluate = evaluate
    for part, rows in problem.rows.items():
        assert problem.evaluate({}, part)["losses"].tolist() == rows.tolist()
    assert len(shapes) == 1


@pytest.mark.parametrize("scaling", ["auto", "standard"])
def test_scaling_and_metrics_are_the_same_in_pieces(alloy, scaling, monkeypatch):
    samples = [*alloy[:4], labelled(alloy[4], energy=1.0), *alloy[5:]]

    def found():
        problem = problem_of(samples, **ALL_TRAINED, **{"train.scaling": scaling})
        predicted = {target.name: target.labels for target in problem.targets}
        predicted["forces"] = ragged.laid_out_like(forces := predicted["forces"], np.sin(forces.values))
        compared = problem.compared("train", {"predicted": predicted})
        return problem.scaling, part_metrics({}, compared), any(each.whole for each in compared)

    *whole, is_cut = found()
    assert not is_cut
    monkeypatch.setattr(ragged, "_ENTRIES_AT_ONCE", 100)
    monkeypatch.setattr(spool, "_MOST_BYTES_IN_MEMORY", 500)
    *in_pieces, is_cut = found()
    assert is_cut
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-14), in_pieces, whole)


def test_lone_atoms_set_their_references_and_leave_the_scale_alone(alloy):
    lone = [labelled(Atoms(z, cell=[30] * 3, pbc=True), energy=e) for z, e in (("Cu", 3.5), ("Au", 3.8))]
    plain, problem = problem_of(alloy, **ALL_TRAINED), problem_of([*alloy, *lone], **ALL_TRAINED)
    assert problem.scaling["_scale_energy"] == plain.scaling["_scale_energy"]
    problem.refit_references(problem.weights.start)
    found = problem.evaluate(problem.weights.params(problem.weights.start), "train")["predicted"]
    np.testing.assert_allclose(found["energy"][-2:], [3.5, 3.8], rtol=1e-12)
    held_out = problem_of([*alloy, *lone], **{"train.split.validation": 0.45, "train.split.test": 0.45})
    assert set(held_out.parts[-2:]) == {"train"}
    for k, atoms in enumerate(grouped := [labelled(atoms, energy=1.0) for atoms in (*alloy[:4], *lone)]):
        atoms.info["kind"] = k % 2
    split = {"train.split": {"group": "kind", "test": 0.5, "validation": 0}, "train.samples": 3}
    assert set(problem_of(grouped, **split).parts[-2:]) == {"train"}


def test_a_run_that_stopped_in_its_first_save_resumes_with_refitted_references(
    alloy, tmp_path, monkeypatch, no_plots
):
    model = eqc.load(SPEC, **ALL_TRAINED, **{"train.epochs": 1})
    whole = model.train(alloy[:3], progress=False)
    with monkeypatch.context() as patch, pytest.raises(AttributeError, match="write_best"):
        patch.delattr("eqc.train.folder.RunFolder.write_best")
        model.train(alloy[:3], tmp_path, progress=False)
    assert model.train(alloy[:3], tmp_path, resume=True, progress=False).history == whole.history


def test_references_are_refitted_on_a_few_structures_of_each_element(alloy, monkeypatch):
    monkeypatch.setattr("eqc.train.scaling.atomic._ENOUGH_TO_REFIT", 3)
    rare = labelled(Atoms("CuH", [(0, 0, 0), (0, 0, 1.5)], cell=[9] * 3, pbc=True), energy=2.0)
    problem = problem_of([*alloy, rare], **ALL_TRAINED)
    atomic, key = problem.atomic, problem.atomic.offset.key
    assert len(alloy) in atomic.refitted_on
    assert len(atomic.refitted_on) < len(alloy)
    shifts = np.where(atomic.counts.any(axis=0), np.linspace(1, 2, atomic.counts.shape[1]), 0)
    too_low = (atomic.energies - atomic.counts @ shifts)[atomic.refitted_on]
    np.testing.assert_allclose(atomic.refitted(problem.scaling, too_low)[key], problem.scaling[key] + shifts)
    problem.refit_references(problem.weights.start)
    found = problem.evaluate(problem.weights.params(problem.weights.start), "train")["predicted"]
    assert found["energy"][-1] == pytest.approx(2.0)  # Nothing else has a say in hydrogen's reference.


@pytest.mark.parametrize(("energies", "places"), [((3.5, 3.5001), []), ((3.5, 3.5, 4.9), ["14"])])
def test_lone_atoms_of_one_element_that_differ_draw_a_warning(alloy, energies, places):
    problem = problem_of([*alloy, *(labelled(Atoms("Cu"), energy=e) for e in energies)])
    titles = [warning.title for warning in problem.warnings() if "no neighbour" in warning.title]
    assert [title.split(":")[0].split()[-1] for title in titles] == places


def test_energies_per_atom_are_refused():
    cells = ase.io.read(files("eqc.specs") / "data" / "alloy.extxyz", ":30")
    totals = [(atoms, atoms.get_potential_energy() - 3.5 * len(atoms)) for atoms in cells]
    assert problem_of([labelled(atoms, energy=total) for atoms, total in totals]).atomic
    per_atom = [labelled(a, energy=total / len(a), forces=a.get_forces()) for a, total in totals]
    with pytest.raises(EqcError, match="as if they were per atom"):
        problem_of(per_atom)
    assert problem_of(per_atom, **{"train.loss_weights.energy": 0}).atomic


def test_energies_per_atom_are_named_as_a_cause_of_contradicting_forces():
    frames = ase.io.read(files("eqc.specs") / "data" / "water.extxyz", ":60")
    samples = [labelled(a, energy=a.get_potential_energy() / 3, forces=a.get_forces()) for a in frames]
    with pytest.raises(EqcError, match="if the energies are per atom"):
        problem_of(samples)


def test_a_label_of_weight_zero_is_missing(alloy, tmp_path):
    frames = [labelled(atoms, **atoms.calc.results) for atoms in alloy[:6]]
    for atoms, part in zip(frames, ("energy_", "forces_", "stress_", ""), strict=False):
        atoms.info[f"config_{part}weight"] = 0.0
    frames[4].info["config_weight"] = 3
    ase.io.write(tmp_path / "a.xyz", frames)
    found = load_dataset(eqc.load(SPEC).spec, tmp_path / "a.xyz", infer=True).has_labels()
    missing = {name: np.flatnonzero(~known).tolist() for name, known in found.items()}
    assert missing == {"energy": [0, 3], "forces": [1, 3], "stress": [2, 3]}
    as_format_1 = eqc.load(SPEC, **{"data.loose_columns": True}).spec
    assert load_dataset(as_format_1, tmp_path / "a.xyz", infer=True).has_labels()["energy"].all()


def test_a_label_under_two_names_in_different_frames_is_refused(alloy, tmp_path):
    frames = [labelled(alloy[0], energy=1.0), alloy[1].copy()]
    frames[1].info["REF_energy"] = 2.0
    ase.io.write(tmp_path / "a.xyz", frames)
    with pytest.raises(EqcError, match="frame 2 has 'REF_energy', but not 'energy'"):
        load_dataset(eqc.load(SPEC).spec, tmp_path / "a.xyz", infer=True)
    chosen = eqc.load(SPEC, **{"data.columns.energy": "REF_energy"}).spec
    np.testing.assert_equal(
        load_dataset(chosen, tmp_path / "a.xyz", infer=True).targets["energy"], [np.nan, 2]
    )


def test_the_stresses_of_single_atoms_are_not_taken_for_the_cells(alloy, tmp_path):
    ase.io.write(tmp_path / "a.xyz", labelled(alloy[0], energy=1.0, stresses=np.ones((len(alloy[0]), 6))))
    assert load_dataset(eqc.load(SPEC).spec, tmp_path / "a.xyz", infer=True).stress is None


def test_one_formula_gives_references_of_the_size_of_its_energy():
    rng = np.random.default_rng(0)
    waters = [labelled(Atoms("OH2", rng.normal(size=(3, 3))), energy=-2079 + k / 99) for k in range(6)]
    references = problem_of(waters, **ALL_TRAINED).scaling["_offset_energy.atoms.element"]
    assert references @ [2, 1] == pytest.approx(-2079 + 2.5 / 99)
    assert np.abs(references).max() < 2079


@pytest.mark.parametrize("spelling", ["voigt", "matrix", "plural", "virial", "GPa", "VASP"])
def test_each_spelling_of_a_stress_gives_the_same_labels(alloy, spelling, tmp_path):
    stress, atoms = alloy[0].get_stress(voigt=False), labelled(alloy[0], energy=1.0)
    atoms.info |= {
        "voigt": {"REF_stress": alloy[0].get_stress()},
        "matrix": {"stress": stress},
        "plural": {"stresses": stress},
        "virial": {"virial": -stress * atoms.get_volume()},
        "GPa": {"stress": stress / units.GPa, "stress_unit": "GPa"},
        "VASP": {"stress": -10 * stress / units.GPa},
    }[spelling]
    ase.io.write(tmp_path / "a.xyz", [atoms, labelled(Atoms("Cu"), energy=3.0)])
    settings = {"data.stress_scale": -units.GPa / 10} if spelling == "VASP" else {}
    if settings:
        with pytest.raises(EqcError, match=r"-0\.0006241509 as kbar"):
            load_dataset(eqc.load(SPEC).spec, tmp_path / "a.xyz", infer=True)
    found = load_dataset(eqc.load(SPEC, **settings).spec, tmp_path / "a.xyz", infer=True).stress
    np.testing.assert_allclose(found, [stress, np.full((3, 3), np.nan)], atol=1e-12)


def test_a_structure_is_known_again_however_it_is_placed_and_saved(alloy, tmp_path):
    copy, nudged = alloy[3].copy()[::-1], alloy[3].copy()
    copy.rotate(40, (1, 2, 3), rotate_cell=True)
    copy.translate((1, 2, 3))
    copy.wrap()
    nudged.positions[0, 0] += 0.01
    ase.io.write(tmp_path / "copies.xyz", [copy, nudged])
    spec = parse_spec(SPEC.read_text() + "symmetry: {move: T(3), turn: O(3), relabel: S(atoms.nodes)}")
    data = load_dataset(spec, [*alloy, *ase.io.read(tmp_path / "copies.xyz", ":")], infer=True)
    *prints, again, other = fingerprints(data.spec.program, data)
    assert again == prints[3]
    assert len({*prints, other}) == len(alloy) + 1


@pytest.mark.parametrize(
    ("factors", "fault"), [([1], ""), ([-1], "opposite sign"), ([1, 1, 0], "exactly zero in 10 samples")]
)
def test_stresses_of_the_other_sign_or_that_stand_for_none_draw_a_warning(factors, fault):
    cells = ase.io.read(files("eqc.specs") / "data" / "alloy.extxyz", ":30")
    samples = [labelled(a, stress=k * a.get_stress()) for a, k in zip(cells, cycle(factors))]
    data = load_dataset(eqc.load(SPEC).spec, samples, infer=True)
    assert [fault in warning.title for warning in audit(data.spec, data)] == [True] * bool(fault)


def test_stress_alone_is_refused_where_the_loss_names_the_energy(alloy):
    samples = [labelled(atoms, stress=atoms.get_stress()) for atoms in alloy]
    with pytest.raises(EqcError, match="has stress labels, but the model also needs energies or forces"):
        problem_of(samples, **{"train.loss_weights.energy": 2})


def test_only_a_declared_name_can_be_inferred():
    with pytest.raises(EqcError, match="there is no constant 'element'"):
        eqc.load(SPEC, **{"data.infer.element": "neighbours"})
