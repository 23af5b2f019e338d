"""The scaling of a force field whose energy is a sum over the atoms of a graph with a cutoff.

Each element has a reference energy, and the scale follows the forces. Errors in the energy and the stress
count per atom, so that structures of all sizes count alike.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqc.chem.forces import FORCES, STRESS, cutoff_graph, volumes
from eqc.data.columns import ignore
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.ir.program import PRESENT, Graph
from eqc.ir.sets import Labels
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.portable.scaling import SCALE
from eqc.samples.encode import Batch
from eqc.samples.ragged import entries_by_span
from eqc.samples.scaling import Offset
from eqc.train.scaling.fitting import EXACT_FIT, Entries, chosen_offset, for_summands, least_squares, one_hot
from eqc.train.scaling.relations import OutputRelations
from eqc.train.targets import Target

_FEWEST_SPARE, _CLEARLY_BETTER = 10, 4
"""To tell two fits apart: samples beyond one for each element, and the ratio of their errors."""
_STRAY, _LEAST_SCALE = 0.01, 0.1
"""Two runs of one calculation differ by less than this share of the scale, and two spin states by more."""
_ENOUGH_TO_REFIT = 2000
"""So many structures with an element fix its reference to a small share of the error of one energy."""


@dataclass(frozen=True, eq=False)
class AtomicScaling:
    """Its arrays have a row for each training sample. `counts` has the number of atoms of each element."""

    relations: OutputRelations
    graph: Graph
    offset: Offset
    counts: Array
    lone: Array
    energies: Array
    """NaN where there is no label."""
    typical_force: float

    @property
    def output(self) -> str:
        return self.offset.output

    @cached_property
    def references(self) -> Array:
        """The energy of an element's lone atom, if the data has one. The others come from least squares."""
        counts, energies = self.counts[self._labelled_lone], self.energies[self._labelled_lone]
        pinned = energies @ counts / np.maximum(1, counts.sum(axis=0))
        return pinned + self._fitted(self._bound, (self.energies - self.counts @ pinned)[self._bound])

    @cached_property
    def scale(self) -> float:
        """The root mean square force times the unit of length. Without forces, the like of the energies."""
        rest = self._unexplained / np.sqrt(self.counts[self._bound].sum(axis=1))
        spread = float(np.sqrt(np.mean(rest**2))) if rest.size else 0.0
        size = np.abs(self.energies[self._bound]).max(initial=0)
        if self.typical_force > NEGLIGIBLE:
            return self.typical_force
        return spread if spread > EXACT_FIT * size else 1.0

    @property
    def binding(self) -> float:
        """The mean energy of an atom beyond its reference, in units of the scale."""
        return float(self._unexplained.sum() / max(1, self.counts[self._bound].sum()) / self.scale)

    @property
    def mean_energies(self) -> Array:
        """What an atom of each element adds to the energy of a structure, by least squares per atom."""
        atoms = self.counts[self._bound].sum(axis=1)
        return least_squares(self.counts[self._bound] / atoms[:, None], self.energies[self._bound] / atoms)

    @property
    def unseen(self) -> list[str]:
        """The elements of the spec that no training sample has."""
        values = self.offset.feature and self.offset.feature.values
        names = values.labels if isinstance(values, Labels) else ()
        return [name for name, count in zip(names, self.counts.sum(axis=0), strict=False) if not count]

    def refuse_intensive_energies(self, file: str) -> None:
        """No sum over atoms fits energies that follow the elements' shares far better than their counts."""
        counts, energies = self.counts[self._bound], self.energies[self._bound]
        if len(energies) < _FEWEST_SPARE + counts.any(axis=0).sum():
            return
        shares = counts / counts.sum(axis=1, keepdims=True)
        by_count, by_share = (np.std(energies - x @ least_squares(x, energies)) for x in (counts, shares))
        if by_count > max(_CLEARLY_BETTER * by_share, EXACT_FIT * np.abs(energies).max()):
            raise EqcError(
                f"{file}: the energies do not grow with a structure's size, as if they were per atom, "
                "or all shifted by one large number",
                help=f"give each structure's total energy; or {ignore(self.output)}",
            )

    @property
    def stray_lone_atom(self) -> int | None:
        """The training sample of a lone atom that is far from its element's mean, if there is one."""
        gaps = np.where(self._labelled_lone, np.abs(self.energies - self.counts @ self.references), 0)
        return int(gaps.argmax()) if gaps.max() > _STRAY * max(self.scale, _LEAST_SCALE) else None

    def entries(self, references: Array, size: float) -> Entries:
        """Those of the energy, whose scale has this size, and of the outputs that add up to it."""
        scale = np.array(size)
        added = {self.offset.key: references if self.offset.feature else references.reshape(())}
        return {SCALE + self.output: scale} | added | for_summands(self.relations, self.output, scale, added)

    @cached_property
    def refitted_on(self) -> Array:
        """Some of the training samples, since a pass over all would take a third as long as an epoch."""
        order = np.random.default_rng(0).permutation(np.flatnonzero(self._bound))
        return np.unique(np.concatenate([order[has][:_ENOUGH_TO_REFIT] for has in self.counts[order].T > 0]))

    def refitted(self, scaling: Mapping[str, Array], predicted: Array) -> Entries:
        """With references that take up what they can of the errors of the energies of `refitted_on`."""
        added = self._fitted(self.refitted_on, self.energies[self.refitted_on] - predicted)
        return self.entries(scaling[self.offset.key].ravel() + added, float(scaling[SCALE + self.output]))

    @property
    def per_atom(self) -> dict[str, Callable[[Batch], Array] | None]:
        """For each target whose errors count in units of the scale, any factor that makes them per atom."""
        return {self.output: self._over_atoms, FORCES: None, STRESS: self._volume_over_atoms}

    def _over_atoms(self, inputs: Batch) -> Array:
        return 1 / inputs[self.graph.name]["nodes"][PRESENT].sum(axis=1).clip(1)

    def _volume_over_atoms(self, inputs: Batch) -> Array:
        return volumes(self.graph, inputs) * self._over_atoms(inputs)

    @property
    def _labelled_lone(self) -> Array:
        return self.lone & ~np.isnan(self.energies)

    @property
    def _bound(self) -> Array:
        """The samples with an energy, other than lone atoms."""
        return ~self.lone & ~np.isnan(self.energies) & self.counts.any(axis=1)

    @property
    def _unexplained(self) -> Array:
        return (self.energies - self.counts @ self.references)[self._bound]

    def _fitted(self, samples: Array, energies: Array) -> Array:
        """What each element adds to them, by least squares per atom. It is 0 where a lone atom decides."""
        counts, free = self.counts[samples], ~self.counts[self._labelled_lone].any(axis=0)
        atoms, added = counts.sum(axis=1), np.zeros(len(free))
        if free.any():
            added[free] = least_squares(counts[:, free] / atoms[:, None], energies / atoms)
        return added


def atomic_scaling(
    spec: Spec, dataset: Dataset, targets: Mapping[str, Target], train: Array
) -> AtomicScaling | None:
    """None unless the spec is such a force field, and leaves its scaling at `auto`."""
    program, name, graph = spec.program, dataset.force_output, cutoff_graph(spec.program)
    if spec.train.scaling != "auto" or not graph or not name or not targets.keys() & {name, FORCES}:
        return None
    relations = OutputRelations(program)
    if relations.offset_graphs(name) != [graph.name] or not relations.takes_additions(name):
        return None
    offset = chosen_offset(program, name, graph.name, dataset.stored.inputs)
    assert offset
    energies, force, lone = np.full(len(train), np.nan), 0.0, dataset.sizes.lone[train]
    if name in targets:
        energies = np.where(targets[name].counted, targets[name].labels, np.nan)[train]
    if forces := targets.get(FORCES):
        pieces = entries_by_span(train[~lone], forces.labels, forces.counted)
        squares, count = np.sum([((x[counted] ** 2).sum(), counted.sum()) for x, counted in pieces], axis=0)
        force = float(np.sqrt(squares / max(1, count)))
    counts = element_counts(dataset, offset)[train]
    return AtomicScaling(relations, graph, offset, counts, lone, energies, force)


def element_counts(dataset: Dataset, offset: Offset) -> Array:
    """For each sample, its atoms that take each row of the offset's table."""
    return dataset.per_sample(lambda part: {"atoms": one_hot(offset, part.batch).sum(axis=1)})["atoms"]
