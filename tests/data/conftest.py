from pathlib import Path

import pytest

from eqc.data.load import load_dataset
from eqc.diagnostics import EqcError
from eqc.frontend.load import load_spec, parse_spec

ANSWERS = Path(__file__).parents[1] / "answers"


@pytest.fixture(scope="session")
def water():
    return load_spec(ANSWERS / "water.yaml")


@pytest.fixture(scope="session")
def qm9():
    return load_spec(ANSWERS / "qm9_edu.yaml")


@pytest.fixture(scope="session")
def variant():
    """A reference spec with settings of its data section."""
    return lambda name, **data: load_spec(ANSWERS / f"{name}.yaml", {f"data.{k}": v for k, v in data.items()})


@pytest.fixture(scope="session")
def spec():
    return lambda text: parse_spec("eqc: 1\n" + text)


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def refusal():
    def message(*arguments, **options):
        with pytest.raises(EqcError) as caught:
            load_dataset(*arguments, **options)
        return str(caught.value)

    return message
