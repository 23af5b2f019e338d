"""Outputs and forces in the data's units, for a batch or for any number of samples."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import jax

from eqc.chem.forces import STRESS, atom_vectors, cutoff_graph, positions_in, volumes
from eqc.engine.apply import ApplyFunction
from eqc.ir.program import CELL, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch

LARGEST_CHUNK = 1024


def x64_mode() -> AbstractContextManager[Any]:
    """64-bit mode for this thread and block alone.

    A float32 model's outputs are then scaled and compared in float64, which a large offset needs.
    """
    context: AbstractContextManager[Any] = jax.enable_x64(True)
    return context


def outputs_and_forces(
    program: Program,
    apply: ApplyFunction,
    params: Mapping[str, Array],
    batch: Batch,
    energy: str | None,
    stress: bool = False,
) -> tuple[dict[str, Array], Batch]:
    """Forces are minus the gradient of the output `energy`, if given, laid out like the batch's positions.

    With `stress`, the outputs gain a 3 × 3 entry of that name, which means nothing without a cell.
    """
    graph = cutoff_graph(program) if stress else None

    def total(positions: Batch, cell: Batch) -> tuple[Array, dict[str, Array]]:
        outputs = apply(params, replaced(replaced(batch, positions), cell))
        return -outputs[energy].sum() if energy else 0.0, outputs

    if not energy:
        return total({}, {})[1], {}
    cell = {graph.name: {CELL: batch[graph.name][CELL]}} if graph else {}
    (forces, on_cell), outputs = jax.grad(total, (0, 1), has_aux=True)(positions_in(program, batch), cell)
    if graph:
        # A strain moves the atoms and the cell's vectors alike.
        virial = atom_vectors(program, batch).mT @ atom_vectors(program, forces)
        virial += batch[graph.name][CELL].mT @ on_cell[graph.name][CELL]
        volume = volumes(graph, batch)[:, None, None]
        outputs = outputs | {STRESS: -(virial + virial.mT) / (2 * (volume + (volume == 0)))}
    return outputs, forces


def replaced(batch: Batch, part: Batch) -> Batch:
    return batch | {k: replaced(batch[k], new) if isinstance(new, dict) else new for k, new in part.items()}


def even_chunk(samples: int, largest: int = LARGEST_CHUNK) -> int:
    """The size that cuts the samples into the fewest chunks with the least left over."""
    return -(-samples // -(-samples // largest))
