"""The specs that light cones make cheap."""

import jax.numpy as jnp
import numpy as np

from benchmarks.peers import cones
from benchmarks.steps import random_params
from benchmarks.wide.frame import load, measure


def _lattice(name, shape, batch):
    model, rng = load(name, n=shape[0]), np.random.default_rng(1)
    x, targets = rng.normal(size=(batch, *shape)), rng.normal(size=batch)
    given = random_params(model), x, targets
    peers = {"TensorCircuit-NG": cones.tensorcircuit(*given)}
    if x[0].size < 1000:  # past that, the slower peer would double the section's time
        peers["Qulacs"] = cones.qulacs(*given)
    samples = [{"x": each} for each in x]
    return measure(model, x[0].size, samples, lambda out: jnp.mean((out["y"] - targets) ** 2), peers)


def ring():
    for n in (50, 200, 1000):
        yield _lattice("ring", (n,), batch=16)


def torus():
    for n in (6, 10, 32):
        yield _lattice("torus", (n, n), batch=2)
