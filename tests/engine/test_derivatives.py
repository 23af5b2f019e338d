"""The engine under JAX's transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

ONE_QUBIT = "eqc: 1\nqubits: q\nparams: {w: 1}\noutputs: {y: expval(Z(q))}\n"
AWKWARD = [[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 0, -3], [1e-9, 0, 0], [0.3, -2, 1]]


def force_loss(model, batch):
    def loss(params):
        def total(hydrogen):
            energy = model.apply(params, {**batch, "hydrogen": hydrogen})["energy"]
            return energy.sum(), energy

        slopes, energy = jax.grad(total, has_aux=True)(batch["hydrogen"])
        return jnp.sum(energy**2) + jnp.sum((slopes - 1) ** 2)

    return loss


def test_force_losses_agree_at_zero_and_on_the_axes(case, jit, assert_same):
    given = case("water", depth=1)
    batch = given.model.batch(
        [{"oxygen": [0, 0, 0], "hydrogen": [a, b]} for a in AWKWARD for b in ([0, 0, 0], [0.5, 0, 1])]
    )
    native, arrays = (force_loss(given.model.using(executor=name), batch) for name in ("native", "arrays"))
    step, direction = jit(jax.value_and_grad(native)), jax.tree.map(np.cos, given.params)
    assert_same(step(given.params), jit(jax.value_and_grad(arrays))(given.params), 1e-10)
    ahead, behind = (
        step(jax.tree.map(lambda p, d, s=s: p + s * d, given.params, direction))[0] for s in (1e-6, -1e-6)
    )
    slope = sum(np.sum(g * direction[name]) for name, g in step(given.params)[1].items())
    assert float(slope) == pytest.approx(float(ahead - behind) / 2e-6, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("name", ["edus", "hamiltonians", "states", "tsp"])
def test_second_derivatives_against_differences_of_the_first(name, case, jit, assert_same):
    given = case(name)
    gradient, direction, step = jax.grad(given.loss("native")), jax.tree.map(np.cos, given.params), 1e-6
    both = jit(lambda params: jax.jvp(gradient, (params,), (direction,)))
    ahead, behind = (
        both(jax.tree.map(lambda p, d, s=s: p + s * d, given.params, direction))[0] for s in (step, -step)
    )
    assert_same(both(given.params)[1], jax.tree.map(lambda a, b: (a - b) / (2 * step), ahead, behind), 1e-5)


def test_every_mix_of_modes_gives_the_closed_form(executor, case, jit, assert_same):
    given = case(ONE_QUBIT + "inputs: {x: real}\ncircuit: [ry(w * x) q]\n")
    apply, x, w = given.model.using(executor=executor).apply, np.asarray(given.batch["x"]), 0.7

    def outputs(w):
        return apply({"w": w}, given.batch)["y"]

    modes = jax.jacfwd, jax.jacrev
    first = jit(lambda w: [mode(outputs)(w) for mode in modes])(w)
    second = jit(lambda w: [jax.jacfwd(jax.jacrev(outputs))(w), *(jax.jacrev(m(outputs))(w) for m in modes)])(
        w
    )
    assert_same(first, [-x * np.sin(w * x)] * 2)
    assert_same(second, [-(x**2) * np.cos(w * x)] * 3)


def test_third_derivatives(case, jit, assert_same):
    given = case(ONE_QUBIT + "circuit: [ry(w) q]\n")

    def output(w):
        return given.model.using(executor="arrays").apply({"w": w}, given.batch)["y"][0]

    assert_same(jit(jax.grad(jax.grad(jax.grad(output))))(0.7), np.sin(0.7))


def test_gradients_by_sample_through_vmap(case, jit, assert_same):
    given = case("edges")

    def output(params, batch):
        return given.model.apply(params, batch)["pooled"]

    singles = jax.tree.map(lambda array: array[:, None], given.batch)
    by_sample = jit(jax.vmap(jax.grad(lambda p, b: output(p, b)[0]), (None, 0)))(given.params, singles)
    assert_same(by_sample, jit(jax.jacfwd(output))(given.params, given.batch))


def test_an_ensemble_through_vmap_and_the_gradient_through_it(case, assert_same):
    given = case("water", depth=1)
    loss = given.loss("native")
    members = [given.params, jax.tree.map(np.sin, given.params)]
    stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *members)
    together = jax.grad(lambda params: jax.vmap(loss)(params).sum())(stacked)
    assert_same(jax.tree.map(lambda array: array[1], together), jax.grad(loss)(members[1]))


def test_the_gradient_by_prepared_amplitudes(case, jit):
    given = case("states")

    def output(psi):
        return given.model.apply(given.params, {**given.batch, "psi": psi})["chirality"].sum()

    check_grads(jax.jit(output), (given.batch["psi"],), 1, ["rev"], atol=1e-7, rtol=1e-7, eps=1e-6)
