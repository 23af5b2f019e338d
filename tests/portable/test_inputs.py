import numpy as np
import pytest

import eqc
from tests.emitted import emitted_module

LOOKUP = """
eqc: 1
inputs: {k: -1..3, flag: 0..1000}
params:
  w[3]: 1
outputs:
  y: (w[k] if flag < 1 else 0) + sum(w[i - 1] for i in 1 if flag == 777)
"""
NODE = {"outer_electrons": 4, "hydrogens": 1}


def bond(a, b, kind="single"):
    return {"source": a, "target": b, "bond": kind}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("water", {"oxygen": [0, 0]}, r"'oxygen' has shape \(2,\), but the model declares \(3,\)"),
        ("water", {"oxygen": [0, np.nan, 0]}, "'oxygen' is not finite"),
        ("water", {"oxygen": ["0", "0", "0"]}, "must be real numbers"),
        ("water", {"oxygen": [1j, 0, 0]}, "must be real numbers"),
        ("water", {"hydrogen": [[0, 0, 1], [1]]}, "must be real numbers"),
        ("tsp", {"distance": np.triu(np.ones((6, 6)))}, "not symmetric"),
        ("expressions", {"size": 0}, "must be positive"),
        ("expressions", {"bounded": 2.5}, "outside its range -1 to 2"),
        ("expressions", {"k": 1}, "'k' is 1, which is not in"),
        ("expressions", {"at": 1.5}, "'at' is 1.5, which is not in"),
        ("statements", {"pixels": [0, 0]}, "only zero amplitudes"),
        ("su2_qcnn", None, "not a normalised state"),
        ("qm9_edu", {"mol": {"nodes": [], "edges": []}}, "has no nodes"),
        ("qm9_edu", {"mol": {"nodes": [NODE]}}, "the list 'edges' is missing"),
        (
            "qm9_edu",
            {"mol": {"nodes": [NODE | {"hydrogens": -1}], "edges": []}},
            r"nodes\[0\].hydrogens' is -1",
        ),
        ("qm9_edu", {"mol": {"nodes": [NODE] * 2, "edges": [bond(0, -1)]}}, "not in the graph"),
        ("qm9_edu", {"mol": {"nodes": [NODE] * 2, "edges": [bond(1, 1)]}}, "joins a node to itself"),
        ("qm9_edu", {"mol": {"nodes": [NODE] * 2, "edges": [bond(0, 1), bond(1, 0)]}}, "listed twice"),
        (
            "qm9_edu",
            {"mol": {"nodes": [NODE] * 2, "edges": [bond(0, 1, "dative")]}},
            "'dative', which is not in",
        ),
    ],
)
def test_bad_inputs_are_named(name, change, message, case):
    given = case(name)
    change = change or {key: 2 * np.array(value) for key, value in given.sample.items()}
    with pytest.raises(ValueError, match=message):
        given.module("qiskit").circuit(given.params, **given.sample | change)


def test_wrong_weights_and_misspelt_names_are_refused(case):
    given = case("water")
    module = given.module("cirq")
    with pytest.raises(ValueError, match="'across' has shape"):
        module.predict(given.params | {"across": np.zeros(7)}, **given.sample)
    with pytest.raises(ValueError, match="lack alpha"):
        module.predict({}, **given.sample)
    with pytest.raises(TypeError, match="'shot'"):
        module.predict(given.params, shot=100, **given.sample)
    with pytest.raises(ValueError, match="positive whole number"):
        module.predict(given.params, shots=0, **given.sample)


@pytest.mark.parametrize("sample", [{"k": -1, "flag": 0}, {"k": 3, "flag": 0}, {"k": 0, "flag": 777}])
def test_an_index_out_of_range_does_not_wrap(sample):
    module = emitted_module(eqc.loads(LOOKUP).program, "qiskit")
    assert module.predict({"w": [1, 2, 3]}, k=2, flag=0) == {"y": 3}
    with pytest.raises(IndexError, match="out of range"):
        module.predict({"w": [1, 2, 3]}, **sample)


def test_nodes_may_have_ids(case):
    given = case("qm9_edu")
    mol = given.sample["mol"]
    named = {
        "nodes": [node | {"id": f"n{k}"} for k, node in enumerate(mol["nodes"])],
        "edges": [bond(f"n{e['source']}", f"n{e['target']}", e["bond"]) for e in mol["edges"]],
    }
    given.agrees(given.module("cirq").predict(given.params, mol=named))
