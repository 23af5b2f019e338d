"""A program as Python: a model.py with its runtime.py, or a `ModelDefinition` for use inside eqc."""

import ast
import re
from collections.abc import Iterable, Set
from importlib import import_module
from itertools import chain
from types import SimpleNamespace
from typing import Any

from eqc.backends.codegen.declarations import model_line, model_part, operator_functions, tape_class
from eqc.backends.codegen.link import Library, globals_of, library
from eqc.backends.codegen.scope import PrintScope, PythonNames
from eqc.backends.codegen.syntax import Lines, wrapped
from eqc.backends.targets import TARGETS
from eqc.diagnostics import EqcError
from eqc.ir.program import Program
from eqc.ir.squares import smoothed
from eqc.portable.model import ModelDefinition
from eqc.run_files import SPEC

MODEL_FILE, RUNTIME_FILE = "model.py", "runtime.py"
_INTERFACE = ("predict", "predict_many", "jacobian", "cost", "rounds", "circuit", "symbolic")
_HEADER = '''"""{name} for {title}, written by eqc. Keep {runtime} beside this file.

The model comes first, as its spec has it, and the entry points last. A sample's inputs: {inputs}.
"""'''
_RUNTIME_HEADER = (
    '"""What {model} needs to read inputs, and to optimise and run circuits. Copied from eqc."""'
)
_IMPORT_RUNTIME = f"""# Loaded by its path, so that this works from any folder, and beside other builds.
rt = SimpleNamespace(**run_path(str(Path(__file__).with_name("{RUNTIME_FILE}"))))"""
_LOAD = '''def load_params(path):
    """The weights in a params.npz, or in a run folder that has one."""
    return read_weights(read_npz(path), WEIGHTS)'''


def module_sources(program: Program, target: str) -> dict[str, str]:
    """The text of model.py and runtime.py, which together need only NumPy and the target's SDK."""
    shared = library(target)
    interface = [name for name in _INTERFACE if name in shared.snippets and _applies(name, program, target)]
    entry_points = [_LOAD, *(_public_function(shared.snippets[name].text, program) for name in interface)]
    text, names = _model_text(program, TARGETS[target].traced, shared, entry_points)
    header = _HEADER.format(
        name=program.name,
        title=TARGETS[target].title,
        runtime=RUNTIME_FILE,
        inputs=", ".join(program.inputs) or "there are none",
    )
    imports = "\n".join(shared.import_lines({*names, *globals_of(_IMPORT_RUNTIME)}))
    needed = shared.reached(names & shared.snippets.keys() - set(interface))
    top = "\n\n".join([_RUNTIME_HEADER.format(model=MODEL_FILE), "\n".join(shared.import_lines(needed))])
    return {
        MODEL_FILE: "\n\n".join([header, imports, _IMPORT_RUNTIME, text]) + "\n",
        RUNTIME_FILE: "\n\n\n".join([top, *shared.sections(needed)]) + "\n",
    }


def _applies(entry_point: str, program: Program, target: str) -> bool:
    """Whether the model has this entry point. One that calls circuits may have no main circuit."""
    if entry_point in ("circuit", "symbolic"):
        return bool(program.registers) or not program.called
    return bool(program.called) or (entry_point != "rounds" and target != "qasm3")


def model_definition(program: Program, traced: bool = False) -> ModelDefinition:
    """What a model.py calls MODEL, for the functions of any target. `traced` lets JAX or Autograd trace it.

    Only the printed model is executed. All that it calls is `eqc.portable` itself.
    """
    shared = library()
    text, used = _model_text(program, traced, shared)
    runtime = {n: getattr(import_module(shared.snippets[n].module), n) for n in used & shared.snippets.keys()}
    names: dict[str, Any] = {"rt": SimpleNamespace(**runtime)}
    exec(compile("\n".join([*shared.import_lines(set(used)), text]), MODEL_FILE, "exec"), names)
    definition: ModelDefinition = names["MODEL"]
    return definition


def _model_text(
    program: Program, traced: bool, shared: Library, entry_points: Iterable[str] = ()
) -> tuple[str, frozenset[str]]:
    """The text, and the global names that it mentions."""
    program = smoothed(program) if traced else program
    scope = PrintScope(program, PythonNames(), traced)
    try:
        draft = _joined(model_part(scope))
        local = _all_names(draft) | {"rt"}
        tape = tape_class(program, "when" in local)
        ending = "\n\n\n".join(
            [_joined([*operator_functions(program), tape, model_line(program)]), *entry_points]
        )
        names = globals_of(f"{draft}\n{ending}")
        scope.names.settle(local, names | globals_of(_IMPORT_RUNTIME))
        in_runtime = names & shared.snippets.keys() - set(_INTERFACE)
        # A spec's own name may be one that only the ending takes from the runtime.
        opening = _qualified(_joined(model_part(scope)), in_runtime & local)
        lines = f"{opening}\n\n\n{_qualified(ending, in_runtime)}".split("\n")
        text = "\n".join(chain.from_iterable(map(wrapped, lines)))
        compile(text, MODEL_FILE, "exec")
    except (SyntaxError, RecursionError, MemoryError):
        raise EqcError(
            "this spec nests too deeply for Python, which allows 20 levels of loops",
            help="move the inner loops into a block, or a long expression's parts into 'define'",
        ) from None
    return text, names


def _joined(definitions: Iterable[Lines]) -> str:
    return "\n\n\n".join(map("\n".join, definitions))


def _qualified(source: str, names: Set[str]) -> str:
    """The source, with `rt.` before each use of these names."""
    lines = source.encode().split(b"\n")  # The parser counts columns in bytes.
    uses = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name) and node.id in names)
    for row, column in sorted(((node.lineno - 1, node.col_offset) for node in uses), reverse=True):
        lines[row] = lines[row][:column] + b"rt." + lines[row][column:]
    return b"\n".join(lines).decode()


def _all_names(source: str) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Name(name) | ast.arg(name) | ast.FunctionDef(name):
                names.add(name)
    return names


def _public_function(text: str, program: Program) -> str:
    """A target's function, for this module's MODEL. An option named like an input gains an underscore."""
    (definition,) = ast.parse(text).body
    assert isinstance(definition, ast.FunctionDef)
    signature = definition.args
    signature.posonlyargs = []
    for argument in ast.walk(signature):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    header = f"def {definition.name}({ast.unparse(signature)}):".replace("'", '"')
    body = text.split("\n")[definition.body[0].lineno - 1 :]
    text = "\n".join([header, *body])
    text = re.sub(r"(?<=[( ])model(?=,)", "MODEL", text)
    for option in (argument.arg for argument in signature.args + signature.kwonlyargs):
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
