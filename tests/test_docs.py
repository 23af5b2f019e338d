"""The docs' examples run. Every page's specs load; the pages in FOLLOWED are also followed step by step.

A spec whose first line is `# NAME` is saved under that name. The lines shown after `$ eqc ...` must appear in
its output, in order, with `...` for any between. EQC_DOCS names other pages to follow, which is slower.
"""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import eqc
from eqc.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FOLLOWED = os.environ.get("EQC_DOCS", "tutorial checking circuits authoring backends").split()
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    return BLOCK.findall(PAGES[page].read_text(encoding="utf-8"))


def specs():
    for page in PAGES:
        for k, (language, text) in enumerate(blocks(page)):
            if language in ("yaml", "eqc") and re.search(r"^eqc:? 1", text, re.MULTILINE):
                yield pytest.param(language, text, id=f"{page}-{k}")


@pytest.mark.parametrize(("language", "text"), list(specs()))
def test_a_spec_loads_and_its_claims_are_as_the_page_says(language, text):
    is_the_rejected_one = "turn[depth, site]" in text or "alpha[3, H]" in text
    assert eqc.loads(text, f"example.{language}").check().ok != is_the_rejected_one


def test_the_two_spellings_in_the_reference_are_one_model():
    (_, first), (_, second) = blocks("language")[:2]
    assert eqc.loads(first).program == eqc.loads(second, "ring.eqc").program


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", PAGES[page].read_text("utf-8"))
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


def without_figures(line):
    # Whether a residual in a table comes out as 0 or as 1e-16 depends on the processor.
    line = re.sub(r"(?<=  )0(?=  )", "0.0", line)
    return re.sub(r"-?\d+\.\d+(e[-+]?\d+)?|\de[-+]\d+", "#", " ".join(line.split()))


def run_session(text):
    for command, shown in re.findall(r"^\$ (eqc .*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        result = CliRunner().invoke(main, shlex.split(command, comments=True)[1:], catch_exceptions=False)
        assert (result.exit_code != 0) == ("error:" in shown), result.output
        printed = map(without_figures, result.output.splitlines())
        for line in shown.splitlines():
            assert line.strip() in ("...", "") or without_figures(line) in printed, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", FOLLOWED)
def test_following_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    namespace = {}
    for language, text in blocks(page):
        if named := re.match(r"# (\w+\.(yaml|eqc))\n", text):
            Path(named[1]).write_text(text, encoding="utf-8")
        elif language == "console":
            run_session(text)
        elif language == "python":
            exec(text, namespace)


def test_the_paths_in_the_architecture_exist():
    paths = re.findall(r"`((?:eqc|backends|tests)/[\w/.]*)`", PAGES["architecture"].read_text("utf-8"))
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / path).exists()] == []
