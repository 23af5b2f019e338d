"""`eqc draw`, and the display of a model in a notebook."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner

import eqc
from eqc.cli.main import main
from eqc.ir.gates import GATES

SPEC = """
eqc: 1
sets: {kind: [a, "<b>$\\\\x$"]}
inputs: {t: real}
qubits: ["q[kind]", r]
params: {w: 0.5}
circuit:
  - h r  # <script>alert(1)</script>
  - crx(w * t) r, q[a]
  - swap q[a], r
  - edu q[a], r:
      basis: [s]
      diagonal: [rzz(w)]
"""
DRAWN = """\
      q["a"] ─────rx(1.50)──×──s──rzz(0.50)──s†─
                     │      │         │
q["<b>$\\x$"] ────────┼──────┼─────────┼─────────
                     │      │         │
           r ──h─────●──────×──s─────rzz─────s†─"""


def test_the_text_of_a_circuit():
    assert eqc.loads(SPEC).draw({"t": 3}).text() == DRAWN


def test_the_controls_of_an_evolution():
    text = "eqc 1; qubits a, b, c, q; circuit { if measure(c) { control(1, 0) a, b { evolve(X(q) + 1) } } }"
    ((symbol,),) = eqc.loads(text, "spec.eqc").draw().columns
    assert symbol.labels == {0: "●", 1: "○", 2: "M=1", 3: "evolve"}


@pytest.mark.parametrize(
    ("like", "labels"), [("rxx", ["coupler(0.30)", "coupler"]), ("crx", ["●", "coupler(0.30)"])]
)
def test_a_control_is_drawn_from_the_record_and_not_from_the_name(monkeypatch, like, labels):
    monkeypatch.setitem(GATES, "coupler", replace(GATES[like], name="coupler"))
    drawn = eqc.loads("eqc: 1\nqubits: q[2]\ncircuit:\n  - coupler(0.3) q[0], q[1]").draw()
    assert list(drawn.columns[0][0].labels.values()) == labels


def test_other_weights_and_no_angles():
    model = eqc.loads(SPEC)
    assert "rx(-6.00)" in model.draw({"t": 3}, {"w": np.array(-2.0)}).text()
    assert "(" not in model.draw(angles=False).text()
    with pytest.raises(eqc.EqcError, match="lack w"):
        model.draw(params={})


def test_folding_keeps_every_gate_within_the_width():
    drawn = eqc.load("tictactoe").draw()
    assert max(map(len, drawn.text(60).splitlines())) <= 60
    assert drawn.text(60).count("●") == drawn.text(10_000).count("●") > 0


def test_images(tmp_path):
    from matplotlib.image import imread

    spec = tmp_path / "spec.yaml"
    spec.write_text(SPEC)
    for name in ("c.png", "c.svg", "c.txt"):
        result = CliRunner().invoke(
            main, ["draw", str(spec), "--sample", '{"t": 3}', "-o", str(tmp_path / name)]
        )
        assert result.exit_code == 0
    assert (tmp_path / "c.txt").read_text(encoding="utf-8") == DRAWN + "\n"
    assert "rzz(0.50)" in (tmp_path / "c.svg").read_text(encoding="utf-8")
    assert 0.02 < (imread(tmp_path / "c.png")[..., :3] < 0.5).mean() < 0.2
    assert CliRunner().invoke(main, ["draw", str(spec), "-o", str(spec)]).exit_code == 2
    assert spec.read_text() == SPEC


def test_in_a_notebook_the_text_of_a_spec_stays_text():
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (lambda tag, _: tags.add(tag)), texts.append
    parser.feed(eqc.loads(SPEC, "<i>.yaml")._repr_html_())
    assert tags == {"div", "table", "tr", "th", "td", "details", "summary", "pre"}
    assert {SPEC, "<i>.yaml", "3"} <= set(texts)


def test_a_model_without_qubits_displays_but_has_no_circuit():
    model = eqc.loads("eqc: 1\noutputs: {y: 1}")
    assert "circuit" not in model._repr_html_()
    with pytest.raises(eqc.EqcError, match="no qubits"):
        model.draw()
