"""A generator with `for` stands for one generator for each element."""

import pytest

import eqc

GAUGE = """eqc: 1
sets: {site: 3, link: pairs(site)}
inputs:
  bond: real[link]
qubits: q[site]
symmetry:
  gauge:
    generators:
      - for: FAMILY
        qubits: x q[v]
        inputs:
          bond[(a, b) in link]: -bond[a, b] if a == v or b == v else bond[a, b]
state:
  - h q[v] for v in site
circuit:
  - rzz(bond[a, b]) q[a], q[b] for (a, b) in link
  - rz(FIELD) q[2]
"""


def gauge(family, field=0):
    return eqc.loads(GAUGE.replace("FAMILY", family).replace("FIELD", str(field)))


@pytest.mark.parametrize(
    ("family", "field", "holds"),
    [("v in site", 0, True), ("v in site", 1, False), ("v in site if v < 2", 1, True)],
)
def test_every_member_is_checked_and_no_other(family, field, holds):
    assert gauge(family, field).check().ok == holds


@pytest.mark.parametrize(
    ("family", "charge"),
    [
        ("s in spin, (i, j) in pairs(2)", "N(q[s, i]) + N(q[s, j])"),
        ("p in pairs(2), s in spin", "N(q[s, p[0]]) + N(q[s, p[1]])"),
    ],
)
@pytest.mark.parametrize(("wires", "holds"), [("q[up, 0], q[up, 1]", True), ("q[up, 0], q[down, 1]", False)])
def test_an_algebra_over_labels_and_tuples(family, charge, wires, holds):
    text = f"""eqc 1; set spin = [up, down]; qubits q[spin, 2]
    symmetry each {{ algebra {{ for = {family}; qubits = {charge} }} }}
    circuit {{ xy(1) {wires} }}"""
    assert eqc.loads(text, "hopping.eqc").check().ok == holds


@pytest.mark.parametrize(
    ("family", "message"),
    [
        ("v in site if bond[0, 1] > 0", "cannot depend on an input"),
        ("v in site if v > 5", "has no 'generators'"),
        ("v in 1000000", "expands to more than"),
    ],
)
def test_a_bad_family_is_refused(family, message):
    with pytest.raises(eqc.EqcError, match=message):
        gauge(family)
