"""Emitted modules, for the tests of any package."""

from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from eqc.backends.codegen.emit import module_sources


def emitted_module(program, target):
    """The model.py that `eqc compile` would write, as if imported."""
    sources, module = module_sources(program, target), ModuleType("model")
    with TemporaryDirectory() as folder:
        Path(folder, "runtime.py").write_text(sources["runtime.py"], encoding="utf-8")
        module.__file__ = str(Path(folder, "model.py"))
        exec(compile(sources["model.py"], "model.py", "exec"), vars(module))
    return module
