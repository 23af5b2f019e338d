"""What a model is compared with: the labels of its outputs, classes, and derivatives of an energy."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import jax.numpy as jnp
import numpy as np

from eqc.chem.forces import FORCES, STRESS, atom_graph, atom_vectors, position_inputs
from eqc.data.dataset import Dataset
from eqc.ir.program import PRESENT, SPATIAL, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.ragged import entries, laid_out_like, parts
from eqc.samples.sizes import real_entries
from eqc.samples.stacking import joined


@dataclass(frozen=True, eq=False)
class Target:
    """`labels` has a leading sample axis. `counted` has its shape, and is false on padding and in gaps.
    Over a graph, both are `Ragged`.

    A gap is a missing label. Another label stands in it, so that every loss is defined there.
    """

    name: str
    kind: Literal["values", "classes", "forces", "stress"]
    outputs: tuple[str, ...]
    labels: Array
    counted: Array = None
    has_gaps: bool = False

    @property
    def is_derivative(self) -> bool:
        return self.kind in ("forces", "stress")

    def predicted(self, program: Program, outputs: Mapping[str, Array], forces: Batch) -> Array:
        """The model's side of the comparison, shaped like the labels."""
        if self.kind == "forces":
            return atom_vectors(program, forces)
        if self.kind == "stress":
            return outputs[STRESS]
        if len(self.outputs) > 1:
            return jnp.stack([outputs[name] for name in self.outputs], axis=-1)
        return outputs[self.outputs[0]]

    def spatial_axes(self, program: Program) -> tuple[int, ...]:
        """Those of its labels that a rotation mixes."""
        if self.kind == "stress":
            return -2, -1
        return (-1,) if self.kind == "forces" or program.outputs[self.outputs[0]].quantity in SPATIAL else ()

    def real_entries(self, program: Program, inputs: Batch, shape: tuple[int, ...]) -> Array:
        """Which of a batch's labels, of this shape, are not a graph's padding."""
        if self.kind == "values":
            return real_entries(program, self.name, inputs, shape)
        if self.kind == "forces" and not position_inputs(program) and (found := atom_graph(program)):
            return np.ones(shape, bool) & inputs[found[0]]["nodes"][PRESENT][..., None]
        return np.ones(shape, bool)


def targets_of(program: Program, dataset: Dataset) -> list[Target]:
    found, stored = [], dataset.stored
    for column, names in dataset.class_names.items():
        outputs = names if all(name in stored.targets for name in names) else (column,)
        labels = np.stack([stored.targets[name] for name in outputs], axis=-1)
        found.append(Target(column, "classes", outputs, labels if outputs[1:] else labels[..., 0]))
    scores = {name for target in found for name in target.outputs}
    found += [Target(k, "values", (k,), labels) for k, labels in stored.targets.items() if k not in scores]
    if stored.forces and dataset.force_output:
        found.append(Target(FORCES, "forces", (dataset.force_output,), atom_vectors(program, stored.forces)))
    if dataset.force_output and dataset.stress is not None and not np.isnan(dataset.stress).all():
        found.append(Target(STRESS, "stress", (dataset.force_output,), dataset.stress))
    return [_masked(target) for target in found]


def _masked(target: Target) -> Target:
    has_gaps = any(np.isnan(entries(part)).any() for part in parts(target.labels))
    given = (x[~np.isnan(x)] for x in map(entries, parts(target.labels)))
    stand_in = next((labels[0] for labels in given if labels.size), 1.0)

    def masked(part: Array) -> Batch:
        counted = ~np.isnan(labels := entries(part))
        filled = {"labels": laid_out_like(part, np.where(counted, labels, stand_in))} if has_gaps else {}
        return filled | {"counted": laid_out_like(part, counted)}

    return replace(target, **joined(map(masked, parts(target.labels))), has_gaps=has_gaps)
