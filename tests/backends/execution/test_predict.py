import csv

import ase.io
import numpy as np
import pytest
from click.testing import CliRunner

import eqc
from eqc.api.model import Run
from eqc.backends.execution.predict import SdkPredictor
from eqc.circuit.reference import simulate
from eqc.cli.main import main
from eqc.portable.observables import Observable, measurement_settings
from eqc.run_files import PARAMS
from eqc.samples.encode import encode
from eqc.samples.trees import tree_leaves
from eqc.train.folder import RunFolder
from eqc.train.migration import FORMAT

# Two outputs are not linear in what is measured, and the terms of one are strongly correlated.
READOUT = """
eqc: 1
inputs: {x: real}
qubits: q[2]
circuit:
  - ry(x) q[0]
  - cx q[0], q[1]
  - rx(0.4) q[1]
outputs:
  same: expval(Z(q[0]) + Z(q[1]) + X(q[0]) * X(q[1]))
  bent: tanh(expval(Z(q[0]))) * expval(X(q[0]) * X(q[1]))
  count[k in 2]: probability(N(q[0]) + N(q[1]), k)
"""
PAIR = """
eqc: 1
inputs: {oxygen: position, hydrogen: position}
qubits: q[2]
circuit:
  - h q[0]
  - rv(hydrogen - oxygen) q[1]
  - cry(norm(hydrogen - oxygen)) q[0], q[1]
outputs:
  energy: norm(hydrogen - oxygen) * expval(X(q[0]) * X(q[1])) + expval(X(q[0])) ** 2
"""
GRAPH = """
eqc: 1
inputs:
  o: position
  g:
    nodes: {r: position}
qubits: q[g.nodes]
circuit:
  - rv(v.r - o) q[v] for v in g.nodes
outputs:
  energy: sum(expval(X(q[v]) + Z(q[v])) for v in g.nodes)
"""
# The second circuit's slope is zero, so nearly all of the force's error comes through its curvature.
ROUNDS = """
eqc: 1
inputs:
  g: {nodes: {r: position}, cutoff: 2}
circuits:
  turn(t):
    qubits: q[1]
    circuit: ["ry(t) q[0]"]
    value: expval(Z(q[0]))
outputs:
  energy: sum(turn(3 * turn(norm(e.vector))) for e in g.edges)
"""
ON_Z = {"oxygen": [0.0, 0, 0], "hydrogen": [0, 0, 0.9]}


def run_of(model, params):
    return Run(model.spec, model.settings, params, {}, [], {})


def forces_by_differences(program, params, sample):
    def energy(name, nudge):
        return simulate(program, params, encode(program, sample | {name: sample[name] + nudge}))["energy"]

    forces = {}
    for name, value in sample.items():
        nudges = 1e-5 * np.eye(np.size(value)).reshape(-1, *np.shape(value))
        forces[name] = np.reshape(
            [(energy(name, -h) - energy(name, h)) / 2e-5 for h in nudges], np.shape(value)
        )
    return forces


def assert_calibrated(estimates, errors, exact):
    """Over n independent runs, the scores' mean and deviation are known to 1/√n and 1/√(2n)."""
    scores, runs = (estimates - exact) / errors, len(estimates)
    assert np.abs(scores.mean(axis=0)).max() < 4 / runs**0.5
    assert np.abs(scores.std(axis=0) - 1).max() < 4 / (2 * runs) ** 0.5


def test_commuting_terms_share_their_shots():
    ring = [Observable(tuple(sorted([(k, p), ((k + 1) % 6, p)]))) for k in range(6) for p in "XYZ"]
    assert len(measurement_settings([*ring, Observable(((0, "Z"),))])) == 3


@pytest.mark.parametrize("sdk", ["pennylane", "cirq", "qiskit"])
def test_standard_errors_are_calibrated(sdk):
    model = eqc.loads(READOUT)
    found = run_of(model, {}).predict([{"x": 1.1}] * 200, backend=sdk, shots=400)
    for name, exact in simulate(model.program, {}, {"x": np.array(1.1)}).items():
        assert_calibrated(found[name], found[f"{name}_stderr"], exact)


def test_shots_measure_an_entangled_distribution(case):
    given = case("statements")
    found = run_of(given.model, given.params).predict([given.sample], backend="cirq", shots=np.int64(10**6))
    for name in ("energy", "weight", "tilted", "spin"):
        assert (np.abs(found[name][0] - given.expected[name]) <= 4 * found[f"{name}_stderr"][0]).all()
    assert 0 < 20 * found["spin_stderr"] < found["spin"]


def test_errors_of_forces_are_calibrated():
    model = eqc.loads(PAIR)
    found = run_of(model, {}).predict([ON_Z] * 100, forces=True, backend="pennylane", shots=500)
    exact = forces_by_differences(model.program, {}, ON_Z)["hydrogen"]
    assert_calibrated(found["forces"]["hydrogen"], found["forces_stderr"]["hydrogen"], exact)


def test_errors_of_forces_count_how_one_round_changes_the_slopes_of_the_next():
    pair = {"g": {"nodes": [{"r": [0, 0, 0]}, {"r": np.pi / 2 * np.array([0.6, 0.48, 0.64])}]}}
    found = run_of(eqc.loads(ROUNDS), {}).predict([pair] * 60, forces=True, backend="qiskit", shots=4000)
    # The energy is cos(3 cos r). At r = π/2 the force is 9 m + 3 s, for a mean m and a slope s near 0.
    expected = np.sqrt((81 + 9 / 2) / 4000) * np.array([0.6, 0.48, 0.64])
    forces, errors = (next(tree_leaves(found[name]))[:, 0] for name in ("forces", "forces_stderr"))
    np.testing.assert_allclose(errors.mean(axis=0), expected, rtol=0.02)
    assert_calibrated(forces, errors, 0)


def test_forces_of_several_rounds_need_no_density_matrix(monkeypatch):
    monkeypatch.setattr("eqc.backends.execution.devices.WIDEST_DENSITY_MATRIX", 0)
    pair = {"g": {"nodes": [{"r": [0, 0, 0]}, {"r": [0.6, 0.5, 0.6]}]}}
    found = run_of(eqc.loads(ROUNDS), {}).predict([pair], forces=True, noise=0.01, shots=100)
    assert (next(tree_leaves(found["forces_stderr"])) > 0).all()


@pytest.mark.parametrize("sdk", ["pennylane", "cirq", "qiskit"])
def test_parameter_shift_is_exact_for_a_bond_on_the_z_axis(sdk, case):
    water = case("water", depth=1)
    bent = {"oxygen": [0.0, 0, 0], "hydrogen": [[0, 0, 0.96], [0.93, 0, -0.24]]}
    for model, params, sample in [(eqc.loads(PAIR), {}, ON_Z), (water.model, water.params, bent)]:
        found = run_of(model, params).predict([sample], forces=True, backend=sdk)["forces"]
        for name, exact in forces_by_differences(model.program, params, sample).items():
            assert np.abs(exact).max() > 1e-2
            np.testing.assert_allclose(found[name][0], exact, rtol=0, atol=1e-7)


def test_the_command_writes_errors_in_the_datas_units(tmp_path):
    model, folder = eqc.loads(PAIR), RunFolder(tmp_path / "run")
    folder.begin({"format": FORMAT, "status": "finished"}, model.spec.to_yaml())
    folder.write_arrays(PARAMS, {"_scale_energy": np.array(100.0), "_shift_energy": np.array(-2000.0)})
    ase.io.write(tmp_path / "in.xyz", ase.Atoms("HO", [ON_Z["hydrogen"], ON_Z["oxygen"]]))
    for output in ("out.csv", "out.extxyz"):
        arguments = [
            folder.path,
            tmp_path / "in.xyz",
            "-o",
            tmp_path / output,
            "--backend",
            "qiskit",
            "--shots",
            2000,
        ]
        assert (
            CliRunner().invoke(main, ["predict", *map(str, arguments)], catch_exceptions=False).exit_code == 0
        )
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    exact = 100 * simulate(model.program, {}, encode(model.program, ON_Z))["energy"] - 2000
    assert abs(float(row["energy"]) - exact) < 4 * float(row["energy_stderr"]) < 20
    atoms, forces = ase.io.read(tmp_path / "out.extxyz"), forces_by_differences(model.program, {}, ON_Z)
    gaps = np.abs(atoms.get_forces() - 100 * np.array([forces["hydrogen"], forces["oxygen"]]))
    assert (gaps < 4 * atoms.arrays["forces_stderr"]).all() and atoms.arrays["forces_stderr"].max() < 10


@pytest.mark.parametrize(
    ("execution", "message"),
    [
        (SdkPredictor(shots=100), "shots need an SDK"),
        (SdkPredictor("cirq", shots=1), "from 2 to"),
        (SdkPredictor("cirq", noise=0.01), "Qiskit Aer"),
        (SdkPredictor("jax"), "cannot run circuits"),
        (SdkPredictor(noise="ibm_real"), "unknown noise"),
        (SdkPredictor(noise=2), "from 0 to 0.5"),
    ],
)
def test_impossible_requests_are_explained(execution, message):
    with pytest.raises(eqc.EqcError, match=message):
        run_of(eqc.loads(PAIR), {}).predict(
            [ON_Z], backend=execution.backend, shots=execution.shots, noise=execution.noise
        )


def test_forces_on_graphs_of_different_sizes_are_those_of_the_engine():
    model = eqc.loads(GRAPH)
    rng = np.random.default_rng(0)
    samples = [
        {
            "g": {"nodes": [{"r": r} for r in rng.normal(size=(n, 3)).tolist()], "edges": []},
            "o": [0.1, 0, 0.3],
        }
        for n in (1, 2)
    ]
    found, exact = (
        run_of(model, {}).predict(samples, forces=True, backend=b)["forces"] for b in ("qiskit", None)
    )
    assert np.abs(exact["o"]).min() > 1e-3
    np.testing.assert_allclose(found["o"], exact["o"], atol=1e-7)
    np.testing.assert_allclose(found["g"]["nodes"]["r"], exact["g"]["nodes"]["r"], atol=1e-7)
