"""The checker on called circuits. `#!` marks the line that a faulty edit should be blamed on."""

import pytest

import eqc
from eqc.check.checker import check

SPEC = """
eqc: 1
sets: {point: 4, wire: 4}
inputs:
  r: position[point]
symmetry:
  claim: SO(3) as spin(q)
params:
  pull[2, wire]: 1
  couple[2]: 1
circuits:
  sense(vectors, coupling):
    qubits: q[wire]
    state:
      - singlet q[0], q[1]
      - singlet q[2], q[3]
    circuit:
      - rv(vectors[w]) q[w] for w in wire
      - heisenberg(coupling) q[1], q[2]
      - heisenberg(0.4) q[0], q[1]
    value: "[expval(X(q[1])), expval(Y(q[1])), expval(Z(q[1]))]"
define:
  arm(i, j, w): (r[j] - r[i]) * cos(w * norm(r[j] - r[i]))
  first[i in point]: >-
    sense([sum(pull[0, w] * arm(i, j, w) for j in point) for w in wire], couple[0])
  second[i in point]: >-
    sense([sum(pull[1, w] * (first[j] + arm(i, j, w)) for j in point) for w in wire], couple[1])
outputs:
  y: sum(dot(first[i], second[i]) for i in point)
"""
MIRRORED = "O(3) as spin(q) with inversion identity"
COUPLING = "heisenberg(coupling) q[1], q[2]"


def edited(*changes):
    text = SPEC
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def verdict(text, claim="claim"):
    return check(eqc.loads(text).program, quick=True).symmetries[claim]


def holds(text):
    return check(eqc.loads(text).program, explain=False).symmetries["claim"].holds


def test_bloch_vectors_may_pass_between_rounds():
    found = verdict(edited("SO(3)", "T(3) * S(point) * SO(3)"))
    assert found.holds
    assert found.parts["circuit sense"].residual < 1e-12


@pytest.mark.parametrize(
    ("old", "new", "title"),
    [
        (COUPLING, "rzz(coupling) q[1], q[2]  #!", "circuit 'sense'"),
        (COUPLING, f"{COUPLING}\n      - rz(1e-6) q[3]  #!", "circuit 'sense'"),  # No output can tell.
        ("singlet q[2], q[3]", "h q[2]  #!", "circuit 'sense'"),
        ('expval(Z(q[1]))]"', 'expval(Z(q[2]))]"  #!', "the value of circuit 'sense'"),
        ("couple[0])", "couple[0] * r[i][2])  #!", "an argument of circuit 'sense'"),
        ("(first[j] + arm(i, j, w)) for j in point) for w in wire], couple[1])",
         "(first[j] + [1, 0, 0]) for j in point) for w in wire], couple[1])  #!", "an argument of"),
        ("dot(first[i], second[i]) for i in point)", "second[i][0] for i in point)  #!", "an output"),
    ],
)  # fmt: skip
def test_a_fault_is_blamed_on_its_line(old, new, title):
    text = edited(old, new)
    found = verdict(text)
    assert found.holds is False
    assert found.line == text[: text.index("#!")].count("\n") + 1
    assert found.diagnostics[0].title.startswith(title)


def test_an_argument_that_stays_behind_in_a_relabelling_is_blamed():
    found = verdict(edited("SO(3) as spin(q)", "S(point)", "couple[0])", "couple[0] + i)"))
    assert found.span.text == "couple[0] + i"


def test_a_fault_on_a_rare_branch_inside_a_call_is_found():
    assert holds(edited(COUPLING, f"{COUPLING}\n      - x q[1] if norm(vectors[0]) > 300")) is False


@pytest.mark.parametrize("term", ["relu(0.01 - abs(x[0] - 7))", "x[0] * relu(t[3] - 1)"])
def test_a_call_hides_no_fault_at_a_rare_input_or_a_large_weight(term):
    text = f"""
eqc: 1
sets: {{s: 3}}
inputs: {{x: "real[s]"}}
params: {{w: 1, "t[40]": 1}}
symmetry: {{claim: S(s)}}
circuits:
  f(a): {{qubits: q, circuit: [ry(a) q], value: expval(Z(q))}}
outputs:
  y: sum(f(w * x[i]) for i in s) + {term}"""
    assert holds(text) is False


def test_a_reflection_is_judged_by_values_where_it_leaves_the_qubits_alone():
    one_round = "y: sum(norm(first[i]) + dot(first[i], arm(i, j, 2)) for i in point, j in point)"
    chiral = edited(
        "SO(3) as spin(q)", MIRRORED, "y: sum(dot(first[i], second[i]) for i in point)", one_round
    )
    assert holds(chiral) is False
    odd = chiral.replace("    sense([sum(pull[0", "    odd([sum(pull[0")
    assert holds(odd.replace("define:", "define:\n  odd(v, c): sense(v, c) - sense(-v, c)"))
    axial = edited(
        "SO(3) as spin(q)", MIRRORED, "arm(i, j, w): (r[j] - r[i])", "arm(i, j, w): cross(r[j], r[i])"
    )
    assert holds(axial)


def test_qubits_that_no_claim_names_are_judged_by_the_outputs():
    assert holds(edited(" as spin(q)", ""))
    assert holds(edited(" as spin(q)", "", COUPLING, "rzz(coupling) q[1], q[2]")) is False


def test_a_deliberate_break_inside_a_call_is_measured_and_not_blamed():
    found = verdict(edited(COUPLING, f"{COUPLING}\n      - breaks claim:\n          - rz(0.1) q[1]"))
    assert found.holds
    assert found.breaking.outputs["y"] > 1e-3


def test_an_encoding_inside_a_call_must_be_equivariant_alone():
    cancelled = f"tilt(q[0])\n      - rz(-0.3) q[0]\n      - {COUPLING}"
    text = edited(COUPLING, cancelled, "circuits:", "blocks:\n  tilt(a):\n    - rz(0.3) a\ncircuits:")
    assert holds(text)
    assert (
        verdict(text.replace("blocks:", "encodings:")).line == text[: text.index("rz(0.3)")].count("\n") + 1
    )


CHAINED = """
eqc: 1
sets: {site: 3}
inputs: {x: "real[site]"}
qubits: m[site]
symmetry:
  claim: C(site)
  flip:
    generators:
      - inputs: {x: -x}
        qubits: ["z m[i] for i in site", "z q[i] for i in site"]
circuits:
  window(values):
    qubits: q[site]
    circuit:
      - ry(values[i]) q[i] for i in site
      - evolve(twirl(flip, X(q[0]) * X(q[1]) + X(q[0]) + Z(q[1]) * Z(q[2])))
    value: expval(Z(q[0]))
define:
  seen[i in site]: window([x[(i + k) % 3] for k in site])
circuit:
  - ry(x[i] * seen[i]) m[i] for i in site
outputs:
  y: sum(window([expval(X(m[(i + k) % 3])) for k in site]) for i in site)
"""


def test_calls_before_and_after_the_main_circuit():
    assert check(eqc.loads(CHAINED).program, explain=False).ok
    faulty = CHAINED.replace("  claim: C(site)\n", "").replace("expval(Z(q[0]))", "expval(X(q[0]))  #!")
    found = verdict(faulty, "flip")
    assert found.holds is False
    assert "#!" in str(found.diagnostics[0])


def test_a_call_too_wide_to_simulate_is_undecided():
    assert holds(edited("qubits: q[wire]", "qubits: q[wire], spare[30]")) is None
