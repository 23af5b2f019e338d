"""The model's part of an emitted module: the spec's declarations, circuit and outputs, and its gates."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf, pi

import numpy as np

from eqc.backends.codegen.circuits import CallPrinter, with_defines
from eqc.backends.codegen.expressions import python, shape, spelt_out, written
from eqc.backends.codegen.scope import PrintScope
from eqc.backends.codegen.statements import StatementPrinter, method_name
from eqc.backends.codegen.syntax import Lines, dict_lines, dict_of, function, indented, quoted, tuple_of
from eqc.interpret.operators import OPERATORS
from eqc.ir import expressions as ex
from eqc.ir.gates import GATES, Gate, PauliRotation
from eqc.ir.program import Graph, Input, Param, Program
from eqc.ir.sets import GraphSet
from eqc.ir.statements import Control
from eqc.ir.uses import with_named_uses
from eqc.portable.scaling import SCALED_OUTPUTS
from eqc.portable.tape import STANDARD_GATES

_SYNTHESIS_CX = {1: 0, 2: 3, 3: 22, 4: 110}
"""By the number of wires, the CNOTs into which `eqc.portable.unitaries` synthesises a matrix."""


def model_part(scope: PrintScope) -> list[Lines]:
    """The top-level definitions, in the order they are read."""
    program, blocks = scope.program, StatementPrinter()
    inputs = [scope.names.value(name) for name in program.inputs]
    arguments = ", ".join(["params", *inputs, *(scope.names.value(name) for name in program.registers)])

    scope = replace(scope, print_call=CallPrinter(blocks))
    gates = with_defines(lambda own: blocks.body(program.main.statements, own), replace(scope, runner="qc"))
    outputs = _derived(scope) + with_defines(_outputs, scope)
    return [
        _constants(scope),
        function("declared_inputs()", with_defines(_inputs, scope)),
        function(f"registers({', '.join(inputs)})", with_defines(_registers, scope)),
        function(
            "init_params(seed=0)",
            with_defines(lambda own: _initial_weights(replace(own, traced=False)), scope),
        ),
        *(lines for _, lines in blocks.functions.values()),
        function(f"gates(qc, {arguments})", gates),
        function(f"outputs(final, {arguments})", outputs),
    ]


def _constants(scope: PrintScope) -> Lines:
    program = scope.program
    lines = [
        f"{scope.names.value(name, is_global=True)} = {value!r}" for name, value in program.constants.items()
    ]
    done: set[str] = set()

    def define(name: str) -> None:
        if name not in done and program.sets[name].size is not None:
            done.add(name)
            own = replace(scope, used={})
            text = spelt_out(program.sets[name], own)
            for needed in [needed for needed, role in own.used.items() if role == "set"]:
                define(needed)
            lines.append(f"{scope.names.value(name, is_global=True)} = {text}")

    for name in program.sets:
        define(name)
    shapes = {name: shape(param.dims, scope) for name, param in program.params.items()}
    weights = dict_lines("WEIGHTS = ", shapes)
    return [*lines, "", *weights] if lines else weights


def _inputs(scope: PrintScope) -> Lines:
    types = {name: _input_type(given, scope) for name, given in scope.program.inputs.items()}
    return dict_lines("return ", types)


def _input_type(given: Input | Graph, scope: PrintScope) -> str:
    if isinstance(given, Graph):
        nodes, edges = (
            dict_of({feature.name: _input_type(feature, scope) for feature in features})
            for features in (given.nodes, given.edges)
        )
        if given.cutoff:
            return f"CutoffGraph(nodes={nodes}, position={quoted(given.position)}, cutoff={given.cutoff!r})"
        return f"NodeLinkGraph(nodes={nodes}, edges={edges}{', directed=True' if given.directed else ''})"
    own = [ex.axis_of(size) for size in given.shape[len(given.dims) :]]
    arguments = [shape([*given.dims, *own], scope)] if given.shape else []
    if given.values:
        return f"OneOf({', '.join([written(given.values, scope), *arguments])})"
    bounds = zip(("low", "high"), given.bounds, strict=True)
    arguments += [f"{name}={bound!r}" for name, bound in bounds if abs(bound) != inf]
    flags = {
        "positive": given.positive,
        "symmetric": given.symmetric,
        "amplitudes": given.quantity == "amplitude",
    }
    arguments += [f"{name}=True" for name, is_set in flags.items() if is_set]
    return f"{'QuantumState' if given.register else 'Reals'}({', '.join(arguments)})"


def _registers(scope: PrintScope) -> Lines:
    shapes = {name: shape(register.dims, scope) for name, register in scope.program.registers.items()}
    return dict_lines("return ", shapes)


def _initial_weights(scope: PrintScope) -> Lines:
    params = scope.program.params
    draws = any(param.distribution != "constant" for param in params.values())
    table = dict_lines("return ", {name: _initial_value(param, scope) for name, param in params.items()})
    return ["rng = np.random.default_rng(seed)", *table] if draws else table


def _initial_value(param: Param, scope: PrintScope) -> str:
    def spread(argument: ex.Expr) -> str:
        if not scope.free_variables(argument):
            return python(argument, scope)
        return python(ex.Table(param.binders, argument, type=ex.Type("real", param.dims)), scope)

    arguments, size = [spread(argument) for argument in param.arguments], f"WEIGHTS[{quoted(param.name)}]"
    if param.distribution == "constant":
        return f"np.full{tuple_of([size, *arguments, 'float'])}"
    return f"rng.{param.distribution}{tuple_of([*arguments, size])}"


def _outputs(scope: PrintScope) -> Lines:
    values = {name: python(output.value, scope) for name, output in scope.program.outputs.items()}
    return dict_lines("return ", values)


def _derived(scope: PrintScope) -> Lines:
    """A branch for the outputs that use others, which reads those from among the weights."""
    named = with_named_uses(scope.program)
    if not named.outputs:
        return []
    body = with_defines(_outputs, replace(scope, program=named))
    comment = "# After target scaling, these are computed again from the other outputs in the data's units."
    return [f"if {quoted(SCALED_OUTPUTS)} in params:", *indented([comment, *body])]


def tape_class(program: Program, has_traced_conditions: bool) -> Lines:
    """The `Recorder` with a method for each gate that the model uses."""
    lines = ['"""The gates that this model uses."""']
    has_controls = any(isinstance(node, Control) for node in program.nodes())
    if has_traced_conditions or has_controls:
        fixed = (GATES[name] for name in STANDARD_GATES if not GATES[name].parameters)
        table = {gate.name: dict_of({r.words[0]: r.scale / pi for r in gate.rotations}) for gate in fixed}
        lines += ["", *dict_lines("as_rotations = ", table)]
    for _, gate in sorted(program.gates.items()):
        lines += ["", *_method(gate, has_controls)]
    return [f"class Tape({'ControlRecorder' if has_controls else 'Recorder'}):", *indented(lines)]


def model_line(program: Program) -> Lines:
    parts = "WEIGHTS, init_params, declared_inputs(), registers, gates, outputs, Tape"
    per_node = [
        (name, graph)
        for name, output in program.outputs.items()
        for graph in program.graphs
        if output.value.type.dims[:1] == (GraphSet(graph, "nodes"),)
    ]
    options = f", {per_node=}" * bool(per_node) + ", calls=True" * bool(program.called)
    return [f"MODEL = ModelDefinition({parts}{options})"]


def operator_functions(program: Program) -> Iterator[Lines]:
    """A function for each named operator that the model uses, such as SS."""
    used = {node.name for node in program.nodes() if isinstance(node, ex.NamedOperator)}
    for name, words in OPERATORS.items():
        if name in used:
            wires = ", ".join(_wires(len(next(iter(words)))))
            yield function(f"{name}({wires})", [f"return paulis({dict_of(words)}, {wires})"])


def _wires(count: int) -> list[str]:
    return ["wire"] if count == 1 else [f"wire{k}" for k in range(count)]


def _method(gate: Gate, with_phase: bool) -> Lines:
    """The `Tape` method of a gate. `with_phase` keeps its global phase, which matters only under control."""
    wires = ", ".join(_wires(gate.wires))
    if gate.name in (*STANDARD_GATES, "rv"):  # These are instructions as they stand.
        body = [f"self.add({', '.join([quoted(gate.name), f'[{wires}]', *gate.parameters])})"]
    elif not with_phase and gate.name not in GATES and _cx_count(gate) > _SYNTHESIS_CX[gate.wires]:
        rows = [
            f"{[z.real if not z.imag else z for z in row]},"
            for row in gate.matrix(np.zeros(0)).round(15).tolist()
        ]
        body = ["rows = [", *indented(rows), "]", f'self.add("unitary", [{wires}], np.array(rows, complex))']
    else:
        acting = (rotation for rotation in gate.rotations if with_phase or rotation.words[0].strip("I"))
        body = [_rotation(rotation, gate.angle_names, wires) for rotation in acting]
    header = f"{method_name(gate)}({', '.join(['self', *gate.parameters, wires])})"
    return function(header, [f'"""{gate.help}"""', *body])


def _cx_count(gate: Gate) -> int:
    """The CNOTs that the gate takes if each of its Pauli rotations gets a ladder of its own."""
    return sum(2 * max(gate.wires - rotation.words[0].count("I") - 1, 0) for rotation in gate.rotations)


def _rotation(rotation: PauliRotation, angles: list[str], wires: str) -> str:
    words, scale, slots = rotation.words, rotation.scale, rotation.slots
    if len(words) > 1:
        weights = {word: f"{scale / 2!r} * {angles[k]}" for word, k in zip(words, slots, strict=True)}
        return f"evolve(self, paulis({dict_of(weights)}, {wires}))"
    if slots:
        angle = {1.0: "", -1.0: "-"}.get(scale, f"{scale!r} * ") + angles[slots[0]]
    else:
        angle = f"Fixed({scale / pi!r} * np.pi)"
    return f"self.rotate({quoted(words[0])}, [{wires}], {angle})"
