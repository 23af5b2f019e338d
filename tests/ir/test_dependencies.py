import pytest

import eqc
from eqc.ir import expressions as ex
from eqc.ir.dependencies import DependencyAnalysis

PROGRAM = eqc.loads(
    """eqc 1
    const n = 2
    input x: real[n]
    input k: 0..1
    input g { nodes { charge: real; kind: [a, b] } }
    qubits q[n]
    param w[n] = 0
    define angle[i in n] = w[i] * x[i]
    define deep = sin(angle[0])
    block spin(t, S) { rx(t) q[i] for i in S }
    circuit {
        for j in n { spin(w[j], n) }
        edu q[0], q[1] { basis { h }; diagonal { cz } }
    }
    output constant = sum(i * n for i in n)
    output through_defines = deep
    output discrete = w[k]
    output structure = sum(e.source == e.target for e in g.edges)
    output charges = sum(v.charge for v in g.nodes)
    output kinds = sum(v.kind == a for v in g.nodes)
    output measured = expval(Z(q[0]))""",
    "spec.eqc",
).program


@pytest.mark.parametrize(
    ("output", "origins", "names"),
    [
        ("constant", set(), set()),
        ("through_defines", {"weight", "real input"}, {"w", "x"}),
        ("discrete", {"weight", "discrete input"}, {"w", "k"}),
        ("structure", {"graph"}, {"g"}),
        ("charges", {"graph", "real input"}, {"g", "g.charge"}),
        ("kinds", {"graph", "discrete input"}, {"g", "g.kind"}),
        ("measured", {"measurement", "readout", "wire"}, set()),
    ],
)
def test_what_an_output_depends_on(output, origins, names):
    found = DependencyAnalysis(PROGRAM.defines)(PROGRAM.outputs[output].value)
    assert (found.origins, found.names, found.variables) == (origins, names, set())


def test_a_variable_is_free_only_inside_what_binds_it():
    dependencies, (loop, edu) = DependencyAnalysis(PROGRAM.defines), PROGRAM.main.body
    (call,) = loop.body
    assert dependencies(*call.block.body).variables == {"t", "S"}
    assert dependencies(call).variables == {"j"}
    assert dependencies(*edu.diagonal).variables == set(edu.diagonal_names)
    assert dependencies(loop, edu).variables == set()


def test_an_output_may_share_its_name_with_a_weight():
    weight, output = ex.Name("w", "param", type=ex.REAL), ex.Name("w", "output", type=ex.REAL)
    dependencies = DependencyAnalysis({})
    assert (dependencies(weight).names, dependencies(weight).outputs) == ({"w"}, set())
    assert (dependencies(output).names, dependencies(output).outputs) == (set(), {"w"})
