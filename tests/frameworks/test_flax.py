"""`model.flax()`, against `model.apply` and finite differences."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.test_util import check_grads

X = np.random.default_rng(1).normal(size=(2, 3))


def test_it_trains_inside_a_float32_network_and_frozen_entries_stay(ring):
    rngs, layer = nnx.Rngs(0), ring.flax(output="z")
    network = nnx.Sequential(nnx.Linear(2, 3, rngs=rngs), layer, nnx.Linear(3, 1, rngs=rngs))
    optimiser = nnx.Optimizer(network, optax.adamw(0.05, weight_decay=0.1), wrt=nnx.Param)

    @nnx.jit
    def step(network, optimiser, x, y):
        loss, gradients = nnx.value_and_grad(lambda network: jnp.mean((network(x) - y) ** 2))(network)
        optimiser.update(network, gradients)
        return loss

    data = jnp.eye(2, dtype="float32"), jnp.array([[1], [-1]], "float32")
    losses = [step(network, optimiser, *data) for _ in range(60)]
    assert losses[-1] < 0.02 * losses[0]
    before, after = ring.init(), layer.params
    assert (after["w"] == before["w"]).tolist() == [False, True, False]
    assert after["fixed"] == 0.7 and after["training"] != 0.4


def test_its_state_moves_to_another_layer(ring):
    layer, other, samples = ring.flax(), ring.flax(seed=5), [{"x": row} for row in X]
    nnx.update(other, nnx.state(layer))
    expected = ring.apply(ring.init(), ring.batch(samples))["z"]
    for found in (other(samples), nnx.clone(layer)(x=X), nnx.merge(*nnx.split(layer))(ring.batch(samples))):
        np.testing.assert_array_equal(found["z"], expected)
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        np.testing.assert_array_equal(twin.params["w"], layer.params["w"])


def test_forces_have_a_gradient_under_jit(atoms):
    definition, state = nnx.split(atoms.flax(output="energy"))

    @jax.jit
    def forces(state, positions):
        def energy(positions):
            nodes = {"element": [["O", "H", "H"]], "position": positions}
            return nnx.merge(definition, state)({"nodes": nodes}).sum()

        return -jax.grad(energy)(positions)

    positions = jnp.array([[[0, 0, 0], [0, 0, 1.0], [1.9, 0, -0.2]]])
    assert jnp.abs(forces(state, positions)).max() > 0.01
    check_grads(lambda state: forces(state, positions), (state,), 1, ["rev"], eps=1e-5)


def test_a_run_answers_in_the_units_of_its_data(run, structures):
    layer = run.flax(output="energy")
    assert list(nnx.state(layer, nnx.Param)) == ["w"]
    np.testing.assert_allclose(layer(structures), run.predict(structures)["energy"], rtol=0, atol=1e-9)
