"""Assigning atoms to slots (see `layout`) so that attached slots are as close as possible in total.

This is a quadratic assignment problem on a forest. The search branches on the atom of each anchor, and bounds
the rest by a linear assignment.
"""

from collections import defaultdict
from itertools import groupby
from typing import Any

import numpy as np

from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid

FREE = -1
_MOST_STEPS = 20_000


class Attachments:
    """A forest: each slot has an element, or zero for any, and an anchor, or is free."""

    def __init__(self, elements: Array, anchors: Array, depths: Array) -> None:
        self._elements, self._anchors, self._depths = elements, anchors, depths
        self._children = defaultdict(list)
        for slot, anchor in enumerate(anchors.tolist()):
            self._children[anchor].append(slot)
        self.groups = self._groups_below(FREE)
        """Slots with one anchor, one element and like attachments, anchors first.

        Each row is such a slot, followed by all that hang from it.
        """
        # Like slots can trade places at no cost, so the search gives them their atoms in rising order.
        self._anchoring = [
            (slot, group[k:].ravel()[1:] if self._is_reversible(group[0]) else group[k + 1 :, 0])
            for group in self.groups
            if group.shape[1] > 1
            for k, slot in enumerate(group[:, 0])
        ]

    def _is_reversible(self, tree: Array) -> bool:
        """The two ends of a free pair, such as H2, can trade places too."""
        return len(tree) == 2 and self._anchors[tree[0]] == FREE and len(set(self._elements[tree])) == 1

    def _kind(self, slot: int) -> tuple[Any, ...]:
        return self._elements[slot], sorted(map(self._kind, self._children[slot]))

    def _tree(self, slot: int) -> list[int]:
        children = sorted(self._children[slot], key=self._kind)
        return [slot, *(below for child in children for below in self._tree(child))]

    def _groups_below(self, anchor: int) -> list[Array]:
        children = sorted(self._children[anchor], key=self._kind)
        groups = [np.array(list(map(self._tree, alike))) for _, alike in groupby(children, self._kind)]
        return groups + [group for child in children for group in self._groups_below(child)]

    def shortest(self, numbers: Array, distances: Array) -> Array:
        """For each slot its atom, such that the attachments are shortest in total, by branch and bound."""
        distances = distances + np.diag(np.full(len(numbers), np.inf))
        allowed = (self._elements[:, None] == numbers) | (self._elements[:, None] == 0)
        least, best, pending = np.inf, None, [(0.0, 0, allowed)]
        for _ in range(_MOST_STEPS):
            while pending and pending[-1][0] >= least:
                pending.pop()
            if not pending:
                break
            bound, placed, allowed = pending.pop()
            if placed == len(self._anchoring):
                if (found := self._relaxed(allowed, distances))[0] < least:
                    least, best = found
                continue
            options = _placements(allowed, *self._anchoring[placed])
            bounds = [self._relaxed(option, distances)[0] for option in options] if options[1:] else [bound]
            by_bound = sorted(range(len(options)), key=bounds.__getitem__)
            pending += [(bounds[k], placed + 1, options[k]) for k in reversed(by_bound)]
        if pending or best is None:
            help = "attach more of the inputs or, if every file has one order, set data.atom_order: file"
            raise Invalid("eqc cannot work out which of its atoms are attached to which", help)
        return best

    def _relaxed(self, allowed: Array, distances: Array) -> tuple[float, Array | None]:
        """As if each anchor were at the nearest atom still open to it. Exact once all anchors are placed."""
        from scipy.optimize import linear_sum_assignment

        costs = np.zeros(allowed.shape)
        for anchor, _ in self._anchoring:
            costs[self._children[anchor]] = distances[allowed[anchor]].min(axis=0, initial=np.inf)
        costs[~allowed] = np.inf
        try:
            slots, atoms = linear_sum_assignment(costs)
        except ValueError:  # Some slot has no atom left.
            return np.inf, None
        return costs[slots, atoms].sum(), atoms

    def nearest(self, order: Array, positions: Array) -> Array:
        """Under `atom_order: file`: free anchors keep their atoms, and the others choose level by level."""
        from scipy.optimize import linear_sum_assignment

        order, depths = order.copy(), self._depths
        loose = (depths == 0) & ~np.isin(np.arange(len(order)), self._anchors)
        for level, element in sorted(set(zip(depths[depths > 0], self._elements[depths > 0], strict=True))):
            alike = self._elements == element
            slots, later = np.flatnonzero(alike & (depths == level)), alike & ((depths > level) | loose)
            anchors, atoms = self._anchors[slots], np.sort([*order[slots], *order[later]])
            distances = np.linalg.norm(positions[order[anchors], None] - positions[atoms], axis=-1)
            chosen = atoms[linear_sum_assignment(distances)[1]]
            order[slots[np.argsort(anchors, kind="stable")]] = chosen[np.lexsort((chosen, anchors))]
            order[later] = np.setdiff1d(atoms, chosen)
        return order


def _placements(allowed: Array, slot: int, later: Array) -> list[Array]:
    """What each choice of an atom for this slot leaves open. The `later` slots need higher ones."""
    atoms, options = np.flatnonzero(allowed[slot]), []
    for atom in atoms[: max(0, len(atoms) - len(later))]:
        option = allowed.copy()
        option[slot] = option[:, atom] = option[later, :atom] = False
        option[slot, atom] = True
        options.append(option)
    return options
