"""`hamming`, `fermions` and `dicke` on the simulators made for their structure, and in JAX by hand.

Each uses jit and scan, merges commuting gates, and has all its tables worked out in advance.
"""

from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
import tensorcircuit as tc

from benchmarks.peers.tensor_networks import chances, jitted


def _hamming(params, x, targets, basis, hop, tables):
    """`basis` has a row of bits for each state, and `hop(state, angle, table)` applies one xy."""
    z = 1.0 - 2 * basis
    links = (z * np.roll(z, -1, axis=1)).sum(axis=1)
    start = (basis[:, 0:9:3].sum(axis=1) == 3).astype(complex)

    def one(params, x, tables):
        field = z @ x

        def layer(state, given):
            w, angles, tables = given
            state = state * jnp.exp(-0.5j * w[0] * field)
            state, _ = jax.lax.scan(lambda state, own: (hop(state, *own), None), state, (angles, tables))
            return state * jnp.exp(-0.5j * w[1] * links), None

        return chances(jax.lax.scan(layer, start, (params["w"], params["hop"], tables))[0]) @ (1.0 * basis)

    def loss(params, x, targets, tables):
        return jnp.mean((jax.vmap(one, (None, 0, None))(params, x, tables) - targets) ** 2)

    return jitted(loss, params, x, targets, tables)


def _hops(depth, n):
    return np.array([[(i, (i + d + 1) % n) for i in range(n)] for d in range(depth)])


def u1_circuit(params, x, targets):
    depth, n = params["hop"].shape
    masks = np.sort([sum(1 << wire for wire in ones) for ones in combinations(range(n), 3)])

    def hop(state, angle, wires):
        circuit = tc.U1Circuit(n, k=3, inputs=state)
        circuit._apply_iswap(*wires, -angle / np.pi)  # `iswap` refuses the traced wires of a scan
        return circuit.state()

    return _hamming(params, x, targets, masks[:, None] >> np.arange(n)[::-1] & 1, hop, _hops(depth, n))


def sector_by_hand(params, x, targets):
    """Each gate has a table of the pairs that it mixes, and touches nothing else."""
    depth, n = params["hop"].shape
    basis = np.eye(n, dtype=np.int8)[list(combinations(range(n), 3))].sum(axis=1)
    pairs = [
        [np.flatnonzero(basis[:, a] > basis[:, b]) for a, b in (ab, ab[::-1])]
        for ab in _hops(depth, n).reshape(-1, 2)
    ]

    def hop(state, angle, pairs):
        old = state.at[pairs].get(unique_indices=True, mode="promise_in_bounds")
        new = jnp.cos(angle / 2) * old - 1j * jnp.sin(angle / 2) * old[::-1]
        return state.at[pairs].set(new, unique_indices=True, mode="promise_in_bounds")

    return _hamming(params, x, targets, basis, hop, np.array(pairs, np.int32).reshape(depth, n, 2, -1))


def gaussian_state(params, n):
    """With X as 1 - 2N, a ZZ is hopping plus pairing. The link that closes the ring has the opposite sign."""
    links = np.arange(n), np.roll(np.arange(n), -1), np.where(np.arange(n) < n - 1, 1.0, -1.0)

    def layer(alpha, angles):
        def link(alpha, own):
            state = tc.FGSSimulator(n, alpha=alpha)
            state.evol_hp(own[0], own[1], 2 * angles[0] * own[2])
            state.evol_sp(own[0], own[1], 2 * angles[0] * own[2])
            return state.get_alpha(), None

        alpha, _ = jax.lax.scan(link, alpha, links)
        return alpha * jnp.exp(2j * angles[1] * np.repeat([1, -1], n))[:, None], None

    def loss(params):
        start = tc.FGSSimulator(n).get_alpha()
        alpha, _ = jax.lax.scan(jax.checkpoint(layer), start, (params["gamma"], params["beta"]))
        c, (i, j, signs) = tc.FGSSimulator(n, alpha=alpha).get_cmatrix().real, links
        return 2 * signs @ (c[i, j] + c[i, j + n]) - (2 * c[i, i] - 1).sum()

    return jitted(loss, params)


def majoranas_by_hand(params, n):
    """The orthogonal matrix that moves the 2n Majorana operators, a whole layer at a time."""
    signs = np.where(np.arange(n) < n - 1, 1.0, -1.0)[:, None]

    def turned(a, b, angle):
        return jnp.cos(2 * angle) * a + jnp.sin(2 * angle) * b, jnp.cos(2 * angle) * b - jnp.sin(
            2 * angle
        ) * a

    def following(even):
        return signs * jnp.roll(even, -1, axis=0)

    def layer(rows, angles):
        odd, even = turned(rows[1], following(rows[0]), angles[0])
        return turned(jnp.roll(signs * even, 1, axis=0), odd, angles[1]), None

    def correlation(a, b):
        return (a[:, :n] * b[:, n:] - a[:, n:] * b[:, :n]).sum()

    def loss(params):
        start = tuple(np.eye(2 * n).reshape(2, n, 2 * n))
        (even, odd), _ = jax.lax.scan(layer, start, (params["gamma"], params["beta"]))
        return -correlation(odd, following(even)) - correlation(even, odd)

    return jitted(loss, params)


def spin_by_hand(params, x, targets, n):
    """One spin n/2. ΣX is diagonalised in advance, and its real eigenvectors serve for ΣY too."""
    k = np.arange(n + 1)
    z, ladder = n - 2.0 * k, np.sqrt(k[1:] * (n + 1.0 - k[1:]))
    values, vectors = np.linalg.eigh(np.diag(ladder, 1) + np.diag(ladder, -1))
    s, twist = np.array([1, 1j, -1, -1j])[k % 4], (z * z - n) / 2

    def times(state, matrix):
        return jax.lax.complex(*jnp.split(jnp.concatenate([state.real, state.imag]) @ matrix, 2))

    def about_x(state, angle):
        return times(times(state, vectors) * jnp.exp(-0.5j * angle * values), vectors.T)

    def loss(params, x, targets):
        def layer(state, w):
            state = about_x(state * s.conj(), (x + w[0])[:, None]) * s
            return about_x(state * jnp.exp(-0.5j * w[1] / n * twist), w[2]), None

        state, _ = jax.lax.scan(layer, jnp.zeros((len(x), n + 1), complex).at[:, 0].set(1), params["w"])
        field = 2 * (state[:, 1:].conj() * state[:, :-1]).real @ ladder / n
        return jnp.mean((field + chances(state) @ twist / (n * (n - 1) / 2) - targets) ** 2)

    return jitted(loss, params, x, targets)
