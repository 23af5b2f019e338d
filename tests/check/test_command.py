"""`eqc check`, and the forms it reports in."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

import eqc
from eqc.cli.main import main
from eqc.testing import assert_equivariant

GOOD = """eqc: 1
sets: {site: 2}
inputs:
  x: real[site]
qubits: q[site]
symmetry:
  exchange: S(site)
circuit:
  - ry(x[i]) q[i] for i in site
outputs:
  y: expval(Z(q[0]) + Z(q[1]))
"""
BAD = GOOD.replace("x[i])", "x[0])")
LARGE = BAD.replace("site: 2", "site: 30").replace("S(site)", "S(site) on outputs")


def run(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(autouse=True)
def specs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models/deeper").mkdir(parents=True)
    files = {
        "good": GOOD,
        "deeper/bad": BAD,
        "large": LARGE,
        "typo": GOOD.replace("ry(", "ryy2("),
        "ci": "on: push",
    }
    for name, text in files.items():
        Path(f"models/{name}.yaml").write_text(text)


@pytest.mark.parametrize(
    ("name", "code"), [("good", 0), ("deeper/bad", 1), ("typo", 2), ("large", 3), ("no", 2)]
)
def test_exit_codes(name, code):
    result = run(f"models/{name}.yaml")
    assert result.exit_code == code
    assert ("error: " in result.stderr) == bool(code)
    assert "error: " not in result.stdout


def test_the_untied_water_fails_on_exchange_alone_with_two_ties():
    result = run("water_untied", "--json", "--set", "depth=2")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["ok"]) == (1, False)
    verdicts = {name: (v["holds"], v["line"]) for name, v in found["symmetries"].items()}
    assert verdicts == {"translation": (True, None), "rotation": (True, None), "exchange": (False, 26)}
    exchange = found["symmetries"]["exchange"]
    assert exchange["repair"]["ties"] == [
        ["alpha[d, c, 0]", "alpha[d, c, 1]"],
        ["across[d, 0]", "across[d, 1]"],
    ]
    parts = {part: finding["holds"] for part, finding in exchange["parts"].items()}
    assert parts == {
        "state": True,
        "encoding encode": False,
        "circuit": False,
        "observables": True,
        "outputs": False,
    }


def test_the_command_in_a_diagnostic_reproduces_it():
    first = run("water_untied", "--seed", 5, "--set", "depth=1")
    command = shlex.split(first.stderr.partition("reproduce with `")[2].partition("`")[0])
    assert run(*command[2:]).output == first.output


def test_a_folder_gives_every_spec_under_it_and_the_worst_code():
    result = run("models", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["ok"]) == (2, False)
    oks = {Path(name).stem: report["ok"] for name, report in found["specs"].items()}
    assert oks == {"bad": False, "good": True, "large": False, "typo": False}
    assert run("models/good.yaml", "models/large.yaml", "models/deeper").exit_code == 1


def test_a_folder_without_specs_is_no_pass():
    Path("empty").mkdir()
    assert run("empty").exit_code == 2


def test_the_pre_commit_hook_passes_over_other_yaml():
    (hook,) = YAML(typ="safe").load(Path(__file__).parents[2] / ".pre-commit-hooks.yaml")
    entry = shlex.split(hook["entry"])[2:]
    assert run(*entry, "models/ci.yaml", "models/good.yaml").exit_code == 0
    assert run(*entry, "models/ci.yaml", "models/deeper/bad.yaml").exit_code == 1
    assert run("models/ci.yaml").exit_code == 2


def test_junit():
    run("models", "--junit", "out/report.xml")
    root = ElementTree.parse("out/report.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert root.find(".//failure/..").get("line") == "9"


def test_github_paths_start_at_the_workspace(monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    monkeypatch.chdir("models/deeper")
    printed = run("bad.yaml", "absent.yaml", "--github").stdout
    assert "::error file=models/deeper/bad.yaml,line=9," in printed
    assert "::error file=models/deeper/absent.yaml," in printed


def test_github_annotates_the_faulty_expression(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    (line,) = (line for line in run("models/deeper", "--github").stdout.splitlines() if line.startswith("::"))
    assert line.startswith("::error file=models/deeper/bad.yaml,line=9,col=8,endColumn=12,title=the circuit")


def test_text_from_a_spec_stays_text(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    markup = "<script>&]]> %0A::error::"
    Path("a,b:<i>.yaml").write_text(BAD.replace("for i in site", f"for i in site  # {markup}"))
    result = run("a,b:<i>.yaml", "--junit", "report.xml", "--github")
    assert markup in ElementTree.parse("report.xml").find(".//failure").text
    (line,) = (line for line in result.output.splitlines() if line.lstrip().startswith("::"))
    assert line.startswith("::error file=a%2Cb%3A<i>.yaml,line=9,")
    page = ElementTree.fromstring(eqc.load("a,b:<i>.yaml").check()._repr_html_())
    assert {element.tag for element in page.iter()} == {"div", "p", "table", "tr", "th", "td", "pre"}
    assert markup in page.find("pre").text


def test_data_replaces_the_random_samples():
    Path("log.yaml").write_text(
        GOOD.replace("ry(x[i])", "ry(log(x[i]) + (i if x[i] == 7.25 * x[1 - i] else 0))")
    )
    Path("fine.csv").write_text("x_0,x_1\n1,2\n3,4\n")
    Path("rare.csv").write_text("x_0,x_1\n1,2\n3,4\n2,14.5\n")
    assert run("log.yaml").exit_code == 2
    assert "2 of 2 given samples" in run("log.yaml", "--data", "fine.csv").stdout
    Path("flawed.csv").write_text("x_0,x_1\n1,2\n3,four\n5,6\n")
    assert "--skip-invalid" in run("log.yaml", "--data", "flawed.csv").stderr
    result = run("log.yaml", "--data", "flawed.csv", "--skip-invalid")
    assert "2 of 2 given samples" in result.stdout and "left out flawed.csv:3" in result.stderr
    result = run("log.yaml", "--data", "rare.csv")
    assert result.exit_code == 1
    assert "rare.csv" in result.stderr.partition("this is at")[2].partition("\n")[0]


def test_assert_equivariant():
    assert assert_equivariant("models/good.yaml").ok
    assert_equivariant(eqc.load("water_untied", depth=1), "rotation", "translation")
    for subject, names in (("deeper/bad", ()), ("large", ()), ("good", ("rotation",))):
        with pytest.raises(AssertionError, match=subject):
            assert_equivariant(f"models/{subject}.yaml", *names)
    assert not eqc.loads(BAD).check()


def test_a_check_imports_nothing_heavy():
    script = """
import sys
from eqc.cli.main import main
code = main(["check", "water", "qm9_edu", "--set", "depth=1"], standalone_mode=False)
heavy = {"jax", "numba", "scipy", "pennylane", "qiskit", "cirq", "rdkit", "ase", "matplotlib"}
print(code, sorted(heavy & set(sys.modules)))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.splitlines()[-1] == "0 []"
