"""The light cones of `ring` and `torus`, cut out by hand. All of a lattice's cones have one shape."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import tensorcircuit as tc

from benchmarks.peers.adjoint import Qulacs
from benchmarks.peers.circuits import Circuit, Gate
from benchmarks.peers.tensor_networks import chances, jitted, spins


class Cone:
    """The sites within `depth` steps of the one that is read, nearest first."""

    def __init__(self, depth, dimensions):
        box = np.array(list(product(range(-depth, depth + 1), repeat=dimensions)))
        self.offsets = np.array(sorted(box[abs(box).sum(axis=1) <= depth], key=lambda x: abs(x).sum()))
        self.depth, self.distance = depth, abs(self.offsets).sum(axis=1)

    def within(self, radius):
        return np.flatnonzero(self.distance <= radius).tolist()

    def layers(self):
        """For each layer, the wires of its ry, the pairs of its rzz and the wires of its rx."""
        apart = abs(self.offsets[:, None] - self.offsets).sum(axis=-1)
        for radius in range(self.depth, 0, -1):
            inner = self.within(radius - 1)
            pairs = [(a, b) for a in inner for b in self.within(radius) if a < b and apart[a, b] == 1]
            yield self.within(radius), pairs, inner

    def inputs(self, x):
        """Shaped (samples, sites, the cone's wires)."""
        axes = range(1, x.ndim)
        return np.stack([np.roll(x, -offset, axes).reshape(len(x), -1) for offset in self.offsets], axis=-1)


def tensorcircuit(params, x, targets):
    """Under jit and vmap, with the first layer as a product state and each layer's rzz merged."""
    cone = Cone(len(params["w"]), x.ndim - 1)
    n, z = len(cone.offsets), spins(len(cone.offsets))

    def expectation(w, x):
        state = jnp.ones(1)
        for angle in w[0, 0] * x / 2:
            state = jnp.kron(state, jnp.stack([jnp.cos(angle), jnp.sin(angle)]))
        for d, (turned, pairs, mixed) in enumerate(cone.layers()):
            c = tc.Circuit(n, inputs=state.astype(complex))
            for wire in turned if d else ():
                c.ry(wire, theta=w[d, 0] * x[wire])
            coupling = sum(z[:, a] * z[:, b] for a, b in pairs)
            c = tc.Circuit(n, inputs=c.state() * jnp.exp(-0.5j * w[d, 1] * coupling))
            for wire in mixed:
                c.rx(wire, theta=w[d, 2])
            state = c.state()
        return chances(state) @ z[:, 0]

    def loss(p, x):
        each = jax.vmap(expectation, (None, 0))
        # One sample at a time keeps the states in the cache.
        return jnp.mean((jax.lax.map(lambda x: each(p["w"], x).mean(), x) - targets) ** 2)

    return jitted(loss, params, cone.inputs(x))


def qulacs(params, x, targets):
    """One prebuilt circuit, and one adjoint pass for each cone."""
    cone, w = Cone(len(params["w"]), x.ndim - 1), np.asarray(params["w"]).ravel()
    gates = []
    for d, (turned, pairs, mixed) in enumerate(cone.layers()):
        gates += [Gate("RY", [wire], 3 * d, 1.0, 0.0) for wire in turned]
        gates += [Gate("IsingZZ", list(pair), 3 * d + 1, 1.0, 0.0) for pair in pairs]
        gates += [Gate("RX", [wire], 3 * d + 2, 1.0, 0.0) for wire in mixed]
    ready = Qulacs(Circuit(len(cone.offsets), gates, [("Z", [0])], None, None))
    index, inputs = np.array([gate.index for gate in gates]), cone.inputs(x)
    factors = -np.stack([inputs[..., g.wires[0]] ** (g.name == "RY") for g in gates], axis=-1)

    def step():
        values, slopes = np.zeros(factors.shape[:2]), np.zeros(factors.shape)
        for place in np.ndindex(values.shape):
            ready.bind((factors[place] * w[index]).tolist())
            values[place], slopes[place] = ready.value_and_gradient(np.ones(1))
        error = values.mean(axis=1) - targets
        gradient = np.bincount(index, 2 * error @ (slopes * factors).mean(axis=1) / len(error))
        return np.mean(error**2), {"w": gradient.reshape(-1, 3)}

    return step
