"""The dimension of a circuit's dynamical Lie algebra.

The circuit is a product of exponentials exp(-i H). Moving one weight changes some of the H, and what it adds
to them is that weight's generator. To close the generators, all Pauli words that nested commutators can reach
are listed. Each generator G then gives a sparse matrix for [G, ·] over those words, and the algebra is the
smallest subspace that holds the generators and that those matrices keep.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from eqc import limits
from eqc.analysis.instance import LabelledInstance
from eqc.circuit.operations import EvolveOperation, Operation, PrepareOperation, exponents
from eqc.diagnostics import EqcError
from eqc.ir import statements as st
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.expressions import CircuitCall
from eqc.ir.program import Program
from eqc.pauli.closure import closed_words
from eqc.pauli.propagation import conjugated
from eqc.pauli.sentences import IDENTITY, PauliSentence, combination, commutator, sentence_of
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliWord, anticommute, word_product
from eqc.samples.weights import frozen_entries, initial_weights
from eqc.symmetry.subspaces import AmbiguousRankError, ModularSpan, OrthonormalSpan, reduced_rows, residues

_STEP = 0.37
"""How far a weight is moved. Any value will do that is no special angle."""
_MOST_QUBITS = 31
"""Words are sorted and searched by their index among all words, which has to fit 63 bits."""


def circuit_weights(program: Program) -> dict[str, Array]:
    """For each table that a statement or a call uses, a mask of the entries that training moves."""
    calls = (node for node in program.nodes() if isinstance(node, CircuitCall))
    used = DependencyAnalysis(program.defines)(*program.main.statements, *calls).names
    return {name: ~frozen for name, frozen in frozen_entries(program).items() if name in used}


def algebra_dimension(instance: LabelledInstance) -> int:
    if instance.program.called and not instance.qubits:
        help = "a called circuit's generators depend on its arguments; write it as the main circuit of a spec"
        raise EqcError("the Lie algebra is that of the main circuit, and this spec has none", help=help)
    if instance.qubits > _MOST_QUBITS:
        raise EqcError(f"the Lie algebra is found on at most {_MOST_QUBITS} qubits, not {instance.qubits}")
    return lie_dimension(list(generators(instance)))


def generators(instance: LabelledInstance) -> Iterator[PauliSentence]:
    """Gates that share a weight and can be brought side by side have one generator: the sum of theirs.

    Constant gates are moved to the end of the circuit, which conjugates the generators after them.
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
    if len(steps) > limits.LIE_ROTATIONS or trials > limits.LIE_TRIALS:
        title = f"the Lie algebra is found for at most {limits.LIE_ROTATIONS:,} Pauli rotations"
        raise EqcError(f"{title}, and {limits.LIE_TRIALS:,} rotations times weights", help="lower the depth")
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


def lie_dimension(generators: Sequence[PauliSentence]) -> int:
    """Multiples of the identity, which are global phases, do not count.

    >>> x, z = (1, 0), (0, 1)
    >>> lie_dimension([{x: 1.0}, {z: 1.0}])  # su(2)
    3
    """
    terms, rows = _as_rows(generators)
    words = _reachable(terms)
    if len(rows) == len(terms):
        # Every term is a generator on its own, and the commutator of two words is one word.
        return len(words)
    exact = residues(rows)
    span = OrthonormalSpan(len(words)) if exact is None else ModularSpan()
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True) if exact is None else exact
    adjoints = [_adjoint(terms[row != 0], row[row != 0], words) for row in rows]
    _require_affordable(len(rows), words)
    newest, dimension = np.zeros((len(rows), len(words))), 0
    newest[:, np.searchsorted(words, terms)] = rows
    try:
        newest = span.add(newest)
        dimension = len(newest)
        while len(newest) and dimension < len(words):
            found = []
            for adjoint in adjoints:
                found.append(span.add((adjoint @ newest.T).T))
                dimension += len(found[-1])
                _require_affordable(dimension, words)
            newest = np.concatenate(found)
    except AmbiguousRankError:
        title = f"rounding hides the dimension of the Lie algebra, which is at least {dimension:,}"
        raise EqcError(
            title, help="ask about a smaller instance, or give a sample of whole numbers"
        ) from None
    return dimension


def _index(word: PauliWord) -> Any:
    return word[0] * 2**_MOST_QUBITS + word[1]


def _word(index: Any) -> PauliWord:
    return index >> _MOST_QUBITS, index & (2**_MOST_QUBITS - 1)


def _too_large(reason: str) -> EqcError:
    help = "ask about a smaller instance, with --set or --nodes"
    return EqcError(f"the Lie algebra is too large to find: {reason}", help=help)


def _require_affordable(dimension: int, words: Array) -> None:
    if dimension**2 * len(words) > limits.LIE_WORK:
        raise _too_large(f"its dimension is at least {dimension:,}")


def _as_rows(generators: Sequence[PauliSentence]) -> tuple[Array, Array]:
    """The indices of the generators' words, and a basis of the generators' span over those."""
    indexed = [{_index(word): c for word, c in g.items() if word != IDENTITY} for g in generators]
    indexed = [generator for generator in indexed if generator]
    terms = np.array(sorted({index for generator in indexed for index in generator}), np.int64)
    if len(indexed) * len(terms) > limits.LIE_PRODUCTS:
        raise _too_large(f"its generators have {len(terms):,} terms")
    rows = np.zeros((len(indexed), len(terms)))
    for row, generator in zip(rows, indexed, strict=True):
        row[np.searchsorted(terms, list(generator))] = list(generator.values())
    return terms, reduced_rows(rows) if indexed else rows


def _reachable(terms: Array) -> Array:
    """The index of every word that nested commutators of the terms give, sorted."""

    def watch(words: int, _: int) -> None:
        if words > limits.LIE_WORDS or words * len(terms) > limits.LIE_PRODUCTS:
            raise _too_large(f"it spans more than {words:,} Pauli words")

    seeds = list(map(_word, terms.tolist()))
    x, z = closed_words(seeds, watch)[:, :, 0].astype(np.int64).T
    return np.sort(_index((x, z)))


def _adjoint(terms: Array, coefficients: Array, words: Array) -> Any:
    """The sparse matrix of -i [H, ·] / 2, for the H with these terms."""
    from scipy.sparse import coo_array

    rows, columns, values, (x, z) = [], [], [], _word(words)
    for term, coefficient in zip(terms.tolist(), coefficients, strict=True):
        at = np.flatnonzero(anticommute(_word(term), (x, z)))
        power, products = word_product(_word(term), (x[at], z[at]))
        rows.append(np.searchsorted(words, _index(products)))
        columns.append(at)
        values.append(coefficient * (2 - power))  # -i · i^power, for a power of 1 or 3
    entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
    return coo_array(entries, shape=(len(words), len(words))).tocsr()
