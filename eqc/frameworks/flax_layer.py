"""A model as a module of Flax NNX."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import jax.numpy as jnp
from flax import nnx

from eqc.engine.jax_values import allow_precision, in_precision
from eqc.engine.settings import EngineSettings
from eqc.frameworks.layers import StoredWeights, checked_output, given_inputs
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch, Sample
from eqc.samples.weights import Weights, checked_weights


class Applicable(Protocol):
    """What the layer needs of an `eqc.Model`."""

    @property
    def program(self) -> Program: ...

    @property
    def settings(self) -> EngineSettings: ...

    def batch(self, samples: Iterable[Sample] | Mapping[str, Any]) -> Batch: ...

    def apply(self, params: Weights, batch: Batch) -> dict[str, Array]: ...


class Constant(nnx.Variable[Array]):
    """A frozen table or a target's scaling: part of the state, but no `nnx.Param`."""


class FlaxLayer(nnx.Module):
    """Call it with an array for each input, by position or name, with a batch, or with a list of samples.

    It gives a dict of the outputs, or the one named `output`, in the model's precision.
    """

    def __init__(self, model: Applicable, params: Weights, output: str | None) -> None:
        self._model, self._output = model, checked_output(model.program, output)
        keys = checked_weights(model.program, params)
        self._stored = StoredWeights(model.program, keys, lambda name: hasattr(FlaxLayer, name))
        allow_precision(model.settings.dtype)
        for kind, arrays in zip((nnx.Param, Constant), self._stored.split(params), strict=True):
            for name, value in arrays.items():
                setattr(self, name, kind(jnp.asarray(value, model.settings.dtype)))

    @property
    def params(self) -> dict[str, Array]:
        """The weights as `model.apply`, `model.check` and `model.compile` take them."""
        dtype = self._model.settings.dtype
        allow_precision(dtype)
        stored = {name: getattr(self, name)[...].astype(dtype) for name in self._stored.attributes}
        return self._stored.joined(stored)

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        inputs = given_inputs(self._model.program, positional, named)
        if not isinstance(inputs, dict):
            inputs = self._model.batch(inputs)
        elif SAMPLES in inputs:
            inputs = in_precision(inputs, self._model.settings.dtype)
        outputs = self._model.apply(self.params, inputs)
        return outputs if self._output is None else outputs[self._output]
