"""Copying the outputs, forces and standard errors of an evaluated group of samples into a batch's arrays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from eqc.backends.execution.estimates import (
    STEP,
    force_errors,
    output_errors,
    readouts_of,
)
from eqc.chem.forces import position_inputs, positions_in
from eqc.diagnostics import EqcError
from eqc.ir.program import PRESENT, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.portable.batches import Differentiated, gathered, with_leaves
from eqc.portable.inputs import attribute
from eqc.portable.rounds import CallKey, Evaluation
from eqc.portable.tracing import Traced, derivatives_of, is_differentiated, rows_of
from eqc.samples.encode import SAMPLES, Batch, select
from eqc.samples.trees import tree_leaves
from eqc.samples.weights import Weights

ERROR = "_stderr"
"""The suffix that names the standard error of an output, or of `forces`."""


def store_outputs(group: Evaluation, rows: Array, outputs: dict[str, Array]) -> None:
    for name, value in group.known.items():
        index = (rows, *map(slice, value.shape))
        outputs[name][index] = rows_of(value)
        if group.by_means:
            outputs[name + ERROR][index] = output_errors(group, name)


def store_forces(
    program: Program,
    group: Evaluation,
    energy: str,
    rows: Array,
    forces: dict[str, Batch],
    rates: Mapping[CallKey, Array] | None = None,
) -> None:
    entries = _positions(program, group)
    positions = [position for _, _, position in entries]
    found = {"forces": [-slope for slope in derivatives_of(group.known[energy], positions, len(rows))]}
    if group.by_means:
        found["forces" + ERROR] = force_errors(group, energy, positions, rates)
    for name, values in found.items():
        arrays = list(tree_leaves(forces[name]))
        for (k, index, _), value in zip(entries, values, strict=True):
            arrays[k][(rows, *index)] = value


def force_rates(
    program: Program,
    exact: Callable[..., list[Evaluation]],
    params: Weights,
    samples: Iterable[Batch],
    group: Evaluation,
    energy: str,
) -> dict[CallKey, Array] | None:
    """For `force_errors`: ∂²E / ∂x ∂m for each coordinate x and each mean m, by forward differences in x.

    `exact` evaluates a batch as `displaced` copies, without shots.
    None at a branch of the model, where other circuits would run, and if only shots can run the circuits.
    """
    copies, found = 1 + sum(position.size for *_, position in _positions(program, group)), []
    measured = {key: observables for key, (observables, _) in group.circuits.items()}
    for sample in samples:
        by = Differentiated(inputs=positions_in(program, sample), means=True)
        try:
            groups = exact(params, select(sample, np.zeros(copies, int)), by, [""] * copies)
        except EqcError:
            return None  # As under noise on more qubits than a density matrix can have.
        if any({key: own for key, (own, _) in g.circuits.items()} != measured for g in groups):
            return None
        readouts = [readouts_of(g, energy) for g in groups]
        rows = {key: gathered(groups, [own[key] for own in readouts]) for key in measured}
        found.append({key: (own[1:] - own[0]) / STEP for key, own in rows.items()})
    return {key: np.array([own[key] for own in found]) for key in measured}


def displaced(
    program: Program, model: Any, params: Weights, inputs: Sequence[Any], copies: Array, *others: Any
) -> Evaluation:
    """Evaluate copies of a sample, where copy k > 0 has its k-th coordinate moved by STEP.

    The sample is read before that, so its neighbour list stays the same.
    """
    fixed = [
        with_leaves(x, lambda leaf: Traced(leaf.rows) if is_differentiated(leaf) else leaf) for x in inputs
    ]
    group, first = Evaluation(model, params, fixed, copies, *others), 1
    for *_, position in _positions(program, group):
        is_moved = copies[:, None] == first + np.arange(position.size)
        position.rows = position.rows + STEP * is_moved.reshape(position.rows.shape)
        first += position.size
    return group


def blank_output(program: Program, output: str, batch: Batch) -> Array:
    """Zeros for an output of every sample, padded as the batch is."""
    rows = len(batch[SAMPLES])
    dims = program.outputs[output].value.type.dims
    lengths = [batch[d.graph][d.part][PRESENT].shape[1] if isinstance(d, GraphSet) else d.size for d in dims]
    return np.zeros((rows, *lengths))


def _positions(program: Program, group: Evaluation) -> list[tuple[int, tuple[int, ...], Traced]]:
    """Each traced position: which of the batch's position arrays has it, and its index in a sample's row."""
    inputs = dict(zip(program.inputs, group.inputs, strict=True))
    arrays: list[list[tuple[tuple[int, ...], Traced]]] = [
        [((), inputs[given.name])] for given in position_inputs(program)
    ]
    for name, graph in program.graphs.items():
        for feature in (attribute(f.name) for f in graph.nodes if f.quantity == "position"):
            arrays.append([((k,), getattr(node, feature)) for k, node in enumerate(inputs[name].nodes)])
    return [(k, index, position) for k, entries in enumerate(arrays) for index, position in entries]
