"""What "holds" means, by brute force. It shares nothing with eqc.check or eqc.symmetry but the spec's IR."""

from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations, groupby

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import expm_multiply
from scipy.spatial.transform import Rotation

from eqc.ir import claims, simulate
from eqc.ir import statements as st
from eqc.ir.domains import random_graph, random_values
from eqc.ir.evaluate import evaluate, evaluate_operator, evaluate_outputs
from eqc.ir.gates import PAULI
from eqc.ir.operations import EvolveOperation, PrepareOperation, operations
from eqc.ir.operators import collected, written_terms
from eqc.ir.program import Graph
from eqc.ir.scope import Scope
from eqc.ir.sets import GraphSet

GRAPH_SIZES = (4, 5, 3, 2, 4, 1, 5, 4)
OTHER_SAMPLES = 3


@dataclass
class Element:
    """`source` maps a set to the old position of what is now at each position."""

    source: dict = field(default_factory=dict)
    inner: tuple = ()
    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))
    shift: np.ndarray = field(default_factory=lambda: np.zeros(3))
    maps: tuple = ()
    gates: list = field(default_factory=list)

    def indexed(self, array, dims):
        if self.inner and self.inner[0] in dims:
            items, outer, sources = self.inner
            moved = np.moveaxis(array, (dims.index(outer), dims.index(items)), (0, 1))
            moved = np.array([row[source] for row, source in zip(moved, sources, strict=True)])
            array = np.moveaxis(moved, (0, 1), (dims.index(outer), dims.index(items)))
        for axis, items in enumerate(dims):
            array = np.take(array, self.source[items], axis) if items in self.source else array
        return array

    def value(self, array, dims, quantity):
        array = self.indexed(array, list(dims))
        if quantity in ("position", "vector", "pseudovector"):
            array = array @ self.matrix.T * (np.linalg.det(self.matrix) if quantity == "pseudovector" else 1)
        return array + self.shift if quantity == "position" else array

    def state(self, state, scope):
        order = [self.indexed(w, list(scope.program.registers[n].dims)) for n, w in scope.registers().items()]
        state = state.transpose([int(wire) for wires in order for wire in wires.flat])
        for gate in self.gates:
            state = simulate.apply_matrix(state, *gate) if isinstance(gate, tuple) else run(state, [gate])
        return state

    def inputs(self, scope, rng):
        moved = {}
        for name, given in scope.program.inputs.items():
            old = scope.inputs[name]
            if isinstance(given, Graph):
                moved[name] = self.graph(given, old, rng)
            elif given.register:
                moved[name] = self.state(old.reshape((2,) * scope.qubits), scope).ravel()
            elif given.values in self.source:
                renamed = np.argsort(self.source[given.values])[old]
                moved[name] = self.indexed(renamed, list(given.dims))
            else:
                moved[name] = self.value(old, given.dims, given.quantity)
        return moved | {m.name: evaluate(m.value, replace(scope, inputs=moved)).data for m in self.maps}

    def graph(self, declared, old, rng):
        source = self.source.get(GraphSet(declared.name, "nodes"))
        if source is None:
            return old
        order = rng.permutation(len(old["edges"]["source"]))
        edges = {key: column[order] for key, column in old["edges"].items()}
        ends = np.argsort(source)[np.stack([edges["source"], edges["target"]])]
        edges["source"], edges["target"] = ends if declared.directed else rng.permuted(ends, axis=0)
        return {"nodes": {key: column[source] for key, column in old["nodes"].items()}, "edges": edges}


def permutation(group, scope, rng):
    """Never the identity, if the group has anything else."""
    size = scope.padded_size(group.set)
    if group.family == "D4":
        grid = np.arange(size).reshape(group.set.grid)
        every = [np.rot90(side, k).ravel() for side in (grid, grid.T) for k in range(4)]
    elif group.family == "S":
        every = [rng.permutation(size) for _ in range(20)]
    else:
        signs = (1, -1) if group.family == "D" else (1,)
        every = [np.roll(np.arange(size)[::sign], k) for sign in signs for k in range(size)]
    moving = [p for p in every if (p != np.arange(size)).any()] or every
    return moving[rng.integers(len(moving))]


def elements(group, scope, rng):
    """A random element, or several where the group has parts of different kinds."""
    if isinstance(group, claims.Translations):
        return [Element(shift=rng.normal(size=3))]
    if isinstance(group, claims.Permutations):
        return [Element({group.set: permutation(group, scope, rng)})]
    if isinstance(group, claims.Wreath):
        sources = [np.arange(group.inner.set.size) for _ in group.outer.set.elements]
        sources[rng.integers(len(sources))] = permutation(group.inner, scope, rng)
        return [
            Element(inner=(group.inner.set, group.outer.set, sources)),
            *elements(group.outer, scope, rng),
        ]
    if isinstance(group, claims.Rotations):
        rotation = Rotation.from_quat(rng.normal(size=4))
        x, y, z, w = rotation.as_quat()
        spinor = w * PAULI["I"] - 1j * (x * PAULI["X"] + y * PAULI["Y"] + z * PAULI["Z"])
        gates = [(spinor, [wire]) for wires in group.spin for wire in evaluate(wires, scope).data.flat]
        inversion = Element(matrix=-np.eye(3), gates=operations(group.inversion, scope))
        return [Element(matrix=rotation.as_matrix(), gates=gates), *[inversion] * (group.family == "O(3)")]
    assert not any(part.outputs or part.inputs for part in group.algebra), "the oracle has no such flows"
    assert not any(part.outputs for part in group.generators), "the oracle has no maps of outputs"
    charges = [written_terms(evaluate_operator(flow.qubits, scope)) for flow in group.algebra]
    times = rng.normal(size=len(charges))
    return [
        Element(
            {m.set: np.argsort(m.images) for m in g.sets}, maps=g.inputs, gates=operations(g.qubits, scope)
        )
        for g in group.generators
    ] + [
        Element(gates=[EvolveOperation(None, (), tuple((t * weight, string) for weight, string in terms))])
        for t, terms in zip(times, charges, strict=True)
    ]


_STRINGS = {}


def run(state, circuit):
    for operation in circuit:
        if not isinstance(operation, EvolveOperation):
            state = simulate.run(state, [operation])
            continue
        terms = collected(operation.terms)
        if all(simulate.commute(a, b) for a, b in combinations(terms, 2)):
            state = simulate.evolve(state, operation.terms)
            continue
        for string in terms:
            if (string, state.ndim) not in _STRINGS:
                factors = (sparse.csr_array(PAULI[dict(string).get(w, "I")]) for w in range(state.ndim))
                _STRINGS[string, state.ndim] = reduce(sparse.kron, factors).tocsr()
        matrix = sum(weight.real * _STRINGS[string, state.ndim] for string, weight in terms.items())
        state = expm_multiply(-1j * matrix, state.ravel()).reshape(state.shape)
    return state


def distance(a, b):
    return np.linalg.norm(a * np.exp(1j * np.angle(np.vdot(a, b))) - b)


def sample(program, rng, nodes):
    drawn = {}
    for name, given in program.inputs.items():
        if isinstance(given, Graph):
            edges = [rng.permutation(pair) for pair in combinations(range(nodes), 2) if rng.random() < 0.65]
            drawn[name] = random_graph(given, rng, nodes, [edges[k] for k in rng.permutation(len(edges))])
        else:
            drawn[name] = random_values(given, rng, 1)[0, ...]
    return drawn


def encoding_of(operation):
    calls = [around.block for around, _ in operation.trail if isinstance(around, st.CallBlock)]
    return next((block.name for block in calls if block.is_encoding), None)


def unrolled(body, scope, symmetry):
    def on_purpose(operation):
        return any(
            isinstance(around, st.Breaks) and symmetry in around.symmetries for around, _ in operation.trail
        )

    return [operation for operation in operations(body, scope) if not on_purpose(operation)]


def residuals(symmetry, element, here, rng):
    program = here.program
    there = Scope(program, here.params, element.inputs(here, rng))
    generic = rng.normal(size=(2,) * here.qubits) + 1j * rng.normal(size=(2,) * here.qubits)
    generic /= np.linalg.norm(generic)

    def circuits(before, after):
        if not any(isinstance(operation, PrepareOperation) for operation in before):
            yield distance(
                element.state(run(generic, before), here), run(element.state(generic, here), after)
            )

    def readouts(before, after):
        old, new = (
            evaluate_outputs(replace(scope, measurement=simulate.measure(state), defined={}))
            for scope, state in ((here, before), (there, after))
        )
        for name, output in program.outputs.items():
            expected = element.value(old[name].data, output.dims, output.quantity)
            yield np.abs(expected - new[name].data).max() / max(1, np.abs(expected).max())

    states = [run(simulate.zeros(s.qubits), unrolled(program.state, s, symmetry.name)) for s in (here, there)]
    before, after = (unrolled(program.circuit, scope, symmetry.name) for scope in (here, there))
    yield from readouts(run(states[0], before), run(states[1], after))
    if not symmetry.outputs_only and here.qubits:
        yield distance(element.state(states[0], here), states[1])
        yield from circuits(before, after)
        yield from readouts(generic, element.state(generic, here))
        uses = (
            [list(group) for name, group in groupby(side, encoding_of) if name] for side in (before, after)
        )
        for pair in zip(*uses, strict=False):
            yield from circuits(*pair)


def largest_residual(program, symmetry, seed, enough):
    """Over random weights, samples and elements. It stops at `enough`, and NaN comes out as NaN."""
    rng, worst = np.random.default_rng([seed, 2718]), 0.0
    for nodes in GRAPH_SIZES if program.graphs else range(OTHER_SAMPLES):
        weights = {name: rng.uniform(-1.2, 1.2, param.shape) for name, param in program.params.items()}
        here = Scope(program, weights, sample(program, rng, nodes))
        for element in (e for factor in symmetry.factors for e in elements(factor, here, rng)):
            worst = np.max([worst, *residuals(symmetry, element, here, rng)])
            if not worst <= enough:
                return worst
    return worst
