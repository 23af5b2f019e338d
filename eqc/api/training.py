"""Where a training loop of your own starts, as the emitted `train.py` does."""

from typing import Any

from eqc.api.model import Model
from eqc.data.load import DataSource
from eqc.diagnostics import EqcError
from eqc.train.preparation import read_problem
from eqc.train.problem import Problem
from eqc.train.shorthands import with_shorthands


def prepare(
    model: Model, data: DataSource = None, skip_invalid: bool = False, infer: bool = False, **options: Any
) -> Problem:
    """The data, split and scaled, with the loss that `eqc train` would minimise.

    The model stays as it is written, so that the weights are its own. With `infer`, they are those of
    `problem.spec`, which has what `data.infer` takes from the data.
    The options are those of `Model.train` that stand for settings, or say where the circuits run.

    >>> import eqc
    >>> line = eqc.loads("{eqc: 1, inputs: {x: real}, params: {w: 1}, outputs: {y: w * x}}")
    >>> problem = prepare(line, [{"x": k, "y": 2 * k} for k in range(10)])
    >>> {part: len(rows) for part, rows in problem.rows.items()}
    {'train': 8, 'validation': 1, 'test': 1}
    """
    spec, options = with_shorthands(model.spec, **options)
    try:
        return read_problem(spec, model.settings, data, skip_invalid, infer, **options)
    except EqcError as error:
        if not infer and (sets := spec.inferred("elements")):
            error.add(f"'{sets[0]}' stays as written here; infer=True takes it from the data")
        raise
