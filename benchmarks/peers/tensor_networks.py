"""TensorCircuit-NG at its best: jit, vmap and scan, with commuting diagonal gates merged by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import tensorcircuit as tc

from benchmarks.peers.circuits import CELLS, LINKS

tc.set_backend("jax")
tc.set_dtype("complex128")


def spins(n):
    """The value of Z on each wire for each basis state."""
    return 1.0 - 2 * (np.arange(2**n)[:, None] >> np.arange(n)[::-1] & 1)


def jitted(loss, params, *data):
    step, data = jax.jit(jax.value_and_grad(loss)), jax.device_put(data)
    return lambda: jax.block_until_ready(step(params, *data))


def chances(state):
    return state.real**2 + state.imag**2


def tictactoe(params, boards, targets):
    readout = np.stack([spins(9)[:, CELLS[k]].mean(axis=1) for k in (0, 2, 1)], axis=1)

    def circuit(p, board):
        def layer(state, weights):
            c, (turn, link) = tc.Circuit(9, inputs=state), weights
            for k, cells in enumerate(CELLS):
                for cell in cells:
                    c.rx(cell, theta=2 * np.pi / 3 * board[cell] + turn[k, 0])
                    c.ry(cell, theta=turn[k, 1])
            for k, pairs in enumerate(LINKS):
                for pair in pairs:
                    c.cry(*pair, theta=link[k])
            return c.state(), None

        return chances(jax.lax.scan(layer, tc.Circuit(9).state(), (p["turn"], p["link"]))[0]) @ readout

    return jitted(lambda p, x: jnp.mean((jax.vmap(circuit, (None, 0))(p, x) - targets) ** 2), params, boards)


def alternating(n, energy, field, gamma, beta):
    """exp(-i gamma energy) and then rx(beta field), layer after layer, from the uniform state."""

    def layer(state, weights):
        c = tc.Circuit(n, inputs=state * jnp.exp(-1j * weights[0] * energy))
        for wire in range(n):
            c.rx(wire, theta=weights[1] * field[wire])
        return c.state(), None

    layer = jax.checkpoint(layer) if n > 24 else layer  # A state for every gate would not fit on a card.
    return jax.lax.scan(layer, jnp.full(2**n, 2 ** (-n / 2), complex), (gamma, beta))[0]


def tsp(params, distance, free, targets):
    n = free.shape[1]
    z = spins(n)
    energy = np.stack([((z @ each) * z).sum(axis=1) / 4 for each in distance])

    def circuit(p, energy, free):
        return (z.T * chances(alternating(n, energy, free, p["gamma"], p["beta"]))) @ z

    def loss(p, energy, free):
        return jnp.mean((distance * jax.vmap(circuit, (None, 0, 0))(p, energy, free) - targets) ** 2)

    return jitted(loss, params, energy, free)


def ising(params, n):
    states = np.arange(2**n)
    unlike = states ^ (states >> 1 | (states & 1) << n - 1)  # a bit for each pair of neighbours

    def loss(p, coupling):
        state = alternating(n, coupling, [2] * n, p["gamma"], p["beta"])
        halves = (state.reshape(2**wire, 2, -1) for wire in range(n))
        return -chances(state) @ coupling - 2 * sum((h[:, 0].conj() * h[:, 1]).real.sum() for h in halves)

    return jitted(loss, params, n - 2.0 * np.bitwise_count(unlike))
