"""The samples of one file, stacked, with their labels and where each came from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eqc.chem.forces import FORCES, STRESS, atom_vectors
from eqc.chem.layout import AtomLayout
from eqc.data.inputs import FileInputs
from eqc.diagnostics import Diagnostic, EqcError
from eqc.frontend.load import Spec
from eqc.ir.program import PARTS, PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.samples.ragged import any_in_sample, padded, taken
from eqc.samples.sizes import GraphSizes
from eqc.samples.trees import tree_map

NO_CLASS = -1


def nodes_at_once(program: Program) -> int:
    """The most to pad together. Within a cutoff, each has dozens of neighbours to list."""
    return 10_000 if any(graph.cutoff for graph in program.graphs.values()) else 50_000


@dataclass(frozen=True)
class Skipped:
    """A record that was left out. `row` counts the file's records from 0."""

    row: int
    place: str
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


class Stored(NamedTuple):
    """A data set's `batch`, `targets` and `forces`, with every array over a graph `Ragged`."""

    inputs: Batch
    targets: Batch
    forces: Batch
    extents: Batch
    """Each sample's size, as `sizes.extents` gives it."""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Every array has a leading sample axis, in the file's order. A missing label is NaN.

    `batch`, `targets` and `forces` pad every graph to the largest, so they are for a few samples. Code that
    reads all of them uses `stored` or `per_sample`.
    """

    stored: Stored
    rows: Array
    """Each sample's position among the file's records, from 0. Skipped records leave gaps."""
    inputs: FileInputs
    """How the file was read, for whoever has to go back to it."""
    classes: Mapping[str, Array] = field(default_factory=dict)
    """For each class column, positions in its `class_names`, or `NO_CLASS`."""
    class_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    force_output: str | None = None
    stress: Array | None = None
    """Labels for the derivative of `force_output` by a strain, over the volume: 3 × 3 for each sample."""
    split: Array | None = None
    """The file's own split: "train", "validation" or "test" for each sample."""
    groups: Array | None = None
    """Each sample's text in the column that `train.split.group` names."""
    units: Mapping[str, str] = field(default_factory=dict)
    """Of outputs, `length` and `forces`, where they are known."""
    path: Path | None = None
    digest: str = ""
    """The SHA-256 of the inputs, labels and split as they were read."""
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[Diagnostic, ...] = ()
    """What the user should be told about how the file was read."""
    parts_left: int = 0
    """If it is one of several parts of a file, about how many there are from this one on."""

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<eqc Dataset of {len(self)} samples{f' from {self.path}' if self.path else ''}>"

    @cached_property
    def batch(self) -> Batch:
        return padded(self.stored.inputs)

    @cached_property
    def targets(self) -> Batch:
        """For each output that has labels, floats shaped as the output. Classes come here one-hot."""
        return padded(self.stored.targets)

    @cached_property
    def forces(self) -> Batch:
        """Labels for minus the gradient of `force_output`, laid out like the positions in `batch`."""
        return padded(self.stored.forces)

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
        labels = {name: values for name, values in self.stored.targets.items() if name not in scores}
        if self.stored.forces:
            labels[FORCES] = atom_vectors(self.spec.program, self.stored.forces)
        found = {name: classes != NO_CLASS for name, classes in self.classes.items()}
        found |= {name: any_in_sample(values, lambda x: ~np.isnan(x)) for name, values in labels.items()}
        if self.stress is not None and (known := ~np.isnan(self.stress[:, 0, 0])).any():
            found[STRESS] = known
        return found

    @cached_property
    def sizes(self) -> GraphSizes:
        none, graphs = np.zeros(len(self), int), self.stored.extents.values()
        return GraphSizes(*(sum((g[key] for g in graphs), none) for key in ("nodes", "arcs")))

    def per_sample(self, function: Callable[["Dataset"], Batch]) -> Batch:
        """A tree of arrays with a row for each sample, from a function that never meets padding."""
        if not self.spec.program.graphs:
            return function(self)
        groups = list(self._of_one_size())
        places, results = np.concatenate(groups).argsort(), (function(self.take(rows)) for rows in groups)
        return tree_map(lambda *parts: np.concatenate(parts)[places], *results)

    def _of_one_size(self) -> Iterator[Array]:
        graphs = (self.stored.inputs[name] for name in self.spec.program.graphs)
        counts = np.hstack([graph[part][PRESENT].lengths for graph in graphs for part in PARTS])
        order = np.lexsort(counts.T)
        for rows in np.split(order, 1 + np.flatnonzero(np.diff(counts[order], axis=0).any(axis=1))):
            step = max(1, nodes_at_once(self.spec.program) // int(counts[rows[0]].sum()))
            yield from np.split(rows, range(step, len(rows), step))

    def unlabelled(self, name: str) -> EqcError:
        """The error to raise when labels are needed that the file does not have."""
        return self.inputs.columns.missing(name)

    def take(self, samples: Any) -> "Dataset":
        """The samples at these positions, or where this mask is true."""
        return replace(
            self,
            stored=Stored(*(tree_map(lambda array: taken(array, samples), tree) for tree in self.stored)),
            rows=self.rows[samples],
            classes=select(self.classes, samples),
            stress=None if self.stress is None else self.stress[samples],
            split=None if self.split is None else np.asarray(self.split)[samples],
            groups=None if self.groups is None else self.groups[samples],
        )
