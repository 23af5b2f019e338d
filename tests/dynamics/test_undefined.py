"""No command or calculator gives NaN: the error names the sample and the expression."""

from pathlib import Path

import pytest
from ase import Atoms
from click.testing import CliRunner

import eqc
from eqc.cli.main import main

# The angle has no derivative where the molecule is straight.
SPEC = """eqc: 1
inputs: {carbon: position, oxygen: "position[2]"}
params: {w: 1}
define:
  a: oxygen[0] - carbon
  b: oxygen[1] - carbon
outputs:
  energy: w * acos(dot(a, b) / (norm(a) * norm(b)))
data:
  units: {energy: eV, length: angstrom}
"""
STRAIGHT = "3\n\nC 0 0 0\nO 0 0 1\nO 0 0 -1.5\n"


@pytest.fixture(scope="module")
def run(untrained, tmp_path_factory):
    bent = [Atoms("CO2", [[0, 0, 0], [0, 0, 1], [0, y, -1]], info={"energy": y}) for y in (0.1, 0.2, 0.3)]
    return untrained(SPEC, bent, tmp_path_factory.mktemp("co2") / "run")


@pytest.mark.parametrize(
    ("command", "sample"),
    [
        ("predict", "finite for two.xyz:6, frame 2"),
        ("md", "from two.xyz"),
        ("md --relax", "this structure"),
    ],
)
def test_a_command_writes_nothing(run, command, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("two.xyz").write_text(STRAIGHT.replace("0 0 1", "0 1 1") + STRAIGHT)
    result = CliRunner().invoke(main, [*command.split(), str(run.path), "two.xyz", "-o", "out.xyz"])
    assert result.exit_code == 2 and sample in result.stderr and "acos(" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["two.xyz"]


def test_python_raises(run):
    with pytest.raises(eqc.EqcError, match=r"(?s)forces are not finite.*acos"):
        run.energy_and_forces({"carbon": [0, 0, 0], "oxygen": [[0, 0, 1], [0, 0, -1.5]]})


def test_the_calculator_gives_no_dipole_that_is_nan(untrained, spring, stretched):
    text = spring.replace("0.4 *", "sqrt(3 - norm(hydrogen - fluorine)) *")
    calculator = untrained(text, stretched).calculator(
        units={"energy": "eV", "length": "Å", "dipole": "debye"}
    )
    with pytest.warns(UserWarning, match="outside"), pytest.raises(eqc.EqcError, match=r"(?s)'dipole'.*sqrt"):
        calculator.get_dipole_moment(Atoms("HF", [[0, 0, 0], [0, 0, 4]]))


def test_a_test_sample_that_the_trained_weights_leave_undefined_costs_no_weights(tmp_path):
    spec = "eqc: 1\ninputs: {x: real}\nparams: {w: 0}\noutputs: {y: sqrt(x - w)}\n"
    spec += "train: {epochs: 0, refine: 30, scaling: none}"
    samples = [{"x": x, "y": (x - 1) ** 0.5, "split": "train"} for x in (2, 3, 5)]
    with pytest.raises(eqc.EqcError, match=r"(?s)sample 3.*sqrt.*are kept"):
        eqc.loads(spec).train([*samples, {"x": 0.5, "y": 0, "split": "test"}], tmp_path, progress=False)
    assert eqc.load_run(tmp_path).params["w"] == pytest.approx(1)
    assert not (tmp_path / "metrics.json").exists()
