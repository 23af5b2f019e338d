from pathlib import Path

import numpy as np
import pytest

import eqc
from eqc.frontend.load import examples, load_spec, parse_spec
from eqc.frontend.tree import plain

ANSWERS = Path(__file__).parents[1] / "answers"
WATER = (ANSWERS / "water.yaml").read_text()


def test_both_spellings_give_one_program():
    assert load_spec(ANSWERS / "water.eqc").program == load_spec(ANSWERS / "water.yaml").program
    assert load_spec(ANSWERS / "water.eqc").program != load_spec(ANSWERS / "water.yaml", {"depth": 5}).program


@pytest.mark.parametrize("path", sorted(ANSWERS.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_reference_spec_is_the_reference_model(path):
    assert load_spec(path.stem).program == load_spec(path).program


@pytest.mark.parametrize("name", examples())
def test_the_resolved_spec_stands_alone(name):
    spec = load_spec(name)
    again = parse_spec(spec.to_yaml())
    assert (again.program, again.data, again.train) == (spec.program, spec.data, spec.train)


@pytest.mark.parametrize("suffix", [".yaml", ".eqc"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n").rstrip(),
        lambda text: text.replace(" ", "\u00a0"),
    ],
    ids=["bom", "crlf", "loose", "no-break-space"],
)
def test_a_spec_as_editors_save_it(tmp_path, suffix, save):
    original, saved = ANSWERS / f"water{suffix}", tmp_path / f"saved{suffix}"
    saved.write_bytes(save(original.read_text()).encode())
    assert load_spec(saved).program == load_spec(original).program


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "a.yaml").write_text(WATER, encoding="utf-16")
    with pytest.raises(eqc.EqcError, match="not UTF-8"):
        eqc.load(tmp_path / "a.yaml")


def test_yaml_traps():
    spec = parse_spec("eqc: 1\nconstants: {small: 1e-3}\nsets: {gas: [NO, on, y]}")
    assert spec.program.constants == {"small": 0.001}
    assert spec.program.sets["gas"].labels == ("NO", "on", "y")


@pytest.mark.parametrize("depth", [3, "3", np.int64(3), "1 + 2"])
def test_a_constant_is_overridden(depth):
    spec = eqc.loads(WATER, depth=depth, **{"train.seed": 7}).spec
    assert spec.program.params["alpha"].shape == (4, 2)
    assert parse_spec(spec.to_yaml()).train.seed == 7


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"dept": 3}, "did you mean 'depth'"),
        ({"depth": "x"}, "--set:1:7"),
        ({"params.scale": 2}, "no constant"),
    ],
)
def test_a_bad_override(overrides, message):
    with pytest.raises(eqc.EqcError, match=message):
        parse_spec(WATER, overrides=overrides)


def test_extending_replaces_removes_and_adds_by_name(tmp_path):
    (tmp_path / "base.yaml").write_text(WATER)
    (tmp_path / "child.eqc").write_text(
        "eqc 1\nextends base\nconst depth = 2\nsymmetry exchange = null\n"
        "param alpha[9, copy] = 2\nparam new = 0"
    )
    program = load_spec(tmp_path / "child.eqc").program
    assert program.name == "child"
    assert list(program.symmetries) == ["translation", "rotation"]
    assert {name: param.shape for name, param in program.params.items()} == {
        "alpha": (9, 2), "within": (2, 2), "across": (2,), "scale": (), "shift": (), "new": ()
    }  # fmt: skip


def test_a_local_file_may_extend_the_example_of_its_own_name(tmp_path):
    (tmp_path / "water.yaml").write_text("eqc: 1\nextends: water\nconstants: {depth: 1}")
    assert load_spec(tmp_path / "water.yaml").program.params["across"].shape == (1,)


def test_specs_that_extend_each_other_or_another_kind_of_file(tmp_path):
    for name, base in [("a", "b"), ("b", "a"), ("c", "notes.txt")]:
        (tmp_path / f"{name}.yaml").write_text(f"eqc: 1\nextends: {base}")
    (tmp_path / "notes.txt").write_text("private")
    with pytest.raises(eqc.EqcError, match="without end"):
        load_spec(tmp_path / "a.yaml")
    with pytest.raises(eqc.EqcError, match=r"only extend a \.yaml or \.eqc file"):
        load_spec(tmp_path / "c.yaml")


def test_a_local_file_comes_before_an_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "water").write_text("eqc: 1\nname: mine")
    assert eqc.load("water").name == "mine"


def test_a_base_that_contributes_nothing_is_still_among_the_files(tmp_path):
    texts = {"root": "constants: {n: 1}", "middle": "extends: root", "top": "extends: middle"}
    for name, text in texts.items():
        (tmp_path / f"{name}.yaml").write_text(f"eqc: 1\n{text}")
    files = eqc.load(tmp_path / "top.yaml").spec.files
    assert [path.stem for path in files] == ["top", "middle", "root"]


@pytest.mark.parametrize(
    "text", ["[C#N, C#, '#', C=O]", '["C#N", "C#", "#", "C=O"]', """'["C#N", "C#", "#", "C=O"]'"""]
)
def test_a_label_keeps_its_hash_sign(text):
    program = parse_spec(f"eqc: 1\nsets:\n  bond: {text}").program
    assert program.sets["bond"].labels == ("C#N", "C#", "#", "C=O")


def test_labels_survive_in_the_spec_that_a_run_stores():
    spec = parse_spec(
        """eqc: 1\nsets:\n  kind: ["N+", O, "a b", "2+", "C#N", null, TRUE, no]\n  bit: [true, 0]"""
    )
    stored = parse_spec(spec.to_yaml())
    assert plain(stored.tree)["sets"] == plain(spec.tree)["sets"]
    assert stored.program.sets["kind"].labels == ("N+", "O", "a b", "2+", "C#N", "null", "TRUE", "no")


def test_labels_load_as_the_first_release_stored_them():
    assert parse_spec("eqc: 1\nsets:\n  kind:\n    - N+\n    - O-").program.sets["kind"].labels == (
        "N+",
        "O-",
    )
