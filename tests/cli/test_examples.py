from pathlib import Path

import pytest
from click.testing import CliRunner

import eqc
from eqc.cli.main import COMMANDS, main
from eqc.frontend.load import examples


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_example_is_listed_with_a_summary():
    listed = dict(line.split(maxsplit=1) for line in run("examples").stdout.splitlines())
    assert listed.keys() == examples().keys()
    assert listed["water"] == "A force field for water"
    assert not any(summary.startswith("eqc") for summary in listed.values())


@pytest.mark.parametrize("name", [*examples(), "water.eqc"])
def test_a_copy_is_the_same_model(name, tmp_path):
    assert run("examples", name, "-o", "mine").exit_code == 0
    (copy,) = (tmp_path / "mine").iterdir()
    assert eqc.load(copy).program == eqc.load(name.removesuffix(".eqc")).program


def test_a_copy_overwrites_nothing(tmp_path):
    (tmp_path / "water.yaml").write_text("mine")
    result = run("examples", "water")
    assert (result.exit_code, (tmp_path / "water.yaml").read_text()) == (2, "mine")
    assert "exists already" in result.stderr


def test_a_misspelt_example_is_suggested():
    result = run("examples", "watr")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "did you mean 'water'?" in result.stderr


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("trian water", "did you mean 'train'?"),
        ("compile water", "qiskit"),
        ("train mine.csv", "--data mine.csv"),
        ("train water --set epochs=5", "did you mean 'train.epochs'?"),
        ("train property --data mine.csv --target smiles", "not that of the molecules"),
        ("predict water mine.csv -o out.csv", "did you mean 'runs/water'?"),
        ("predict runs/water/run.json mine.csv -o out.csv", "did you mean 'runs/water'?"),
        ("evaluate runs/watr mine.csv", "did you mean 'runs/water'?"),
    ],
)
def test_a_usual_mistake_gets_advice(command, advice, monkeypatch):
    # Checking `property` takes seconds.
    monkeypatch.setattr("eqc.train.training.check_spec", lambda *_, **__: eqc.loads("eqc: 1").check())
    Path("mine.csv").write_text("smiles,logS\nCCO,1.1\n")
    Path("runs/water").mkdir(parents=True)
    Path("runs/water/run.json").write_text("{}")
    result = run(*command.split())
    assert (result.exit_code, advice in result.stderr) == (2, True), result.stderr


def test_training_names_the_example_data_of_a_spec_for_any_file():
    # The output is a file, so each stops before it trains.
    Path("out").touch()
    assert "training on the example eqc:qm9_12k.csv" in run("train", "property", "-o", "out").stderr
    assert "example" not in run("train", "property", "-o", "out", "--data", "mine.csv").stderr


def test_an_error_of_the_file_system_is_a_message(tmp_path):
    (tmp_path / "file").touch()
    result = run("examples", "water", "-o", "file/inside")
    assert result.exit_code == 2
    assert result.stderr.startswith("error: file")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert f"{command} [OPTIONS]" in run(command, "--help").stdout


def test_a_run_hides_the_example_of_its_name_and_a_data_folder_does_not(tmp_path):
    (tmp_path / "water").mkdir()
    assert [run(command, "water").exit_code for command in ("check", "draw")] == [0, 0]
    (tmp_path / "water/run.json").write_text("{}")
    result = run("draw", "water")
    assert (result.exit_code, "water is a run" in result.stderr) == (2, True)


@pytest.mark.parametrize("arguments", [("draw", "water", "--set", "depth=1"), ("gates",), ("fmt", "ψ.yaml")])
def test_output_is_utf_8_under_any_code_page(arguments):
    Path("ψ.yaml").write_text("eqc: 1  # ⟨ψ|ψ⟩\n", encoding="utf-8")
    result = CliRunner(charset="cp1252").invoke(main, arguments, catch_exceptions=False)
    assert (result.exit_code, result.stdout_bytes) == (0, run(*arguments).stdout_bytes)
