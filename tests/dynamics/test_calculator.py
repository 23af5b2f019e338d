import warnings

import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.calculator import PropertyNotImplementedError
from ase.calculators.fd import calculate_numerical_forces
from ase.vibrations import Vibrations
from scipy.spatial.transform import Rotation

import eqc
from eqc.api.calculator import Calculator, OutOfRangeWarning
from eqc.dynamics.integration import relax

pytestmark = pytest.mark.filterwarnings("error::eqc.api.calculator.OutOfRangeWarning")

PAIRS = """
eqc: 1
inputs:
  pressure: real
  mol:
    nodes: {position: position, atomic_number: real}
params: {k: 2}
outputs:
  energy: >-
    k * pressure * sum(e.source.atomic_number * e.target.atomic_number
    / norm(e.source.position - e.target.position) for e in mol.edges)
data:
  units: {energy: kcal/mol, length: nm}
"""


def water_at(first, second, angle):
    rotated = [np.cos(np.radians(angle)), np.sin(np.radians(angle)), 0]
    return Atoms("OH2", [[0, 0, 0], [first, 0, 0], np.multiply(second, rotated)])


def test_it_agrees_with_predict_and_with_the_labels(water, frames):
    calculator, predicted = Calculator(water.path), water.predict(frames[:5])["energy"]
    for frame, energy in zip(frames, predicted, strict=False):
        assert calculator.get_potential_energy(frame) == pytest.approx(energy, abs=1e-10)
        assert energy == pytest.approx(frame.get_potential_energy(), abs=0.03)
        assert np.abs(calculator.get_forces(frame) - frame.get_forces()).max() < 0.5


def test_forces_are_the_gradient_and_neither_push_nor_rotate_the_molecule(water, frames):
    atoms = frames[0].copy()
    atoms.calc = water.calculator()
    forces = atoms.get_forces()
    np.testing.assert_allclose(forces, calculate_numerical_forces(atoms, 1e-4), rtol=0, atol=1e-5)
    assert np.abs(forces).min() > 0.1
    assert np.abs(forces.sum(axis=0)).max() < 1e-12
    assert np.abs(np.cross(atoms.positions, forces).sum(axis=0)).max() < 1e-11


@pytest.mark.parametrize("seed", range(5))
def test_forces_follow_the_atoms_however_they_are_placed_and_listed(water, frames, seed):
    rng, calculator = np.random.default_rng(seed), water.calculator()
    order, rotation = rng.permutation(3), Rotation.random(rng=rng)
    moved = frames[seed][order]
    moved.positions = rotation.apply(moved.positions) + rng.normal(size=3)
    expected = rotation.apply(calculator.get_forces(frames[seed]))[order]
    np.testing.assert_allclose(calculator.get_forces(moved), expected, rtol=0, atol=1e-10)


def test_atomic_units_come_out_as_those_of_ase(atomic_spring):
    atoms = Atoms("HF", [[1.9 * units.Bohr, 0, 0], [0, 0, 0]], calculator=atomic_spring.calculator())
    assert atoms.get_potential_energy() == pytest.approx(0.0025 * units.Hartree)
    assert atoms.get_forces()[:, 0] == pytest.approx(np.array([-0.05, 0.05]) * units.Hartree / units.Bohr)
    assert atoms.get_dipole_moment() == pytest.approx([0.4 * 1.9 * units.Bohr, 0, 0])


def test_a_spring_has_its_length_and_frequency(atomic_spring, tmp_path):
    atoms = Atoms("HF", [[0, 0, 0], [0.5, 0.5, 0.7]], calculator=atomic_spring.calculator())
    relax(atoms)
    assert atoms.get_distance(0, 1) == pytest.approx(1.8 * units.Bohr, abs=1e-5)
    vibrations = Vibrations(atoms, name=tmp_path / "cache", delta=1e-3)
    vibrations.run()
    reduced = 1 / (1 / atoms.get_masses()).sum() * units._amu / units._me
    assert vibrations.get_energies()[-1].real == pytest.approx(np.sqrt(0.5 / reduced) * units.Hartree, 1e-5)


def test_a_missing_unit_is_asked_for(untrained, spring, stretched):
    run, atoms = untrained(spring, stretched), Atoms("HF", [[0, 0, 0], [0, 0, 1.9]])
    for stated, missing in [({}, "'energy' or 'length'"), ({"energy": "eV"}, "'length'")]:
        with pytest.raises(eqc.EqcError, match=f"no unit for {missing}"):
            run.calculator(units=stated)
    given = run.calculator(units={"energy": "kJ/mol", "length": "Å"})
    with pytest.raises(eqc.EqcError, match="no unit for 'dipole'"):
        given.get_dipole_moment(atoms)
    assert given.get_potential_energy(atoms) == pytest.approx(0.0025 * units.kJ / units.mol)
    with pytest.raises(eqc.EqcError, match="not a unit of energy"):
        run.calculator(units={"energy": "bohr", "length": "bohr"})
    with pytest.raises(eqc.EqcError, match="did you mean 'length'"):
        run.calculator(units={"lenght": "bohr"})


def test_a_graph_model_with_another_input(untrained):
    data = [Atoms("LiH", [[0, 0, 0], [0, 0, r]], info={"pressure": 1, "energy": r}) for r in (0.1, 0.2, 0.3)]
    calculator, kcal = untrained(PAIRS, data).calculator(), units.kcal / units.mol
    atoms = Atoms("HLi", [[0, 0, 0], [0, 0, 2]], info={"pressure": 1}, calculator=calculator)
    assert atoms.get_potential_energy() == pytest.approx(2 * 3 / 0.2 * kcal)
    atoms.info["pressure"] = 5
    assert atoms.get_forces()[:, 2] == pytest.approx(np.array([-1, 1]) * 5 * 2 * 3 / 0.2**2 * kcal / 10)
    with pytest.warns(
        OutOfRangeWarning, match="no training structure had a distance from H to its nearest H"
    ):
        calculator.get_forces(Atoms("H2Li", 2 * np.eye(3), info={"pressure": 1}))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((0.96, 1.2, 104), r"distance from . to its .*nearest . is 1.200 Å, but training covered 0.90"),
        ((0.8, 0.96, 104), "is 0.800 Å"),
        ((0.96, 0.96, 130), "angle at"),
    ],
)
def test_leaving_the_trained_range_warns_once(water, shape, message):
    calculator = water.calculator()
    with pytest.warns(OutOfRangeWarning, match=message):
        calculator.get_forces(water_at(*shape))
    calculator.get_forces(water_at(0.96, 0.96, 104))
    assert calculator.excursion is None
    calculator.get_forces(water_at(*shape))
    assert calculator.excursion is not None


def test_predict_names_the_first_structure_outside_the_range(water, capsys):
    inside, outside = water_at(0.96, 0.96, 104), water_at(1.8, 1.8, 104)[[1, 0, 2]]
    water.predict([inside, inside])
    assert "outside" not in capsys.readouterr().err
    water.predict([inside, outside, inside, outside])
    printed = capsys.readouterr().err
    assert "2 of 4 structures" in printed and "sample 1" in printed and "is 1.800 Å" in printed


def test_the_range_is_in_angstrom_whatever_the_data_were_in(atomic_spring):
    with pytest.warns(OutOfRangeWarning, match="is 1.800 Å, but training covered 0.847 Å to 1.059 Å"):
        atomic_spring.calculator().get_forces(Atoms("HF", [[0, 0, 0], [0, 0, 1.8]]))


def test_structures_like_the_training_ones_raise_no_warning(water, frames):
    calculator = water.calculator()
    with warnings.catch_warnings(record=True) as raised:
        for frame in frames:
            calculator.get_forces(frame)
    assert not raised


@pytest.mark.parametrize(
    ("atoms", "message"),
    [
        (Atoms("SH2", np.eye(3)), "the model is for H2O"),
        (Atoms("OH2", np.eye(3), cell=[9, 9, 9], pbc=True), "periodic"),
        (Atoms("OH2", np.full((3, 3), np.nan)), "not all finite"),
    ],
)
def test_what_the_model_cannot_describe_is_refused_each_time(water, frames, atoms, message):
    calculator = water.calculator()
    calculator.get_forces(frames[0])
    for _ in range(2):
        with pytest.raises(eqc.EqcError, match=message):
            calculator.get_forces(atoms)


def test_only_what_the_model_has_is_offered(water, frames, untrained):
    with pytest.raises(PropertyNotImplementedError):
        water.calculator().get_dipole_moment(frames[0])
    line = "eqc: 1\ninputs: {x: real}\nparams: {w: 1}\noutputs: {energy: w * x}"
    with pytest.raises(eqc.EqcError, match="not a force field"):
        untrained(line, [{"x": k, "energy": k} for k in range(5)]).calculator()
