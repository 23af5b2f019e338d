import json

import numpy as np
import pytest
from click.testing import CliRunner
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error

import eqc
from eqc.api.model import Run
from eqc.backends.codegen.emit import model_definition
from eqc.backends.execution.devices import find_device
from eqc.cli.main import main
from eqc.portable.model import BoundModel

BELL = """
eqc: 1
qubits: q[2]
circuit:
  - h q[0]
  - cx q[0], q[1]
outputs:
  y: expval(Z(q[0]) * Z(q[1]))
"""


def predict(model, params, samples, **options):
    return Run(model.spec, model.settings, params, {}, [], {}).predict(samples, **options)


def test_depolarising_noise_shrinks_a_correlation_as_theory_says():
    # An average gate error r on two qubits replaces the state by noise with probability 4r/3.
    assert predict(eqc.loads(BELL), {}, None, noise=0.03)["y"] == pytest.approx([0.96], abs=1e-12)


def test_readout_errors_count_with_and_without_shots():
    noise = NoiseModel()
    noise.add_readout_error(ReadoutError([[0.9, 0.1], [0.3, 0.7]]), [1])
    model = eqc.loads(BELL.replace("Z(q[0]) * Z(q[1])", "Z(q[1]) + 10 * Z(q[0])"))
    assert predict(model, {}, None, noise=noise)["y"] == pytest.approx([0.2], abs=1e-12)
    sampled = predict(model, {}, None, noise=noise, shots=400_000)
    assert abs(sampled["y"] - 0.2) < 4 * sampled["y_stderr"] < 0.1


def test_a_fake_device_gives_the_same_from_shots_and_from_its_density_matrix(case):
    given, device = case("water", depth=1), GenericBackendV2(5, coupling_map=CouplingMap.from_line(5), seed=1)
    exact, sampled = (
        predict(given.model, given.params, [given.sample], noise=device, shots=shots)
        for shots in (None, 800_000)
    )
    assert abs(sampled["energy"] - exact["energy"]) < 4 * sampled["energy_stderr"]
    assert abs(exact["energy"] - given.expected["energy"]) > 5 * sampled["energy_stderr"]


def test_a_routed_density_matrix_is_on_the_models_wires(case):
    given = case("tsp", cities=4, depth=1)
    bound = BoundModel(model_definition(given.model.program), given.params, given.sample, prune=False)
    found = find_device("heavy_hex").without_noise().state(bound)
    state = given.unitary()[:, 0]
    np.testing.assert_allclose(found, np.outer(state, state.conj()), rtol=0, atol=1e-10)


def test_routing_alone_keeps_symmetries_and_uneven_noise_breaks_them():
    done = CliRunner().invoke(main, ["noise", "water", "--set", "depth=1", "--noise", "heavy_hex", "--json"])
    report = json.loads(done.stdout)
    for errors in (part for symmetry in report["symmetries"].values() for part in symmetry.values()):
        assert errors["ideal"] < 1e-9 and errors["routing"] < 1e-9
    # The circuit sees only differences of positions, so no noise can break a translation.
    assert report["symmetries"]["translation"]["state"]["both"] < 1e-9
    assert min(report["symmetries"][name]["outputs"]["both"] for name in ("rotation", "exchange")) > 1e-5
    assert report["drift"]["routing"] < 1e-9 < report["drift"]["noise"]


def test_the_state_shows_a_break_that_no_output_can(case):
    noise = NoiseModel(basis_gates=["u", "cx"])
    noise.add_all_qubit_quantum_error(amplitude_damping_error(0.05), ["u"])
    report = case("ising", n=3, depth=1).model.noise_report(noise)
    assert report.outputs["flip"]["noise"] == 0
    assert report.states["flip"]["ideal"] < 1e-9 and 0.01 < report.states["flip"]["noise"] < 1
    assert np.isfinite(report.drift["noise"])


@pytest.mark.parametrize(
    ("output", "params", "message"),
    [
        ("w * x", {"w": np.nan}, "'w' is not finite"),
        ("w * x", {"w": 1, "_scale_y": np.nan}, "'_scale_y' is not finite"),
        ("w * x", {"w": 1e300, "_scale_y": 1e300}, "overflow"),
        ("w * x", {"w": 1e308}, "overflow"),
        ("w * log(x)", {"w": 1}, "'y' is not finite"),
    ],
)
def test_a_report_is_never_nan(output, params, message):
    claim = "symmetry:\n  flip:\n    generators:\n      - inputs: {x: -x}\n"
    model = eqc.loads(f"eqc: 1\ninputs: {{x: real}}\nparams: {{w: 1}}\noutputs:\n  y: {output}\n{claim}")
    with pytest.raises(eqc.EqcError, match=message):
        model.noise_report(0.01, params, samples=[{"x": 1.0}])


def test_wide_exact_evolution_is_refused_on_a_device():
    text = "eqc: 1\nqubits: q[5]\ncircuit:\n  - evolve(sum(SS(q[i], q[i + 1]) for i in 4))\n"
    with pytest.raises(eqc.EqcError, match="for a device the limit is 4"):
        eqc.loads(text).noise_report(0.01)
