"""Each kind of diagnostic: a spec in golden/ beside its text. EQC_UPDATE_GOLDEN=1 rewrites the text."""

import os
from pathlib import Path

import pytest

import eqc

FOLDER = Path(__file__).parent / "golden"


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.eqc")))
def test_the_diagnostics_are_as_recorded(name, monkeypatch):
    monkeypatch.chdir(FOLDER)
    try:
        report = eqc.load(name).check()
        code, diagnostics = report.exit_code, report.diagnostics
    except eqc.EqcError as error:
        code, diagnostics = 2, [error]
    text = "\n\n".join([f"exit {code}", *map(str, diagnostics)]) + "\n"
    recorded = (FOLDER / name).with_suffix(".txt")
    if os.environ.get("EQC_UPDATE_GOLDEN"):
        recorded.write_text(text, encoding="utf-8")
    assert diagnostics
    assert text == recorded.read_text(encoding="utf-8")
