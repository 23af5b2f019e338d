import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.constraints import FixAtoms
from click.testing import CliRunner

from eqc.api.dynamics import simulate
from eqc.cli.main import main
from eqc.dynamics.integration import starting_structure


def md(*arguments):
    return CliRunner().invoke(main, ["md", *map(str, arguments), "-q"])


def test_energy_is_kept_to_second_order_in_the_step(water):
    calculator = water.calculator()
    start = starting_structure(calculator)
    coarse, fine = (simulate(calculator, start, time=0.1, timestep=step, relaxed=True) for step in (0.4, 0.1))
    assert np.ptp(fine.potential) > 0.01
    assert coarse.total.std() / fine.total.std() == pytest.approx(16, rel=0.1)
    assert abs(fine.drift) < 1e-3
    assert fine.kinetic[0] == pytest.approx(3 * units.kB * 300 / 2)
    assert np.abs([fine.atoms.get_momenta().sum(axis=0), fine.atoms.get_angular_momentum()]).max() < 1e-10
    assert not fine.outside.any()


def test_a_step_that_is_too_long_draws_a_warning(water, capsys):
    calculator = water.calculator()
    for step in (0.5, 10):
        simulate(calculator, starting_structure(calculator), time=0.1, timestep=step)
        assert ("not conserved" in capsys.readouterr().err) == (step == 10)


def test_a_spring_follows_its_cosine(atomic_spring):
    atoms = Atoms("HF", [[0, 0, 0], [0, 0, 1.9 * units.Bohr]])
    found = simulate(atomic_spring.calculator(), atoms, time=0.01, timestep=0.02, temperature=0)
    stiffness = 0.5 * units.Hartree / units.Bohr**2
    rate = np.sqrt(stiffness * (1 / atoms.get_masses()).sum()) * 1000 * units.fs
    expected = 0.0025 * units.Hartree * np.cos(rate * found.time) ** 2
    np.testing.assert_allclose(found.potential, expected, rtol=0, atol=2e-5)
    assert found.degrees_of_freedom == 1


def test_a_bath_brings_the_atoms_to_its_temperature(atomic_spring):
    calculator = atomic_spring.calculator()
    start = starting_structure(calculator)
    found = simulate(calculator, start, time=1, timestep=0.5, temperature=200, friction=200)
    assert found.temperature == pytest.approx(200, rel=0.15)


@pytest.mark.parametrize("suffix", ["extxyz", "traj"])
def test_a_trajectory_goes_on_from_its_last_frame(atomic_spring, tmp_path, suffix):
    whole, first, second = (tmp_path / f"{name}.{suffix}" for name in ("whole", "first", "second"))
    assert md(atomic_spring.path, "--time", 0.02, "-o", whole).exit_code == 0
    assert md(atomic_spring.path, "--time", 0.01, "-o", first).exit_code == 0
    result = md(atomic_spring.path, first, "--time", 0.01, "-o", second)
    assert "0.01 ps in 40 steps" in result.stdout and "warning" not in result.stderr
    written = ase.io.read(whole, ":")
    assert [frame.info["time"] for frame in written] == [0, 0.005, 0.01, 0.015, 0.02]
    np.testing.assert_allclose(ase.io.read(second).positions, written[-1].positions, rtol=0, atol=1e-6)
    stretch = written[-1].get_distance(0, 1) / units.Bohr - 1.8
    assert written[-1].get_potential_energy() == pytest.approx(stretch**2 / 4 * units.Hartree, abs=1e-6)


@pytest.mark.parametrize("name", ["start.xyz", "start.traj"])
def test_isotopes_and_fixed_atoms_are_kept(water, frames, tmp_path, name):
    start = frames[0].copy()
    start.set_masses([16, 2, 2])
    start.set_constraint(FixAtoms([0]))
    ase.io.write(tmp_path / name, start)
    result = md(water.path, tmp_path / name, "--time", 0.005, "-o", tmp_path / "out.xyz")
    assert result.exit_code == 0, result.output
    end = ase.io.read(tmp_path / "out.xyz")
    assert end.get_masses().tolist() == [16, 2, 2]
    assert (np.linalg.norm(end.positions - start.positions, axis=1) > 1e-6).tolist() == [False, True, True]


def test_leaving_the_trained_range_is_reported_once_with_its_time(atomic_spring, tmp_path):
    result = md(
        atomic_spring.path, "--temperature", 9000, "--time", 0.02, "--every", 1, "-o", tmp_path / "a.xyz"
    )
    outside = [
        frame.info["time"] for frame in ase.io.read(tmp_path / "a.xyz", ":") if frame.info["outside_range"]
    ]
    assert result.exit_code == 0 and result.stderr.count("warning") == 1
    assert outside[0] > 0 and f"at {outside[0]:g} ps the structure is outside" in result.stderr
    assert f"outside the trained range  {len(outside)}\n" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--time 0", "time must be"),
        ("--timestep nan", "timestep must be"),
        ("--temperature -1", "temperature must be"),
        ("--every 0", "every must be"),
        ("--time 1e9", "4e+12 steps"),
        ("--timestep 1e6", "0.001 steps"),
        ("--unit energy=kcal/mol", "has 'energy' in hartree, not kcal/mol"),
        ("-o out.csv", "end the name in"),
        ("missing.xyz", "missing.xyz"),
        ("eqc:water.extxyz", "the model is for"),
    ],
)
def test_bad_requests_are_refused(atomic_spring, options, message):
    result = md(atomic_spring.path, *options.split())
    assert result.exit_code == 2 and message in result.stderr


def test_nothing_is_overwritten_unasked(atomic_spring, tmp_path):
    path, short = tmp_path / "out.xyz", ["--time", 0.001]
    path.write_text("precious")
    assert md(atomic_spring.path, *short, "-o", path).exit_code == 2 and path.read_text() == "precious"
    assert md(atomic_spring.path, *short, "-o", path, "--force").exit_code == 0
    assert "is the input" in md(atomic_spring.path, path, *short, "-o", path, "--force").stderr
    assert "frames are 0 to 1" in md(atomic_spring.path, path, "--frame", 2).stderr


def test_an_xyz_file_is_in_angstroms_unless_the_training_file_was_declared_otherwise(
    atomic_spring, untrained, spring, tmp_path
):
    path = tmp_path / "hf.xyz"
    path.write_text("".join(f"2\nenergy={r}\nF 0 0 0\nH 0 0 {r}\n" for r in (0.9, 0.95, 1)))
    assert atomic_spring.predict(path)["energy"][-1] == pytest.approx((1 / units.Bohr - 1.8) ** 2 / 4)
    assert starting_structure(atomic_spring.calculator(), path).get_distance(0, 1) == pytest.approx(1)
    declared = untrained(spring + "data: {units: {length: bohr}}", path)
    assert declared.predict(path)["energy"][-1] == pytest.approx((1 - 1.8) ** 2 / 4)
