"""`eqc info`: counts, and the Lie algebra and gradient variance against known answers."""

import json
from math import comb
from pathlib import Path

import pytest
from click.testing import CliRunner

import eqc
from eqc.cli.main import main

ANSWERS = Path(__file__).parents[1] / "answers"


def info(*arguments):
    return CliRunner().invoke(main, ["info", *map(str, arguments)])


def test_the_counts_of_water():
    found = eqc.load(ANSWERS / "water.yaml", depth=2).info()
    assert (found.qubits, found.weights, found.frozen) == (4, 3 * 2 + 2 * 2 + 2 + 2, 0)
    assert found.gates == {"rv": 12, "heisenberg": 8, "singlet": 2}
    assert (found.entangling_gates, found.depth) == (10, 2 + 2 * 3)


def test_a_sample_comes_from_text_or_a_file_without_its_padding(tmp_path):
    (tmp_path / "molecules.csv").write_text("smiles\nCCCCCC\nCC=O\n")
    spec = ANSWERS / "qm9_edu.yaml"
    typed = json.loads(info(spec, "--sample", "CC=O", "--json").stdout)
    assert (typed["qubits"], typed["graphs"], typed["gates"]["rzz"]) == (3, {"mol": [3, 2]}, 3 * 2)
    assert json.loads(info(spec, "--data", tmp_path / "molecules.csv", "--row", 1, "--json").stdout) == typed
    assert "no row 2" in info(spec, "--data", tmp_path / "molecules.csv", "--row", 2).stderr
    (tmp_path / "flawed.csv").write_text("smiles\nC(C\nCC=O\n")
    assert json.loads(info(spec, "--data", tmp_path / "flawed.csv", "--row", 1, "--json").stdout) == typed
    assert "flawed.csv:2, row 1" in info(spec, "--data", tmp_path / "flawed.csv").stderr
    assert "qubits       40\n" in info(spec, "--nodes", 40).stdout


def model(*statements, n=4):
    head = f"eqc: 1\nconstants: {{n: {n}}}\ninputs:\n  x: real[n]\nqubits: q[n]\n"
    weights = "params:\n  a[n]: 0\n  b[n]: 0\n  c[n]: 0\n  fixed: 0.3 frozen\n"
    return f"{head}{weights}circuit: {json.dumps(statements)}\n"


MIXER, RING = "rx(a[0]) q[i] for i in n", "rzz(b[0]) q[i], q[(i + 1) % n] for i in n"
CHAIN = "rzz(b[{}]) q[i], q[i + 1] for i in n - 1"


@pytest.mark.parametrize(
    ("statements", "n", "dimension"),
    [
        # The transverse-field Ising models: a ring and a chain with shared weights, and so(2n) without.
        *(([MIXER, RING], n, 3 * n - 1) for n in (4, 9)),
        *(([MIXER, CHAIN.format(0)], n, n**2) for n in (4, 10)),
        (["rx(a[i]) q[i] for i in n", CHAIN.format("i")], 12, 12 * 23),
        (["evolve(a[0] * sum(X(q[i]) for i in n) + sum(Z(q[i]) * Z(q[i + 1]) for i in n - 1))"], 4, 16),
        # One weight, but two layers that cannot be brought together.
        ([MIXER, RING.replace("b[0]", "a[0]")], 5, 14),
        # su(2j + 1) for each total spin j, and one phase between them.
        *(
            (
                ["rot(a[0], a[1], a[2]) q[i] for i in n", "rzz(b[0]) q[i], q[j] for (i, j) in pairs(n)"],
                n,
                comb(n + 3, 3) - n // 2,
            )
            for n in (3, 4, 6)
        ),
        (["rot(a[i], b[i], c[i]) q[i] for i in n"], 5, 3 * 5),
        (
            ["rot(a[i], b[i], a[i] + c[i]) q[i] for i in n", "crz(c[0]) q[i], q[i + 1] for i in n - 1"],
            3,
            4**3 - 1,
        ),
        # so(n), on one excitation.
        (["givens(a[i]) q[i], q[i + 1] for i in n - 1"], 6, comb(6, 2)),
        # A constant gate turns the generators after it; one that loads an input does not.
        (["rz(a[0]) q[0]", "rx(fixed) q[0]", "rz(a[1]) q[0]"], 2, 3),
        (["rz(a[0]) q[0]", "h q[0]", "rx(a[1]) q[0]"], 2, 1),
        (["rz(a[0]) q[0]", "rx(x[0]) q[0]", "rz(a[1]) q[0]"], 2, 1),
        (["h q[0]"], 1, 0),
        # The same ring in a basis whose coefficients are irrational.
        ([MIXER, "rx(fixed) q[i] for i in n", RING], 5, 14),
    ],
)
def test_the_lie_algebra_has_its_known_dimension(statements, n, dimension):
    assert eqc.loads(model(*statements, n=n)).info(lie=True).lie_dimension == dimension


def test_a_large_algebra_is_refused():
    text = model("rot(a[i], b[i], c[i]) q[i] for i in n", RING, n=14)
    with pytest.raises(eqc.EqcError, match="too large to find"):
        eqc.loads(text).info(lie=True)


def test_the_gradient_variance_of_a_global_observable_halves_with_each_qubit(tmp_path):
    # The output is a product of n cosines, so each derivative has a variance of 2 ** -n.
    path = tmp_path / "plateau.yaml"
    path.write_text(model("ry(a[i]) q[i] for i in n") + "outputs:\n  y: expval(prod(Z(q[i]) for i in n))\n")
    rows = json.loads(info(path, "--variance", "n=1,3", "--draws", 400, "--json").stdout)["variance"]
    assert [row["qubits"] for row in rows] == [1, 3]
    for row in rows:
        assert abs(row["variance"] - 2 ** -row["qubits"]) < 3 * row["error"] < 0.2 * row["variance"]


LOADED = """
eqc: 1
constants: {n: 1}
inputs: {x: "real[n]"}
qubits: q[n]
params: {w: 1}
circuit:
  - ry(w) q[0]
outputs:
  y: sum(x) * expval(Z(q[0]))
"""


@pytest.mark.parametrize(
    ("options", "mean_square", "inputs"),
    [
        ([], 2, "x: standard normal"),
        (["--sample", '{"x": [5, 5]}'], 100, "the sample given"),
        (["--data", "x.jsonl"], (400 + 4) / 2, "the 2 samples of x.jsonl"),
        (["--data", "x.jsonl", "--row", 0], 400, "x.jsonl:1"),
    ],
)
def test_the_gradient_variance_is_over_the_inputs_given(options, mean_square, inputs, tmp_path, monkeypatch):
    # The derivative is -sum(x) sin(w), and the mean square of a sine is a half.
    monkeypatch.chdir(tmp_path)
    Path("loaded.yaml").write_text(LOADED)
    Path("x.jsonl").write_text('{"x": [10, 10]}\n{"x": [1, 1]}\n')
    (row,) = json.loads(info("loaded.yaml", "--variance", "n=2", *options, "--json").stdout)["variance"]
    assert abs(row["variance"] - mean_square / 2) < 3 * row["error"] < 0.5 * row["variance"]
    assert row["inputs"].startswith(inputs)


def test_python_takes_samples_as_a_list_or_as_the_name_of_a_file(tmp_path):
    loaded, path = eqc.loads(LOADED), tmp_path / "x.jsonl"
    path.write_text('{"x": [10]}\n{"x": [1]}\n')
    listed, named = (loaded.gradient_variance(given) for given in ([{"x": [10]}, {"x": [1]}], str(path)))
    assert listed.variance == named.variance == pytest.approx((100 + 1) / 4, abs=3 * listed.error)
    with pytest.raises(eqc.EqcError, match="seed"):
        loaded.gradient_variance(seed=-1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--of", "energy"], "--of needs --variance"),
        (["--seed", 1], "--seed needs --variance"),
        (["--variance", "n"], "as in n=4,6,8"),
        (["--variance", "m=4"], "no constant 'm'"),
        (["--variance", "n=4", "--of", "z"], "no output 'z'"),
        (["--nodes", 4], "with a graph input"),
        (["--sample", "{"], "not valid JSON"),
    ],
)
def test_bad_requests(arguments, message):
    result = info(ANSWERS / "ising.yaml", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
