"""A model as a `torch.nn.Module`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch

from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.frameworks.bridge import Bridge, Call, Path
from eqc.frameworks.layers import StoredWeights, checked_output, given_inputs
from eqc.frameworks.torch_autograd import Evaluation
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, Sample
from eqc.samples.trees import tree_map
from eqc.samples.weights import Weights, checked_weights

_HALVES = (torch.float16, torch.bfloat16)


class TorchLayer(torch.nn.Module):
    """Call it with a tensor for each input, by position or name, with a batch, or with a list of samples.

    It gives a dict of the outputs, or the one named `output`. eqc's engine computes them in the model's
    precision, and they come back in that of the inputs or of the weights, whichever is lower.
    """

    def __init__(
        self, program: Program, settings: EngineSettings, params: Weights, output: str | None
    ) -> None:
        super().__init__()
        self._output = checked_output(program, output)
        stored = StoredWeights(program, checked_weights(program, params), lambda name: hasattr(self, name))
        self._bridge = Bridge(settings, stored, [output] if output else list(program.outputs))
        dtype = getattr(torch, settings.dtype)
        parameters, constants = stored.split(params)
        for name, value in parameters.items():
            self.register_parameter(name, torch.nn.Parameter(torch.tensor(value, dtype=dtype)))
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=dtype))

    def extra_repr(self) -> str:
        program = self._bridge.program
        return f"{program.name}: {', '.join(program.inputs)} -> {', '.join(self._bridge.outputs)}"

    @property
    def params(self) -> dict[str, Array]:
        """A copy of the weights in NumPy, as `model.apply`, `model.check` and `model.compile` take them."""
        return self._bridge.weights([_on_host(tensor).numpy(force=True) for tensor in self._stored()])

    def batch(self, samples: Iterable[Sample] | Mapping[str, Any]) -> Batch:
        """Like `model.batch`, with a tensor for each input. It can be a DataLoader's `collate_fn`."""
        batch, inputs = self._bridge.batcher(samples), self._bridge.program.inputs
        return batch | tree_map(
            lambda array: torch.from_numpy(np.array(array)), {k: batch[k] for k in inputs}
        )

    # Dynamo cannot look into JAX, so a compiled network calls this as it is.
    @torch.compiler.disable
    def forward(self, /, *positional: Any, **named: Any) -> Any:
        bridge, weights = self._bridge, self._stored()
        inputs = given_inputs(bridge.program, positional, named)
        if isinstance(inputs, dict):
            tensors = dict(_tensors_in(inputs))
        else:
            tensors = {}
            _refuse_gradients(inputs[0])
        call = Call(bridge, inputs, tuple(tensors))
        flat = [_on_host(tensor) for tensor in (*weights, *tensors.values())]
        wanted = tuple(k for k, x in enumerate(flat) if x.requires_grad and torch.is_grad_enabled())
        results = Evaluation(bridge.function(call.paths), call.constants, call.check, wanted)(*flat)
        dtype = _precision(weights, tensors.values(), results[0].dtype)
        device = next(iter((*tensors.values(), *weights, *results))).device
        outputs = {name: x.to(device, dtype) for name, x in zip(bridge.outputs, results, strict=True)}
        if call.leading is not None:
            outputs = {name: x.reshape(call.leading + x.shape[1:]) for name, x in outputs.items()}
        return outputs if self._output is None else outputs[self._output]

    def _stored(self) -> list[torch.Tensor]:
        return [getattr(self, name) for name in self._bridge.stored.attributes]


def _tensors_in(tree: Mapping[str, Any], path: Path = ()) -> Iterator[tuple[Path, torch.Tensor]]:
    for key, item in tree.items():
        if isinstance(item, torch.Tensor):
            yield (*path, key), item
        elif isinstance(item, Mapping):
            yield from _tensors_in(item, (*path, key))
        elif isinstance(item, list | tuple) and item:
            _refuse_gradients(item[0])


def _refuse_gradients(value: Any) -> None:
    """NumPy reads what stands in lists, and Torch would advise detaching it."""
    if isinstance(value, torch.Tensor) and value.requires_grad:
        help = "give each input as one tensor, or replace that entry of layer.batch(samples)"
        raise EqcError("no gradient can reach a tensor in a list", help=help)
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value[:1]:
            _refuse_gradients(item)


def _on_host(tensor: torch.Tensor) -> torch.Tensor:
    """On the CPU, in a type that NumPy has."""
    return (tensor.float() if tensor.dtype in _HALVES else tensor).cpu()


def _precision(
    weights: Sequence[torch.Tensor], inputs: Iterable[torch.Tensor], most: torch.dtype
) -> torch.dtype:
    reals = [x.dtype.to_real() for x in inputs if x.is_floating_point() or x.is_complex()]
    found = [reduce(torch.promote_types, reals)] if reals else []
    return min([*found, weights[0].dtype if weights else most], key=lambda dtype: dtype.itemsize)
