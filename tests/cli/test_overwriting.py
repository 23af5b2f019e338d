"""One rule for every command that writes."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import eqc
from eqc.cli.main import main
from eqc.files import Destination, atomic_path

SPEC = """eqc: 1
inputs: {fluorine: position, hydrogen: position}
qubits: q[1]
params: {k: 0.5}
circuit:
  - ry(k * norm(hydrogen - fluorine)) q[0]
outputs:
  energy: expval(Z(q[0]))
data: {file: data.xyz, units: {energy: eV, length: angstrom}}
train: {epochs: 0, refine: 0}
"""
FRAMES = "".join(f"2\nenergy={k / 10}\nF 0 0 0\nH 0 0 1.{k}\n" for k in range(4))


def cli(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    (folder / "spec.yaml").write_text(SPEC)
    (folder / "data.xyz").write_text(FRAMES)
    eqc.load(folder / "spec.yaml").train(output=folder / "run", progress=False)
    return folder


@pytest.fixture(autouse=True)
def here(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "here"))
    Path("new.xyz").write_text(FRAMES)
    Path("out").mkdir()


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("predict run new.xyz -o out/a.csv", "a.csv"),
        ("md run --time 0.001 -q -o out/a.xyz", "a.xyz"),
        ("draw spec.yaml -o out/a.txt", "a.txt"),
        ("fmt spec.yaml -o out/a.eqc", "a.eqc"),
        ("examples water -o out", "water.yaml"),
        ("check spec.yaml --junit out/a.xml", "a.xml"),
        ("compile spec.yaml --backend jax -o out", "check.txt"),
        ("compile run --backend jax -o out", "params.npz"),
        ("sweep spec.yaml -q -o out", "summary.csv"),
    ],
)
def test_a_file_of_the_users_is_replaced_only_by_force(command, file):
    shutil.copytree("run", "out/spec,seed=0")  # leaves the sweep nothing to train
    Path("out", file).write_text("mine")
    before, refused = everything(), cli(command)
    assert (refused.exit_code, refused.stdout, everything()) == (2, "", before)
    assert file in refused.stderr and "--force" in refused.stderr
    assert cli(f"{command} --force").exit_code == 0
    assert Path("out", file).read_bytes() != b"mine"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict run new.xyz -o new.xyz", "the input"),
        ("predict run new.xyz -o link.xyz", "the input"),
        ("predict run new.xyz -o {original}/data.xyz", "the training data"),
        ("predict run new.xyz -o run/history.csv", "part of a run"),
        ("md run new.xyz -o new.xyz", "the input"),
        ("md run -o {original}/data.xyz", "the training data"),
        ("draw spec.yaml -o run/loss.png", "part of a run"),
        ("fmt spec.yaml -o run/spec.yaml", "part of a run"),
        ("fmt spec.yaml -o spec.yaml", "the spec"),
        ("examples water -o run/spec.yaml", "part of a run"),
        ("compile spec.yaml --backend jax -o run", "holds a training run"),
        ("compile child.yaml --backend jax -o .", "a base"),
        ("compile child.yaml --backend qasm3 --sample out/check.json -o out", "the input"),
        ("sweep spec.yaml --data out/runs.csv -o out", "the input"),
        ("train spec.yaml --data run/history.csv -o run", "the input"),
        ("train run/spec.yaml --seed 1 -o run", "the spec"),
    ],
)
def test_inputs_and_runs_are_never_replaced(original, command, cause):
    Path("link.xyz").symlink_to("new.xyz")
    Path("child.yaml").write_text("eqc: 1\nextends: spec.yaml\n")
    Path("out/check.json").write_text('{"fluorine": [0, 0, 0], "hydrogen": [0, 0, 1]}')
    Path("out/runs.csv").write_text("mine")
    before, refused = everything(), cli(f"{command.format(original=original)} --force")
    assert (refused.exit_code, everything()) == (2, before)
    assert cause in refused.stderr
    assert (original / "data.xyz").read_text() == FRAMES


def test_python_asks_too_and_before_it_reads_anything():
    Path("a.csv").write_text("mine")
    with pytest.raises(eqc.EqcError, match="force=True"):
        eqc.load_run("run").predict("absent.xyz", "a.csv")


def test_resuming_does_not_take_another_programs_folder_for_a_run():
    Path("out/run.json").write_text('{"id": 7}')
    Path("out/metrics.json").write_text("mine")
    before = everything()
    assert (cli("train spec.yaml -o out --resume").exit_code, everything()) == (2, before)


def test_a_file_that_appears_during_the_work_stays():
    with pytest.raises(eqc.EqcError, match="exists already"), Destination(Path("out/a")).draft() as draft:
        draft.write_text("ours")
        Path("out/a").write_text("theirs")
    assert [path.read_text() for path in Path("out").iterdir()] == ["theirs"]


def test_a_failed_write_leaves_the_old_file():
    Path("out/a").write_text("old")
    with pytest.raises(eqc.EqcError, match="No space left"), atomic_path(Path("out/a")) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in Path("out").iterdir()] == ["old"]
