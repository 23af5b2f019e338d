"""Python for the gates and named operators that a model uses, derived from their records."""

from collections.abc import Iterator
from math import pi

from eqc.backends.codegen.scope import quoted
from eqc.backends.codegen.statements import Lines, function, indented
from eqc.interpret.operators import OPERATORS
from eqc.ir import expressions as ex
from eqc.ir.gates import Gate, PauliRotation
from eqc.ir.program import Program
from eqc.portable.tape import STANDARD_GATES


def vocabulary(program: Program) -> list[Lines]:
    """The class that records the model's gates, and a function for each of its named operators."""
    nodes = list(program.nodes())
    operators = {node.name for node in nodes if isinstance(node, ex.NamedOperator)}
    methods = [line for _, gate in sorted(program.gates.items()) for line in ("", *_method(gate))]
    tape = ["class Tape(Recorder):", *indented(['"""The gates that this model uses."""', *methods])]
    return [tape, *(_operator(name) for name in OPERATORS if name in operators)]


def _wires(count: int) -> list[str]:
    return ["wire"] if count == 1 else [f"wire{k}" for k in range(count)]


def _operator(name: str) -> Lines:
    wires = ", ".join(_wires(len(next(iter(OPERATORS[name])))))
    weights = ", ".join(f"{quoted(word)}: {weight!r}" for word, weight in OPERATORS[name].items())
    return function(f"{name}({wires})", [f"return paulis({{{weights}}}, {wires})"])


def _method(gate: Gate) -> Lines:
    wires = _wires(gate.wires)
    if gate.name in STANDARD_GATES or gate.name == "rv":
        body = [f"self.add({', '.join([quoted(gate.name), _list(wires), *gate.parameters])})"]
    else:
        angles = [f"v[{k}]" if p == "v" else p for p in gate.parameters for k in range(3 if p == "v" else 1)]
        body = [line for turn in gate.rotations for line in _turn(turn, angles, wires)]
    return function(
        f"{gate.name}({', '.join(['self', *gate.parameters, *wires])})", [f'"""{gate.help}"""', *body]
    )


def _turn(turn: PauliRotation, angles: list[str], wires: list[str]) -> Iterator[str]:
    if len(turn.words) > 1:
        weights = (
            f"{quoted(w)}: {turn.scale / 2!r} * {angles[k]}"
            for w, k in zip(turn.words, turn.slots, strict=True)
        )
        yield f"evolve(self, paulis({{{', '.join(weights)}}}, {', '.join(wires)}))"
    elif word := turn.words[0].replace("I", ""):
        on = [wire for wire, letter in zip(wires, turn.words[0], strict=True) if letter != "I"]
        if turn.slots:
            angle = {1.0: "", -1.0: "-"}.get(turn.scale, f"{turn.scale!r} * ") + angles[turn.slots[0]]
        else:
            angle = f"Fixed({turn.scale / pi!r} * np.pi)"
        yield f"self.turn({quoted(word)}, {_list(on)}, {angle})"


def _list(items: list[str]) -> str:
    return f"[{', '.join(items)}]"
