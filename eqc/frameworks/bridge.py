"""A model as a function of a flat list of arrays, which is what another library's autograd differentiates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeGuard

import jax.numpy as jnp
import numpy as np

from eqc.check.nonfinite import require_finite
from eqc.engine.batching import Batcher
from eqc.engine.jax_values import in_precision
from eqc.engine.settings import EngineSettings
from eqc.frameworks.derivatives import Differentiable
from eqc.frameworks.layers import StoredWeights
from eqc.ir.program import PARTS, PRESENT, Graph, Input
from eqc.portable.arrays import Array
from eqc.portable.inputs import Reals
from eqc.samples.arrays import with_one_sample_axis
from eqc.samples.encode import SAMPLES, Batch, Sample, rules_of
from eqc.samples.trees import tree_map
from eqc.samples.weights import checked_weights

Path = tuple[str, ...]
"""The keys that lead to an array of a batch."""


class Bridge:
    """Copies of a layer share one, and with it all that has been compiled."""

    def __init__(self, settings: EngineSettings, stored: StoredWeights, outputs: Sequence[str]) -> None:
        self.settings, self.stored, self.program = settings, stored, stored.program
        self.outputs = outputs
        self.batcher = Batcher(self.program, settings.method)
        self._free = {name: x.shape for name, x in self.program.inputs.items() if _is_free(x)}
        self._apply = settings.apply_function(self.program)
        self.function = cache(lambda paths: Differentiable(partial(self._outputs, paths)))
        """For the places in a batch that the arrays after the stored weights take."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Bridge, (self.settings, self.stored, self.outputs)

    def __deepcopy__(self, memo: object) -> "Bridge":
        return self

    def weights(self, arrays: Sequence[Array]) -> dict[str, Array]:
        stored = zip(self.stored.attributes, arrays, strict=False)
        return self.stored.joined({name: array.astype(self.settings.dtype) for name, array in stored})

    def free_rows(self, inputs: Batch) -> int:
        """The number of samples, if the inputs are arrays that could have no fault but a NaN, or else 0.

        A NaN shows in the outputs, and looking for it first would take as long as a small circuit.
        """
        arrays = [inputs.get(name) for name in self._free]
        reals = [x for x in arrays if isinstance(x, np.ndarray) and x.ndim and x.dtype.kind == "f"]
        if not len(self.program.inputs) == len(reals) > 0:
            return 0
        rows, shapes = len(reals[0]), zip(reals, self._free.values(), strict=True)
        return rows if all(x.shape == (rows, *shape) for x, shape in shapes) else 0

    def _outputs(self, paths: Sequence[Path], batch: Batch, arrays: Sequence[Array]) -> list[Array]:
        """The batch has the inputs' checked values. The arrays take their places, to carry derivatives."""
        batch = in_precision(batch, self.settings.dtype)
        for path, array in zip(paths, arrays[len(self.stored.attributes) :], strict=True):
            checked = _at(batch, path)
            if checked is None or not jnp.issubdtype(checked.dtype, jnp.inexact) or not array.size:
                continue
            value = array.astype(checked.dtype).reshape(checked.shape)
            if len(path) > 2 and path[1] in PARTS:
                present = batch[path[0]][path[1]][PRESENT]
                value = jnp.where(present.reshape(present.shape + (1,) * (value.ndim - 2)), value, checked)
            batch = _with(batch, path, value)
        outputs = self._apply(self.weights(arrays), batch)
        return [outputs[name] for name in self.outputs]


@dataclass
class Call:
    """One call of a layer. `paths` say where in the `inputs` the arrays after the stored weights belong."""

    bridge: Bridge
    inputs: Sequence[Sample] | Batch
    paths: tuple[Path, ...]
    leading: tuple[int, ...] | None = None
    """The axes that the inputs lead with, if that is not one."""
    _batches: dict[tuple[int, ...], Batch] = field(default_factory=dict)

    def constants(self, arrays: Sequence[Array]) -> Batch:
        """The batch. Derivatives get the same memory again, unless a `vmap` runs the call on other rows."""
        own = self._inputs_among(arrays)
        key = tuple(array.ctypes.data for array in own)
        if key not in self._batches:
            self._batches[key] = self._batch(own, trusting=True)
        return self._batches[key]

    def _inputs_among(self, arrays: Sequence[Array]) -> Sequence[Array]:
        return arrays[len(self.bridge.stored.attributes) :][: len(self.paths)]

    def _batch(self, arrays: Sequence[Array], trusting: bool) -> Batch:
        inputs, batcher = self.inputs, self.bridge.batcher
        if not isinstance(inputs, dict):
            return batcher.refreshed(batcher(inputs))
        for path, array in zip(self.paths, arrays, strict=True):
            inputs = _with(inputs, path, array)
        if SAMPLES not in inputs:
            if trusting and (rows := self.bridge.free_rows(inputs)):
                return inputs | {SAMPLES: np.zeros(rows)}
            self.leading, inputs = with_one_sample_axis(self.bridge.program, inputs)
            inputs = batcher(inputs)
        return batcher.refreshed(inputs)

    def check(self, arrays: Sequence[Array], results: Sequence[Array]) -> None:
        """Outputs that are not finite are an error, as they are in `apply`."""
        if not all(np.isfinite(result).all() for result in results):
            program = self.bridge.program
            batch = tree_map(np.asarray, self._batch(self._inputs_among(arrays), trusting=False))
            weights = checked_weights(program, self.bridge.weights(arrays))
            require_finite(program, weights, batch, dict(zip(self.bridge.outputs, results, strict=True)))


def _is_free(declared: Input | Graph) -> TypeGuard[Input]:
    """Whether it takes any real numbers."""
    return isinstance(declared, Input) and rules_of(declared) == Reals(declared.shape)


def _at(tree: Any, path: Path) -> Any:
    for key in path:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return tree


def _with(tree: Batch, path: Path, value: Array) -> Batch:
    return {**tree, path[0]: _with(tree[path[0]], path[1:], value) if path[1:] else value}
