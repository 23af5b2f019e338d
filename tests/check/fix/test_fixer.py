"""`eqc check --fix` and `--diff`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import eqc
from eqc.cli.main import main
from eqc.frontend.load import examples

GOLDEN = Path(__file__).parents[1] / "explain" / "golden"
UNTIED = """# Ångström
eqc: 1
sets: {site: 2}
inputs:
  x: real[site]
symmetry: {exchange: S(site)}
params:
    w[3, site]: 1   # one for each site
outputs:
  y: sum(w[d, i] * x[i] for d in 3, i in site)   # not w[d, i] * y
"""
TIED = UNTIED.replace("[3, site]", "[3]").replace("(w[d, i]", "(w[d]")
HEAD = "eqc 1; set site = 2; input x: real[site]; symmetry exchange = S(site)\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(*arguments):
    return CliRunner().invoke(main, ["check", *arguments], catch_exceptions=False)


def after_fix(text, name="spec.yaml", exit_code=0):
    Path(name).write_bytes(text.encode())
    result = check("--fix", name)
    assert result.exit_code == exit_code, result.output
    return Path(name).read_bytes().decode()


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("tie_an_axis", ["ry(w[d] * x[i])", "w[3]"]),
        ("tie_entries", ["ry(w[0] * x[1])"]),
        ("tie_orbits", ["w[w_class[c]]", "w[3]", "[0, 1, 0, 1, 2, 1, 0, 1, 0]"]),
        ("tie_tables", ["ry(a * x[1])"]),
        ("tie_transpose", ["J[i, j] if i <= j else J[j, i]", "sum(J_tied[e.source.kind"]),
        ("ordered_by", ["for e in g.edges ordered by e.bond"]),
    ],
)
@pytest.mark.parametrize("spelling", ["eqc", "yaml"])
def test_each_kind_of_repair(name, written, spelling):
    text = CliRunner().invoke(main, ["fmt", str(GOLDEN / f"{name}.eqc"), "--to", spelling]).output
    fixed = after_fix(text, f"spec.{spelling}")
    assert all(part in fixed for part in written), fixed


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_all_other_bytes_stay(start, end):
    assert after_fix(start + UNTIED.replace("\n", end)) == start + TIED.replace("\n", end)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "param w[site] = [1, 2]; output y = w @ x",
        HEAD + "param w[3, i in site] = i frozen if i == 1; define f(w) = w[0] * x[0] + w[1] * x[1]\n"
        "output y = f(w[2])  # no newline",
        HEAD + "param a = 1; param b = 2; output y = a * x[0] + b * x[1]",
        "eqc 1; set site = 3; input x: real[site]; symmetry turn = C(site); param w[site, site] = 1\n"
        "output y = x @ w @ x",
        "eqc 1; set site = 4; input x: real[site]; symmetry turn = C(site); param w[pairs(site)] = 1\n"
        "output y = sum(w[i, j] * x[i] * x[j] for (i, j) in pairs(site))",
        "eqc 1; set s = [a, b]; set t = 2; input x: real[s, t]; symmetry one = S(s); symmetry two = S(t)\n"
        "param w[s, t] = 1; param u[t] = 1\n"
        "output y = sum(w[i, j] * x[i, j] + u[j] * x[i, j] for i in s, j in t)",
        "{eqc: 1, sets: {site: 2}, inputs: {x: 'real[site]'}, symmetry: {exchange: S(site)},\n"
        " params: {'w[site]': 1}, outputs: {y: w @ x}}",
    ],
)
def test_the_result_is_invariant_at_any_weights_and_not_constant(text):
    name = "spec.yaml" if text[0] == "{" else "spec.eqc"
    after_fix(text, name)
    model, rng = eqc.load(name), np.random.default_rng(0)
    params = {name: rng.normal(size=param.shape) for name, param in model.program.params.items()}
    x = rng.normal(size=model.program.inputs["x"].shape)
    y = model.apply(params, {"x": np.stack([x, np.roll(x, 1, 0), np.roll(x, 1, -1), 2 * x])})["y"]
    np.testing.assert_allclose(y[1:3], y[0], rtol=1e-12)
    assert abs(y[3] - y[0]) > 1e-3


@pytest.mark.parametrize(("group", "classes"), [("S", 2), ("D", 4), ("C", 7)])
def test_the_orbits_of_a_named_group_hold_at_other_sizes(group, classes):
    text = f"eqc 1; const n = 4; set site = n; input x: real[site]; symmetry g = {group}(site)\n"
    text += "param w[site, site] = normal(0, 1)\n"
    after_fix(text + "output y = sum(w[i, j] * x[i] * x[j] ** 2 for i in site, j in site)", "spec.eqc")
    larger = eqc.load("spec.eqc", n=7)
    assert larger.program.params["w"].shape == (classes,) and larger.check().ok


def test_an_order_and_a_tie_in_one_symmetry():
    text = (GOLDEN / "ordered_by.eqc").read_text().replace("g {", "g { nodes { kind: 2 };")
    text += "param J[bond, bond] = 1; define kind(v) = bond[v.kind]\n"
    fixed = after_fix(text + "output z = sum(J[kind(e.source), kind(e.target)] for e in g.edges)", "spec.eqc")
    assert "ordered by e.bond" in fixed and "J_tied" in fixed


def test_a_loss_that_names_the_table_keeps_its_entries():
    fixed = after_fix(UNTIED + "train:\n  minimise: w[0, 1] ** 2\n")
    assert "w[3, site]" in fixed and "\n\ndefine:\n    w_tied[i in 3, j in site]: w[i, 0]\n" in fixed


def test_a_diff_writes_nothing_and_is_a_patch():
    Path("spec.yaml").write_text(UNTIED.rstrip(), "utf-8")
    result = check("--diff", "--fix", "spec.yaml")
    assert result.exit_code == 1 and Path("spec.yaml").read_text("utf-8") == UNTIED.rstrip()
    fix = json.loads(check("--diff", "--json", "spec.yaml").stdout)["fix"]
    assert fix == {"repaired": ["exchange"], "diff": result.stdout, "written": False}
    subprocess.run(["git", "apply", "-p0"], input=result.stdout_bytes, check=True)
    assert Path("spec.yaml").read_text("utf-8") == TIED.rstrip()


def test_a_base_changes_only_if_it_is_named():
    Path("b.yaml").write_text(UNTIED, "utf-8")
    Path("a.yaml").write_text("eqc: 1\nextends: b\n")
    result = check("--fix", "a.yaml")
    assert result.exit_code == 1 and "its repair belongs in b.yaml" in result.stderr
    assert Path("b.yaml").read_text("utf-8") == UNTIED
    assert check("--fix", ".").exit_code == 0
    assert Path("b.yaml").read_text("utf-8") == TIED and Path("a.yaml").read_text() == "eqc: 1\nextends: b\n"


def test_a_spec_that_extends_the_fixed_one_still_loads():
    Path("heir.yaml").write_text("eqc: 1\nextends: spec\noutputs:\n  z: w[0, 1] * sum(x)\n")
    after_fix(UNTIED)
    assert check("heir.yaml").exit_code == 0


def test_a_shipped_example_never_changes(monkeypatch):
    shipped = {"untied": Path("untied.yaml").resolve()}
    shipped["untied"].write_text(UNTIED, "utf-8")
    monkeypatch.setattr("eqc.check.fix.fixer.examples", lambda: shipped)
    result = check("--fix", "untied.yaml")
    assert result.exit_code == 2 and "shipped example" in result.stderr
    assert shipped["untied"].read_text("utf-8") == UNTIED


def test_a_copy_of_the_untied_water():
    fixed = after_fix(examples()["water_untied"].read_text().replace("depth: 6", "depth: 1"))
    assert "rv(alpha[d, c] * " in fixed and "heisenberg(across[d])" in fixed


def test_a_fault_without_a_repair_stays_and_others_are_fixed():
    other = "inputs:\n  at: position\n", "{move: T(3), exchange", "  z: at[0]\n"

    def with_other(text):
        return text.replace("inputs:\n", other[0]).replace("{exchange", other[1]) + other[2]

    assert after_fix(with_other(UNTIED), exit_code=1) == with_other(TIED)


def test_a_link_and_the_permissions_stay():
    Path("real.yaml").write_text(UNTIED, "utf-8")
    Path("real.yaml").chmod(0o640)
    Path("link.yaml").symlink_to("real.yaml")
    assert check("--fix", "link.yaml").exit_code == 0
    assert Path("link.yaml").is_symlink() and Path("real.yaml").stat().st_mode & 0o777 == 0o640
    assert Path("real.yaml").read_text("utf-8") == TIED


def test_a_file_that_changes_meanwhile_is_left(monkeypatch):
    Path("spec.yaml").write_text(UNTIED, "utf-8")
    monkeypatch.setattr("shutil.copymode", lambda path, _: path.write_text("# mine"))
    assert check("--fix", "spec.yaml").exit_code == 2
    assert [path.read_text() for path in Path().iterdir()] == ["# mine"]
