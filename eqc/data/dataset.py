"""The samples of one file, stacked, with their labels and where each came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from eqc.chem.forces import FORCES, STRESS, atom_vectors
from eqc.chem.layout import AtomLayout
from eqc.data.inputs import FileInputs
from eqc.diagnostics import Diagnostic, EqcError
from eqc.frontend.load import Spec
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.samples.sizes import GraphSizes, graph_sizes, real_entries

NO_CLASS = -1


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
    """Every array has a leading sample axis, in the file's order. A missing label is NaN."""

    batch: Batch
    rows: Array
    """Each sample's position among the file's records, from 0. Skipped records leave gaps."""
    inputs: FileInputs
    """How the file was read, for whoever has to go back to it."""
    targets: Mapping[str, Array] = field(default_factory=dict)
    """For each output that has labels, floats shaped as the output. Classes come here one-hot."""
    classes: Mapping[str, Array] = field(default_factory=dict)
    """For each class column, positions in its `class_names`, or `NO_CLASS`."""
    class_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    forces: Batch = field(default_factory=dict)
    """Labels for minus the gradient of `force_output`, laid out like the positions in `batch`."""
    force_output: str | None = None
    stress: Array | None = None
    """Labels for the derivative of `force_output` by a strain, over the volume: 3 × 3 for each sample."""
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

    def has_labels(self) -> dict[str, Array]:
        """For each column of labels, which samples have any in it."""
        scores = {*self.class_names, *chain.from_iterable(self.class_names.values())}
        labels = {name: values for name, values in self.targets.items() if name not in scores}
        if self.forces:
            labels[FORCES] = atom_vectors(self.spec.program, self.forces)
        found = {name: classes != NO_CLASS for name, classes in self.classes.items()}
        for name, values in labels.items():
            known = ~np.isnan(values)
            if name in self.targets:
                known &= real_entries(self.spec.program, name, self.batch, values.shape)
            else:
                known = known[:, 0]  # Forces are given for all atoms, or for none.
            found[name] = known.any(axis=tuple(range(1, known.ndim)))
        if self.stress is not None and (known := ~np.isnan(self.stress[:, 0, 0])).any():
            found[STRESS] = known
        return found

    @cached_property
    def sizes(self) -> GraphSizes:
        return graph_sizes(self.spec.program, self.batch)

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
            stress=None if self.stress is None else self.stress[samples],
            split=None if self.split is None else np.asarray(self.split)[samples],
        )
