"""One jitted value-and-gradient step through `model.apply`, beside the peers'."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import eqc
from benchmarks import inputs
from benchmarks.peers import circuits, qm9, tensor_networks, vertex, water
from benchmarks.peers.adjoint import Lightning, Qulacs, adjoint_step
from benchmarks.timing import against, assert_same, median_seconds, peer_seconds, race
from eqc.train.predictor import Predictor


def random_params(model):
    rng = np.random.default_rng(0)
    return {name: jnp.asarray(rng.normal(size=value.shape)) for name, value in model.init().items()}


def step_of(model, samples, loss):
    """`loss(outputs)` and its gradient. The batch is an argument, as it is in training."""
    step = jax.jit(jax.value_and_grad(lambda params, batch: loss(model.apply(params, batch))))
    return partial(step, random_params(model), model.batch(samples))


def qm9_step(executor="auto", **overrides):
    graphs, gap = inputs.qm9_batch()
    model = eqc.load("qm9_edu", **overrides).using(executor=executor)
    return step_of(model, [{"mol": graph} for graph in graphs], lambda out: jnp.mean((out["gap"] - gap) ** 2))


@cache
def qm9_peer_seconds():
    given = random_params(eqc.load("qm9_edu")), *inputs.qm9_batch()
    peers = {"TensorCircuit-NG": qm9.tensorcircuit(*given), "Qulacs": qm9.adjoint(*given)}
    return peer_seconds(qm9_step(), peers)


def qm9_native():
    peers = qm9_peer_seconds()
    yield against("QM9 step, batch 128", median_seconds(qm9_step()), peers)


def arrays():
    peers, step = qm9_peer_seconds(), qm9_step("arrays")
    assert_same(qm9_step()(), step(), "the array executor")
    yield against("QM9 step on the array executor", median_seconds(step), peers)
    for row in (*water_energies("arrays"), *water_forces("arrays")):
        yield replace(row, work=f"{row.work}, on the array executor")


WATER_PEERS = {"PennyLane": water.pennylane, "TensorCircuit-NG": water.tensorcircuit}


def water_samples(positions):
    return [{"oxygen": atoms[0], "hydrogen": atoms[1:]} for atoms in positions]


def energy_and_slopes(model, params, batch):
    energy, back = jax.vjp(
        lambda x: model.apply(params, batch | {"hydrogen": x})["energy"], batch["hydrogen"]
    )
    return energy, back(jnp.ones_like(energy))[0]


def water_step(model, positions, energy, forces=None):
    if forces is None:
        return step_of(model, water_samples(positions), lambda out: jnp.mean((out["energy"] - energy) ** 2))

    def loss(params, batch):
        predicted, slopes = energy_and_slopes(model, params, batch)
        return jnp.mean((predicted - energy) ** 2) + jnp.mean((slopes + forces) ** 2)

    batch = model.batch(water_samples(positions))
    return partial(jax.jit(jax.value_and_grad(loss)), random_params(model), batch)


def water_energies(executor="auto"):
    model, (positions, energy, _) = eqc.load("water").using(executor=executor), inputs.water_batch()
    ours, params = water_step(model, positions, energy), random_params(model)
    peers = {name: water.step(build(), params, positions, energy) for name, build in WATER_PEERS.items()}
    yield race("Water step, batch 256", ours, peers)


def water_forces(executor="auto"):
    model, (positions, energy, forces) = eqc.load("water").using(executor=executor), inputs.water_batch()
    ours, params = water_step(model, positions, energy, forces), random_params(model)
    peers = {name: water.step(b(), params, positions, energy, forces) for name, b in WATER_PEERS.items()}
    yield race("Water step with a force loss", ours, peers)


def one_molecule():
    """From positions in NumPy to energy and forces in NumPy, by the call behind `Run.energy_and_forces`."""
    model, atoms = eqc.load("water"), inputs.water_batch(1)[0][0]
    params = random_params(model)
    ours = Predictor(model.program, model.settings, params).of_one_sample("energy")

    def peer(circuit):
        both = jax.jit(
            jax.value_and_grad(lambda x: params["shift"] + params["scale"] * circuit(params, x[1:] - x[0]))
        )

        def call():
            energy, slopes = map(np.asarray, both(atoms))
            return float(energy), {"oxygen": -slopes[0], "hydrogen": -slopes[1:]}

        return call

    peers = {name: peer(build()) for name, build in WATER_PEERS.items()}
    yield race("Energy and forces of one molecule", partial(ours, *water_samples([atoms])), peers)


def against_three(work, model, samples, loss, *data):
    """The peers' builders have the model's name."""
    params = random_params(model)
    gates = getattr(circuits, model.name)(params, *data)
    peers = {
        "TensorCircuit-NG": getattr(tensor_networks, model.name)(params, *data),
        "Qulacs": adjoint_step(Qulacs, params, gates),
        "Lightning": adjoint_step(Lightning, params, gates),
    }
    return race(work, step_of(model, samples, loss), peers)


def tictactoe():
    boards, targets = inputs.boards()

    def loss(outputs):
        return jnp.mean((jnp.stack([outputs[k] for k in ("circle", "draw", "cross")], axis=1) - targets) ** 2)

    samples = [{"board": board} for board in boards]
    yield against_three("`tictactoe` step, batch 64", eqc.load("tictactoe"), samples, loss, boards, targets)


def tsp(cities):
    data = distance, free, targets = inputs.tours(cities)

    def loss(outputs):
        return jnp.mean((outputs["value"] - targets) ** 2)

    samples = [{"distance": d, "free": f} for d, f in zip(distance, free, strict=True)]
    work = f"`tsp` step, {cities} cities, batch {len(samples)}"
    yield against_three(work, eqc.load("tsp", cities=cities), samples, loss, *data)


def ising():
    model = eqc.load("ising", n=20).using(method="statevector")  # like its peers
    yield against_three("`ising` step, 20 qubits", model, [{}], lambda out: out["energy"][0], 20)


def three_spin_vertex(qubits=16):
    model = eqc.load(Path(__file__).with_name("three_spin_vertex.yaml"), n=qubits)
    peers = {"Lightning": vertex.lightning(random_params(model), qubits, model.program.constants["j2"])}
    for method in ("auto", "statevector"):
        ours = step_of(model.using(method=method), [{}], lambda out: out["energy"][0])
        yield race(f"`evolve` on three of {qubits} qubits, method `{method}`", ours, peers)
