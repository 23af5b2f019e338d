"""The text of model.py: the model, its interface, and then what they need of the shared lowering."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

from eqc.backends.codegen.declarations import model_part
from eqc.backends.codegen.layout import wrapped
from eqc.backends.codegen.link import globals_of, library
from eqc.backends.codegen.naming import Names, Survey
from eqc.backends.codegen.records import vocabulary
from eqc.backends.codegen.scope import PrintScope
from eqc.backends.codegen.statements import Lines
from eqc.diagnostics import EqcError
from eqc.ir.program import Program
from eqc.ir.squares import smoothed
from eqc.portable.inputs import attribute


@dataclass(frozen=True)
class Target:
    """An emitter: the module of the same name in `targets`."""

    title: str
    traced: bool = False
    """Whether autodiff libraries trace it."""


TARGETS = {
    "pennylane": Target("PennyLane", traced=True),
    "cirq": Target("Cirq"),
    "qiskit": Target("Qiskit"),
    "qasm3": Target("OpenQASM 3"),
}

_INTERFACE = ("circuit", "predict", "symbolic")
_HEADER = '''"""{name} for {title}, written by eqc.

The model comes first, as its spec has it. After it come load_params, {interface}.
They take the inputs by name: {inputs}.
"""'''
_LOAD = '''def load_params(path):
    """The weights in a params.npz, or in a run folder that has one."""
    return read_weights(read_npz(path), WEIGHTS)'''
_RULE = "# " + "-" * 108
_DIVIDER = f"""{_RULE}
# The rest is eqc's shared lowering: it reads inputs, then optimises and measures the circuit.
{_RULE}"""
_MODEL = "MODEL = Definition(WEIGHTS, init_params, declared_inputs(), registers, gates, outputs, Tape)"


def model_source(program: Program, target: str, also: Sequence[str] = ()) -> str:
    """A standalone module for the target, with any further definitions of the runtime named in `also`."""
    shared = library(target)
    program = smoothed(program) if TARGETS[target].traced else program
    interface = [name for name in _INTERFACE if name in shared.definitions]
    own = [_LOAD, *(_apart_from_inputs(shared.definitions[name].text, program) for name in interface)]
    ending = [*map(_text, vocabulary(program)), _MODEL]

    def draft(names: Survey | Names) -> str:
        scope = PrintScope(program, names.value, attribute, TARGETS[target].traced)
        return "\n\n\n".join(map(_text, model_part(scope, names.block)))

    try:
        local = _all_names(first := draft(survey := Survey()))
        needed = shared.reached([*globals_of("\n".join([first, *own, *ending])), *also])
        model = draft(Names(survey, local, needed))
        compile(model, "model.py", "exec")
    except (SyntaxError, RecursionError, MemoryError):
        raise EqcError(
            "this spec nests too deeply for Python, which allows 20 levels of loops",
            help="move the inner loops into a block, or a long expression's parts into 'define'",
        ) from None
    header = _HEADER.format(
        name=program.name,
        title=TARGETS[target].title,
        interface=f"{', '.join(interface[:-1])} and {interface[-1]}",
        inputs=", ".join(program.inputs) or "there are none",
    )
    top = "\n\n".join([header, "\n".join(shared.import_lines(needed)), model])
    return "\n\n\n".join([top, *own, _DIVIDER, *shared.sections(needed - set(interface)), *ending]) + "\n"


def load_module(source: str, name: str = "model") -> ModuleType:
    """Run text that `model_source` gave."""
    module = ModuleType(name)
    exec(compile(source, f"{name}.py", "exec"), vars(module))
    return module


def _text(lines: Lines) -> str:
    return "\n".join(piece for line in lines for piece in wrapped(line))


def _all_names(source: str) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Name(name) | ast.arg(name) | ast.FunctionDef(name):
                names.add(name)
    return names


def _apart_from_inputs(function: str, program: Program) -> str:
    """Inputs keep their names, so an option with the name of one gains an underscore."""
    (definition,) = ast.parse(function).body
    assert isinstance(definition, ast.FunctionDef)
    for option in (argument.arg for argument in definition.args.args + definition.args.kwonlyargs):
        renamed = option
        while renamed in program.inputs:
            renamed += "_"
        function = re.sub(rf"\b{option}\b", renamed, function)
    return function
