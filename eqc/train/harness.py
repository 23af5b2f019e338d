"""What an emitted `train.py` calls. Scripts that users have edited rely on these names."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from eqc.data.sources import is_own_data
from eqc.diagnostics import INTERRUPTED, EqcError
from eqc.files import Destination, OutputFolder
from eqc.frontend.load import load_spec
from eqc.portable.arrays import Array
from eqc.progress import tell
from eqc.run_files import SPEC, npz_bytes
from eqc.train.descent import Budget, budget_of, make_optimiser, minibatches
from eqc.train.execution import tell_cost
from eqc.train.fit import fault_at, fit
from eqc.train.folder import RunFolder, State
from eqc.train.forward import x64_mode
from eqc.train.preparation import self_contained
from eqc.train.problem import Problem
from eqc.train.steps import averaged

__all__ = [
    "averaged",
    "budget_of",
    "make_optimiser",
    "minibatches",
    "refined",
    "report_fault",
    "run",
    "save_model",
    "save_params",
    "state_cost",
]


def state_cost(problem: Problem, budget: Budget) -> None:
    """Say how many circuits and shots a backend will run."""
    tell_cost(problem, budget, [problem.choosing_part] * 2)  # One is the first, and one is in `refined`.


def refined(problem: Problem, budget: Budget, weights: Array) -> Array:
    """The weights after the budget's second-order steps, if those validate better.

    A force field's reference energies are fitted anew to them.
    """
    state = State(np.asarray(weights), np.asarray(weights), epochs=budget.epochs)
    state.record("start", None, problem.validation_loss(state.weights))
    fit(problem, budget, state, save=lambda _: None, progress=True)
    problem.refit_references(state.best)
    return state.best


def report_fault(problem: Problem, weights: Array) -> None:
    """Name the sample and the expression whose loss or gradient is not finite at these weights, if any."""
    with x64_mode():
        if fault := fault_at(problem, np.asarray(weights)):
            tell([fault])


def save_params(path: Path, params: Mapping[str, Array]) -> None:
    """Weights that are there already may have taken hours, so they are kept under a numbered name."""
    content = npz_bytes(params)
    _keep(path, content)
    RunFolder(path.parent).write(path.name, content)
    print(f"wrote {path}")


def save_model(path: Path, problem: Problem, backend: str) -> None:
    """Write the build's spec and code again, for what the problem has inferred from its data.

    The earlier spec, which earlier weights need, and any edited code are kept under numbered names.
    """
    from eqc.backends.build import QASM_FILE, model_sources

    written, data = load_spec(path / SPEC), problem.dataset.path
    spec = self_contained(problem, None if is_own_data(written, data) else data or ())
    if spec.program == written.program and spec.data == written.data:
        return
    # Options such as --noise were for this training alone.
    settings = [entry for entry in written.tree.entries if entry[0].text == "train"]
    others = [entry for entry in spec.tree.entries if entry[0].text != "train"]
    spec = replace(spec, tree=replace(spec.tree, entries=(*others, *settings)))
    folder, text = OutputFolder(path, force=True), spec.to_yaml().encode()
    code = {name: source.encode() for name, source in model_sources(spec.program, backend).items()}
    for name in filter(folder.is_edited, code):
        _keep(path / name, code[name])
    folder.write(code)
    _keep(path / SPEC, text)
    (path / SPEC).unlink()  # It may be a link to a file elsewhere.
    # The new weights need this spec. Left out of the manifest, it is safe from the next `eqc compile`.
    Destination(path / SPEC).write(text)
    folder.discard(QASM_FILE)  # It is a circuit of the earlier model.
    print(f"wrote {', '.join([SPEC, *code])} again, for the {', '.join(spec.data.infer)} of this data")


def _keep(path: Path, new: bytes) -> None:
    if path.is_file() and (earlier := path.read_bytes()) != new:
        folder = RunFolder(path.parent)
        kept = next(name for k in count(1) if not folder.has(name := f"{path.stem}-{k}{path.suffix}"))
        folder.write(kept, earlier)
        print(f"kept the earlier {path.name} as {path.with_name(kept)}")


def run(main: Callable[[], None]) -> None:
    """Report a fault in the spec or the data as the command line does."""
    try:
        main()
    except EqcError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        print("\ninterrupted", file=sys.stderr)
        sys.exit(INTERRUPTED)
