"""Which line a violation is laid to."""


def test_a_gate_on_one_end_of_an_edge_is_blamed_and_not_its_loop(both_ways):
    both_ways("""
        input g: graph
        qubits q[g.nodes]
        symmetry relabel = S(g.nodes)
        param w = 1
        circuit {
            for e in g.edges {
                rxx(w) q[e.source], q[e.target]
                rz(<<0|1e-6>>) q[e.source]  # breaks relabel
            }
        }
        output y = sum(expval(Z(q[v])) for v in g.nodes)
    """)


def test_an_output_that_uses_a_faulty_one_is_not_blamed(load):
    report = load("""
        set site = 3
        input x: real[site]
        symmetry relabel = S(site)
        define first = sin(x[0])
        output doubled = 2 * first
        output plain = first
    """).check()
    assert "puts 'plain' off" in report.diagnostics[0].label
