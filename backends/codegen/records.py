"""Python for the gates and named operators that a model uses, derived from their records."""

from math import pi

from eqc.backends.codegen.syntax import Lines, dict_lines, dict_of, function, indented, quoted
from eqc.interpret.operators import OPERATORS
from eqc.ir import expressions as ex
from eqc.ir.gates import GATES, Gate, PauliRotation
from eqc.ir.program import Program
from eqc.portable.tape import STANDARD_GATES


def tape_class(program: Program, has_traced_conditions: bool) -> Lines:
    """The `Recorder` with a method for each gate that the model uses."""
    lines = ['"""The gates that this model uses."""']
    if has_traced_conditions:
        fixed = (GATES[name] for name in STANDARD_GATES if not GATES[name].parameters)
        table = {gate.name: dict_of({r.words[0]: r.scale / pi for r in gate.rotations}) for gate in fixed}
        lines += ["", *dict_lines("as_rotations = ", table)]
    for _, gate in sorted(program.gates.items()):
        lines += ["", *_method(gate)]
    return ["class Tape(Recorder):", *indented(lines)]


def operator_functions(program: Program) -> list[Lines]:
    """A function for each named operator that the model uses, such as SS."""
    used = {node.name for node in program.nodes() if isinstance(node, ex.NamedOperator)}
    return [_operator(name) for name in OPERATORS if name in used]


def _wires(count: int) -> list[str]:
    return ["wire"] if count == 1 else [f"wire{k}" for k in range(count)]


def _operator(name: str) -> Lines:
    wires = ", ".join(_wires(len(next(iter(OPERATORS[name])))))
    return function(f"{name}({wires})", [f"return paulis({dict_of(OPERATORS[name])}, {wires})"])


def _method(gate: Gate) -> Lines:
    wires = _wires(gate.wires)
    if gate.name in (*STANDARD_GATES, "rv"):  # These are instructions as they stand.
        body = [f"self.add({', '.join([quoted(gate.name), _list(wires), *gate.parameters])})"]
    else:
        acting = (rotation for rotation in gate.rotations if rotation.words[0].strip("I"))
        body = [_rotation(rotation, gate.angle_names, wires) for rotation in acting]
    header = f"{gate.name}({', '.join(['self', *gate.parameters, *wires])})"
    return function(header, [f'"""{gate.help}"""', *body])


def _rotation(rotation: PauliRotation, angles: list[str], wires: list[str]) -> str:
    words, scale, slots = rotation.words, rotation.scale, rotation.slots
    if len(words) > 1:
        weights = {word: f"{scale / 2!r} * {angles[k]}" for word, k in zip(words, slots, strict=True)}
        return f"evolve(self, paulis({dict_of(weights)}, {', '.join(wires)}))"
    if slots:
        angle = {1.0: "", -1.0: "-"}.get(scale, f"{scale!r} * ") + angles[slots[0]]
    else:
        angle = f"Fixed({scale / pi!r} * np.pi)"
    return f"self.rotate({quoted(words[0])}, {_list(wires)}, {angle})"


def _list(items: list[str]) -> str:
    return f"[{', '.join(items)}]"
