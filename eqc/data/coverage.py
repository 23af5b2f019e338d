"""The `coverage` entry of run.json: the trained range of a force field, and its lowest structure."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eqc.chem.contacts import ContactRange, contact_ranges
from eqc.chem.forces import cutoff_graph
from eqc.chem.trained_range import TrainedRange, ranges_of
from eqc.data.dataset import Dataset
from eqc.data.records import Column
from eqc.diagnostics import Diagnostic
from eqc.ir.program import CELL, PBC
from eqc.portable.arrays import Array


def describe_coverage(dataset: Dataset, samples: Array) -> dict[str, Any] | None:
    """The entry for these samples, or None if the model is no force field."""
    if not dataset.force_output:
        return None
    energies = dataset.stored.targets.get(dataset.force_output, np.zeros(len(dataset)))
    if graph := cutoff_graph(dataset.spec.program):
        if not (frames := dataset.inputs.frames):
            return None
        nodes, bound = dataset.sizes.nodes, samples[~dataset.sizes.lone[samples]]
        # Energies of different formulas cannot be compared, so the commonest size stands for one.
        alike = bound[nodes[bound] == np.bincount(nodes[bound]).argmax()] if bound.size else samples
        lowest = frames.read(int(dataset.rows[alike[_lowest(energies[alike])]]))
        kept = {name: getattr(lowest, name).tolist() for name in ("numbers", "positions", CELL, PBC)}
        structures = Column(dataset.rows[samples].tolist(), frames.read)
        return {"contacts": contact_ranges(structures, graph.cutoff or 0.0), "lowest": kept}
    if not (molecules := dataset.take(samples).structures()):
        return None
    numbers, positions = molecules[_lowest(energies[samples])]
    return {
        "ranges": ranges_of(molecules),
        "lowest": {"numbers": numbers.tolist(), "positions": positions.tolist()},
    }


def _lowest(energies: Array) -> int:
    return int(np.nan_to_num(energies, nan=np.inf).argmin())


def trained_range(coverage: Mapping[str, Any], length: float) -> TrainedRange:
    """`length` is the ångströms in the training data's unit."""
    return TrainedRange(coverage["ranges"], length, elements=all(coverage["lowest"]["numbers"]))


def range_warnings(coverage: Mapping[str, Any], length: float, dataset: Dataset) -> list[Diagnostic]:
    """One warning, if any structure of the data set is outside the trained range."""
    if "contacts" in coverage:
        contacts, frames = ContactRange(coverage["contacts"], length), dataset.inputs.frames
        structures = map(frames.read, dataset.rows.tolist()) if frames else ()
        found = {k: out for k, atoms in enumerate(structures) if (out := contacts.excursion(atoms))}
    else:
        found = trained_range(coverage, length).excursions(dataset.structures())
    if not found:
        return []
    title = f"outside the trained range: {len(found):,} of {len(dataset):,} structures"
    first = f"{dataset.place(min(found))}: {found[min(found)]}"
    return [Diagnostic(title, notes=(first,), severity="warning")]
