"""Circuits as OpenQASM 3 text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from eqc.portable.batches import (
    FixedCircuit,
    Samples,
    batch_jacobian,
    fixed_circuits,
    predict_batch,
    predict_one,
)
from eqc.portable.dynamic import DynamicModel, branches
from eqc.portable.model import (
    BoundCircuit,
    BoundModel,
    ModelDefinition,
    Template,
    bound_example,
    with_named_angles,
)
from eqc.portable.observables import Observable
from eqc.portable.paulis import PauliString
from eqc.portable.sweeps import Means, Measurer, Sweep
from eqc.portable.synthesis import split_symbolic_rot
from eqc.portable.tape import Instruction


def circuit(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    *,
    prune: bool = True,
    dynamic: bool = True,
    **inputs: Any,
) -> str:
    """The optimised circuit. Wire k is q[k]. With prune=False, it keeps gates that no output can see."""
    return to_qasm((DynamicModel if dynamic else BoundModel)(model, params, inputs, prune), numeric=True)


def symbolic(model: ModelDefinition, /, **inputs: Any) -> "Template":
    """The circuit with an `input` for each angle. Give the inputs that shape it, such as a graph.

    template = symbolic()
    angles = template.angles(params, **sample)
    # Run template.circuit with them, and estimate each of template.observables: (weight, string) terms.
    template.outputs(params, expectations, **sample)
    """
    bound = bound_example(model, inputs, kind=DynamicModel)
    terms = [observable.terms() for observable in bound.observables]
    return Template(bound, to_qasm(bound, numeric=False), terms)


def predict(
    model: ModelDefinition, /, params: Mapping[str, Any], *, run: Any, **inputs: Any
) -> dict[str, Any]:
    """The outputs, in the data's units. `run(programs, observables)` is called once for each round.

    It gets a list of OpenQASM texts and, for each, a list of observables as (weight, string) terms.
    It returns, for each text, the list of their expectation values.
    """
    return predict_one(model, params, inputs, qasm_measurer(run))


def predict_many(
    model: ModelDefinition, /, params: Mapping[str, Any], samples: Samples, *, run: Any
) -> dict[str, Any]:
    """`predict` for a list of samples, which share each round. Each output has a leading sample axis."""
    return predict_batch(model, params, samples, qasm_measurer(run))


def jacobian(
    model: ModelDefinition, /, params: Mapping[str, Any], samples: Samples, *, run: Any
) -> dict[str, dict[str, Any]]:
    """{output: {weight: derivatives}} of `predict_many`, from shifted circuits."""
    return batch_jacobian(model, params, samples, qasm_measurer(run))


def qasm_measurer(run: Callable[[list[str], list[Any]], Any]) -> Measurer:
    def measure_all(sweeps: Sequence[Sweep]) -> list[Means]:
        listed = fixed_circuits(sweeps)
        terms = [[observable.terms() for observable in each.observables] for each in listed]
        found = list(run([to_qasm(each, numeric=True) for each in listed], terms))
        if [len(values) for values in found] != [len(own) for own in terms]:
            raise ValueError("run must return a list for each program, with a number for each observable")
        rows = iter(found)
        return [Means(np.array([next(rows) for _ in range(sweep.rows)], float)) for sweep in sweeps]

    return measure_all


# stdgates.inc lacks these.
QASM_DEFINITIONS = {
    "XX": "gate rxx(theta) a, b { h a; h b; cx a, b; rz(theta) b; cx a, b; h a; h b; }",
    "YY": "gate ryy(theta) a, b { sx a; sx b; cx a, b; rz(theta) b; cx a, b; rx(-pi / 2) a; rx(-pi / 2) b; }",
    "ZZ": "gate rzz(theta) a, b { cx a, b; rz(theta) b; cx a, b; }",
}


def to_qasm(bound: BoundCircuit | FixedCircuit, numeric: bool) -> str:
    gates, values = with_named_angles(bound.gates)
    lines = ["OPENQASM 3.0;", 'include "stdgates.inc";']
    lines += [text for name, text in QASM_DEFINITIONS.items() if any(gate.name == name for gate in gates)]
    lines += [] if numeric else [f"input float[64] {name};" for name in values]
    lines += [f"qubit[{bound.qubits}] q;"] if bound.qubits else []
    lines += [f"bit[{bound.qubits}] m;"] if any(gate.name == "measure" for gate in gates) else []
    for bits, run in branches(gates):
        if isinstance(bits, int):
            lines.append(f"m[{bits}] = measure q[{bits}];")
            continue
        body = list(gate_lines(run, values) if numeric else gate_lines(split_symbolic_rot(run), {}))
        for wire, bit in reversed(bits.items()):
            body = [f"if ({'' if bit else '!'}m[{wire}]) {{", *(f"  {line}" for line in body), "}"]
        lines += body
    lines += [f"// observable {k}: {described(observable)}" for k, observable in enumerate(bound.observables)]
    return "\n".join(lines) + "\n"


def gate_lines(gates: Iterable[Instruction], values: Mapping[str, float]) -> Iterator[str]:
    for gate in gates:
        # Every number is written as a float: an importer may divide integers as integers.
        angles = [str(values.get(angle, angle)) for angle in gate.angles]
        name = f"r{gate.name.lower()}" if gate.is_rotation else gate.name
        if name == "rot":
            name, angles = "U", [angles[1], angles[2], angles[0]]
        arguments = f"({', '.join(angles)})" if angles else ""
        yield f"{name}{arguments} {', '.join(f'q[{wire}]' for wire in gate.wires)};"


def described(observable: Observable) -> str:
    def word(string: PauliString) -> str:
        return " ".join(f"{letter}(q[{wire}])" for wire, letter in string) or "I"

    if not observable.is_probability:
        return word(observable.string)
    operator = " + ".join(f"{weight!r} {word(string)}" for weight, string in observable.operator)
    return f"the probability that {operator} is {observable.outcome}"
