"""Which samples train, which choose the checkpoint, and which are only ever measured."""

import numpy as np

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
    if dataset.split is not None:
        parts[:] = dataset.split
    missing = (
        ["test", "validation"] if dataset.split is None else ["validation"] * ("validation" not in parts)
    )
    if missing and len(dataset) > 1:
        first: dict[bytes, int] = {}
        twins = np.array(
            [first.setdefault(key, k) for k, key in enumerate(fingerprints(spec.program, dataset))]
        )
        for part in missing:
            _hold_out(parts, order, twins, part, getattr(settings, part))
    if "train" not in parts:
        raise EqcError(f"no sample of {dataset.path or 'the data'} is marked 'train'")
    if spec.train.samples:
        parts[order[parts[order] == "train"][spec.train.samples :]] = _UNUSED
    return parts


def _hold_out(parts: Array, order: Array, twins: Array, part: str, share: float) -> None:
    """Samples with the same first twin move together, so that none is on both sides. One always stays."""
    free = list(dict.fromkeys(twins[order[parts[order] == "train"]]))
    chosen = free[:0:-1][: round(share * len(set(twins)))]
    parts[np.isin(twins, chosen) & (parts == "train")] = part
