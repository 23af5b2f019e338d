"""The samples that a run's weights have learnt from, which no honest test of those weights includes.

A run keeps their fingerprints, so they are known in any other file, and after its own is gone.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from eqc.data.dataset import Dataset
from eqc.data.fingerprints import fingerprints
from eqc.data.load import DataSource, load_dataset
from eqc.diagnostics import Diagnostic, EqcError
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.progress import tell
from eqc.run_files import SPLIT
from eqc.train.folder import RunFolder
from eqc.train.split import ALLOW_SEEN, Split, assign_parts
from eqc.train.trained import TrainedModel

_LEARNT_FROM = ("validation", "train")
"""Validation chooses the weights."""


def split_after(earlier: TrainedModel, dataset: Dataset, source: DataSource) -> Split:
    """The split for a run that starts from the earlier one. `source` is what the data set was read from."""
    spec, learnt = dataset.spec, _learnt_by(earlier, source)
    if not learnt:
        title = (
            f"the data of {earlier.path} is gone, so the test part may have samples that it was trained on"
        )
        tell([Diagnostic(title, severity="warning")])
    seen = np.full(len(dataset), "", object)
    if spec.program.inputs and not spec.train.split.seen:
        known = list(_keys_for(earlier, dataset, source))
        for part, keys in learnt.items():
            for rows, own in known:
                seen[np.isin(dataset.rows, rows[np.isin(own, keys)])] = part
    parts = assign_parts(spec, dataset, seen)
    if count := np.count_nonzero(seen):
        title = (
            f"{earlier.path} has learnt from {count:,} of the {len(dataset):,} samples, "
            f"so the test part has {np.count_nonzero(parts == 'test'):,} of the others"
        )
        tell([Diagnostic(title, help=ALLOW_SEEN, severity="note")])
    return Split(parts, learnt)


def count_seen(run: TrainedModel, dataset: Dataset, source: DataSource) -> int:
    """How many samples of a data set that the run has read from `source` it was trained or validated on."""
    if not run.spec.program.inputs or not (learnt := _learnt_by(run, source)):
        return 0
    return int(np.isin(_keys(run.spec.program, dataset), np.concatenate([*learnt.values()])).sum())


def split_arrays(split: Split, dataset: Dataset) -> dict[str, Array]:
    """What a run stores: each sample's part, and all that it and the runs before it have learnt from."""
    own = _learnt(dataset, split.parts)
    keys = {part: np.union1d(own[part], split.inherited.get(part, own[part])) for part in own}
    return keys | {"parts": split.parts.astype(bytes)}


def stored_split(folder: RunFolder) -> Split:
    arrays = folder.read_arrays(SPLIT)
    return Split(arrays["parts"].astype(str), {part: arrays[part] for part in _LEARNT_FROM})


def _keys(program: Program, dataset: Dataset) -> Array:
    if not program.inputs:
        return np.zeros(len(dataset), np.uint64)
    return fingerprints(program, dataset)


def _learnt(dataset: Dataset, parts: Array) -> dict[str, Array]:
    keys = _keys(dataset.spec.program, dataset)
    return {part: keys[parts == part] for part in _LEARNT_FROM}


def _learnt_by(run: TrainedModel, source: DataSource) -> dict[str, Array]:
    """A run of format 1, or in memory, has no fingerprints, so its split is drawn again from its data."""
    if run.path and (folder := RunFolder(run.path)).has(SPLIT):
        return dict(stored_split(folder).inherited)
    for given in (None, source):
        with suppress(EqcError):
            dataset = load_dataset(run.spec, given, skip_invalid=bool(run.info.get("skipped")))
            if dataset.digest == run.info["data"]["sha256"]:
                return _learnt(dataset, assign_parts(run.spec, dataset))
    return {}


def _keys_for(earlier: TrainedModel, dataset: Dataset, source: DataSource) -> Iterator[tuple[Array, Array]]:
    """Rows of the file with their fingerprints: as this model reads them, and as the earlier one would."""
    spec, old = dataset.spec, earlier.spec
    yield dataset.rows, _keys(spec.program, dataset)
    same_unit = earlier.info["units"].get("length") == dataset.units.get("length")
    if same_unit and old.program.inputs == spec.program.inputs:
        yield dataset.rows, _keys(old.program, dataset)
        return
    # A sample that it cannot read, as for an element that it lacks, is one that it has not seen.
    read = partial(load_dataset, labels=False, simulate=False, skip_invalid=True)
    for columns in (spec.data.columns, old.data.columns):
        with suppress(EqcError):
            reader = replace(old, data=old.data.model_copy(update={"columns": columns}))
            again = read(reader, source, format_length=bool(earlier.info.get("format_length")))
            yield again.rows, _keys(old.program, again)
            return
