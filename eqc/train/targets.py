"""What a model is compared with: labelled outputs, classes and forces, all in one form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import jax.numpy as jnp
import numpy as np

from eqc.chem.forces import FORCES, atom_graph, atom_vectors, position_inputs
from eqc.data.dataset import Dataset
from eqc.interpret.evaluate import members
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir.program import PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch


@dataclass(frozen=True, eq=False)
class Target:
    """`labels` has a leading sample axis. `counted` has its shape, and is false on a graph's padding."""

    name: str
    kind: Literal["values", "classes", "forces"]
    outputs: tuple[str, ...]
    labels: Array
    counted: Array

    def predicted(self, program: Program, outputs: Mapping[str, Array], forces: Batch) -> Array:
        """The model's side of the comparison, shaped like the labels."""
        if self.kind == "forces":
            return atom_vectors(program, forces)
        if len(self.outputs) > 1:
            return jnp.stack([outputs[name] for name in self.outputs], axis=-1)
        return outputs[self.outputs[0]]


def targets_of(program: Program, dataset: Dataset) -> list[Target]:
    found = []
    for column, names in dataset.class_names.items():
        outputs = names if all(name in dataset.targets for name in names) else (column,)
        labels = np.stack([dataset.targets[name] for name in outputs], axis=-1)
        labels = labels if outputs[1:] else labels[..., 0]
        found.append(Target(column, "classes", outputs, labels, np.ones(labels.shape, bool)))
    scores = {name for target in found for name in target.outputs}
    for name, labels in dataset.targets.items():
        if name not in scores:
            found.append(Target(name, "values", (name,), labels, _counted(program, name, dataset)))
    if dataset.forces and dataset.force_output:
        labels = atom_vectors(program, dataset.forces)
        counted = _counted_forces(program, dataset, labels.shape)
        found.append(Target(FORCES, "forces", (dataset.force_output,), labels, counted))
    return found


def _counted(program: Program, output: str, dataset: Dataset) -> Array:
    scope = Scope(program, {}, dataset.batch, sample := Axis("sample", len(dataset)))
    counted = np.ones(dataset.targets[output].shape, bool)
    for axis, items in enumerate(program.outputs[output].dims, start=1):
        if present := members(items, scope).present:
            others = [k for k in range(1, counted.ndim) if k != axis]
            counted &= np.expand_dims(present.spread([sample]), others)
    return counted


def _counted_forces(program: Program, dataset: Dataset, shape: tuple[int, ...]) -> Array:
    """Only a graph has padding among its atoms."""
    if position_inputs(program) or not (found := atom_graph(program)):
        return np.ones(shape, bool)
    return np.broadcast_to(dataset.batch[found[0]]["nodes"][PRESENT][..., None], shape)
