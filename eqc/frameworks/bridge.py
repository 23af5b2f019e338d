"""A model as a function of a flat list of arrays, which is what another library's autograd differentiates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from eqc.check.nonfinite import require_finite
from eqc.engine.batching import Batcher
from eqc.engine.jax_values import in_precision
from eqc.engine.settings import EngineSettings
from eqc.frameworks.derivatives import Differentiable
from eqc.frameworks.layers import StoredWeights
from eqc.ir.program import PARTS, PRESENT
from eqc.portable.arrays import Array
from eqc.samples.arrays import with_one_sample_axis
from eqc.samples.encode import SAMPLES, Batch, Sample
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
        first = len(self.bridge.stored.attributes)
        own = arrays[first : first + len(self.paths)]
        key = tuple(array.ctypes.data for array in own)
        if key not in self._batches:
            self._batches[key] = self._batch(own)
        return self._batches[key]

    def _batch(self, arrays: Sequence[Array]) -> Batch:
        inputs, batcher = self.inputs, self.bridge.batcher
        if not isinstance(inputs, dict):
            return batcher.refreshed(batcher(inputs))
        for path, array in zip(self.paths, arrays, strict=True):
            inputs = _with(inputs, path, array)
        if SAMPLES not in inputs:
            self.leading, inputs = with_one_sample_axis(self.bridge.program, inputs)
            inputs = batcher(inputs)
        return batcher.refreshed(inputs)

    def check(self, arrays: Sequence[Array], results: Sequence[Array]) -> None:
        """Outputs that are not finite are an error, as they are in `apply`."""
        if not all(np.isfinite(result).all() for result in results):
            program, batch = self.bridge.program, tree_map(np.asarray, self.constants(arrays))
            weights = checked_weights(program, self.bridge.weights(arrays))
            require_finite(program, weights, batch, dict(zip(self.bridge.outputs, results, strict=True)))


def _at(tree: Any, path: Path) -> Any:
    for key in path:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return tree


def _with(tree: Batch, path: Path, value: Array) -> Batch:
    return {**tree, path[0]: _with(tree[path[0]], path[1:], value) if path[1:] else value}
