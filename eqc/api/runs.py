"""Run: a trained model, in memory or from its folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eqc.api.model import Executor, Model
from eqc.diagnostics import Diagnostic, EqcError
from eqc.files import Destination
from eqc.frontend.load import Spec, load_spec
from eqc.interpret.tensor import Array
from eqc.samples.encode import Batch, Sample
from eqc.samples.weights import checked_weights
from eqc.train.folder import INFO, PARAMS, SPEC, RunFolder
from eqc.train.migration import migrated, migrated_info
from eqc.train.state import Record

if TYPE_CHECKING:
    from eqc.api.calculator import Calculator
    from eqc.data.dataset import Dataset
    from eqc.data.load import DataSource
    from eqc.train.predictor import Predictor

_READING_SETTINGS = ("data.columns", "data.decimal", "data.elements", "data.ignore_cell")


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """`params` are the best weights with their target scaling, and `info` is what run.json records."""

    model: Model
    params: Mapping[str, Array]
    metrics: Mapping[str, Any]
    history: list[Record]
    info: Mapping[str, Any]
    path: Path | None = None

    @property
    def spec(self) -> Spec:
        return self.model.spec

    def __repr__(self) -> str:
        return f"<eqc.Run of {self.model.name}{f' in {self.path}' if self.path else ''}>"

    def using(self, *, executor: Executor) -> "Run":
        return replace(self, model=self.model.using(executor=executor))

    @property
    def unproven(self) -> dict[str, bool | None]:
        """The claims that training found violated (False) or undecided (None)."""
        return {name: holds for name, holds in self.info.get("symmetries", {}).items() if not holds}

    def warnings(self) -> list[Diagnostic]:
        """What whoever uses this run's results should know."""
        name, status = self.path or "this run", self.info.get("status", "finished")
        titles = [f"{name} did not finish; these are its best weights so far"] * (status != "finished")
        return [
            *(Diagnostic(title, severity="warning") for title in titles),
            *unchecked_warnings(name, self.info),
        ]

    def read(self, data: "DataSource", skip_invalid: bool = False) -> "Dataset":
        """The inputs of new samples, in the units of the training data."""
        from eqc.data.load import load_dataset
        from eqc.train.progress import tell_how_it_was_read

        format_length = bool(self.info.get("format_length"))
        dataset = load_dataset(
            self.spec, data, labels=False, skip_invalid=skip_invalid, format_length=format_length
        )
        tell_how_it_was_read(dataset)
        return replace(dataset, force_output=self.info.get("force_output") or dataset.force_output)

    def training_data(self) -> "Dataset":
        """The inputs in the file that it was trained on."""
        from eqc.data.load import load_dataset

        if not self.spec.data.file:
            raise EqcError("it was trained on samples from Python, which a run does not keep")
        return load_dataset(
            self.spec, labels=False, simulate=False, skip_invalid=bool(self.info.get("skipped"))
        )

    def predict(
        self,
        data: "DataSource" = None,
        output: str | Path | None = None,
        *,
        forces: bool = False,
        force: bool = False,
        skip_invalid: bool = False,
        progress: bool = False,
        backend: str | None = None,
        shots: int | None = None,
        noise: Any = None,
        seed: int = 0,
    ) -> dict[str, Any]:
        """Each output for a file or a list of samples, in their order and in the data's units.

        A skipped sample has NaN. With `forces`, the entry of that name is laid out like the position inputs.
        `output` is a CSV or extxyz file to write as well, which only `force` replaces. With a `backend` or
        `noise`, an SDK runs the emitted circuit, and `shots` add each NAME's standard error as NAME_stderr.
        """
        from eqc.api.sources import inputs_of
        from eqc.chem.coverage import Coverage
        from eqc.chem.units import declared_size
        from eqc.data.write import check_format, wants_forces, write_predictions
        from eqc.train.progress import tell

        if data is None and self.model.program.inputs:
            raise EqcError(f"'{self.model.name}' has inputs, so it needs samples to predict")
        destination = Destination(Path(output), force, inputs_of(self.spec, data)) if output else None
        tell(self.warnings())
        dataset = self.read(data, skip_invalid)
        if described := self.info.get("coverage"):
            tell(Coverage(described, declared_size(self.spec, "length", "length")).warnings(dataset))
        if output:
            check_format(dataset, Path(output))
        written = bool(output) and wants_forces(dataset, Path(output or ""))
        energy = self.energy_output if forces or written else None
        if backend is None and shots is None and noise is None:
            outputs, gradients = self._predictor.of_dataset(dataset, energy, progress)
            spec, trees = self.spec, {"forces": gradients}
        else:
            from eqc.backends.execution.predict import Execution
            from eqc.check.explain.nonfinite import require_finite

            execution = Execution(backend, shots, noise, seed)
            outputs, trees = execution.of_dataset(self.model, self.params, dataset, energy, progress)
            require_finite(self.model.program, self.params, dataset.batch, outputs, trees, dataset.place)
            spec = execution.with_errors(self.spec)
        if destination:
            with destination.draft() as draft:
                write_predictions(spec, dataset, draft, outputs, *(trees.values() if written else ()))
        return _with_gaps(outputs | (trees if forces else {}), dataset.rows, len(dataset.skipped))

    @cached_property
    def energy_and_forces(self) -> Callable[[Sample], tuple[float, Batch]]:
        """Of one sample, quickly enough for dynamics. The forces are laid out like its positions."""
        return self._predictor.of_one_sample(self.energy_output)

    def calculator(self, *, units: Mapping[str, str] | None = None) -> "Calculator":
        """This force field for ASE, in eV and Å. `units` names any that the training data left unsaid."""
        from eqc.api.calculator import Calculator

        return Calculator(self, units=units)

    @property
    def energy_output(self) -> str:
        """The output whose negative gradient the forces are."""
        from eqc.chem.forces import force_output

        outputs = self.model.program.outputs
        scalars = [name for name, output in outputs.items() if not output.value.type.dims]
        if name := self.info.get("force_output") or force_output(self.spec):
            return str(name)
        if len(scalars) == 1:
            return scalars[0]
        raise EqcError(f"'{self.model.name}' has no output that is an energy", help="name it in data.forces")

    @cached_property
    def _predictor(self) -> "Predictor":
        from eqc.train.predictor import Predictor

        return Predictor(self.model.program, self.model.forward, self.params)


def is_run(path: str | Path) -> bool:
    return RunFolder(Path(path)).has(INFO)


def load_run(path: str | Path, /, **overrides: Any) -> Run:
    """Load a run folder, from wherever it now is. An unfinished run gives its best weights so far.

    Keywords such as "data.columns.mol" say how to read a file that is laid out unlike the training data.
    """
    for name in (name for name in overrides if ".".join(name.split(".")[:2]) not in _READING_SETTINGS):
        help = f"only {', '.join(_READING_SETTINGS)} can be set after training"
        raise EqcError(f"the weights were trained with the run's own '{name}'", help=help)
    folder = RunFolder(Path(path))
    info = migrated_info(folder.read_info())
    if not folder.has(PARAMS):
        help = f"finish it with `eqc train {path} --resume`" if info.get("status") == "unfinished" else ""
        raise EqcError(f"{path} has no {PARAMS}", help=help)
    model = Model(
        migrated(load_spec(folder.path / SPEC, overrides), info), dtype=info.get("dtype", "float64")
    )
    params = checked_weights(model.program, folder.read_arrays(PARAMS), folder.path / PARAMS)
    return Run(model, params, folder.read_metrics(), folder.read_history(), info, folder.path)


def unproven_text(verdicts: Mapping[str, bool | None]) -> str:
    words = {False: "violated", None: "undecided"}
    return " and ".join(
        f"symmetry '{name}' is {words[holds]}" for name, holds in verdicts.items() if not holds
    )


def unchecked_warnings(run: object, info: Mapping[str, Any]) -> list[Diagnostic]:
    """From the verdicts that a run.json records."""
    if not (text := unproven_text(info.get("symmetries", {}))):
        return []
    return [
        Diagnostic(f"{run} is trained unchecked: {text}", help="`eqc check` says why", severity="warning")
    ]


def _with_gaps(arrays: Batch, rows: Array, skipped: int) -> Batch:
    def spread(array: Array) -> Array:
        whole = np.full((len(rows) + skipped, *array.shape[1:]), np.nan)
        whole[rows] = array
        return whole

    if not skipped:
        return arrays
    return {k: _with_gaps(v, rows, skipped) if isinstance(v, dict) else spread(v) for k, v in arrays.items()}
