"""The loss and its gradient in a Torch loop, through `model.torch()` and through `qml.qnn.TorchLayer`."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch.nn.functional import mse_loss

import eqc
from benchmarks import inputs, steps
from benchmarks.peers import torch_layers
from benchmarks.timing import against, assert_same, duration, median_seconds, peer_seconds


def step_of(loss, weights):
    def step():
        for weight in weights.values():
            weight.grad = None
        value = loss()
        value.backward()
        return value.item(), {name: weight.grad.numpy() for name, weight in weights.items()}

    return step


def layer_of(name, output):
    model = eqc.load(name)
    layer = model.torch(steps.random_params(model), output=output)
    return model, layer, dict(layer.named_parameters())


def qm9_steps():
    """By the layer, by eqc alone, and by the peers."""
    (graphs, gap), (_, layer, weights) = inputs.qm9_batch(), layer_of("qm9_edu", "gap")

    def step(predict, weights):
        return step_of(lambda: mse_loss(predict(), torch.from_numpy(gap)), weights)

    builders = {"broadcast": torch_layers.qm9_broadcast, "on Lightning": torch_layers.qm9_adjoint}
    peers = {
        f"TorchLayer {name}": step(*build(layer.state_dict(), graphs)) for name, build in builders.items()
    }
    batch = layer.batch({"mol": graph} for graph in graphs)
    return step(partial(layer, batch), weights), steps.qm9_step(), peers


def water_steps(with_forces):
    model, layer, weights = layer_of("water", "energy")
    positions, energy, forces = map(torch.from_numpy, inputs.water_batch())
    oxygen, hydrogen = positions[:, 0].contiguous(), positions[:, 1:].contiguous().requires_grad_(with_forces)

    def loss(predict):
        predicted = predict()
        if not with_forces:
            return mse_loss(predicted, energy)
        (slopes,) = torch.autograd.grad(predicted.sum(), hydrogen, create_graph=True)
        return mse_loss(predicted, energy) + mse_loss(-slopes, forces)

    theirs, their_weights = torch_layers.water_layer(layer.state_dict())
    peer = step_of(partial(loss, lambda: theirs(hydrogen - oxygen[:, None])), their_weights)
    own = steps.water_step(model, *map(np.asarray, (positions, energy, forces)[: 2 + with_forces]))
    return step_of(partial(loss, partial(layer, oxygen, hydrogen)), weights), own, {"TorchLayer": peer}


def result(work, ours, own, peers):
    assert_same(own(), ours(), "the Torch layer")
    times, seconds, alone = peer_seconds(ours, peers), median_seconds(ours), median_seconds(own)
    found = against(f"{work}, in Torch", seconds, times)
    return replace(found, eqc=f"{found.eqc}, or {seconds / alone:.1f} times the {duration(alone)} in JAX")


def rows():
    torch.set_default_dtype(torch.float64)  # or PennyLane rounds what Lightning returns
    yield result("QM9 step, batch 128", *qm9_steps())
    yield result("Water step, batch 256", *water_steps(False))
    yield result("Water step with a force loss", *water_steps(True))
