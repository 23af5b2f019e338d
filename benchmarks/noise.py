"""A training step under noise, beside PennyLane's `default.mixed` under `jit` on the same gates."""

from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

import eqc
from benchmarks.inputs import water_batch
from benchmarks.peers.water import rv
from benchmarks.steps import random_params, water_samples
from benchmarks.timing import race
from eqc.backends.codegen.emit import model_definition
from eqc.backends.execution.noisy_model import noisy_gates, traced_apply
from eqc.engine.noisy.channels import NOISE, ErrorRates
from eqc.portable.model import BoundModel
from eqc.portable.paulis import letters_matrix

RATES = ErrorRates(one_qubit=0.001, two_qubit=0.01, readout=0.02)
GATES = {"X": qml.RX, "Y": qml.RY, "Z": qml.RZ, "x": qml.X, "h": qml.H, "cx": qml.CNOT, "cz": qml.CZ}


def default_mixed(program):
    """`apply(params, batch)`."""
    model, share = model_definition(program, traced=True), RATES.depolarising(2) / 16
    words = map("".join, product("IXYZ", repeat=2))
    kraus = [np.sqrt(1 - 15 * share if word == "II" else share) * letters_matrix(word) for word in words]

    @qml.qnode(qml.device("default.mixed", wires=4), interface="jax")
    def circuit(bound):
        for gate in noisy_gates(bound):
            if gate.name == NOISE:
                qml.DepolarizingChannel(0.75 * RATES.depolarising(1), gate.wires)
            elif gate.name == "rv":
                qml.QubitUnitary(rv(*gate.angles), gate.wires)
            else:
                GATES[gate.name](*map(jnp.asarray, gate.angles), wires=gate.wires)
            if len(gate.wires) == 2:
                qml.QubitChannel(kraus, gate.wires)
        return [qml.expval(qml.pauli.PauliWord(dict(o.string)).operation()) for o in bound.observables]

    def of_one(params, sample):
        bound = BoundModel(model, params, sample)
        factors = [(1 - 2 * RATES.readout) ** len(observable.string) for observable in bound.observables]
        return bound.outputs(jnp.array(circuit(bound)) * np.array(factors))

    return lambda params, batch: jax.vmap(of_one, (None, 0))(params, {k: batch[k] for k in model.inputs})


def water_step(size=256):
    model, (positions, energy, _) = eqc.load("water"), water_batch(size)
    batch, params = model.batch(water_samples(positions)), random_params(model)

    def step_of(apply):
        step = jax.jit(jax.value_and_grad(lambda p, x: jnp.mean((apply(p, x)["energy"] - energy) ** 2)))
        return partial(step, params, batch)

    peers = {"PennyLane's `default.mixed`": step_of(default_mixed(model.program))}
    yield race(
        f"Water step under noise, batch {size}", step_of(traced_apply(model.program, RATES, params)), peers
    )
