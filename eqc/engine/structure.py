"""The step on the host: where graphs or discrete inputs decide the gates, a batch stores its method."""

import numpy as np

from eqc.engine import dispatch
from eqc.engine.memory import usable_bytes
from eqc.engine.method import DoesNotFit
from eqc.engine.plan.rewrites import measurement_counts
from eqc.engine.statevector.method import surely_fits
from eqc.engine.survey import Survey
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir.expressions import MAIN
from eqc.ir.program import PRESENT, Program
from eqc.limits import NARROW_QUBITS
from eqc.portable.arrays import Array
from eqc.samples.batches import graph_lengths, input_arrays, qubit_counts
from eqc.samples.encode import SAMPLES, Batch, select
from eqc.samples.trees import tree_leaves

STRUCTURE = "_structure"
"""The reserved entry of a batch for what was worked out on the host, by circuit and then by method."""
GROUPS = "_groups"
"""Its entry in place of the circuit's, if the samples need different methods."""
DIGEST = "_digest"
"""Its entry for the `digest` of the samples that it was made for."""

# Samples that run one by one are computed again for their gradient, and each method is compiled.
_MIXING_FACTOR, _MIXING_SECONDS = 1.5, 1e-3


def is_chosen_on_host(program: Program, batch: Batch, method: str) -> bool:
    """Whether the samples' own graphs or discrete inputs may decide the method. It reads only shapes."""
    is_discrete = program.graphs or any(getattr(given, "values", None) for given in program.inputs.values())
    if not (is_discrete and len(batch[SAMPLES]) and MAIN in measurement_counts(program)):
        return False
    return _padded_qubits(program, batch) > NARROW_QUBITS if method == "auto" else method != "statevector"


def with_structure(program: Program, batch: Batch, method: str = "auto") -> Batch:
    """A NumPy batch, at its final padding, with the choice of its method and what that has worked out.

    It raises `DoesNotFit` if nothing can simulate one of the samples.
    """
    if not is_chosen_on_host(program, batch, method):
        return batch
    survey = survey_of(program, batch, method, usable_bytes())
    if refusals := survey.refusals():
        raise refusals[min(refusals)]
    whole, padded = survey.whole(), _padded_qubits(program, batch)
    if padded > survey.qubits.max() and not surely_fits(padded, survey.usable):
        whole.pop("statevector", None)
    apart = _MIXING_FACTOR * sum(choice.cost.seconds_for(1) for choice in survey.choices) + _MIXING_SECONDS
    best = min(whole, key=whole.__getitem__, default=None)
    if best and whole[best] <= apart:
        structure: Batch = {MAIN: {best: survey.offers[best].arrays}}
        is_empty = not any(array.size for array in tree_leaves(structure))
    else:
        structure, is_empty = {GROUPS: _groups(survey)}, False
    return batch | {STRUCTURE: structure if is_empty else structure | {DIGEST: digest(program, batch)}}


def method_groups(program: Program, batch: Batch, method: str = "auto") -> Array:
    """A number for each sample of a NumPy batch, which those that are best run by one method share."""
    if method != "auto" or not is_chosen_on_host(program, batch, method):
        return np.zeros(len(batch[SAMPLES]), int)
    choices = survey_of(program, batch, method, usable_bytes()).choices
    return np.array([list(dispatch.METHODS).index(choice.name) for choice in choices])


def oversized(program: Program, batch: Batch, method: str, usable: int) -> dict[int, DoesNotFit]:
    """By row, the samples of a NumPy batch that cannot be simulated in that many bytes."""
    if not program.graphs or MAIN not in measurement_counts(program):
        return {}
    rows = np.arange(len(batch[SAMPLES]))
    if method in ("auto", "statevector"):
        rows = rows[
            [not surely_fits(qubits, usable) for qubits in qubit_counts(program.main, batch).tolist()]
        ]
    refusals = survey_of(program, batch, method, usable).of(rows).refusals() if len(rows) else {}
    return {int(rows[k]): refusal for k, refusal in refusals.items()}


def digest(program: Program, batch: Batch) -> Array:
    """For each sample, a checksum of the graphs and discrete inputs. NumPy and JAX give the same."""
    arrays = [array for declared, array in input_arrays(program, batch) if declared.values]
    for nodes, edges in ((batch[name]["nodes"], batch[name]["edges"]) for name in program.graphs):
        arrays += [nodes[PRESENT], edges[PRESENT], edges["source"], edges["target"]]
    total, rng = np.zeros(len(batch[SAMPLES]), np.uint32), np.random.default_rng(0)
    for array in arrays:
        entries = array.reshape(len(total), -1).astype(np.uint32)
        odd = rng.integers(2**32, size=entries.shape[1], dtype=np.uint32) | 1
        total = total + (entries * odd).sum(axis=1, dtype=np.uint32)
    return total


def survey_of(program: Program, batch: Batch, method: str, usable: int) -> Survey:
    # A network plans a graph far sooner than the others do, and its cost then lets them give up early.
    first = ("statevector", "network") if program.graphs else ()
    names = sorted(dispatch.candidates(method), key=lambda name: name not in first)
    return Survey(program, batch, {name: dispatch.method_named(name) for name in names}, usable)


def _padded_qubits(program: Program, batch: Batch) -> int:
    return Scope(program, {}, batch, Axis("sample", len(batch[SAMPLES]))).qubits


def _groups(survey: Survey) -> Batch:
    """By method: its `member` samples, their graphs' `lengths` as shapes, and their own structure."""
    names, groups = np.array([choice.name for choice in survey.choices]), {}
    for name in np.unique(names).tolist():
        member = names == name
        own = survey_of(survey.program, survey.batch, name, survey.usable).of(np.flatnonzero(member))
        # The other rows repeat a member's, and are never read.
        arrays = select(own.offers[name].arrays, np.maximum(member.cumsum() - 1, 0))
        lengths = graph_lengths(survey.program, own.batch)
        groups[name] = {
            "member": member,
            "lengths": {graph: np.zeros((len(member), 0, *both), np.int8) for graph, both in lengths.items()},
            STRUCTURE: {MAIN: {name: arrays}},
        }
    return groups
