"""Emitted modules, for the tests of any package."""

from types import ModuleType

from eqc.backends.codegen.emit import model_source


def emitted_module(program, target):
    """The model.py that `eqc compile` would write, as if imported."""
    module = ModuleType("model")
    exec(compile(model_source(program, target), "model.py", "exec"), vars(module))
    return module
