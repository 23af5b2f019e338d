"""The neighbour tables under a batch's entry NEIGHBOURS: making them, and reusing them as atoms move."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil

import numpy as np

from eqc.interpret.neighbour_tables import (
    SearchError,
    Table,
    geometry,
    neighbour_table,
    width,
    with_width,
    within,
)
from eqc.ir.program import CELL, NEIGHBOURS, PBC, PRESENT, Graph, Program
from eqc.samples.encode import Batch, SampleError
from eqc.samples.trees import tree_map

MADE_FOR = "made_for"
"""The entry of a table for the geometry at which it was made. A table without one is taken on trust."""

_HEADROOM = 1.15


def with_neighbours(
    program: Program, batch: Batch, widths: Mapping[str, int] | None = None, *, guarded: bool = False
) -> Batch:
    """A NumPy batch, at its final padding, with a new table for each graph that needs one.

    Tables have at least the `widths` given. A `guarded` one lets the caller replace positions and cells.
    """
    tables: Batch = {}
    for name, graph in program.graphs_with_neighbours.items():
        with by_sample():
            table = neighbour_table(graph, batch[name])
        slots, record = width(table), {}
        if guarded and graph.cutoff:
            record[MADE_FOR] = geometry(graph, batch[name])
            slots = _with_headroom(slots, record[MADE_FOR])
        tables[name] = with_width(table, max(slots, (widths or {}).get(name, 0))) | record
    return batch | {NEIGHBOURS: tables} if tables else batch


@contextmanager
def by_sample() -> Iterator[None]:
    """Report a failed search as the fault of its sample."""
    try:
        yield
    except SearchError as error:
        raise SampleError(error.row, error.cause) from None


def _with_headroom(slots: int, structures: Table) -> int:
    roomy = 4 * ceil((slots * _HEADROOM + 1) / 4)
    return roomy if structures[PBC].any() else max(1, min(roomy, structures[PRESENT].shape[1] - 1))


@dataclass(frozen=True)
class _Search:
    structures: Table
    radius: float
    table: Table


class NeighbourList:
    """Verlet lists: tables that reach `skin` past the cutoff, and so serve until atoms have moved that far.

    A table keeps its width, so that compiled code is reused. Where atoms crowd, the skin is thinned first,
    and the table is widened only if the neighbours within the cutoff no longer fit.
    """

    def __init__(self, program: Program, skin: float = 0.5) -> None:
        self.program, self.skin = program, skin
        self.searches = 0
        self._last: dict[str, _Search] = {}
        self._widths: dict[tuple[str, tuple[int, ...]], int] = {}
        """By graph and its padded shape."""

    def update(self, batch: Batch) -> Batch:
        """A NumPy batch with tables that hold at its positions and cells."""
        tables = {
            name: self._table(graph, batch[name]) if graph.cutoff else neighbour_table(graph, batch[name])
            for name, graph in self.program.graphs_with_neighbours.items()
        }
        return batch | {NEIGHBOURS: tables} if tables else batch

    def _table(self, graph: Graph, arrays: Batch) -> Table:
        assert graph.cutoff
        now, last = tree_map(np.array, geometry(graph, arrays)), self._last.get(graph.name)
        if last and not all(np.array_equal(now[key], last.structures[key]) for key in (PRESENT, PBC)):
            last = None
        if last and _nearest_unlisted(last.structures, now, last.radius) >= graph.cutoff:
            return last.table
        with by_sample():
            self._last[graph.name] = self._search(graph.name, graph.cutoff, now)
        self.searches += 1
        return self._last[graph.name].table

    def _search(self, name: str, cutoff: float, now: Table) -> _Search:
        key, tables = (name, now[PRESENT].shape), []
        for radius in (cutoff + self.skin, cutoff + self.skin / 2, cutoff):
            tables.append(within(radius, now))
            if width(tables[-1]) <= self._widths.get(key, 0):
                return _Search(now, radius, with_width(tables[-1], self._widths[key]))
        self._widths[key] = max(width(tables[0]), _with_headroom(width(tables[-1]), now))
        return _Search(now, cutoff + self.skin, with_width(tables[0], self._widths[key]))


def _nearest_unlisted(then: Table, now: Table, radius: float) -> float:
    """A lower bound on the distance, now, of any pair that was `radius` or more apart then.

    The motion is a strain that takes the old cell to the new, and a displacement of each atom on top of it.
    """
    strained, shrinkage = then["positions"], 1.0
    if not np.array_equal(then[CELL], now[CELL]):
        if not np.isfinite(now[CELL]).all():
            return 0.0
        old, new = (structures[CELL] * now[PBC][..., None] for structures in (then, now))
        strain = np.eye(3) + np.linalg.pinv(old) @ (new - old)
        strained, shrinkage = strained @ strain, np.linalg.svd(strain, compute_uv=False).min()
    moved = (now["positions"] - strained)[now[PRESENT]]
    return float(shrinkage * radius - 2 * np.sqrt((moved * moved).sum(axis=-1).max(initial=0)))
