"""A program as Python: a standalone model.py, or a `ModelDefinition` for use inside eqc."""

import ast
import re
from collections.abc import Iterable
from importlib import import_module
from itertools import chain
from typing import Any

from eqc.backends.codegen.declarations import model_line, model_part, operator_functions, tape_class
from eqc.backends.codegen.link import Library, globals_of, library
from eqc.backends.codegen.scope import PrintScope, PythonNames
from eqc.backends.codegen.syntax import Lines, wrapped
from eqc.backends.targets import TARGETS
from eqc.diagnostics import EqcError
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.program import Program
from eqc.ir.squares import smoothed
from eqc.portable.model import ModelDefinition
from eqc.run_files import SPEC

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
# The rest reads inputs, then optimises and measures the circuit. It is copied from eqc, which documents it.
{_RULE}"""


def model_source(program: Program, target: str) -> str:
    """The text of a module that needs only NumPy and the target's SDK."""
    shared = library(target)
    interface = [name for name in _INTERFACE if name in shared.snippets]
    own = [_LOAD, *(_public_function(shared.snippets[name].text, program) for name in interface)]
    opening, ending, needed = _model_text(program, TARGETS[target].traced, shared, own)
    header = _HEADER.format(
        name=program.name,
        title=TARGETS[target].title,
        interface=f"{', '.join(interface[:-1])} and {interface[-1]}",
        inputs=", ".join(program.inputs) or "there are none",
    )
    top = "\n\n".join([header, "\n".join(shared.import_lines(needed)), opening])
    return "\n\n\n".join([top, *own, _DIVIDER, *shared.sections(needed - set(interface)), ending]) + "\n"


def model_definition(program: Program, traced: bool = False) -> ModelDefinition:
    """What a model.py calls MODEL, for the functions of any target. `traced` lets JAX or Autograd trace it.

    Only the printed model is executed. All that it calls is `eqc.portable` itself.
    """
    shared, names = library(), dict[str, Any]()
    opening, ending, needed = _model_text(program, traced, shared)
    for module in shared.headings:
        names |= {name: value for name, value in vars(import_module(module)).items() if name in needed}
    exec(compile("\n".join([*shared.import_lines(needed), opening, ending]), "model.py", "exec"), names)
    definition: ModelDefinition = names["MODEL"]
    return definition


def _model_text(
    program: Program, traced: bool, shared: Library, beside: Iterable[str] = ()
) -> tuple[str, str, set[str]]:
    """The spec's part, the part that must follow the library, and every global name that they reach.

    `beside` is further code in the module, whose names the spec's must also avoid.
    """
    program = smoothed(program) if traced else program
    scope = PrintScope(program, PythonNames(), DependencyAnalysis(program.defines), traced)
    try:
        draft = _joined(model_part(scope))
        local = _all_names(draft)
        ending = _joined(
            [tape_class(program, "when" in local), *operator_functions(program), model_line(program)]
        )
        needed = shared.reached(globals_of("\n".join([draft, *beside, ending])))
        scope.names.settle(local, needed)
        opening = _joined(model_part(scope))
        compile(opening, "model.py", "exec")
    except (SyntaxError, RecursionError, MemoryError):
        raise EqcError(
            "this spec nests too deeply for Python, which allows 20 levels of loops",
            help="move the inner loops into a block, or a long expression's parts into 'define'",
        ) from None
    return opening, ending, needed


def _joined(definitions: Iterable[Lines]) -> str:
    return "\n\n\n".join("\n".join(chain.from_iterable(map(wrapped, lines))) for lines in definitions)


def _all_names(source: str) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Name(name) | ast.arg(name) | ast.FunctionDef(name):
                names.add(name)
    return names


def _public_function(text: str, program: Program) -> str:
    """A target's function, for this module's MODEL. An option named like an input gains an underscore."""
    text = re.sub(r"model: ModelDefinition,\s+/,\s+", "", text).replace("(model,", "(MODEL,")
    (definition,) = ast.parse(text).body
    assert isinstance(definition, ast.FunctionDef)
    for option in (argument.arg for argument in definition.args.args + definition.args.kwonlyargs):
        renamed = option
        while renamed in program.inputs:
            renamed += "_"
        text = re.sub(rf"\b{option}\b", renamed, text)
    return text


_JAX_SOURCE = '''"""{name} for JAX, written by eqc. The model is {spec}, beside this file, on eqc's engine."""

from pathlib import Path

import numpy as np

import eqc

model = eqc.load(Path(__file__).with_name("{spec}"))


def init_params(seed=0):
    return model.init(seed)


def load_params(path):
    """The weights in a params.npz, or in a run folder that has one."""
    with np.load(Path(path) / "params.npz" if Path(path).is_dir() else path, allow_pickle=False) as stored:
        return dict(stored)


def batch(samples):
    """A list of samples as one dict of arrays, each with a leading sample axis."""
    return model.batch(samples)


def apply(params, batch):
    """Every output for every sample, in the data's units. It is pure: jit, vmap and differentiate it."""
    return model.apply(params, batch)


def predict(params, /, **inputs):
    """The outputs for one sample. It takes the inputs by name: {inputs}."""
    return {{name: value[0] for name, value in apply(params, batch([inputs])).items()}}
'''


def jax_source(program: Program) -> str:
    """The text of model.py for JAX, where eqc's engine is the simulator."""
    inputs = ", ".join(program.inputs) or "there are none"
    return _JAX_SOURCE.format(name=program.name, spec=SPEC, inputs=inputs)
