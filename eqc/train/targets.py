"""What a model is compared with: labelled outputs, classes and forces, all in one form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from eqc.chem.forces import FORCES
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

    def predicted(self, outputs: Mapping[str, Array], forces: Batch) -> Array:
        """The model's side of the comparison, shaped like the labels."""
        if self.kind == "forces":
            return _per_atom(forces)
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
        labels, counted = _per_atom(dataset.forces), _per_atom(_atoms_present(dataset.forces, dataset.batch))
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


def _atoms_present(forces: Batch, batch: Batch) -> Batch:
    def mask(array: Array) -> Array:
        present = batch.get(PRESENT, np.array(True))
        return np.broadcast_to(
            present.reshape(present.shape + (1,) * (array.ndim - present.ndim)), array.shape
        )

    return {
        key: _atoms_present(item, batch[key]) if isinstance(item, dict) else mask(item)
        for key, item in forces.items()
    }


def _per_atom(forces: Batch) -> Array:
    arrays = [array.reshape(len(array), -1, 3) for array in jax.tree.leaves(forces)]
    return arrays[0].__array_namespace__().concatenate(arrays, axis=1)
