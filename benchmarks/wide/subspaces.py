"""The specs that stay in a small subspace."""

import jax.numpy as jnp
import numpy as np

from benchmarks.peers import subspaces
from benchmarks.steps import random_params
from benchmarks.wide.frame import load, measure

_BATCH = 8
_WIDEST_U1_CIRCUIT = 40
"""It stops at 63 qubits, and takes many seconds well before that."""


def _hamming(n):
    model, rng = load("hamming", n=n), np.random.default_rng(1)
    x, targets = rng.normal(size=(2, _BATCH, n))
    given = random_params(model), x, targets
    peers = {"JAX by hand": subspaces.sector_by_hand(*given)}
    if n <= _WIDEST_U1_CIRCUIT:
        peers["TensorCircuit-NG"] = subspaces.u1_circuit(*given)
    return measure(
        model, n, [{"x": each} for each in x], lambda out: jnp.mean((out["y"] - targets) ** 2), peers
    )


def hamming():
    return map(_hamming, (20, 40, 60))


def _fermions(n):
    model = load("fermions", n=n)
    peers = {"JAX by hand": subspaces.majoranas_by_hand(random_params(model), n)}
    if n <= 100:
        peers["TensorCircuit-NG"] = subspaces.gaussian_state(random_params(model), n)
    return measure(model, n, [{}], lambda out: out["energy"][0], peers)


def fermions():
    return map(_fermions, (50, 100, 200))


def _dicke(n):
    model, (x, targets) = load("dicke", n=n), np.random.default_rng(1).normal(size=(2, _BATCH))
    peers = {"JAX by hand": subspaces.spin_by_hand(random_params(model), x, targets, n)}

    def loss(out):
        return jnp.mean((out["field"] + out["order"] - targets) ** 2)

    return measure(model, n, [{"x": each} for each in x], loss, peers)


def dicke():
    return map(_dicke, (100, 300, 1000))
