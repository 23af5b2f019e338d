import csv
from importlib.resources import files
from itertools import islice

import numpy as np
import pytest
from qiskit import transpile
from qiskit.quantum_info import Operator

from eqc.data.load import load_dataset
from eqc.samples.decode import decode
from eqc.samples.encode import select


def in_cx(circuit):
    spelt = transpile(circuit, basis_gates=["cx", "u"], optimization_level=0)
    return spelt.count_ops().get("cx", 0), spelt.depth(lambda step: step.name == "cx")


def spec(statements, output="sum(expval(X(q[i]) + Z(q[i])) for i in n)", n=3):
    header = f"eqc: 1\nconstants: {{n: {n}}}\nqubits: q[n]\nparams:\n  w[4]: normal(0, 1)\ncircuit:\n"
    return header + "".join(f"  - {line}\n" for line in statements) + f"outputs:\n  y: {output}\n"


def test_qm9_is_half_as_deep_with_no_more_cx(case):
    given = case("qm9_edu")
    with files("eqc.specs").joinpath("data/qm9_12k.csv").open() as file:
        smiles = [row["smiles"] for row in islice(csv.DictReader(file), 60)]
    batch, module = load_dataset(given.model.spec, smiles, labels=False).batch, given.module("qiskit")
    molecules = [decode(given.model.program, select(batch, k))["mol"] for k in range(60)]
    counts, depths = np.array([in_cx(module.circuit(given.params, mol=mol)) for mol in molecules]).T
    assert counts.tolist() == [3 * 2 * len(mol["edges"]) for mol in molecules]
    assert depths.mean() <= 21


def test_symbolic_water_has_74_cx_and_no_two_one_qubit_gates_in_a_row(case):
    given = case("water")
    assert in_cx(given.module("qiskit").symbolic().circuit)[0] == 74
    circuit = given.module("qiskit").circuit(given.params, **given.sample)
    for qubit in circuit.qubits:
        widths = "".join(str(len(step.qubits)) for step in circuit.data if qubit in step.qubits)
        assert "11" not in widths


@pytest.mark.parametrize(("n", "colours"), [(4, 3), (5, 5), (6, 5), (8, 7)])
def test_commuting_gates_get_an_optimal_edge_colouring(n, colours, case):
    given = case(spec(["rzz(w[0]) q[i], q[j] for (i, j) in pairs(n)"], n=n))
    assert in_cx(given.module("qiskit").circuit(given.params)) == (n * (n - 1), 2 * colours)


def test_equal_weights_do_not_make_bases_cancel(case):
    given = case("qm9_edu")
    module = given.module("qiskit")
    # Every initial weight is 1, so all four bases are equal there, but only by chance.
    template = module.symbolic(**given.sample)
    bound = template.circuit.assign_parameters(template.angles(given.params, **given.sample))
    assert Operator(bound).equiv(module.circuit(given.params, **given.sample), rtol=0, atol=1e-10)


def test_a_model_that_measures_nothing_keeps_its_gates(case):
    given = case(spec(["ry(w[0]) q[0]"], "w[1]"))
    assert given.module("qiskit").circuit(given.params).count_ops() == {"ry": 1}


def test_gates_that_no_output_can_see_are_dropped(case, same_up_to_phase):
    lines = [
        "ry(w[0]) q[i] for i in n",
        "cx q[0], q[1]",
        "rxx(w[1]) q[1], q[2]",
        "rzz(w[2]) q[0], q[1]",
        "s q[0]",
    ]
    given = case(spec(lines, "expval(Z(q[0]))"))
    module = given.module("qiskit")
    assert module.circuit(given.params).count_ops() == {"ry": 1}
    given.agrees(module.predict(given.params))
    same_up_to_phase(Operator(module.circuit(given.params, prune=False).reverse_bits()).data, given.unitary())


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        (["cx q[0], q[1]", "rz(w[0]) q[0]", "cx q[0], q[2]", "cx q[0], q[1]"], 1),
        (["cx q[0], q[1]", "cx q[1], q[0]"], 2),
        (["rzz(w[0]) q[0], q[1]", "cz q[1], q[2]", "rzz(w[1]) q[1], q[0]"], 3),
        (["heisenberg(w[0]) q[0], q[1]", "heisenberg(w[1]) q[1], q[0]"], 3),
        (["evolve(w[0] * SS(q[2], q[0]))"], 3),
        (["evolve(w[0] * X(q[0]) * Y(q[1]) + w[1] * Y(q[0]) * Z(q[1]) + w[2] * Z(q[0]) * X(q[1]))"], 3),
        (["evolve(w[0] * Z(q[0]) * Y(q[1]) + w[1] * Y(q[0]) * X(q[1]))"], 2),
        (["evolve(w[0] * Z(q[0]) * Z(q[1]) + w[1] * X(q[0]), steps=3, order=2)"], 8),
        (["evolve(w[0] * X(q[0]) * Y(q[1]) * Z(q[2]))"], 4),
    ],
)
def test_gates_cancel_and_merge(lines, count, case, same_up_to_phase):
    given = case(spec(lines))
    circuit = given.module("qiskit").circuit(given.params)
    assert in_cx(circuit)[0] == count
    same_up_to_phase(Operator(circuit.reverse_bits()).data, given.unitary())


@pytest.mark.parametrize("target", ["pennylane", "cirq", "qiskit"])
def test_sixty_atoms_need_no_state_vector(target, case):
    given = case("qm9_edu")
    bonds = [(k, (k + 1) % 60, "aromatic") for k in range(60)] + [(k, k + 30, "single") for k in range(30)]
    cage = {
        "nodes": [{"outer_electrons": 4, "hydrogens": 0}] * 60,
        "edges": [{"source": a, "target": b, "bond": bond} for a, b, bond in bonds],
    }
    module = given.module(target)
    circuit = module.circuit(given.params, mol=cage)
    if target == "qiskit":
        assert in_cx(circuit) == (540, 18)
    else:
        assert len(circuit.wires if target == "pennylane" else circuit.all_qubits()) == 60
    with pytest.raises(ValueError, match="60 qubits are too many"):
        module.predict(given.params, mol=cage)
