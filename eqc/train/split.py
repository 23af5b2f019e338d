"""Which samples are trained on, and which are held out."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from eqc.chem.forces import cutoff_graph
from eqc.chem.molecules import scaffold
from eqc.data.audit import molecules_of
from eqc.data.dataset import NO_CLASS, Dataset
from eqc.data.fingerprints import fingerprints
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.frontend.schema import SplitSection
from eqc.portable.arrays import Array

PARTS = ("train", "validation", "test")
ALLOW_SEEN = "if it learnt an unrelated target, --set train.split.seen=true lets any sample be held out"
_UNUSED = "unused"
_QUANTILES = 10


class Split(NamedTuple):
    parts: Array
    inherited: Mapping[str, Array] = {}
    """By part, the fingerprints of the samples that the first weights have already learnt from."""


def assign_parts(spec: Spec, dataset: Dataset, seen: Array | None = None) -> Array:
    """Each sample's part. It does not depend on `train.seed`, so that runs can be compared.

    `seen` has the part in which an earlier run met each sample, or "". What it trained on is never held out,
    and what it validated on is never tested on.
    """
    settings = spec.train.split
    _check_settings(spec)
    order = np.random.default_rng(settings.seed).permutation(len(dataset))
    parts = np.full(len(dataset), "train", f"U{max(map(len, PARTS))}")
    missing = ["test", "validation"]
    seen = np.full(len(dataset), "") if seen is None else seen
    barred = {"test": seen != "", "validation": seen == "train"}
    if is_given := dataset.split is not None and not settings.is_drawn:
        parts[:] = dataset.split
        for part, is_barred in barred.items():
            parts[is_barred & (parts == part)] = _UNUSED
    if "train" not in parts:
        raise EqcError(f"no sample of {dataset.path or 'the data'} is marked 'train'")
    if (labelled := dataset.has_labels()) and not spec.train.minimise:
        parts[~np.any([*labelled.values()], axis=0)] = _UNUSED
        if "train" not in parts:
            names = " or ".join(map(repr, labelled))
            raise EqcError(f"{dataset.name}: no training sample has a label for {names}")
    if is_given:
        missing = [] if "validation" in parts else ["validation"]
    # A lone atom sets its element's reference energy, which no other sample could.
    lone = dataset.sizes.lone & bool(cutoff_graph(spec.program))
    if missing and (len(dataset) > 1 or settings.folds):
        draw = _Draw(settings, parts, order[~lone[order]], _groups(spec, dataset), _strata(spec, dataset))
        for part in missing:
            kept = set(draw.groups[barred[part]].tolist())
            is_fold = part == "test" and settings.folds
            chosen = draw.fold(kept) if is_fold else draw.share(getattr(settings, part), kept)
            parts[np.isin(draw.groups, chosen) & (parts == "train") & ~lone] = part
    if spec.train.samples:
        order = order[np.argsort(~lone[order], kind="stable")]
        parts[order[parts[order] == "train"][spec.train.samples :]] = _UNUSED
    return parts


def _check_settings(spec: Spec) -> None:
    settings, span = spec.train.split, spec.locate("train", "split")
    if settings.validation + (0 if settings.folds else settings.test) >= 1:
        raise EqcError("the split leaves nothing to train on", span)
    if settings.fold >= (settings.folds or 1):
        raise EqcError(f"there is no fold {settings.fold}", span, help="they count from 0 to `folds` - 1")
    if settings.group and settings.by in ("scaffold", "stratified"):
        raise EqcError(f"a split is either by a group column or by '{settings.by}'", span)


class _Draw:
    """Chooses among the groups still in the training part. Those `kept` stay there, or else one does."""

    def __init__(
        self, settings: SplitSection, parts: Array, order: Array, groups: Array, strata: Array | None
    ) -> None:
        self._settings, self._parts, self._order, self._strata = settings, parts, order, strata
        self.groups = groups
        self._kind = "scaffold" if settings.by == "scaffold" else "group" if settings.group else ""

    def _free(self, kept: Container[int] = ()) -> Counter[int]:
        """Their sizes, in random order."""
        groups = self.groups[self._order[self._parts[self._order] == "train"]].tolist()
        return Counter(group for group in groups if group not in kept)

    def _by_stratum(self, groups: Iterable[int]) -> list[int]:
        strata = self._strata
        assert strata is not None
        return sorted(groups, key=lambda group: strata[group])

    def share(self, share: float, kept: Container[int]) -> list[int]:
        used, free = self.groups[self._parts != _UNUSED], self._free(kept)
        most = min(len(free), len(self._free()) - 1)
        if self._kind:
            return self._filling(round(share * len(used)), free, most)
        count = min(round(share * len(np.unique(used))), most)
        if self._strata is None:
            return [*free][::-1][:count]
        ordered = self._by_stratum(free)
        return [ordered[(2 * k + 1) * len(free) // (2 * count)] for k in range(count)]

    def _filling(self, wanted: int, sizes: Counter[int], most: int) -> list[int]:
        """Groups with about that many samples in all. One that would be most of them is a last resort."""
        chosen, left = list[int](), wanted
        if wanted and len(set(self.groups)) == 1:
            raise EqcError(f"all samples have the same {self._kind}, so none can be held out")
        for group in sorted(sizes, key=lambda group: sizes[group] if 2 * sizes[group] > wanted else 0)[:most]:
            if wanted and (sizes[group] <= left or not chosen):
                chosen.append(group)
                left -= sizes[group]
        return chosen

    def fold(self, kept: Container[int]) -> list[int]:
        """The folds are cut before any group is kept, so that they are those of a run from scratch."""
        if chosen := [group for group in self._whole_fold() if group not in kept]:
            return chosen
        title = f"fold {self._settings.fold} has nothing to test on that is new to the run to start from"
        raise EqcError(title, help=f"cross-validate without --init, or on other data; {ALLOW_SEEN}")

    def _whole_fold(self) -> list[int]:
        sizes, folds, fold = self._free(), self._settings.folds or 1, self._settings.fold
        if len(sizes) < folds:
            what = f"{self._kind or 'distinct sample'}s"
            raise EqcError(f"{folds} folds need as many {what}, but the data has {len(sizes)}")
        if not self._kind:
            return ([*sizes] if self._strata is None else self._by_stratum(sizes))[fold::folds]
        from sklearn.model_selection import GroupKFold  # It is slow to import.

        # It evens out the folds' sizes, and breaks ties by the groups' numbers, which are random here.
        numbers = np.repeat(np.arange(len(sizes)), [*sizes.values()])
        _, tested = [*GroupKFold(folds).split(numbers, groups=numbers)][fold]
        return list(np.array([*sizes])[np.unique(numbers[tested])])


def _groups(spec: Spec, dataset: Dataset) -> Array:
    """For each sample, the first that it must stay with: by its group, its scaffold, or as a duplicate."""
    keys: Iterable[Hashable]
    if spec.train.split.group and dataset.groups is not None:
        keys = dataset.groups.tolist()
    elif spec.train.split.by == "scaffold":
        keys = [tuple(map(scaffold, molecules_of(dataset, k))) for k in range(len(dataset))]
        if not all(keys):
            help = "give them as SMILES or SDF, or split by a column with --group"
            raise EqcError(
                f"a split by scaffold needs molecules with bonds, which {dataset.name} lacks", help=help
            )
    else:
        _, firsts, kinds = np.unique(
            fingerprints(spec.program, dataset), return_index=True, return_inverse=True
        )
        return firsts[kinds]
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)])


def _strata(spec: Spec, dataset: Dataset) -> Array | None:
    """Numbers that sort the samples by class, rarest first, and then by the decile of each target."""
    if spec.train.split.by != "stratified":
        return None
    keys = sorted(dataset.classes.values(), key=lambda x: min(Counter(x[x != NO_CLASS]).values(), default=0))
    for name, labels in dataset.stored.targets.items():
        if labels.ndim == 1 and name not in dataset.classes:
            values, ranks = np.unique(labels, return_inverse=True)
            keys.append(ranks * min(_QUANTILES, len(values)) // len(values))
    if not keys:
        raise EqcError("a stratified split needs a label that is a class or one number for each sample")
    return np.unique(np.stack(keys, axis=1), axis=0, return_inverse=True)[1].ravel()
