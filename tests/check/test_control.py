"""Claims on circuits with inverses, controls and measurements, by simulation and at width."""

import pytest


@pytest.mark.parametrize("n", [3, 20])
def test_a_fault_is_found_inside_an_inverse_under_control(n, both_ways):
    both_ways(f"""
        set S = {n}; input x: real[S]; qubits q[S], c; param w[2, 2] = normal(0, 1)
        symmetry shift = C(S)
        block feature {{
            for d in 2 {{
                ry(w[d, 0] * x[i]) q[i] for i in S
                rzz(w[d, 1] * <<1|(1 + d * i)>>) q[i], q[(i + 1) % {n}] for i in S  # breaks shift
            }}
        }}
        circuit {{ h c; control c {{ inverse {{ feature }} }} }}
        output y = expval(X(c))
    """)


@pytest.mark.parametrize("n", [3, 11])
def test_the_phase_of_an_outcome_is_no_fault(n, both_ways):
    # The flip turns p(t) into p(-t) times a phase, and z into -z. Under a quantum control, both would count.
    both_ways(f"""
        set S = {n}; qubits a[S], b[S]; param w[2] = normal(0, 1)
        symmetry flip {{ generator {{ qubits {{ x a[i] for i in S; x b[i] for i in S }} }} }}
        state {{ h a[i] for i in S; h b[i] for i in S }}
        circuit {{
            rzz(w[0]) a[i], b[(i + 1) % {n}] for i in S
            for i in S {{
                if measure(a[i]) {{ p(<<w[1]|-w[1]>>) b[i] }}  # breaks flip
                else {{ p(-w[1]) b[i] }}
            }}
            z b[0] if measure(a[0]) != measure(a[1])
        }}
        output y = expval(X(b[1]))
    """)


def test_the_phase_under_a_control_is_a_fault(both_ways):
    both_ways("""
        qubits c, q; param w = 1
        symmetry flip { generator { qubits { x q } } }
        state { h c; h q }
        circuit {
            control c { <<x|z>> q }  # breaks flip
            rx(w) c
        }
        output y = expval(Y(c))
    """)


def test_a_gate_with_many_controls_has_a_certificate(judge):
    report = judge("""
        set S = 7; input x: real[S]; qubits q[S], t, rest[20]; param w = 1
        symmetry any = S(S)
        circuit { ry(x[i]) q[i] for i in S; control q { ry(w) t }; rzz(w) t, rest[j] for j in 20 }
        output y = expval(Z(t))
    """)
    assert "certificate" in str(report)
