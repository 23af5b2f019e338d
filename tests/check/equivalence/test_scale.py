"""Circuits that no state vector could hold."""

import pytest

import eqc
from eqc.circuit import statevector

RING = """
    const n = 24
    set site = n
    input x: real[site]
    qubits q[site]
    symmetry shift = C(site)
    param w = 1
    define next(i) = (i + 1) % n
    state {{
        {state}
    }}
    circuit {{
        ry(x[i]) q[i] for i in site
        {circuit}
    }}
    output y = {output}
"""
FAULT = "  # breaks shift"


def ring(state="h q[i] for i in site", circuit="", output="sum(expval(X(q[i])) for i in site)"):
    return RING.format(state=state, circuit=circuit, output=output)


@pytest.fixture(autouse=True)
def no_large_state(monkeypatch):
    run = statevector.run

    def guarded(state, pieces):
        assert state.ndim <= statevector.MOST_QUBITS
        return run(state, pieces)

    monkeypatch.setattr(statevector, "run", guarded)


@pytest.mark.parametrize(
    "circuit",
    [
        "rzz(w<<| + 1e-6 * (i == 17)>>) q[i], q[next(i)] for i in site" + FAULT,
        "<<rxx|heisenberg>>(w) q[i], q[next(i)] for i in site" + FAULT,
        "<<cz|cx>> q[i], q[next(i)] for i in site" + FAULT,
        "<<crz|crx>>(w) q[i], q[j] for i in site, j in site if i != j" + FAULT,
        "rx(w<<| * i>>) q[i] for i in site" + FAULT + "\nrzz(w) q[i], q[next(i)] for i in site",
        "evolve(w * sum(SS(q[i], q[next(i)]) + X(q[i]) for i in <<n|n - 1>>))" + FAULT,
        "evolve(w * prod(Y(q[i]) for i in <<n|n - 1>>))" + FAULT,
        "evolve(w * Z(q[i]) * X(q[next(i)])<< * Z(q[next(i + 1)])|>>) for i in site" + FAULT,
        "for i in site { rz(w) q[i]; <<rzz|rxx>>(w) q[i], q[next(i)] }" + FAULT,
        # Neither half is equivariant, and the second commutes up to the first.
        "rzz(w) q[2 * i], q[2 * i + 1] for i in n / 2" + FAULT + "\n<<rz|rx>>(w) q[i] for i in site\n"
        "rzz(w) q[2 * i + 1], q[next(2 * i + 1)] for i in n / 2",
        "rxx(w) q[3], q[9]" + FAULT + "\n<<rxx|ryy>>(w) q[i], q[next(i)] for i in site\nrxx(-w) q[3], q[9]",
        # A change of basis on one wire, which every gate there follows.
        "h q[0]" + FAULT + "\nrzz(w) q[i], q[i + 1] for i in 1..n - 2\n"
        "evolve(w / 2 * <<X|Y>>(q[0]) * (Z(q[1]) + Z(q[n - 1])))\nh q[0]",
    ],
)
def test_circuits(both_ways, circuit):
    right, wrong = both_ways(ring(circuit=circuit))
    assert right.symmetries["shift"].finding.evidence == "certificate"
    assert right.symmetries["shift"].parts["outputs"].residual is None
    assert wrong.symmetries["shift"].finding.evidence == "witness"


STRING = "evolve(w * prod(Z(q[i]) for i in n - 1))\n"
LADDER = """
    cx q[i], q[i + 1] for i in n - 2
    rz(-2 * w) q[n - 2]
    cx q[n - 3 - i], q[n - 2 - i] for i in n - 2
"""


@pytest.mark.parametrize("circuit", [STRING + LADDER, LADDER + STRING])
def test_a_wide_string_that_a_ladder_undoes_is_no_violation(load, circuit):
    assert load(ring(circuit=circuit), n=6).check().exit_code == 0
    assert load(ring(circuit=circuit), n=30).check().exit_code in (0, 3)


def test_a_wide_string_before_equivariant_entanglers(judge):
    judge(ring(circuit=STRING.strip() + FAULT + "\nrxx(w) q[i], q[next(i)] for i in site"))


@pytest.mark.parametrize(
    "state",
    [
        "h q[i] for i in <<site|n - 1>>" + FAULT,
        "h q[i] for i in site\ncz q[i], q[next(i)] for i in <<n|n - 1>>" + FAULT,
        "h q[0]" + FAULT + "\ncx q[i], q[i + 1] for i in <<n - 1|n - 2>>",
    ],
)
def test_states(both_ways, state):
    both_ways(ring(state=state))


@pytest.mark.parametrize(
    "output",
    [
        "sum(expval(Z(q[i]) * Z(q[next(i)])) * (1<<| + 1e-6 * i>>) for i in site)",
        "sum(expval(Z(q[i])) * <<expval(Z(q[next(i)]))|expval(Z(q[0]))>> for i in site)",
        "1 + expval(prod(X(q[i]) for i in <<n|n - 1>>))",
        "expval(sum(X(q[i]) + Y(q[i]) for i in <<n|n - 1>>) ** 2)",
        "probability(sum(N(q[i]) for i in <<n|n - 1>>), 12)",
        "sum(probability(SS(q[i], q[next(i)]), -3) for i in <<n|2>>)",
    ],
)
def test_observables(both_ways, output):
    both_ways(ring(output=output + FAULT))


def test_rotations_and_flips_of_many_qubits(both_ways):
    both_ways("""
        set pair = 30
        input v: vector[pair]
        qubits q[pair, 2]
        symmetry space = O(3) as spin(q) with inversion swap q[p, 0], q[p, 1] for p in pair
        param w = 1
        state { singlet q[p, 0], q[p, 1] for p in pair }
        circuit {
            rv((1 - 2 * s) * v[p]) q[p, s] for p in pair, s in 2
            rxx(w) q[p, 0], q[p, 1] for p in pair  # breaks space
            ryy(w) q[p, 0], q[p, 1] for p in pair
            rzz(<<w|1.000001 * w>>) q[p, 0], q[p, 1] for p in pair
            for p in 29, s in 2 {
                rxx(w) q[p, s], q[p + 1, s]; ryy(w) q[p, s], q[p + 1, s]; rzz(w) q[p, s], q[p + 1, s]
            }
            evolve(w * sum(SS(q[p, s], q[p + 1, s]) for p in 29, s in 2))
        }
        output y = sum(expval(SS(q[p, 0], q[p, 1])) for p in pair)
    """)


def test_a_run_that_closes_only_after_other_gates_on_its_wires(both_ways):
    both_ways("""
        qubits row[22], column[22]
        symmetry transpose { generator { qubits { swap row[k], column[k] for k in 22 } } }
        param w = 1
        block along(axis, angle) {
            rx(w) axis[k] for k in 22
            rzz(angle) axis[k], axis[(k + 1) % 22] for k in 22  # breaks transpose
        }
        circuit { along(row, w); along(column, w<<| + 1e-6>>) }
        output y = sum(expval(Z(row[k]) * Z(column[k])) for k in 22)
    """)


def test_controlled_phases_that_only_add_up_to_a_symmetric_layer(both_ways):
    both_ways("""
        set site = 30
        qubits q[site]
        symmetry flip { generator { qubits { x q[i] for i in site } } }
        symmetry mirror = D(site)
        param w = 1
        state { h q[i] for i in site }
        circuit {
            cp(w) q[i], q[(i + 1) % 30] for i in site  # breaks flip
            rz(-w<<| / 2>>) q[i] for i in site
        }
        output y = sum(expval(X(q[i])) for i in site)
    """)


def test_a_ladder_that_is_equivariant_only_as_a_whole(judge):
    # Together these are exp(-i w Z...Z / 2).
    ladder = (
        "cx q[i], q[i + 1] for i in n - 1\nrz(w) q[n - 1]\ncx q[i], q[i + 1] for i in n - 1 ordered by -i"
    )
    judge(ring(circuit=ladder))


def test_what_cannot_be_proved_is_undecided_and_not_a_pass(load):
    text = ring(circuit="rx(w) q[0]").replace("C(site)", "C(site) on outputs")
    assert load(text, n=5).check().ok
    report = load(text).check()
    assert (report.exit_code, report.ok, report.symmetries["shift"].line) == (3, False, None)


def test_past_the_gate_limit_is_undecided(load):
    assert load(ring(circuit="rx(w * i) q[i] for i in site, k in 20000")).check().exit_code == 3


def test_a_product_formula_that_is_too_long_is_not_measured(judge):
    report = judge(ring(circuit="evolve(w * sum(SS(q[i], q[next(i)]) for i in site), steps=10000)"), n=4)
    assert report.symmetries["shift"].breaking.size is None


def test_an_undefined_output_is_an_error_at_any_width(load):
    with pytest.raises(eqc.EqcError, match="undefined"):
        load(ring(output="sum(log(x[i]) * expval(X(q[i])) for i in site)")).check()


def test_a_hundred_cities():
    model = eqc.load("tsp", cities=100, depth=1)
    assert model.check().ok
    faulty = eqc.loads(
        model.spec.to_yaml().replace("* distance[i, j])", "* distance[i, j] + 1e-6 * (j == 70))")
    )
    verdict = faulty.check().symmetries["relabel"]
    assert verdict.holds is False
    assert "rzz" in faulty.spec.source.text.splitlines()[verdict.line - 1]


@pytest.mark.parametrize("name", ["qm9_edu", "qm9_two_qubits", "qm9_master", "qm9_hamiltonian"])
def test_a_molecule_of_sixty_atoms(name):
    smiles = "C1=CC=CC=C1" + "CC(=O)N(C#N)" * 9
    model = eqc.load(name, depth=1)
    verdict = model.check(data=[smiles]).symmetries["relabel"]
    assert (verdict.holds, verdict.finding.evidence) == (True, "certificate")
    if name != "qm9_hamiltonian":
        unordered = eqc.loads(model.spec.to_yaml().replace(" ordered by e.bond", ""))
        assert unordered.check(data=[smiles]).symmetries["relabel"].repair.json["ordered_by"] == "e.bond"


def test_a_layer_that_is_undone_in_other_gates_raises_no_alarm(load, monkeypatch):
    monkeypatch.setattr("eqc.check.equivalence.remainders._MOST_STEPS", 2_000)
    half = "heisenberg(-w / {}) q[n - 1 - i], q[next(n - 1 - i)]"
    circuit = "heisenberg(w) q[i], q[next(i)] for i in site\nz q[i] for i in site\nfor i in site {{ {}; {} }}"
    right, wrong = (ring(circuit=circuit.format(half.format(2), half.format(k))) for k in (2, 3))
    assert load(right).check().exit_code in (0, 3)
    assert load(wrong).check().exit_code == 1
