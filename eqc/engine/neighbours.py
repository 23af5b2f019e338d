"""Keeping a batch's neighbour tables true when a caller has replaced its positions or cells.

Where their values are known, the host searches again. Under `jit` it does so in a callback, which cannot
widen a table: the outputs of a sample whose neighbours no longer fit are NaN, as are their derivatives.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from eqc.diagnostics import EqcError
from eqc.engine.arguments import checked_graph
from eqc.engine.jax_values import known_values
from eqc.interpret.neighbour_tables import SearchError, Table, degrees, geometry, width, with_width, within
from eqc.ir.program import NEIGHBOURS, PRESENT, Graph, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.samples.neighbours import MADE_FOR, by_sample, with_neighbours


def with_current_neighbours(program: Program, batch: Batch) -> tuple[Batch, Array | None]:
    """The batch with tables that hold, and for which samples they do, if only running will tell."""
    graphs = program.graphs_with_neighbours
    if graphs and NEIGHBOURS not in batch:
        known = known_values({name: batch.get(name) for name in graphs})
        if known is None or not all(isinstance(arrays, dict) for arrays in known.values()):
            raise EqcError("the batch has no neighbour lists", help="make it with model.batch(samples)")
        return batch | {NEIGHBOURS: with_neighbours(program, known)[NEIGHBOURS]}, None
    holds = None
    for name, graph in graphs.items():
        if MADE_FOR in batch[NEIGHBOURS].get(name, ()):
            table, fits = _current(graph, batch)
            batch = batch | {NEIGHBOURS: batch[NEIGHBOURS] | {name: table}}
            holds = fits if holds is None else holds if fits is None else holds & fits
    return batch, holds


def nan_unless(holds: Array | None, outputs: dict[str, Array]) -> dict[str, Array]:
    if holds is None:
        return outputs
    factor = jnp.where(holds, 1.0, jnp.nan)
    return {name: (value.T * factor.astype(value.dtype)).T for name, value in outputs.items()}


def _current(graph: Graph, batch: Batch) -> tuple[Table, Array | None]:
    assert graph.cutoff
    table = dict(batch[NEIGHBOURS][graph.name])
    then = table.pop(MADE_FOR)
    try:
        now = geometry(graph, batch[graph.name])
        is_alike = all(now[key].shape == then[key].shape for key in then)
    except (KeyError, TypeError, AttributeError):
        is_alike = False
    if not is_alike:
        now = geometry(graph, checked_graph(graph, batch, np.dtype(np.float32)))
    known = known_values({"now": now, "then": then})
    if known is None:
        return _traced(graph.cutoff, jax.lax.stop_gradient(now), then, table)  # type: ignore[no-any-return]
    if all(np.array_equal(known["now"][key], known["then"][key]) for key in then):
        return table, None
    with by_sample():
        found = within(graph.cutoff, known["now"])
    return with_width(found, max(width(found), width(table))), None


@partial(jax.jit, static_argnums=0)
def _traced(cutoff: float, now: Table, then: Table, table: Table) -> tuple[Table, Array]:
    kept = table, jnp.ones(len(now[PRESENT]), bool)
    shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), kept)
    search = partial(_search_again, cutoff, width(table))
    unmoved = jnp.array([jnp.array_equal(now[key], then[key]) for key in now]).all()
    return jax.lax.cond(  # type: ignore[no-any-return]
        unmoved, lambda: kept, lambda: jax.pure_callback(search, shapes, now, vmap_method="sequential")
    )


def _search_again(cutoff: float, slots: int, structures: Table) -> tuple[Table, Array]:
    structures, tables, fits = jax.tree.map(np.asarray, structures), [], []
    for row in range(len(structures[PRESENT])):
        one = select(structures, [row])
        try:
            tables.append(within(cutoff, one))
            fits.append(degrees(tables[-1]).max() <= slots)
        except SearchError:
            tables.append(within(cutoff, one | {PRESENT: np.zeros_like(one[PRESENT])}))
            fits.append(False)
    resized = (with_width(table, slots) for table in tables)
    return jax.tree.map(lambda *rows: np.concatenate(rows), *resized), np.array(fits)
