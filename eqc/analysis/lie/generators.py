"""The generators of a circuit's dynamical Lie algebra.

The circuit is a product of exponentials exp(-i H). Moving one weight changes some of the H, and what it adds
to them is that weight's generator.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np

from eqc.analysis.instance import LabelledInstance
from eqc.analysis.lie.closure import MOST_QUBITS, lie_dimension
from eqc.circuit.operations import EvolveOperation, Operation, PrepareOperation, exponents
from eqc.diagnostics import EqcError
from eqc.ir import statements as st
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.program import Program
from eqc.pauli.propagation import conjugated
from eqc.pauli.sentences import PauliSentence, combination, commutator, sentence_of
from eqc.portable.arrays import Array
from eqc.samples.weights import frozen_entries, initial_weights

_MOST_ROTATIONS, _MOST_TRIALS = 3_000, 1_000_000
_STEP = 0.37
"""How far a weight is past_constants. Any value will do that is no special angle."""


def circuit_weights(program: Program) -> dict[str, Array]:
    """For each table that a statement uses, a mask of the entries that training moves."""
    used = DependencyAnalysis(program.defines)(*program.main.statements).names
    return {name: ~frozen for name, frozen in frozen_entries(program).items() if name in used}


def algebra_dimension(instance: LabelledInstance) -> int:
    if instance.qubits > MOST_QUBITS:
        raise EqcError(f"the Lie algebra is found on at most {MOST_QUBITS} qubits, not {instance.qubits}")
    return lie_dimension(list(generators(instance)))


def generators(instance: LabelledInstance) -> Iterator[PauliSentence]:
    """Gates that share a weight and can be brought side by side have one generator: the sum of theirs.

    Constant gates are past_constants to the end of the circuit, which conjugates the generators after them.
    Gates that only load an input are left out.
    """
    program, rng = instance.program, np.random.default_rng(0)
    trainable, weights = circuit_weights(program), initial_weights(program)
    for name, mask in trainable.items():
        weights[name] = np.where(mask, rng.uniform(0.2, 1.2, mask.shape), weights[name])
    circuit = instance.operations_at(weights)
    owners = [operation for operation in circuit for _ in _exponents(operation)]
    steps = _all_exponents(circuit)
    trials = len(steps) * sum(int(mask.sum()) for mask in trainable.values())
    if len(steps) > _MOST_ROTATIONS or trials > _MOST_TRIALS:
        title = f"the Lie algebra is found for at most {_MOST_ROTATIONS:,} Pauli rotations"
        raise EqcError(f"{title}, and {_MOST_TRIALS:,} rotations times weights", help="lower the depth")
    changes = list(_changes(instance, weights, trainable, steps))
    varying = {k for change in changes for k in change}
    dependencies = DependencyAnalysis(program.defines)
    constant = [k for k, op in enumerate(owners) if k not in varying and not _loads_input(op, dependencies)]
    first, earlier = min(varying, default=0), _ancestors(steps)

    def past_constants(operator: PauliSentence, k: int) -> PauliSentence:
        undone = (combination([(-1, steps[j])]) for j in reversed(constant) if first < j < k)
        return conjugated(operator, undone)

    for change in changes:
        for layer in _layers(list(change), earlier):
            yield combination((1, past_constants(change[k], k)) for k in layer)
        # In exp(-i (w A + B)), B takes part too.
        yield from (past_constants(steps[k], k) for k in change if commutator(steps[k], change[k]))


def _exponents(operation: Operation) -> list[PauliSentence]:
    if isinstance(operation, EvolveOperation) and not operation.statement.steps:
        return [sentence_of(operation.terms)]
    return [] if isinstance(operation, PrepareOperation) else exponents(operation)


def _all_exponents(circuit: Sequence[Operation]) -> list[PauliSentence]:
    return [exponent for operation in circuit for exponent in _exponents(operation)]


def _changes(
    instance: LabelledInstance,
    weights: Mapping[str, Array],
    trainable: Mapping[str, Array],
    steps: list[PauliSentence],
) -> Iterator[dict[int, PauliSentence]]:
    """For each weight, what moving it adds to each exponent."""
    for name, mask in trainable.items():
        for index in np.argwhere(mask):
            table = weights[name].copy()
            table[tuple(index)] += _STEP
            after = _all_exponents(instance.operations_at({**weights, name: table}))
            if len(after) != len(steps):
                raise EqcError(f"the weight '{name}' decides which gates run, so there is no one Lie algebra")
            pairs = enumerate(zip(steps, after, strict=True))
            yield {k: combination([(1, new), (-1, old)]) for k, (old, new) in pairs if new != old}


def _loads_input(operation: Operation, dependencies: DependencyAnalysis) -> bool:
    calls = (around for around, _ in operation.trail if isinstance(around, st.CallBlock))
    arguments = (argument for call in calls for argument in call.arguments)
    return dependencies(operation.statement, *arguments).on("real input", "discrete input")


def _ancestors(steps: Sequence[PauliSentence]) -> list[int]:
    """For each step, as a bit mask, the steps that must come before it."""
    wires = [reduce(or_, (x | z for x, z in step), 0) for step in steps]
    found: list[int] = []
    for k, step in enumerate(steps):
        mask = 0
        for j in reversed(range(k)):
            if wires[j] & wires[k] and not mask >> j & 1 and commutator(steps[j], step):
                mask |= found[j] | 1 << j
        found.append(mask)
    return found


def _layers(chosen: Sequence[int], earlier: Sequence[int]) -> list[list[int]]:
    """The chosen steps, in groups of which none must come before another."""
    level: dict[int, int] = {}
    layers = defaultdict(list)
    for k in chosen:
        level[k] = 1 + max((level[j] for j in level if earlier[k] >> j & 1), default=0)
        layers[level[k]].append(k)
    return list(layers.values())
