"""The samples of one file, stacked, with their labels and where each came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from eqc.chem.forces import atom_vectors
from eqc.chem.layout import AtomLayout
from eqc.data.inputs import FileInputs
from eqc.diagnostics import Diagnostic, EqcError
from eqc.frontend.load import Spec
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select


@dataclass(frozen=True)
class Skipped:
    """A record that was left out. `row` counts the file's records from 0."""

    row: int
    place: str
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Every array has a leading sample axis, in the file's order."""

    batch: Batch
    rows: Array
    """Each sample's position among the file's records, from 0. Skipped records leave gaps."""
    inputs: FileInputs
    """How the file was read, for whoever has to go back to it."""
    targets: Mapping[str, Array] = field(default_factory=dict)
    """For each output that has labels, floats shaped as the output. Classes come here one-hot."""
    classes: Mapping[str, Array] = field(default_factory=dict)
    """For each class column, positions in its `class_names`."""
    class_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    forces: Batch = field(default_factory=dict)
    """Labels for minus the gradient of `force_output`, laid out like the positions in `batch`."""
    force_output: str | None = None
    split: Array | None = None
    """The file's own split: "train", "validation" or "test" for each sample."""
    units: Mapping[str, str] = field(default_factory=dict)
    """Of outputs, `length` and `forces`, where they are known."""
    path: Path | None = None
    digest: str = ""
    """The SHA-256 of the inputs, labels and split as they were read."""
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[Diagnostic, ...] = ()
    """What the user should be told about how the file was read."""

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<eqc Dataset of {len(self)} samples{f' from {self.path}' if self.path else ''}>"

    @property
    def spec(self) -> Spec:
        """The spec as it applies to this data: an example's units are gone if the file is not its own."""
        return self.inputs.columns.spec

    @property
    def name(self) -> str:
        """The file, for a message."""
        return self.inputs.columns.records.name

    def place(self, sample: int) -> str:
        """Where a sample is in the file, for a message."""
        return self.inputs.columns.records.place(int(self.rows[sample]))

    def structures(self) -> list[tuple[Array, Array]]:
        """The atomic numbers and positions of each sample, or nothing if the samples have no atoms."""
        if frames := self.inputs.frames:
            return [(frame.numbers, frame.positions) for frame in map(frames.read, self.rows.tolist())]
        layout = AtomLayout(self.spec)
        if not layout.size:
            return []
        return [(layout.elements, positions) for positions in atom_vectors(self.spec.program, self.batch)]

    def unlabelled(self, name: str) -> EqcError:
        """The error to raise when labels are needed that the file does not have."""
        return self.inputs.columns.missing(name)

    def take(self, samples: Any) -> "Dataset":
        """The samples at these positions, or where this mask is true."""
        return replace(
            self,
            batch=select(self.batch, samples),
            rows=self.rows[samples],
            targets=select(self.targets, samples),
            classes=select(self.classes, samples),
            forces=select(self.forces, samples),
            split=None if self.split is None else np.asarray(self.split)[samples],
        )
