"""A trained model, in memory or from its run folder, and its predictions for new data.

`eqc check RUN` loads this module, so JAX and the data readers are imported only when they are needed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from eqc.check.gate import unproven_text
from eqc.diagnostics import Diagnostic, EqcError
from eqc.engine.settings import EngineSettings
from eqc.files import Destination
from eqc.frontend.load import Spec, load_spec
from eqc.portable.arrays import Array
from eqc.progress import bar, tell
from eqc.run_files import PARAMS, SPEC
from eqc.samples.encode import Batch, Sample
from eqc.samples.weights import Weights
from eqc.train.classifiers import STANDARD_ERROR, classified
from eqc.train.folder import Record, RunFolder
from eqc.train.migration import migrated
from eqc.train.results import Results, named, with_gaps
from eqc.train.uncertainty import SPREAD, UNCERTAINTY, Calibration, mean_and_spread

if TYPE_CHECKING:
    from eqc.data.dataset import Dataset
    from eqc.data.load import DataSource
    from eqc.train.predictor import Predictor

_READING_SETTINGS = ("data.columns", "data.decimal", "data.elements", "data.ignore_cell")


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """`params` are the best weights with their target scaling, and `info` is what run.json records.

    An ensemble has the weights of all its `members`, and its `params` are the first's.
    """

    spec: Spec
    settings: EngineSettings
    params: Weights
    metrics: Mapping[str, Any]
    history: list[Record]
    info: Mapping[str, Any]
    path: Path | None = None
    members: tuple[Weights, ...] = ()

    @classmethod
    def load(cls, path: str | Path, overrides: Mapping[str, Any] | None = None) -> Self:
        """`overrides` may only say how data files are read."""
        for name in overrides or ():
            if ".".join(name.split(".")[:2]) not in _READING_SETTINGS:
                help = f"only {', '.join(_READING_SETTINGS)} can be set after training"
                raise EqcError(f"the weights were trained with the run's own '{name}'", help=help)
        folder = RunFolder(Path(path))
        info = folder.read_info()
        members = [RunFolder(folder.path / member) for member in info.get("members", ())]
        if not members and not folder.has(PARAMS):
            help = f"finish it with `eqc train {path} --resume`" if info.get("status") == "unfinished" else ""
            raise EqcError(f"{path} has no {PARAMS}", help=help)
        spec = migrated(load_spec(folder.path / SPEC, overrides), info)
        # The executor suits the machine, so it is not the run's to keep.
        settings = EngineSettings(dtype=info["dtype"], method=info["method"])
        each = tuple(member.read_params(spec.program) for member in members)
        params = each[0] if each else folder.read_params(spec.program)
        return cls(
            spec, settings, params, folder.read_metrics(), folder.read_history(), info, folder.path, each
        )

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        # What has been compiled cannot be sent to another process.
        return type(self), tuple(getattr(self, entry.name) for entry in fields(self))

    @property
    def unproven(self) -> dict[str, bool | None]:
        """The claims that training found violated (False) or undecided (None)."""
        return {name: holds for name, holds in self.info.get("symmetries", {}).items() if not holds}

    @cached_property
    def each_member(self) -> list[Self]:
        """As models of their own. One that is no ensemble is its only member."""
        return [replace(self, params=params, members=()) for params in self.members] or [self]

    def require_single(self) -> None:
        """For work with one set of weights, which would silently be only a part of an ensemble."""
        if self.members:
            member = self.path / self.info["members"][0] if self.path else "run.each_member[0]"
            raise EqcError(
                f"{self.path or 'this run'} is an ensemble", help=f"name one member, such as {member}"
            )

    def require_ideal(self) -> None:
        """For work that has no noise, and so would give the weights another meaning."""
        if self.spec.train.stated_noise:
            title = f"{self.path or 'this run'} was trained under noise, and dynamics runs ideal circuits"
            raise EqcError(title, help="use `predict` for its forces, or tune it with --init and no noise")

    @property
    def calibrations(self) -> Mapping[str, Calibration]:
        return dict(self.info.get("calibrations", {}))

    def warnings(self) -> list[Diagnostic]:
        """What whoever uses this run's results should know."""
        name, found = self.path or "this run", []
        if self.info.get("status", "finished") != "finished":
            title = f"{name} did not finish; these are its best weights so far"
            found.append(Diagnostic(title, severity="warning"))
        if own := self.info.get("own"):
            title = f"{name} was trained with your own {' and '.join(own)}, whose noise it does not keep"
            found.append(Diagnostic(title, severity="warning"))
        return [*found, *unchecked_warnings(name, self.info)]

    def read(
        self, data: "DataSource", skip_invalid: bool = False, labels: bool = False, **options: Any
    ) -> "Dataset":
        """The inputs of new samples, and any `labels`, in the units and classes of the training data."""
        from eqc.data.load import load_dataset

        format_length = bool(self.info.get("format_length"))
        dataset = load_dataset(
            self.spec,
            data,
            labels=labels,
            trained_classes={entry["name"]: entry["classes"] for entry in self.info.get("classifiers", ())},
            skip_invalid=skip_invalid,
            method=self.settings.method,
            format_length=format_length,
            **options,
        )
        tell(how_it_was_read(dataset))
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

        A skipped sample has NaN. With `forces`, the entry of that name is laid out like the position inputs,
        and periodic cells get a 3 × 3 `stress`. Classes get probabilities, and the likeliest as NAME_class.
        `output` is a CSV or extxyz file to write as well, which only `force` replaces. With a `backend` or
        `noise`, an SDK runs the emitted circuit, and `shots` add each NAME's standard error as NAME_stderr.
        A run with a `train.noise` predicts under that noise, unless `noise` is given: 0 is none.
        An ensemble gives its members' mean, their spread as NAME_std, and the calibrated NAME_uncertainty.
        """
        from eqc.chem.units import declared_size
        from eqc.data.coverage import range_warnings
        from eqc.data.sources import inputs_of
        from eqc.data.write import check_format, in_file_order, wants_forces, write_predictions
        from eqc.train.streaming import streamed, streams

        if data is None and self.spec.program.inputs:
            title = f"'{self.spec.program.name}' has inputs, so it needs samples to predict"
            raise EqcError(title, help="name their file after the run: eqc predict RUN FILE -o OUTPUT")
        destination = Destination(Path(output), force, inputs_of(self.spec, data)) if output else None
        tell(self.warnings())
        read = partial(self.read, data, skip_invalid, progress=progress)
        if streams(self.spec) and not forces and backend is None and shots is None and noise is None:
            dataset, each = streamed(read, self.of_dataset, Path(output) if output else None, progress)
        else:
            dataset, each = read(), []
        if described := self.info.get("coverage"):
            tell(range_warnings(described, declared_size(self.spec, "length", "length"), dataset))
        if destination:
            check_format(dataset, destination.path)
        written = destination is not None and wants_forces(dataset, destination.path)
        energy = self.energy_output if forces or written else None
        each = each or self.of_dataset(dataset, energy, progress, backend, shots, noise, seed)
        found = self.results([outputs for outputs, _ in each])
        trees = mean_and_spread([trees for _, trees in each], self.calibrations, ["forces"])
        if destination:
            with destination.draft() as draft:
                shown = trees if written else {}
                errors = {name: tree for name, tree in shown.items() if name != "forces"}
                write_predictions(
                    found.spec, dataset, draft, found.values, shown.get("forces"), errors, classes=found.texts
                )
        results = in_file_order(dataset, found.spec.program.outputs, found.values | (trees if forces else {}))
        return with_gaps(results | found.classes, dataset.rows, len(dataset.skipped))

    def of_dataset(
        self,
        dataset: "Dataset",
        energy: str | None,
        progress: bool,
        backend: str | None = None,
        shots: int | None = None,
        noise: Any = None,
        seed: int = 0,
    ) -> list[tuple[dict[str, Array], dict[str, Batch]]]:
        """For each member, its outputs, and the `forces` of the output `energy`, with their errors if any."""
        if noise is None:
            noise = self.spec.train.stated_noise  # The weights make up for it, and are wrong without it.
        elif noise in (0, "0") and (backend or not shots):
            noise = None
        if backend is None and shots is None and noise is None:
            return [(x, {"forces": y}) for x, y in self.predictor.of_dataset(dataset, energy, progress)]
        members = enumerate(self.each_member)
        return [
            run._as_emitted(dataset, energy, progress, backend, shots, noise, seed + k) for k, run in members
        ]

    def _as_emitted(
        self, dataset: "Dataset", energy: str | None, progress: bool, *options: Any
    ) -> tuple[dict[str, Array], dict[str, Batch]]:
        from eqc.backends.execution.predict import SdkPredictor
        from eqc.check.nonfinite import require_finite

        program, execution = self.spec.program, SdkPredictor(*options)
        with bar("predict", len(dataset), 0, "sample", progress and len(dataset) > 1) as line:
            outputs, trees = execution.of_dataset(program, self.params, dataset, energy, line.update)
        require_finite(program, self.params, dataset.stored.inputs, outputs, trees, dataset.place)
        return outputs, trees

    def results(self, members: Sequence[Mapping[str, Array]]) -> Results:
        """From the outputs of each member. It is their probabilities that are averaged, not their logits."""
        described = self.info.get("classifiers", ())
        values, classes = classified(described, members[0])
        if members[1:]:
            each = [classified(described, x)[0] for x in members]
            values = mean_and_spread(each, self.calibrations, [*self.spec.program.outputs])
            classes = classified([entry | {"logits": False} for entry in described], values)[1]
        return named(self.spec, values, classes, STANDARD_ERROR, SPREAD, UNCERTAINTY)

    @cached_property
    def energy_and_forces(self) -> Callable[[Sample], tuple[float, Batch]]:
        """Of one sample, quickly enough for dynamics. The forces are laid out like its positions."""
        self.require_ideal()
        if not self.members:
            return self.predictor.of_one_sample(self.energy_output)

        def mean(sample: Sample) -> tuple[float, Batch]:
            energies, forces = zip(*(run.energy_and_forces(sample) for run in self.each_member), strict=True)
            return float(np.mean(energies)), mean_and_spread(forces, {}, ())

        return mean

    @property
    def energy_output(self) -> str:
        """The output whose negative gradient the forces are."""
        from eqc.data.forces import force_output

        outputs = self.spec.program.outputs
        scalars = [name for name, output in outputs.items() if not output.value.type.dims]
        if name := self.info.get("force_output") or force_output(self.spec):
            return str(name)
        if len(scalars) == 1:
            return scalars[0]
        title = f"'{self.spec.program.name}' has no output that is an energy"
        raise EqcError(title, help="name it in data.forces")

    @cached_property
    def predictor(self) -> "Predictor":
        from eqc.train.predictor import Predictor

        return Predictor(self.spec.program, self.settings, self.params, *self.members[1:])


def unchecked_warnings(run: object, info: Mapping[str, Any]) -> list[Diagnostic]:
    """From the verdicts that a run.json records."""
    if not (text := unproven_text(info.get("symmetries", {}))):
        return []
    return [
        Diagnostic(f"{run} is trained unchecked: {text}", help="`eqc check` says why", severity="warning")
    ]


def how_it_was_read(dataset: "Dataset") -> tuple[Diagnostic, ...]:
    return (*dataset.notes, *(Diagnostic(f"left out {row}", severity="warning") for row in dataset.skipped))
