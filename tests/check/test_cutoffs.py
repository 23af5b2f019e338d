import numpy as np
import pytest

import eqc
from eqc.check.inputs.cases import standard_cases
from eqc.circuit.instance import Instance
from eqc.diagnostics import EqcError

HEAD = """eqc: 1
inputs: {g: {nodes: {kind: 2, at: position}, cutoff: 0.4}}
define: {"fade(r)": "(0.4 - norm(r)) ** 2"}
"""
CLAIMS = "symmetry: {shift: T(3), turn: O(3), relabel: S(g.nodes)}\n"


def checked(term, claims=CLAIMS):
    return eqc.loads(f"{HEAD}{claims}outputs:\n  y: sum({term} for v in g.nodes, e in v.arcs)").check()


def test_the_standard_structures_are_of_every_kind_and_have_arcs_at_any_scale():
    program = eqc.loads(HEAD).program
    samples = [case.sample for case in standard_cases(program, np.random.default_rng(0))]
    assert {int(sample["g"]["pbc"].sum()) for sample in samples} == {0, 1, 2, 3}
    edges = [Instance(program, {}, sample).graph_sizes["g"][1] for sample in samples]
    assert 1 <= edges.count(0) <= 2  # one atom, and two that are far apart


def test_a_smooth_invariant_energy_passes_without_a_warning():
    report = checked("fade(e.vector) * (1 + e.target.kind)")
    assert report.ok
    assert not report.warnings


@pytest.mark.parametrize(
    ("term", "broken"),
    [
        ("fade(e.vector) * e.vector[0] ** 2", "turn"),
        ("fade(e.vector) * e.target", "relabel"),
        # Only an atom's own image takes this branch.
        ("fade(e.vector) * (e.vector[0] ** 2 if e.target == v else 1)", "turn"),
    ],
)
def test_a_fault_over_arcs_is_found(term, broken):
    assert [name for name, verdict in checked(term).symmetries.items() if not verdict.holds] == [broken]


def test_a_jump_at_the_cutoff_is_warned_of_at_its_sum():
    report = checked("exp(-norm(e.vector)) * (1 + v.kind)")
    (warning,) = report.warnings
    assert report.ok
    assert warning.title == "the output 'y' jumps at the cutoff"
    assert warning.span.text.startswith("sum(exp(")


def test_a_difference_of_positions_is_warned_of_for_periodic_cells():
    (warning,) = checked("fade(e.vector) * norm(e.target.at - v.at) * v.kind").warnings
    assert warning.title == "the output 'y' is wrong in a periodic cell"


def test_gates_on_arcs_are_checked_but_refuse_an_atoms_own_image():
    model = eqc.loads(f"""{HEAD}
symmetry: {{relabel: S(g.nodes)}}
qubits: q[g.nodes]
circuit:
  - rxx(fade(e.vector)) q[e.source], q[e.target] for e in g.edges
outputs:
  y[v in g.nodes]: expval(Z(q[v]))""")
    assert model.check().ok
    with pytest.raises(EqcError, match="same wire twice"):
        model.batch([{"g": {"nodes": [{"kind": 0, "at": [0, 0, 0]}], "cell": 0.3 * np.eye(3)}}])


def test_training_warns_of_a_jump_before_it_reads_the_data(tmp_path, capsys):
    model = eqc.loads(f"{HEAD}\noutputs:\n  y: sum(exp(-norm(e.vector)) for e in g.edges)")
    with pytest.raises(eqc.EqcError, match=r"absent\.extxyz"):
        model.train(tmp_path / "absent.extxyz")
    assert "the output 'y' jumps at the cutoff" in capsys.readouterr().err
