"""OpenQASM 3"""

from collections.abc import Mapping
from typing import Any, cast

from eqc.portable.euler import one_name_each
from eqc.portable.observables import Observable
from eqc.portable.paulis import PauliString
from eqc.portable.plan import BoundModel, Definition, Template, example_plan, with_names

# The emitted module defines it.
MODEL = cast(Definition, None)


def circuit(params: Mapping[str, Any], *, prune: bool = True, **inputs: Any) -> str:
    """The optimised circuit. Wire k is q[k]. With prune=False, it keeps gates that no output can see."""
    return to_qasm(BoundModel(MODEL, params, inputs, prune), bound=True)


def symbolic(**inputs: Any) -> "Template":
    """The circuit with an `input` for each angle. Give the inputs that shape it, such as a graph.

    template = symbolic()
    angles = template.angles(params, **sample)
    # Run template.circuit with them, and estimate each of template.observables: (weight, string) terms.
    template.outputs(params, expectations, **sample)
    """
    plan = example_plan(MODEL, inputs)
    return Template(plan, to_qasm(plan, bound=False), [observable.terms() for observable in plan.observables])


# stdgates.inc lacks these.
QASM_DEFINITIONS = {
    "XX": "gate rxx(theta) a, b { h a; h b; cx a, b; rz(theta) b; cx a, b; h a; h b; }",
    "YY": "gate ryy(theta) a, b { sx a; sx b; cx a, b; rz(theta) b; cx a, b; rx(-pi / 2) a; rx(-pi / 2) b; }",
    "ZZ": "gate rzz(theta) a, b { cx a, b; rz(theta) b; cx a, b; }",
}


def to_qasm(plan: BoundModel, bound: bool) -> str:
    gates, values = with_names(plan.gates)
    lines = ["OPENQASM 3.0;", 'include "stdgates.inc";']
    lines += [text for name, text in QASM_DEFINITIONS.items() if any(gate.name == name for gate in gates)]
    lines += [] if bound else [f"input float[64] {name};" for name in values]
    lines += [f"qubit[{plan.qubits}] q;"] if plan.qubits else []
    for gate in gates if bound else one_name_each(gates):
        # Every number is written as a float: an importer may divide integers as integers.
        angles = [str(values.get(angle, angle) if bound else angle) for angle in gate.angles]
        name = f"r{gate.name.lower()}" if gate.is_turn else gate.name
        if name == "rot":
            name, angles = "U", [angles[1], angles[2], angles[0]]
        arguments = f"({', '.join(angles)})" if angles else ""
        lines.append(f"{name}{arguments} {', '.join(f'q[{wire}]' for wire in gate.wires)};")
    lines += [f"// observable {k}: {described(observable)}" for k, observable in enumerate(plan.observables)]
    return "\n".join(lines) + "\n"


def described(observable: Observable) -> str:
    def word(string: PauliString) -> str:
        return " ".join(f"{letter}(q[{wire}])" for wire, letter in string) or "I"

    if not observable.is_chance:
        return word(observable.string)
    operator = " + ".join(f"{weight!r} {word(string)}" for weight, string in observable.operator)
    return f"the chance that {operator} is {observable.outcome}"
