"""What "holds" means, by brute force. It shares nothing with eqc.check or eqc.symmetry but the spec's IR."""

from dataclasses import replace
from itertools import groupby
from math import prod

import numpy as np

from benchmarks.soundness import inputs
from benchmarks.soundness.elements import generators
from benchmarks.soundness.simulator import ProductStates, StateVectors, operations
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.program import reachable

HOLDS_BELOW, BROKEN_ABOVE = 1e-11, 1e-8
"""The oracle calls nothing in between, where two honest simulations could fall on either side."""
AMPLITUDES, FEWEST_ROWS, MOST_ROWS = 2**12, 4, 128
"""How large a batch of degenerate samples is."""
EXHAUSTIVE = 8
"""All samples are tried if they fill no more batches than this."""
ALWAYS_DENSE, LARGEST_DENSE_GRAPH = 6, 11
"""In qubits."""


def truth(program, seed, rounds=None):
    """Whether each symmetry holds, or None if one cannot be called.

    `rounds` says, by name, how often to draw new samples and weights for a symmetry, if more than once.
    """
    rounds = dict.fromkeys(program.symmetries, 1) | (rounds or {})
    with np.errstate(all="ignore"):
        found = {
            name: largest_residual(program, s, seed, rounds[name]) for name, s in program.symmetries.items()
        }
    if all(residual < HOLDS_BELOW or residual > BROKEN_ABOVE for residual in found.values()):
        return {name: bool(residual < HOLDS_BELOW) for name, residual in found.items()}
    return None


def largest_residual(program, symmetry, seed, rounds):
    """It stops at the first that shows a violation, and NaN comes out as NaN."""
    rng, worst = np.random.default_rng([seed, 2718]), 0.0
    for simulator, batch, rows in _batches(program, rounds, rng):
        weights = {name: rng.uniform(-1.2, 1.2, param.shape) for name, param in program.params.items()}
        scope = Scope(program, weights, batch, Axis("sample", rows))
        for residual in Comparison(symmetry, scope, simulator, rng).residuals():
            if not (worst := np.max(residual, initial=worst)) <= BROKEN_ABOVE:
                return worst
    return worst


def _batches(program, rounds, rng):
    marks, separable = inputs.thresholds(program), _is_separable(program)
    for nodes in (inputs.graph_sizes(marks) if program.graphs else [None]) * rounds:
        qubits = sum(prod(dim.size or nodes for dim in r.dims) for r in program.registers.values())
        if separable and qubits > ALWAYS_DENSE:
            simulator, rows = ProductStates(qubits), AMPLITUDES // (2 * qubits)
        elif nodes in (None, *inputs.SMALL_GRAPHS) or qubits <= LARGEST_DENSE_GRAPH:
            simulator, rows = StateVectors(qubits), AMPLITUDES // 2**qubits
        else:
            continue
        rows = int(np.clip(rows // 2 if nodes else rows, FEWEST_ROWS, MOST_ROWS))
        every = inputs.exhaustive(program, EXHAUSTIVE * rows)
        yield simulator, *(every or (inputs.degenerate(program, marks, rows, nodes, rng), rows))


def _is_separable(program):
    """Whether product states are enough to run the model and its groups."""
    roots = (*program.main.statements, *program.outputs.values(), *program.symmetries.values())
    return not any(
        isinstance(node, st.Evolve | st.Prepare)
        or (isinstance(node, st.Apply) and node.gate.wires > 1)
        or (isinstance(node, ex.Measure) and node.outcome)
        or getattr(node, "register", None)
        or getattr(node, "algebra", None)
        for node in reachable(program.defines, *roots, *program.inputs.values())
    )


def _stacked(batches):
    if isinstance(batches[0], dict):
        return {key: _stacked([batch[key] for batch in batches]) for key in batches[0]}
    return np.concatenate(batches)


class Comparison:
    """The samples x and their images g·x under each generator, run as one batch in that order."""

    def __init__(self, symmetry, scope, simulator, rng):
        self.symmetry, self.scope, self.simulator, self.rng = symmetry, scope, simulator, rng
        self.rows = scope.sample.size
        self.elements = [g for factor in symmetry.factors for g in generators(factor, scope, rng)]
        batch = _stacked([scope.inputs, *(g.inputs(scope, simulator, rng) for g in self.elements)])
        self.whole = Scope(
            scope.program, scope.params, batch, Axis("sample", self.rows * (1 + len(self.elements)))
        )

    def residuals(self):
        """One for each part that docs/checking.md defines, and each row."""
        simulator, program = self.simulator, self.scope.program
        state, circuit = self.unrolled(program.main.state), self.unrolled(program.main.body)
        prepared = simulator.run(simulator.zeros(self.whole.sample.size), state)
        if not self.symmetry.outputs_only and simulator.qubits:
            generic = self.with_images(simulator.generic(self.rows, self.rng))
            encodings = [list(calls) for name, calls in groupby(circuit, lambda op: op.encoding) if name]
            yield self.of_states(prepared)
            yield from (self.of_states(simulator.run(generic, part)) for part in (circuit, *encodings))
            yield from self.of_outputs(generic)
            yield from self.of_outputs(self.with_images(simulator.polarised(self.rows, self.rng)))
        yield from self.of_outputs(simulator.run(prepared, circuit))

    def unrolled(self, body):
        return [op for op in operations(body, self.whole) if not op.breaks(self.symmetry.name)]

    def with_images(self, states):
        return _stacked([states, *(g.states(states, self.scope, self.simulator) for g in self.elements)])

    def of_states(self, states):
        return self.simulator.distance(self.with_images(states[: self.rows]), states)

    def of_outputs(self, states):
        axis = self.whole.sample
        measured = replace(self.whole, measurement=self.simulator.measurement(states, axis), defined={})
        actual = {name: value.spread((axis,)) for name, value in evaluate_outputs(measured).items()}
        given = {name: value[: self.rows] for name, value in actual.items()}
        for name, expected in _stacked(
            [given, *(g.outputs(given, self.scope) for g in self.elements)]
        ).items():
            apart, size = (
                np.abs(a).reshape(axis.size, -1).max(axis=1) for a in (expected - actual[name], expected)
            )
            yield apart / np.maximum(1, size)
