"""Group elements, acting on arrays that have one row for each sample."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.soundness.inputs import shuffled
from benchmarks.soundness.simulator import Operation, PauliSum, operations
from eqc.interpret.evaluate import evaluate, evaluate_operator
from eqc.ir.program import SPATIAL, Graph
from eqc.ir.sets import GraphSet
from eqc.portable.paulis import PAULI_MATRICES
from eqc.symmetry import groups


@dataclass
class Element:
    """`source` maps a set to the old position of what is now at each position."""

    source: dict = field(default_factory=dict)
    inner: tuple = ()
    """Two sets, and a source for the first that applies at the first element of the second."""
    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))
    shift: np.ndarray = field(default_factory=lambda: np.zeros(3))
    input_maps: tuple = ()
    output_maps: tuple = ()
    gates: list = field(default_factory=list)

    def indexed(self, array, dims):
        if self.inner and self.inner[0] in dims:
            items, outer, source = self.inner
            array = array.copy()
            view = np.moveaxis(array, (dims.index(outer) + 1, dims.index(items) + 1), (0, 1))
            view[0] = view[0, source]
        for axis, items in enumerate(dims, 1):
            array = np.take(array, self.source[items], axis) if items in self.source else array
        return array

    def value(self, array, dims, quantity):
        array = self.indexed(array, dims)
        if quantity in SPATIAL:
            # Not a matrix product, which may round two equal vectors differently.
            array = np.sum(array[..., None, :] * self.matrix, axis=-1)
            array = array * (np.sign(np.linalg.det(self.matrix)) if quantity == "pseudovector" else 1)
        return array + self.shift if quantity == "position" else array

    def states(self, states, scope, simulator):
        registers = scope.program.registers
        source = [self.indexed(w[None], registers[name].dims) for name, w in scope.registers().items()]
        return simulator.run(simulator.permuted(states, [w for s in source for w in s.flat]), self.gates)

    def inputs(self, scope, simulator, rng):
        moved = {}
        for name, given in scope.program.inputs.items():
            old = scope.inputs[name]
            if isinstance(given, Graph):
                moved[name] = self.graph(given, old, rng)
            elif given.register:
                # An input has its first wire most significant, and the simulator its last.
                backwards = range(scope.qubits)[::-1]
                turned = self.states(simulator.permuted(old, backwards), scope, simulator)
                moved[name] = simulator.permuted(turned, backwards)
            elif given.values in self.source:
                moved[name] = self.indexed(np.argsort(self.source[given.values])[old], given.dims)
            else:
                moved[name] = self.value(old, given.dims, given.quantity)
        return moved | _mapped(self.input_maps, replace(scope, inputs=moved, defined={}))

    def outputs(self, values, scope):
        declared = scope.program.outputs.items()
        moved = {name: self.value(values[name], output.dims, output.quantity) for name, output in declared}
        tensors = {name: scope.given(value) for name, value in moved.items()}
        return moved | _mapped(self.output_maps, replace(scope, outputs=tensors))

    def graph(self, declared, old, rng):
        nodes, edges = (
            old[part] | {f.name: self.value(old[part][f.name], (), f.quantity) for f in features}
            for part, features in (("nodes", declared.nodes), ("edges", declared.edges))
        )
        source = self.source.get(GraphSet(declared.name, "nodes"))
        if source is not None:
            nodes, edges = {key: column[:, source] for key, column in nodes.items()}, shuffled(edges, rng)
            ends = np.argsort(source)[np.stack([edges["source"], edges["target"]])]
            edges["source"], edges["target"] = ends if declared.directed else rng.permuted(ends, axis=0)
        return {"nodes": nodes, "edges": edges}


def _mapped(maps, scope):
    return {m.name: evaluate(m.value, scope).spread((scope.sample,)) for m in maps}


def _permutations(group, scope):
    order = np.arange(scope.padded_size(group.set))
    if group.family == "D4":
        grid = order.reshape(group.set.grid)
        return [np.rot90(grid).ravel(), grid.T.ravel()]
    others = {"S": [np.r_[order[:2][::-1], order[2:]]], "D": [order[::-1]], "C": []}[group.family]
    return [np.roll(order, 1), *others]


def _rotations(group, scope, rng):
    rotation, rows = Rotation.from_quat(rng.normal(size=4)), scope.sample.size
    x, y, z, w = rotation.as_quat()
    spinors = np.tile(
        w * PAULI_MATRICES["I"]
        - 1j * (x * PAULI_MATRICES["X"] + y * PAULI_MATRICES["Y"] + z * PAULI_MATRICES["Z"]),
        (rows, 1, 1),
    )
    wires = [wire for wires in group.spin for wire in np.unique(evaluate(wires, scope).data)]
    gates = [Operation(spinors, np.full((rows, 1), wire), np.ones(rows, bool)) for wire in wires]
    inversion = Element(matrix=-np.eye(3), gates=operations(group.inversion, scope))
    return [Element(matrix=rotation.as_matrix(), gates=gates), *[inversion] * (group.family == "O(3)")]


def _flow(flow, scope, rng):
    assert not flow.inputs + flow.outputs, "the oracle has no flows of inputs or outputs"
    charge = evaluate_operator(flow.qubits, scope)
    weights, *rest = (t.spread((scope.sample,)) for t in (charge.coefficients, charge.wires, charge.letters))
    return Element(gates=[Operation(hamiltonian=PauliSum.of(rng.normal() * weights, *rest))])


def generators(group, scope, rng):
    """Elements that generate the group. For a connected part, a random one stands for all."""
    match group:
        case groups.Translations():
            return [Element(shift=rng.normal(size=3))]
        case groups.Permutations():
            return [Element({group.set: source}) for source in _permutations(group, scope)]
        case groups.Wreath(inner, outer):
            within = [Element(inner=(inner.set, outer.set, source)) for source in _permutations(inner, scope)]
            return within + generators(outer, scope, rng)
        case groups.Rotations():
            return _rotations(group, scope, rng)
    return [_flow(flow, scope, rng) for flow in group.algebra] + [
        Element(
            {m.set: np.argsort(m.images) for m in generator.sets},
            input_maps=generator.inputs,
            output_maps=generator.outputs,
            gates=operations(generator.qubits, scope),
        )
        for generator in group.generators
    ]
