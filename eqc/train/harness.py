"""What an emitted `train.py` calls. Scripts that users have edited rely on these names."""

import sys
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path

import numpy as np

from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array
from eqc.progress import tell
from eqc.run_files import npz_bytes
from eqc.train.descent import Budget, averaged, budget_of, make_optimiser, minibatches
from eqc.train.execution import tell_cost
from eqc.train.fit import fault_at, fit
from eqc.train.folder import RunFolder, State
from eqc.train.forward import x64_mode
from eqc.train.problem import Problem

__all__ = [
    "averaged",
    "budget_of",
    "make_optimiser",
    "minibatches",
    "refined",
    "report_fault",
    "run",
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
    folder, content = RunFolder(path.parent), npz_bytes(params)
    if path.is_file() and (earlier := path.read_bytes()) != content:
        kept = next(name for k in count(1) if not folder.has(name := f"{path.stem}-{k}{path.suffix}"))
        folder.write(kept, earlier)
        print(f"kept the earlier weights as {path.with_name(kept)}")
    folder.write(path.name, content)
    print(f"wrote {path}")


def run(main: Callable[[], None]) -> None:
    """Report a fault in the spec or the data as the command line does."""
    try:
        main()
    except EqcError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        print("\ninterrupted", file=sys.stderr)
        sys.exit(130)
