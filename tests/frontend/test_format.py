"""`eqc fmt`: the round trip gives the same model, settings and comments, and no file is lost."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from eqc.cli.main import main
from eqc.diagnostics import EqcError, Source
from eqc.frontend.format.convert import formatted
from eqc.frontend.load import build_spec, examples, read_source

ANSWERS = Path(__file__).parents[1] / "answers"


def round_trip(source):
    """The text in each spelling, having checked that they agree and that another trip changes nothing."""
    other, own = ("yaml", "eqc") if source.name.endswith(".eqc") else ("eqc", "yaml")
    there = Source(str(Path(source.name).with_suffix(f".{other}")), formatted(source, other))
    back = Source(source.name, formatted(there, own))
    original = build_spec(source)
    for result in map(build_spec, (there, back)):
        assert (result.program, result.data, result.train) == (
            original.program,
            original.data,
            original.train,
        )
    return {other: there.text, own: back.text}


def comments(text):
    return sorted(re.findall(r"(?:^| )(# .*)", text, re.MULTILINE))


@pytest.mark.parametrize("name", examples())
def test_every_shipped_spec_converts_with_its_comments(name):
    source = read_source(examples()[name])
    assert comments(formatted(source, "eqc")) == comments(source.text)


def test_the_two_waters_are_each_others_format():
    in_yaml, in_eqc = (read_source(ANSWERS / f"water.{suffix}") for suffix in ("yaml", "eqc"))
    assert formatted(in_yaml, "eqc").splitlines()[1:] == in_eqc.text.splitlines()[1:]


COMMENTED = """\
# top
eqc: 1  # version

sets:  # sets
  kind: [a, "N+", 'say "x"']  # kinds
  # about site
  site: &three 3
  other: *three
inputs:
  g:
    directed: True  # arrows
    nodes: {k: kind}
qubits:
  - q[site]  # main
  - master
params:
  w[2]:
    - 0.1  # first
    - -2
define:
  long: >-  # folded
    w[0]
    + w[1]

  literal: |
    sum(Z(q[i])  # inner
        for i in site)
blocks:
  nothing(): []
circuit:
  - for i in site:  # loop
      # before
      - rx(long) q[i]  # beside
  - if w[0] > 0: x master
    else: [y master]
data:
  file: "runs/#1: it's.csv"  # odd
train: {learning_rate: 1e-3, loss: "abs(prediction - target)"}
# end
"""
COMMENTED_EQC = """\
# top
eqc 1  # version

# sets
set kind = [a, "N+", 'say "x"']  # kinds
# about site
set site = 3
set other = 3
input g {
    directed: true  # arrows
    nodes {
        k: kind
    }
}
qubits q[site]  # main
qubits master
# first
param w[2] = [0.1, -2]
# folded
define long = w[0] \\
    + w[1]

# inner
define literal = sum(Z(q[i])
    for i in site)
block nothing() {
}
circuit {
    for i in site {  # loop
        # before
        rx(long) q[i]  # beside
    }
    if w[0] > 0 {
        x master
    }
    else {
        y master
    }
}
data {
    file = "runs/#1: it's.csv"  # odd
}
train {
    learning_rate = 1e-3
    loss = "abs(prediction - target)"
}
# end
"""


def test_comments_stay_with_what_they_describe():
    texts = round_trip(Source("spec.yaml", COMMENTED))
    assert texts["eqc"] == COMMENTED_EQC
    assert formatted(Source("spec.yaml", texts["yaml"]), "eqc") == COMMENTED_EQC


def test_eqc_as_people_type_it():
    text = """eqc 1; set s = 2  # one line
    qubits q[s], r; const c = 2 * \\
        3  # continued
    symmetry u { algebra { qubits = Z(r) }  # closed
        generator { qubits { x r; z r }; sets { s[i] = 1 - i } } }
    circuit
    {  # brace below
        edu q[0], q[1] { diagonal { rzz(c) } }
        # last in the block
    }
    output v: vector = [1,  # x
        2, 3]
    """
    for result in round_trip(Source("spec.eqc", text)).values():
        assert comments(result) == comments(text)


NUMBERS = st.sampled_from(
    ["1", "-2", "0.5", "1e-3", ".5", "pi", "true", "w[0]", "x[1]", "010", 't["N+"]', "t[no]"]
)
ANGLES = st.recursive(
    NUMBERS,
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            ["{} + {}", "-({} * {})", "[{}, {}][1]", "({} if {} >= 0 else 1)", "max({},\n {})", "({} != {})"]
        ),
        inner,
        inner,
    ),
    max_leaves=4,
)
GATES = st.builds(
    str.format, st.sampled_from(["rx({}) q[0]", "rzz({}) q[i], r for i in s", "evolve(({}) * X(r))"]), ANGLES
)
HEADERS = st.sampled_from(["for k in 2", "for (a, b) in pairs(s) ordered by -a", "if x[0] <= 1", "breaks u"])
BODIES = st.recursive(
    st.lists(GATES, max_size=2),
    lambda inner: st.lists(GATES | st.dictionaries(HEADERS, inner, min_size=1, max_size=2), max_size=3),
    max_leaves=4,
)
TEXT = st.text(max_size=8) | st.sampled_from(
    ["null", "1e3", "no", "a: b", "a #b", "{x}", "C:\\d", "2020-01-01", "~"]
)
KEYS = st.sampled_from(["y", "on", "1", "a-b", "two words", "E(eV)"])
SETTINGS = {
    "data": st.fixed_dictionaries(
        {},
        optional={
            "file": TEXT,
            "columns": st.dictionaries(KEYS, TEXT, max_size=2),
            "classes": st.dictionaries(KEYS, st.lists(TEXT | st.integers(), max_size=3), max_size=2),
            "explicit_hydrogens": st.booleans(),
        },
    ),
    "train": st.fixed_dictionaries(
        {},
        optional={
            "learning_rate": st.floats(1e-300, 1e300),
            "epochs": st.none() | st.integers(0, 99),
            "loss": TEXT,
        },
    ),
}
SPECS = st.fixed_dictionaries(
    {
        "eqc": st.just(1),
        "sets": st.just({"s": 2, "kind": ["N+", "no"]}),
        "inputs": st.just({"x": "real(-1, 1)[s]"}),
        "qubits": st.sampled_from(["q[s], r", ["q[s]", "r"]]),
        "symmetry": st.sampled_from(
            [{"u": "U(1) as Z(r)"}, {"u": {"generators": [{"qubits": ["x r"]}, {}], "on": "outputs"}}]
        ),
        "params": st.just({"w[2]": "[1, 2] frozen", "t[kind]": [1, "1 / 3"]}),
        "circuit": BODIES,
    },
    optional={
        "name": st.sampled_from(["a", "1", "true", "a.b-c"]),
        "define": st.dictionaries(st.sampled_from(["d", "e[i in s]", "f(a, b)"]), ANGLES),
        "blocks": st.dictionaries(st.sampled_from(["one()", "two(c, d)"]), BODIES),
        "outputs": st.dictionaries(st.sampled_from(["y", "z[i in s, j in s]"]), ANGLES),
        **SETTINGS,
    },
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(SPECS, st.randoms(use_true_random=False))
def test_any_spec_survives_the_round_trip(spec, rng):
    # JSON is YAML, with a place for a comment after every line.
    rows = json.dumps(spec, indent=1, ensure_ascii=False).split("\n")
    rows = ["".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in row) for row in rows]
    notes = [rng.choice(["", "", f"  # note{k}", f"\n# note{k}\n"]) for k in range(len(rows))]
    text = "\n".join(row + note for row, note in zip(rows, notes, strict=True))
    for result in round_trip(Source("spec.yaml", text)).values():
        assert sorted(re.findall(r"# note\d+", result)) == sorted(re.findall(r"# note\d+", text))


def fmt(*arguments):
    return CliRunner().invoke(main, ["fmt", *map(str, arguments)])


def test_a_file_is_replaced_only_on_request(tmp_path):
    spec, target = tmp_path / "a.yaml", tmp_path / "a.eqc"
    spec.write_bytes(b"\xef\xbb\xbf" + COMMENTED.replace("\n", "\r\n").encode())
    target.write_text("mine")
    assert fmt(spec).stdout == COMMENTED_EQC
    refused = fmt(spec, "-o", target)
    assert (refused.exit_code, target.read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    assert fmt(spec, "-o", target, "--force").exit_code == 0
    assert target.read_text() == COMMENTED_EQC
    assert sorted(tmp_path.iterdir()) == [target, spec]


def test_a_bad_spec_leaves_the_file_alone(tmp_path):
    spec = tmp_path / "a.yaml"
    spec.write_text("eqc: 1\ncircuit: [rx]\n")
    assert fmt(spec, "-o", spec, "--force").exit_code == 2
    assert spec.read_text() == "eqc: 1\ncircuit: [rx]\n"


def test_a_child_stays_a_child_and_cannot_lose_its_base(tmp_path):
    base, child = tmp_path / "base.yaml", tmp_path / "child.yaml"
    base.write_text("eqc: 1\nconstants: {a: 1, b: 2}\n")
    child.write_text("eqc: 1\nextends: base\nconstants: {a: null}\n")
    assert fmt(child).stdout == "eqc 1\nextends base\nconst a = null\n"
    assert "there is no spec" in fmt(child, "-o", tmp_path / "elsewhere" / "child.eqc").stderr
    assert "take the place" in fmt(child, "-o", base, "--force").stderr
    assert base.read_text() == "eqc: 1\nconstants: {a: 1, b: 2}\n"


def test_moving_away_from_the_data_warns(tmp_path):
    (tmp_path / "d.csv").touch()
    (tmp_path / "a.yaml").write_text("eqc: 1\ndata: {file: d.csv}\n")
    assert "warning" in fmt(tmp_path / "a.yaml", "-o", tmp_path / "sub" / "a.eqc").stderr
    assert not fmt(tmp_path / "a.yaml", "-o", tmp_path / "a.eqc").stderr


def test_a_whole_section_can_be_removed_in_both_spellings():
    texts = round_trip(Source("spec.yaml", "eqc: 1\nextends: water\nsymmetry: null\ndata:\nstate: []\n"))
    assert texts["eqc"] == "eqc 1\nextends water\nsymmetry null\ndata null\nstate {\n}\n"


def test_what_eqc_cannot_say_is_refused():
    with pytest.raises(EqcError, match="without changing it"):
        formatted(Source("spec.yaml", 'eqc: 1\ndata:\n  columns: {"a;b": c}'), "eqc")
