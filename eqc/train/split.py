"""Which samples are trained on, and which are held out."""

import numpy as np

from eqc.chem.forces import cutoff_graph
from eqc.data.audit import fingerprints
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.portable.arrays import Array

PARTS = ("train", "validation", "test")
_UNUSED = "unused"


def assign_parts(spec: Spec, dataset: Dataset) -> Array:
    """Each sample's part. It does not depend on `train.seed`, so that runs can be compared."""
    settings = spec.train.split
    if settings.validation + settings.test >= 1:
        raise EqcError("the split leaves nothing to train on", spec.locate("train", "split"))
    order = np.random.default_rng(settings.seed).permutation(len(dataset))
    parts = np.full(len(dataset), "train", f"U{max(map(len, PARTS))}")
    missing = ["test", "validation"]
    if dataset.split is not None:
        parts[:] = dataset.split
    if "train" not in parts:
        raise EqcError(f"no sample of {dataset.path or 'the data'} is marked 'train'")
    if (labelled := dataset.has_labels()) and not spec.train.minimise:
        parts[~np.any([*labelled.values()], axis=0)] = _UNUSED
        if "train" not in parts:
            names = " or ".join(map(repr, labelled))
            raise EqcError(f"{dataset.name}: no training sample has a label for {names}")
    if dataset.split is not None:
        missing = [] if "validation" in parts else ["validation"]
    if missing and len(dataset) > 1:
        first: dict[bytes, int] = {}
        keys = fingerprints(spec.program, dataset)
        originals = np.array([first.setdefault(key, row) for row, key in enumerate(keys)])
        # A lone atom sets its element's reference energy, which no other sample could.
        movable = order[~dataset.sizes.lone[order]] if cutoff_graph(spec.program) else order
        for part in missing:
            _hold_out(parts, movable, originals, part, getattr(settings, part))
    if spec.train.samples:
        parts[order[parts[order] == "train"][spec.train.samples :]] = _UNUSED
    return parts


def _hold_out(parts: Array, order: Array, originals: Array, part: str, share: float) -> None:
    """`originals` has each sample's first duplicate. Duplicates move together, and one group always stays."""
    free = list(dict.fromkeys(originals[order[parts[order] == "train"]]))
    chosen = free[:0:-1][: round(share * len(set(originals[parts != _UNUSED])))]
    parts[np.isin(originals, chosen) & (parts == "train")] = part
