"""From samples or whole arrays to a batch that has all that the host works out for it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np

from eqc.diagnostics import EqcError
from eqc.engine.jax_values import is_traced, known_values
from eqc.engine.neighbours import with_current_neighbours
from eqc.engine.structure import DIGEST, STRUCTURE, digest, with_structure
from eqc.interpret.neighbour_tables import all_pairs, geometry, neighbour_table
from eqc.ir.program import NEIGHBOURS, PBC, PRESENT, Graph, Program
from eqc.portable.arrays import Array
from eqc.samples.arrays import from_arrays
from eqc.samples.dry_run import check_lookups, has_data_lookups
from eqc.samples.encode import SAMPLES, Batch, Sample, stack
from eqc.samples.neighbours import with_neighbours


@dataclass(frozen=True, eq=False)
class Batcher:
    program: Program
    method: str

    def __call__(self, given: Iterable[Sample] | Mapping[str, Any]) -> Batch:
        """Its arrays are NumPy's, but for those that JAX is tracing."""
        if not isinstance(given, Mapping):
            return self._completed(stack(self.program, list(given)))
        if SAMPLES in given:
            raise EqcError("this is a batch already", help="give it to model.apply as it is")
        batch = from_arrays(self.program, given)
        if not is_traced(batch):
            return self._completed(batch)
        if (known := known_values(batch)) is not None:
            return self._completed(known) | batch
        graphs = self.program.graphs_with_neighbours
        tables = {name: _traced_table(graph, batch[name]) for name, graph in graphs.items()}
        return batch | {NEIGHBOURS: tables} if tables else batch

    def refreshed(self, batch: Batch) -> Batch:
        """An untraced batch whose entries a caller may have replaced, made ready for compiled code."""
        batch, _ = with_current_neighbours(self.program, batch)
        made_for = batch.get(STRUCTURE, {}).get(DIGEST)
        if made_for is None:
            return batch
        known = jax.tree.map(np.asarray, {key: batch[key] for key in batch if key != STRUCTURE})
        is_current = np.array_equal(digest(self.program, known), made_for)
        return batch if is_current else with_structure(self.program, known, self.method)

    def _completed(self, batch: Batch) -> Batch:
        batch = with_neighbours(self.program, batch, guarded=True)
        if self._has_data_lookups:
            check_lookups(self.program, batch)
        return with_structure(self.program, batch, self.method)

    @cached_property
    def _has_data_lookups(self) -> bool:
        return has_data_lookups(self.program)


def _traced_table(graph: Graph, arrays: Batch) -> dict[str, Array]:
    """Under `jit` and `vmap`. In a molecule whose positions are unknown, any two atoms may be neighbours."""
    present = arrays["nodes"][PRESENT]
    if not graph.cutoff:
        edges = {key: arrays["edges"][key] for key in ("source", "target", PRESENT)}
        if known := known_values({"edges": edges}):
            return neighbour_table(graph, known | {"nodes": {PRESENT: np.ones(present.shape, bool)}})
    elif known_values(geometry(graph, arrays)):
        return neighbour_table(graph, arrays)
    elif (known := known_values({PBC: arrays[PBC]})) and not known[PBC].any():
        return all_pairs(present)
    raise EqcError(
        f"the neighbours in '{graph.name}' cannot be listed while jit or vmap traces what decides them",
        help="make the batch outside, pass it in, and replace its entries there",
    )
