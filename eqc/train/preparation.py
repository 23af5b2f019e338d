"""What comes before any kind of training: reading the problem, and the spec and run.json that record it."""

import json
import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from eqc import run_files
from eqc.chem.forces import FORCES
from eqc.data.coverage import describe_coverage
from eqc.data.load import DataSource, load_dataset, memory_limit
from eqc.data.sources import from_anywhere, inputs_of, rereadable
from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.frontend.compose import overridden
from eqc.frontend.load import Spec
from eqc.frontend.schema import SHIPPED
from eqc.progress import tell
from eqc.train.comparison import classifiers
from eqc.train.execution import Own, placed
from eqc.train.folder import RunFolder, refuse_other_data
from eqc.train.inference import inferred_constants
from eqc.train.migration import FORMAT
from eqc.train.problem import Problem
from eqc.train.seen import split_after, stored_split
from eqc.train.split import Split, assign_parts
from eqc.train.trained import TrainedModel, how_it_was_read
from eqc.train.warm_start import origin_of, take_over

_PACKAGES = ("eqc", "numpy", "scipy", "jax", "optax", "numba", "rdkit", "ase")


def read_problem(
    spec: Spec,
    settings: EngineSettings,
    data: DataSource,
    skip_invalid: bool,
    infer: bool = True,
    origin: Path | None = None,
    own: Own | None = None,
    resumed: RunFolder | None = None,
    progress: bool = False,
) -> Problem:
    """Read the data and split it, saying what was left out and what looks wrong.

    With `infer`, the problem's spec has the sets and constants that `data.infer` takes from the data.
    `origin` stands in for the run that `train.init` names. A `resumed` run has all that it took from that
    one, which may be gone.
    """
    origin = resumed.path if resumed else origin or origin_of(spec)
    data = rereadable(data) if origin else data
    earlier = TrainedModel.load(origin) if origin else None
    dataset = load_dataset(
        spec, data, skip_invalid=skip_invalid, method=settings.method, infer=infer, progress=progress
    )
    tell(how_it_was_read(dataset))
    if resumed:
        refuse_other_data(resumed, dataset.digest)
        split = stored_split(resumed)
    elif earlier:
        split = split_after(earlier, dataset, dataset.path or data)
    else:
        split = Split(assign_parts(dataset.spec, dataset))
    problem = Problem(dataset.spec, dataset, split, settings)
    taken = [take_over(problem, earlier)] if earlier else []
    if infer and (constants := inferred_constants(problem, earlier.spec if earlier else None)):
        spec = dataset.spec.redeclaring("constants", constants)
        if spec.program.inputs != dataset.spec.program.inputs:
            raise EqcError("an input cannot depend on an inferred constant", spec.locate("data", "infer"))
        problem = Problem(spec, dataset, split, settings)
        taken = [take_over(problem, earlier)] if earlier else []
    problem = placed(problem, own or {})
    tell([*problem.warnings(), *taken])
    return problem


def training_inputs(spec: Spec, data: DataSource) -> dict[Path, str]:
    """The files that training reads, which it must not replace."""
    origin = origin_of(spec)
    return inputs_of(spec, data) | ({origin / run_files.INFO: "of the run to start from"} if origin else {})


def self_contained(problem: Problem, given: DataSource, copy_of: Path | None = None) -> Spec:
    """The spec with the units that the data stated, and with its file named so that any folder finds it."""
    spec, dataset, path = problem.spec, problem.dataset, copy_of or problem.dataset.path
    named = str(spec.data.file if given is None else given if isinstance(given, str) else "")
    file = named if named.startswith(SHIPPED) else path and str(copy_of or from_anywhere(path))
    units = spec.data.units | {name: unit for name, unit in dataset.units.items() if name != FORCES}
    if forces := dataset.inputs.columns.stated_forces:
        units[FORCES] = forces
    changed = {
        k: value for k, value in {"file": file, "units": units}.items() if value != getattr(spec.data, k)
    }
    written = {f"data.{key}": json.dumps(value, ensure_ascii=False) for key, value in changed.items()}
    return replace(spec, tree=overridden(spec.tree, written), data=spec.data.model_copy(update=changed))


def describe(spec: Spec, problem: Problem) -> dict[str, Any]:
    dataset, frames = problem.dataset, problem.dataset.inputs.frames
    # Whoever declares that their XYZ file is in bohr has more files like it.
    default_units = dataset.inputs.columns.records.default_units
    overruled = "length" in default_units and not (frames and frames.stated_unit)
    return {
        "format": FORMAT,
        "status": "unfinished",
        "model": spec.program.name,
        "seed": spec.train.seed,
        "data": {"file": spec.data.file, "sha256": dataset.digest, "samples": len(dataset)},
        "skipped": [str(skipped) for skipped in dataset.skipped],
        "memory_gb": memory_limit(spec) / 1e9,
        "units": dict(dataset.units),
        "format_length": not overruled,
        "force_output": dataset.force_output,
        "classifiers": [c._asdict() for c in classifiers(spec.program, problem.terms, dataset.class_names)],
        "scorings": {name: scoring._asdict() for name, scoring in problem.scorings.items()},
        "coverage": describe_coverage(dataset, problem.rows["train"]),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
    }
