from dataclasses import replace

import eqc
from eqc.interpret.scope import Scope
from eqc.ir import expressions as ex
from eqc.ir.program import Circuit, rewritten
from eqc.samples.dry_run import dry_run, stand_in


def test_each_circuit_numbers_its_own_wires_and_a_request_names_its_circuit():
    program = eqc.loads("eqc 1; qubits a[2], b[3], c[1]; output y = expval(Z(c[0]))", "spec.eqc").program
    a, b, c = program.main.registers
    program = replace(
        program, circuits={ex.MAIN: Circuit(ex.MAIN, (a,)), "second": Circuit("second", (b, c))}
    )
    program = rewritten(program, lambda n: replace(n, circuit="second") if isinstance(n, ex.Measure) else n)
    requests = []
    scope = Scope(program, {}, {}, measurement=lambda request: requests.append(request) or stand_in(request))
    second = replace(scope, circuit="second")
    assert (scope.qubits, second.qubits) == (2, 4)
    assert {name: wires.tolist() for name, wires in second.registers().items()} == {"b": [0, 1, 2], "c": [3]}
    dry_run(scope)
    assert [(r.circuit, r.operator.wires.data.item()) for r in requests] == [("second", 3)]
