"""Bad specs beside their error text, in mistakes/. EQC_UPDATE_GOLDEN=1 rewrites the text."""

import os
import re
from pathlib import Path

import pytest

import eqc

FILES = sorted((Path(__file__).parent / "mistakes").glob("*.txt"))
CASE = re.compile(r"^=== (\S+)\n(.*?)^---\n(.*?)(?=^=== |\Z)", re.DOTALL | re.MULTILINE)


def message(name, text):
    try:
        eqc.loads(text, name)
    except eqc.EqcError as error:
        return f"{error}\n\n"
    return "(it loads)\n\n"


@pytest.fixture(scope="module", autouse=True)
def update_golden():
    for path in FILES if os.environ.get("EQC_UPDATE_GOLDEN") else ():
        cases = CASE.findall(path.read_text(encoding="utf-8"))
        path.write_text("".join(f"=== {n}\n{t}---\n{message(n, t)}" for n, t, _ in cases), encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [pytest.param(*case, id=case[0]) for path in FILES for case in CASE.findall(path.read_text("utf-8"))],
)
def test_a_mistake_gets_its_message(name, text, expected):
    assert expected.startswith("error: ")
    assert message(name, text) == expected
