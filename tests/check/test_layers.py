"""The proof for circuits that are too long to unroll."""

import pytest

from eqc.check import instance, trial

PAIRS = "q[i], q[j] for (i, j) in pairs(S)"
CLAIMS = {
    "relabel": "= S(S)",
    "flip": "{ generator { qubits { x q[i] for i in S } } }",
}


@pytest.fixture
def verdict(load):
    def of(claim, body, state="h q[i] for i in S", read="sum(expval(X(q[i])) for i in S)", n=4):
        model = load(f"""
            set S = {n}; input x: real[S]; qubits q[S]; param w[3, 2] = normal(0, 1)
            symmetry claim {CLAIMS[claim]}
            state {{ {state} }}
            circuit {{ for d in 3 {{ {body} }} }}
            output y = {read}
        """)
        return model.check().symmetries["claim"].holds

    return of


@pytest.fixture
def by_layers_alone(monkeypatch):
    """With room to unroll only `state`."""
    monkeypatch.setattr(trial, "_LONG_CIRCUIT", 0)
    monkeypatch.setattr(instance, "CHECKED_GATES", 4)


def test_gates_on_all_pairs_of_500_qubits_are_decided(verdict):
    assert verdict("relabel", f"ry(x[i]) q[i] for i in S; rzz(w[d, 0]) {PAIRS}", n=500)


@pytest.mark.parametrize(
    ("claim", "body"),
    [
        ("relabel", "for i in S { rv([x[i], w[d, 0], 1]) q[i]; h q[i] }"),
        ("relabel", f"inverse {{ cp(x[i] * x[j]) {PAIRS}; ry(w[d, 0]) q[i] for i in S if x[i] > 0 }}"),
        ("relabel", "evolve(w[d, 0] * sum(Z(q[i]) for i in S) ** 2 + sum(x[i] * X(q[i]) for i in S))"),
        ("relabel", f"breaks claim {{ rx(w[d, 0]) q[0] }}; rzz(w[d, 1]) {PAIRS}"),
        ("flip", f"rzz(x[i]) {PAIRS}; rx(w[d, 0]) q[i] for i in S"),
    ],
)
def test_layers_are_proven(claim, body, verdict, by_layers_alone):
    assert verdict(claim, body)


@pytest.mark.parametrize(
    ("claim", "body", "rest"),
    [
        ("relabel", f"heisenberg(w[d, 0]) {PAIRS}", {}),
        ("relabel", "for (i, j) in pairs(S) { rzz(w[d, 0]) q[i], q[j]; rxx(1) q[i], q[j] }", {}),
        ("relabel", f"rzz(x[i]) {PAIRS}", {}),
        ("relabel", f"rzz(w[d, 0] + 1e-6 * (i == 1 and j == 2 and d == 1)) {PAIRS}", {}),
        ("relabel", f"rzz((d - 1) * i) {PAIRS}; rx(1) q[i] for i in S", {}),
        ("relabel", f"rzz(1) {PAIRS}", {"state": "h q[0]"}),
        ("relabel", f"rzz(1) {PAIRS}", {"read": "expval(X(q[0]))"}),
        ("flip", f"cp(w[d, 0]) {PAIRS}", {}),
    ],
)
def test_faults_do_not_pass(claim, body, rest, verdict, by_layers_alone):
    assert verdict(claim, body, **rest) is None
