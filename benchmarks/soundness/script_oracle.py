"""Whether a script is equivariant, by brute force. It uses no code of eqc's and no SDK."""

from functools import reduce
from itertools import combinations

import numpy as np

from benchmarks.soundness.scripts import NARROW, WEIGHTS

PAULI = {"X": np.array([[0, 1], [1, 0]]), "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1])}
ZERO, ONE, EYE = np.diag([1, 0]), np.diag([0, 1]), np.eye(2)
ROUNDS = 24
CLEAR = (1e-11, 1e-8)
"""A residual between these is too close to call."""


def rotation(generator, angle):
    return np.cos(angle / 2) * np.eye(len(generator)) - 1j * np.sin(angle / 2) * generator


def spin_turn(vector):
    length = np.linalg.norm(vector)
    return rotation(np.tensordot(vector / (length or 1), list(PAULI.values()), 1), length)


def matrix(name, angle):
    if name == "rv":
        return spin_turn(angle)
    if name[0] == "c":
        return np.kron(ZERO, EYE) + np.kron(ONE, matrix(name[1:], angle))
    if name[0] == "r":
        return rotation(reduce(np.kron, [PAULI[letter] for letter in name[1:].upper()]), angle)
    return (PAULI["X"] + PAULI["Z"]) / 2**0.5 if name == "h" else PAULI[name.upper()]


def applied(state, gate, wires):
    count = len(wires)
    product = np.tensordot(gate.reshape((2,) * 2 * count), state, (range(count, 2 * count), wires))
    return np.moveaxis(product, range(count), wires)


class Branches:
    """One unnormalised state for each sequence of outcomes. Measurements really collapse."""

    def __init__(self, states):
        self.states = states

    def gate(self, name, angle, *wires):
        if name == "pool":
            zero, one = ([applied(s, bit, wires[:1]) for s in self.states] for bit in (ZERO, ONE))
            self.states = zero + [applied(s, matrix("ry", angle), wires[1:]) for s in one]
        else:
            self.states = [applied(s, matrix(name, angle), wires) for s in self.states]


def density(states):
    return sum(np.outer(state, state.conj()) for state in states)


def means(observables, states):
    def mean(string):
        images = (reduce(lambda s, f: applied(s, PAULI[f[0]], [f[1]]), string, state) for state in states)
        return sum(np.vdot(state, image).real for state, image in zip(states, images, strict=True))

    return np.sort([sum(map(mean, observable)) for observable in observables])


def draw(script, size, rng, number):
    """An input, and its number of qubits. Two rounds in three have ties or large values."""
    if script.kind == "graph":
        size = 2 + number % 5
        edges = [{"source": a, "target": b} for a, b in combinations(range(size), 2) if rng.random() < 0.6]
        return {"nodes": [{"f": value} for value in rng.normal(size=size)], "edges": edges}, size
    if script.kind == "spin":
        return rng.normal(size=(size, 3)), size
    values = rng.normal(size=size) * (1, 1, 8)[number % 3]
    return rng.choice(values[:2], size) if number % 3 == 1 else values, size


def elements(script, x, size, rng):
    """For each generator g, or a random element of a continuous group: g·x, and U(g) as a function."""

    def each_wire(gate):
        return lambda state: reduce(lambda s, wire: applied(s, gate, [wire]), range(size), state)

    if script.group == "flip":
        yield -x, each_wire(PAULI["X"])
    elif script.group == "number":
        yield x, each_wire(matrix("rz", rng.normal()))
    elif script.group == "spin":
        turn = spin_turn(rng.normal(size=3))
        turned = [turn @ pauli @ turn.conj().T for pauli in PAULI.values()]
        space = np.array([[np.trace(a @ b).real / 2 for b in turned] for a in PAULI.values()])
        yield x @ space.T, each_wire(turn)
    else:
        sites = np.arange(size)
        others = {"D": [sites[::-1]], "S": [np.r_[1, 0, 2:size]], "graph": [rng.permutation(size)]}
        for images in [np.roll(sites, 2 if script.group == "pooling" else 1), *others.get(script.group, [])]:
            yield relabelled(x, images, rng), lambda state, images=images: np.moveaxis(state, sites, images)


def relabelled(x, images, rng):
    if not isinstance(x, dict):
        return x[np.argsort(images)]
    ends = [rng.permutation([images[e["source"]], images[e["target"]]]).tolist() for e in x["edges"]]
    edges = [{"source": ends[k][0], "target": ends[k][1]} for k in rng.permutation(len(ends))]
    return {"nodes": [x["nodes"][k] for k in np.argsort(images)], "edges": edges}


def residuals(script, rng):
    namespace, size = {}, min(script.size, NARROW)
    exec(script.source("oracle", size)[0], namespace)

    def run(w, x, start):
        branches = Branches([start])
        return namespace["circuit"](w, x, branches), branches.states

    for number in range(ROUNDS):
        (x, qubits), w = draw(script, size, rng, number), rng.normal(size=WEIGHTS)
        generic = rng.normal(size=(2**qubits, 2)).view(complex).reshape((2,) * qubits) / 2 ** (qubits / 2)
        start = generic if script.layer else np.eye(2**qubits)[0].reshape(generic.shape)
        observables, before = run(w, x, start)
        for moved, unitary in elements(script, x, qubits, rng):
            _, after = run(w, moved, unitary(start) if script.layer else start)
            if script.kind == "outputs":
                yield np.abs(means(observables, before) - means(observables, after)).max()
            else:
                yield np.linalg.norm(density(map(unitary, before)) - density(after))
                apart = means(observables, [generic]) - means(observables, [unitary(generic)])
                yield np.abs(apart).max(initial=0)


def truth(script, seed):
    """None if it is too close to call."""
    largest = 0.0
    for residual in residuals(script, np.random.default_rng([seed, 17])):
        if (largest := max(largest, residual)) > CLEAR[1]:
            return False
    return True if largest < CLEAR[0] else None
