import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.stats import ortho_group

from eqc.train.soap import scale_by_soap


def descend(scaling, loss, start, steps):
    optimiser = optax.chain(scaling, optax.scale_by_learning_rate(optax.cosine_decay_schedule(0.1, steps)))

    def step(carry, _):
        update, state = optimiser.update(jax.grad(loss)(carry[0]), carry[1])
        return (carry[0] + update, state), None

    with jax.enable_x64():
        return np.asarray(jax.lax.scan(step, (jnp.asarray(start), optimiser.init(start)), length=steps)[0][0])


def test_tables_that_are_no_matrices_follow_adam():
    start = np.random.default_rng(0).normal(size=8)

    def loss(weights):
        return jnp.sum(jnp.cumsum(weights) ** 4)

    ours = descend(scale_by_soap([(3,), (), (1, 4)]), loss, start, 30)
    adams = descend(optax.scale_by_adam(0.95, 0.99, 1e-9), loss, start, 30)
    np.testing.assert_allclose(ours, adams, atol=1e-9)


def test_it_solves_an_ill_conditioned_layer_that_adam_does_not():
    left, right = (ortho_group.rvs(6, random_state=seed) * np.logspace(0, -2, 6) for seed in (1, 2))
    best = np.random.default_rng(3).normal(size=(2, 6, 6))

    def loss(weights):
        return jnp.sum((left.T @ (weights.reshape(best.shape) - best) @ right) ** 2)

    ours = descend(scale_by_soap([best.shape]), loss, np.zeros(best.size), 1500)
    adams = descend(optax.scale_by_adam(), loss, np.zeros(best.size), 1500)
    assert np.abs(ours - best.ravel()).mean() < 0.05 * np.abs(adams - best.ravel()).mean()


def test_gradients_of_low_rank_do_not_amplify_rounding():
    rng = np.random.default_rng(4)
    inputs, labels, start = rng.normal(size=(3, 12)), rng.normal(size=(3, 10)), rng.normal(size=120) / 4

    def loss(weights):
        return jnp.mean((jnp.tanh(inputs @ weights.reshape(12, 10)) - labels) ** 2)

    one, other = (descend(scale_by_soap([(12, 10)]), loss, w, 40) for w in (start, np.nextafter(start, 1)))
    assert np.abs(one - start).max() > 0.1
    np.testing.assert_allclose(one, other, rtol=0, atol=1e-9)


def test_lapack_is_given_one_matrix_at_a_time():
    """A batch would wait on XLA's thread pool from inside it, and hang when others fill the pool."""
    optimiser, weights = scale_by_soap([(2, 3, 4, 5)]), np.zeros(120)
    step = jax.jit(optimiser.update).trace(weights, jax.eval_shape(optimiser.init, weights))
    text = step.lower(lowering_platforms=("cpu",)).as_text()
    assert set(re.findall(r"@lapack_.syevd.* : \(tensor<([\dx]+)xf", text)) == {"4x4", "5x5"}
