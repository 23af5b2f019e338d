"""Reading what the command line names: a spec or a run, weights, and a sample."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eqc.analysis.inspection import instance_of
from eqc.api.model import Model, Run, load_run
from eqc.cli.sample_options import parse_sample
from eqc.cli.targets import model_and_run
from eqc.progress import tell
from eqc.run_files import PARAMS, is_run
from eqc.samples.decode import decode
from eqc.samples.encode import Sample
from eqc.samples.weights import Weights, checked_weights
from eqc.train.folder import RunFolder


def model_and_weights(
    spec: str, params: str | None, overrides: Mapping[str, Any]
) -> tuple[Model, Weights | None, Run | None]:
    """The weights are those named, or else those of the run that stands for the spec. Their run comes too."""
    model, run = model_and_run(spec, overrides)
    if run and params is None:
        run.require_single()
    weights = run.params if run else None
    if params is not None:
        if is_run(params):
            load_run(params).require_single()
        file = Path(params) / PARAMS if Path(params).is_dir() else Path(params)
        weights = checked_weights(model.program, RunFolder(file.parent).read_arrays(file.name), file)
        run = load_run(file.parent) if file.name == PARAMS and is_run(file.parent) else run
    tell(run.warnings() if run else ())
    return model, weights, run


def read_sample(model: Model, given: str) -> Sample:
    """JSON text, SMILES, or the first sample of a data file."""
    if isinstance(sample := parse_sample(given), dict):
        return sample
    return decode(model.program, instance_of(model.spec, sample).sample)
