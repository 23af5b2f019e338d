"""A run on disk, and the state in its checkpoint. Files are replaced whole, and none holds a pickle."""

import csv
import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eqc.diagnostics import Diagnostic, EqcError, did_you_mean
from eqc.files import Inputs, atomic_path, discard_drafts, refuse_inputs, require_folder
from eqc.frontend.load import Spec, load_spec
from eqc.frontend.tree import plain
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.run_files import CHECKPOINT, HISTORY, INFO, METRICS, PARAMS, RUN_FILES, SPEC, SPLIT, npz_bytes
from eqc.samples.weights import Weights, checked_weights
from eqc.train.migration import FORMAT, FORMATS, migrated_info

_LOCK = ".lock"
_COUNTERS = ("best_loss", "best_step", "epochs", "batches", "total", "refined", "converged")


class Record(NamedTuple):
    """A row of the history. `step` counts epochs, and after them the steps of refinement."""

    stage: str
    step: int
    train_loss: float | None
    validation_loss: float | None


@dataclass
class State:
    """All that training needs to go on exactly where it stopped.

    `weights` and `best` are vectors of the free weights; `moments` are the optimiser's own arrays.
    """

    weights: Array
    best: Array
    best_loss: float = inf
    best_step: int = 0
    moments: list[Array] = field(default_factory=list)
    epochs: int = 0
    batches: int = 0
    """Those done of the next epoch."""
    total: float = 0.0
    """The sum of their samples' losses."""
    refined: int = 0
    converged: bool = False
    history: list[Record] = field(default_factory=list)
    fault: Diagnostic | None = None
    """The sample and the expression at which training stopped being finite, if they were found."""

    @property
    def step(self) -> int:
        return self.epochs + self.refined

    def record(self, stage: str, train_loss: float | None, validation_loss: float | None) -> None:
        """Note the present weights' losses, and keep them if they are the best so far."""
        self.history.append(Record(stage, self.step, train_loss, validation_loss))
        if validation_loss is not None:
            self.offer(self.weights, validation_loss, self.step)

    def offer(self, weights: Array, loss: float, step: int) -> None:
        if -inf < loss < self.best_loss:
            self.best, self.best_loss, self.best_step = weights, loss, step


def _runs_near(path: Path) -> list[str]:
    """Those around, beside and inside the path, and in the default folder."""
    folders = (path.parent.parent, path.parent, path, Path("runs"))
    return [str(info.parent) for folder in folders for info in folder.glob(f"*/{INFO}")]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def has_begun(self) -> bool:
        """Whether there is a run to resume. One that was killed as it began has only its run.json."""
        return self.has(INFO) and (self.has(SPEC) or self.has(PARAMS))

    def refuse_to_overwrite(self, replace_run: bool, inputs: Inputs) -> None:
        """Refuse to begin here if that would lose an input, a file of the user's or, unasked, a run."""
        require_folder(self.path)
        if self.has(INFO):
            self.read_info()  # It refuses another program's run.json.
            if not replace_run:
                help = "go on with --resume, replace it with --force, or choose another folder with -o"
                raise EqcError(f"{self.path} already holds a run", help=help)
        elif name := next(filter(self.has, RUN_FILES), None):
            help = "choose another folder with -o"
            raise EqcError(f"{self.path} is not a run, but has a {name}", help=help)
        for name in RUN_FILES:
            refuse_inputs(self.path / name, inputs)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder and keep other trainings out. The system frees the lock of a killed process."""
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(self.path / _LOCK, timeout=0))
            except Timeout:
                raise EqcError(f"another process is training in {self.path}") from None
            except OSError:
                pass  # Some network file systems cannot lock.
            try:
                yield
            finally:
                with suppress(OSError):  # On Windows, filelock removes it after closing it.
                    (self.path / _LOCK).unlink()

    def clear(self) -> None:
        for name in RUN_FILES:
            (self.path / name).unlink(missing_ok=True)

    def begin(
        self, info: Mapping[str, Any], spec_text: str, split: Mapping[str, Array] | None = None
    ) -> None:
        self.clear()
        self.write_json(INFO, info)
        if split:
            self.write_arrays(SPLIT, split)
        self.write(SPEC, spec_text.encode())

    def end(self, info: Mapping[str, Any]) -> None:
        """Record the outcome, then drop the checkpoint and whatever a kill left half written."""
        self.write_json(INFO, info)
        for name in RUN_FILES:
            discard_drafts(self.path / name)
        (self.path / CHECKPOINT).unlink(missing_ok=True)

    def write(self, name: str, content: bytes) -> None:
        with atomic_path(self.path / name) as temporary:
            temporary.write_bytes(content)

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        # JSON has no NaN or infinity.
        finite = json.loads(json.dumps(content), parse_constant=lambda _: None)
        self.write(name, (json.dumps(finite, indent=2) + "\n").encode())

    def write_arrays(self, name: str, arrays: Mapping[str, Array]) -> None:
        self.write(name, npz_bytes(arrays))

    def write_best(self, params: Weights, history: list[Record]) -> None:
        self.write_arrays(PARAMS, params)
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([Record._fields, *history])
        self.write(HISTORY, text.getvalue().encode())

    def write_state(self, state: State) -> None:
        counters = {name: getattr(state, name) for name in (*_COUNTERS, "history")}
        arrays = {"weights": state.weights, "best": state.best, "counters": np.bytes_(json.dumps(counters))}
        self.write_arrays(CHECKPOINT, arrays | {f"moment{k}": array for k, array in enumerate(state.moments)})

    def read_info(self) -> dict[str, Any]:
        if not self.has(INFO):
            what = "it is a file" if self.path.is_file() else "there is no such folder"
            what = f"it has no {INFO}" if self.path.is_dir() else what
            help = did_you_mean(str(self.path), _runs_near(self.path)) or "`eqc train SPEC -o RUN` makes one"
            raise EqcError(f"{self.path} is not a run: {what}", help=help)
        with self._reading(INFO) as path:
            info = dict(json.loads(path.read_bytes()))
            if info["format"] not in FORMATS:
                title = f"{self.path} has run format {info['format']}, but this eqc reads up to {FORMAT}"
                raise EqcError(title, help="upgrade eqc")
            return migrated_info(info)

    def read_metrics(self) -> dict[str, Any]:
        with self._reading(METRICS) as path:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def read_arrays(self, name: str) -> dict[str, Array]:
        with self._reading(name) as path, np.load(path, allow_pickle=False) as archive:
            return dict(archive)

    def read_params(self, program: Program) -> Weights:
        return checked_weights(program, self.read_arrays(PARAMS), self.path / PARAMS)

    def read_history(self) -> list[Record]:
        with self._reading(HISTORY) as path:
            rows = [*csv.reader(path.read_text().splitlines())][1:] if path.exists() else []
            return [
                Record(s, int(k), float(a) if a else None, float(b) if b else None) for s, k, a, b in rows
            ]

    def read_state(self) -> State:
        arrays = self.read_arrays(CHECKPOINT)
        with self._reading(CHECKPOINT):
            counters = json.loads(arrays.pop("counters").item())
            state = State(arrays.pop("weights"), arrays.pop("best"), **counters)
            state.moments = [arrays[f"moment{k}"] for k in range(len(arrays))]
            state.history = [Record(*row) for row in counters["history"]]
            return state

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except OSError as error:
            raise EqcError(f"cannot read {self.path / name}: {error.strerror or error}") from None
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise EqcError(f"{self.path / name} is damaged, or was not written by eqc") from None


def refuse_another_spec(folder: RunFolder, spec: Spec, help: str) -> None:
    """Insist that a run in the folder, if there is one, has the same model and settings."""
    if not folder.has(SPEC):
        return
    stored = load_spec(folder.path / SPEC)
    ours, theirs = plain(spec.tree), plain(stored.tree)
    for tree, section, name in product((ours, theirs), ("sets", "constants"), stored.data.infer):
        (tree.get(section) or {}).pop(name, None)  # The data's hash stands for these.
    for section in sorted({*ours, *theirs} - {"name", "eqc", "data", "train"}):
        # As text, because the order of declarations decides the random weights.
        if json.dumps(ours.get(section)) != json.dumps(theirs.get(section)):
            raise EqcError(f"{folder.path} was started with a spec that differs in '{section}'", help=help)
    # The data's hash stands for these too.
    from_data = ("file", "units", "classes") if stored.inferred("targets") else ("file", "units")
    for section in ("data", "train"):
        for key, value in getattr(stored, section):
            if value != getattr(getattr(spec, section), key) and key not in from_data:
                raise EqcError(f"{folder.path} was started with {section}.{key} = {value}", help=help)


def with_its_size_limit(spec: Spec, info: Mapping[str, Any]) -> Spec:
    """The spec, such that any machine leaves out the samples that were too large for a run."""
    if not info.get("skipped") or "memory_gb" not in info:
        return spec
    return replace(spec, data=spec.data.model_copy(update={"memory_gb": info["memory_gb"]}))


def refuse_other_data(folder: RunFolder, digest: str, help: str = "") -> None:
    if folder.read_info().get("data", {}).get("sha256") != digest:
        raise EqcError(f"{folder.path} was started on other data, or the data has changed since", help=help)
