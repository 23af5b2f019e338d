"""Every form of claim, input and output: a model that has the symmetry, and a close one that lacks it."""

import pytest

CASES = {
    "dihedral": """
        set site = 5
        input x: real[site]
        qubits q[site]
        symmetry ring = D(site)
        param w = 1
        circuit {
            ry(x[i]) q[i] for i in site
            <<rzz(w)|crz(w * x[i])>> q[i], q[(i + 1) % 5] for i in site  # breaks ring
        }
        output y = sum(expval(X(q[i])) for i in site)
    """,
    "product": """
        set point = 3
        input x: vector[point]
        qubits q[point, 2]
        symmetry rigid = SO(3) * S(point) as spin(q)
        param w = 1
        state { singlet q[p, 0], q[p, 1] for p in point }
        circuit {
            rv(x[p]) q[p, 0] for p in point
            evolve(w * sum(SS(q[i, 0], q[j, 0]) for (i, j) in pairs(point))<<|, steps=1>>)
            <<|heisenberg(w) q[0, 0], q[1, 0]>>  # breaks rigid
        }
        output y = sum(expval(SS(q[p, 0], q[p, 1])) for p in point)
    """,
    "wreath": """
        set molecule = 2
        set H = 2
        input x: real[molecule, H]
        qubits q[molecule, H]
        symmetry exchange = S(H) wr S(molecule)
        param w = 1
        circuit {
            ry(x[m, h]) q[m, h] for m in molecule, h in H
            rzz(w) q[0, h], q[1, k] for h in H, k in H <<|if h == k>>  # breaks exchange
        }
        output y[m in molecule, h in H] = expval(X(q[m, h]))
    """,
    "inversion": """
        input a: vector
        input b: <<vector|pseudovector>>
        qubits q[2]
        symmetry space = O(3) as spin(q) with inversion swap q[0], q[1]
        state { singlet q[0], q[1] }
        circuit {
            rv(a * (1 - 2 * s)) q[s] for s in 2
            rv(b * (1 - 2 * s)) q[s] for s in 2  # breaks space
        }
        output y = expval(SS(q[0], q[1]))
    """,
    "pseudovector output": """
        input a: vector
        input b: vector
        symmetry space = O(3)
        output y: <<pseudovector|vector>> = cross(a, b)  # breaks space
    """,
    "triple product": """
        input v: vector[3]
        symmetry space = <<SO|O>>(3)
        output y = dot(v[0], cross(v[1], v[2]))  # breaks space
    """,
    "position output": """
        input r: position[3]
        symmetry euclid = T(3) * O(3)
        output centre: <<position|vector>> = mean(r[i] for i in 3)  # breaks euclid
    """,
    "spin as a vector output": """
        input v: vector
        qubits q[2]
        symmetry turn = SO(3) as spin(q)
        state { singlet q[0], q[1] }
        circuit { rv(v) q[0]; heisenberg(0.4) q[0], q[1] }
        output m: vector = [expval(X(q[0])), <<|->>expval(Y(q[0])), expval(Z(q[0]))]  # breaks turn
    """,
    "conserved quantity": """
        qubits q[4]
        symmetry number = U(1) as sum(N(q[i]) for i in 4)
        param w[3] = 1
        state { x q[0] }
        circuit {
            <<givens|rxx>>(w[i]) q[i], q[i + 1] for i in 3  # breaks number
        }
        output y = expval(N(q[3]))
    """,
    "a charge that couples wires": """
        qubits q[4]
        symmetry walls = U(1) as sum(Z(q[i]) * Z(q[i + 1]) for i in 3)
        param w = 1
        circuit {
            evolve(w * X(q[1]) * (1 <<-|+>> Z(q[0]) * Z(q[2])))  # breaks walls
        }
        output y = expval(Z(q[1]) * Z(q[2])<< + Z(q[0]) * Z(q[1])| + Z(q[0]) * Z(q[1])>>)
    """,
    "set map": """
        set site = 4
        input x: real[site]
        qubits q[site]
        symmetry half { generator { sets { site[i] = (i + 2) % 4 } } }
        param w[2] = 1
        circuit {
            ry(w[i <<%|//>> 2] * x[i]) q[i] for i in site  # breaks half
        }
        output y[i in site] = expval(Z(q[i]))
    """,
    "value map on inputs and outputs": """
        input x: real
        qubits q[1]
        symmetry flip { generator { inputs { x = -x }; qubits { x q[0] }; outputs { m = -m } } }
        state { h q[0] }
        circuit {
            ry(x<<| + 1e-6>>) q[0]  # breaks flip
        }
        output m = expval(Z(q[0]))
    """,
    "map of labels": """
        set colour = [red, blue]
        input c: colour
        qubits q[1]
        symmetry flip { generator { inputs { c = blue if c == red else red }; qubits { x q[0] } } }
        state { h q[0] }
        circuit {
            rz(0.3 if c == red else <<-0.3|-0.31>>) q[0]  # breaks flip
        }
        output m = expval(X(q[0]))
    """,
    "flow on inputs, qubits and outputs": """
        input f: real[2]
        qubits q[1]
        symmetry turn {
            algebra { inputs { f = [-f[1], f[0]] }; qubits = Z(q[0]) / 2; outputs { m = [-m[1], m[0]] } }
        }
        circuit {
            evolve(f[0] * X(q[0]) + <<|1.000001 * >>f[1] * Y(q[0]))  # breaks turn
        }
        output m[2] = [expval(X(q[0])), expval(Y(q[0]))]
    """,
    "scaling flow": """
        input x: positive real[2]
        symmetry scale { algebra { inputs { x = x }; outputs { area = 2 * area } } }
        output ratio = x[0] / x[1]
        output area = x[0] * x[1]<<| + 1e-6>>  # breaks scale
    """,
    "nonlinear flow in a bounded domain": """
        input x: real(0, 1)[2]
        symmetry drift { algebra { inputs { x = x * (1 - x) } } }
        output odds = x[0] * (1 - x[1]) / (x[1] * (1<<| + 1e-6>> - x[0]))  # breaks drift
    """,
    "state input": """
        set site = 3
        input psi: state[q]
        qubits q[site], spare
        symmetry all = SU(2) * S(site) as spin(q)
        param w = 1
        state { prepare(psi) q }
        circuit {
            evolve(w * (SS(q[0], q[1]) + SS(q[1], q[2]) + <<SS|SWAP>>(q[0], q[2])))  # breaks all
        }
        output y = expval(CHI(q[0], q[1], q[2])) ** 2
    """,
    "amplitude input": """
        input image: amplitude[4]
        qubits q[2]
        symmetry mirror {
            generator { inputs { image[i in 4] = image[3 - i] }; qubits { x q[i] for i in 2 } }
        }
        state {
            prepare(image<<| + [0, 0, 0, 1e-6]>>) q  # breaks mirror
        }
        output y = expval(Z(q[0]) * Z(q[1]))
    """,
    "an input that names an element": """
        set city = 4
        input start: city
        qubits q[city]
        symmetry relabel = S(city)
        circuit {
            rx(0.5) q[<<start|0>>]  # breaks relabel
        }
        output y[i in city] = expval(Z(q[i]))
    """,
    "table over pairs": """
        set city = 4
        input d: real[pairs(city)]
        qubits q[city]
        symmetry relabel = S(city)
        state { h q[i] for i in city }
        circuit { rzz(d[i, j]) q[i], q[j] for (i, j) in pairs(city) }
        output y[(i, j) in pairs(city)] = expval(X(q[i])<< * X(q[j])|>>)  # breaks relabel
    """,
    "directed graph": """
        input g { edges { w: real }; directed = <<true|false>> }
        qubits q[g.nodes]
        symmetry relabel = S(g.nodes)
        state { h q[v] for v in g.nodes }
        circuit {
            crz(e.w) q[e.source], q[e.target] for e in g.edges  # breaks relabel
        }
        output y[v in g.nodes] = expval(X(q[v]))
    """,
    "arcs and edge outputs": """
        input g { edges { w: real } }
        qubits q[g.nodes]
        symmetry relabel = S(g.nodes)
        state { h q[v] for v in g.nodes }
        circuit { crz(a.w) q[a.source], q[a.target] for a in g.arcs }
        output y[e in g.edges] = expval(X(q[e.source]) * <<X|Z>>(q[e.target]))  # breaks relabel
    """,
    "a qubit on each edge, and a master": """
        input g { nodes { x: real } }
        qubits q[g.edges], master
        symmetry relabel = S(g.nodes)
        circuit {
            ry(e.source.x + e.target.x) q[e] for e in g.edges
            <<crx|cry>>(0.4) q[e], master for e in g.edges
            <<|swap q[e], master for e in g.edges>>  # breaks relabel
        }
        output y = expval(Z(master))
    """,
    "positions on a graph": """
        input g { nodes { r: position } }
        symmetry move = T(3) * O(3)
        symmetry relabel = S(g.nodes)
        define pull(a) = a.source.r - <<|1.000001 * >>a.target.r
        output force[v in g.nodes]: vector = sum(pull(a) for a in g.arcs if a.target == v)  # breaks move
    """,
    "on outputs": """
        input v: vector
        qubits q[2]
        symmetry turn = O(3) on outputs
        state { singlet q[0], q[1] }
        circuit { rv(v) q[0] }
        output y = expval(<<SS(q[0], q[1])|Z(q[0]) * Z(q[1])>>)  # breaks turn
    """,
    "on outputs, with the fault in the circuit": """
        set site = 2
        input x: real[site]
        qubits q[site]
        symmetry exchange = S(site) on outputs
        circuit {
            ry(x[i]) q[i] for i in site
            <<rz|ry>>(0.3) q[0]  # breaks exchange
        }
        output y = expval(Z(q[0]) + Z(q[1]))
    """,
    "probability": """
        set site = 3
        qubits q[site]
        symmetry flip { generator { qubits { x q[i] for i in site } } }
        define ones = sum(N(q[i]) for i in site)
        state { h q[i] for i in site }
        output y = probability(ones, 1) + probability(ones, <<2|3>>)  # breaks flip
    """,
    "an observable that the state hides": """
        set site = 3
        qubits q[site]
        symmetry shift = C(site)
        state { h q[i] for i in site }
        output y = <<mean(expval(X(q[i])) for i in site)|expval(X(q[0]))>>  # breaks shift
    """,
    "a state that the outputs hide": """
        qubits q[2]
        symmetry flip { generator { qubits { x q[i] for i in 2 } } }
        state {
            h q[0]
            <<h|x>> q[1]  # breaks flip
        }
        output y = expval(Z(q[0]) * Z(q[1]))
    """,
    "an encoding that only the rest repairs": """
        set site = 2
        input x: real[site]
        qubits q[site]
        symmetry exchange = S(site)
        <<block|encoding>> load() {
            ry(x[0]) q[0]  # breaks exchange
        }
        circuit { load(); ry(x[1]) q[1] }
        output y = expval(Z(q[0]) + Z(q[1]))
    """,
    "an encoding that is called for each site": """
        set site = 3
        input x: real[site]
        qubits q[site]
        symmetry relabel = S(site)
        encoding load(i) {
            ry(x[<<i|0>>]) q[i]  # breaks relabel
        }
        circuit { for i in site { load(i); rz(0.2) q[i] } }
        output y = sum(expval(X(q[i])) for i in site)
    """,
    "an encoding in the state": """
        input x: real
        qubits q[1]
        symmetry flip { generator { inputs { x = -x }; qubits { x q[0] } } }
        encoding load() {
            ry(pi / <<2|3>> + x) q[0]  # breaks flip
        }
        state { load() }
        output y = expval(X(q[0]))
    """,
    "an encoding in the state that only the rest repairs": """
        set site = 2
        input x: real[site]
        qubits q[site]
        symmetry exchange = S(site)
        <<block|encoding>> load() {
            ry(x[0]) q[0]  # breaks exchange
        }
        state { load(); ry(x[1]) q[1] }
        output y = expval(Z(q[0]) + Z(q[1]))
    """,
    "a run of several statements": """
        qubits q[2]
        symmetry spin = SU(2) as spin(q)
        param w = 1
        state { singlet q[0], q[1] }
        circuit {
            rxx(w) q[0], q[1]
            <<|rz(w) q[0]>>  # breaks spin
            ryy(w) q[0], q[1]
            rzz(w) q[0], q[1]
        }
        output y = expval(SS(q[0], q[1]))
    """,
    "faults that cancel": """
        set site = 3
        input x: real[site]
        qubits q[site]
        symmetry relabel = S(site)
        param w = 1
        circuit {
            ry(x[i]) q[i] for i in site
            rz(w) q[0]  # breaks relabel
            <<rzz|rxx>>(w) q[i], q[j] for (i, j) in pairs(site)
            rz(-w) q[0]
        }
        output y = sum(expval(X(q[i])) for i in site)
    """,
}


def test_a_claim_that_cannot_be_tried_does_not_hold_beside_a_violation(load):
    report = load("""
        set H = 2
        set molecule = 2
        input x: real[H]
        symmetry ill = S(H) wr S(molecule)
        symmetry wrong = S(H)
        output y = x[0]
    """).check()
    assert [verdict.holds for verdict in report.symmetries.values()] == [None, False]


@pytest.mark.parametrize(("items", "family"), [("0", "D"), ("1", "S"), ("grid(1, 1)", "D4")])
def test_a_group_with_one_element_acts_on_nothing(judge, items, family):
    report = judge(f"set s = {items}\ninput x: real[s]\nsymmetry g = {family}(s)\noutput y = sum(x)")
    assert report.warnings[0].title == "symmetry 'g' acts on nothing"


@pytest.mark.parametrize("name", CASES)
def test_holds_as_written_and_fails_on_the_marked_line(both_ways, name):
    both_ways(CASES[name])
