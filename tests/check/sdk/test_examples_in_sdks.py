"""The water and graph models of `examples/`, in all three SDKs."""

from functools import partial

import pytest

import eqc
from examples import graph_circuits, water_circuits

SDKS = ["in_pennylane", "in_qiskit", "in_cirq"]
BENT = {"oxygen": [0.1, 0.2, -0.3], "hydrogen": [[0.9, 0.1, 0.2], [-0.4, 0.8, 0.1]]}
ACROLEIN = {
    "nodes": [{"outer_electrons": e, "hydrogens": h} for e, h in [(4, 2), (4, 1), (4, 1), (6, 0)]],
    "edges": [
        {"source": k, "target": k + 1, "bond": b} for k, b in enumerate(["double", "single", "double"])
    ],
}


@pytest.mark.parametrize("sdk", SDKS)
def test_water_needs_the_weights_of_its_two_hydrogens_tied(sdk):
    circuit, params = getattr(water_circuits, sdk), water_circuits.shapes(depth=1)
    report = eqc.check_circuit(circuit, params=params, samples=[BENT], **water_circuits.CLAIMS)
    assert [verdict.holds for verdict in report.symmetries.values()] == [True, True, False]
    exchange = report.symmetries["exchange"]
    assert "scale * (hydrogen" in exchange.span.text
    scales = [[f"alpha[{d}, {wire}]", f"alpha[{d}, {wire + 1}]"] for d in (0, 1) for wire in (0, 2)]
    assert exchange.repair.json["ties"] == [*scales, ["coupling[0, 2]", "coupling[0, 3]"]]


@pytest.mark.parametrize("sdk", SDKS)
@pytest.mark.parametrize("ordered", [True, False])
def test_the_graph_model_needs_its_bonds_sorted(sdk, ordered):
    circuit, params = partial(getattr(graph_circuits, sdk), ordered=ordered), graph_circuits.shapes(depth=1)
    report = eqc.check_circuit(circuit, params=params, samples=[{"mol": ACROLEIN}], **graph_circuits.CLAIMS)
    assert report.ok is ordered
    assert ordered or "their order matters" in str(report)
    assert ordered or "zz" in report.symmetries["relabel"].span.text.lower()
