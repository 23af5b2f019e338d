"""What a user gets from a wheel, away from the checkout and without any SDK."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = {"eqc": "eqc", "backends": "eqc/backends", "grammars": "eqc/grammars", "specs": "eqc/specs"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel, built from a copy without the symbolic links, and unpacked."""
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", *FOLDERS)
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        wheel.extractall(target)
    return source, target


def test_the_wheel_has_every_file(installed):
    source, target = installed
    expected = {
        Path(home, path.relative_to(source / folder))
        for folder, home in FOLDERS.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    assert len(expected) > 100
    assert {path for path in expected if not (target / path).is_file()} == set()


def test_it_compiles_for_an_sdk_that_is_not_installed(installed, tmp_path):
    target = installed[1]
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(dict.fromkeys(['qiskit', 'cirq', 'pennylane']))"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(target), str(tmp_path)])}

    def python(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    assert python("-c", "import eqc.specs; print(eqc.specs.__file__)").startswith(str(target))
    assert "not installed" in python("-m", "eqc", "compile", "water", "--backend", "qiskit")
    assert (tmp_path / "build" / "water-qiskit" / "model.py").is_file()
