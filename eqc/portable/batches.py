"""Outputs and their derivatives for many samples, with one job for each round of circuits.

Samples with the same whole numbers and graphs form a group, whose real inputs are traced together.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.inputs import GraphItem, GraphItems, Params, is_record, read_inputs, read_weights
from eqc.portable.model import ModelDefinition
from eqc.portable.observables import Observable, measurement_settings
from eqc.portable.rounds import CallKey, Evaluation
from eqc.portable.shifts import Measured, sweep_of
from eqc.portable.sweeps import Means, Measurer, Sweep, measured_together, with_matrices
from eqc.portable.tape import Instruction
from eqc.portable.tracing import DivergenceError, Traced, derivatives_of, rows_of

Samples = Iterable[Mapping[str, Any]]


class Differentiated(NamedTuple):
    """What derivatives will be taken by. Each gate that moves with these costs shifted circuits."""

    weights: Collection[str] = ()
    inputs: Collection[str] = ()
    means: bool = False


def with_leaves(value: Any, replaced: Callable[[Any], Any]) -> Any:
    """A copy of an input that has been read, with each number or array `replaced`, in a fixed order."""
    if not isinstance(value, GraphItems):
        return replaced(value)
    items = {id(x): x for part in value if type(part) is tuple for x in part if isinstance(x, GraphItem)}
    copies = {key: type(item)(int(item), {}) for key, item in items.items()}

    def copied(part: Any) -> Any:
        if isinstance(part, GraphItem):
            replaced(int(part))
            return copies[id(part)]
        return tuple(map(copied, part)) if type(part) is tuple else replaced(part)

    for key, item in items.items():
        vars(copies[key]).update({name: copied(feature) for name, feature in vars(item).items()})
    return GraphItems(*map(copied, value))


def is_real(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "fc"


class ReadSample:
    """A sample's inputs, the real numbers in each, and its `outline`, which is everything else."""

    def __init__(self, inputs: list[Any]) -> None:
        leaves: list[list[Any]] = [[] for _ in inputs]
        for value, own in zip(inputs, leaves, strict=True):
            with_leaves(value, own.append)
        self.inputs, self.reals = inputs, [list(filter(is_real, own)) for own in leaves]
        self.outline: Hashable = tuple(
            tuple(x.shape if is_real(x) else x.tobytes() if isinstance(x, np.ndarray) else x for x in own)
            for own in leaves
        )


def traced_input(samples: Sequence[ReadSample], place: int, is_differentiated: bool) -> Any:
    """One input of all the samples of a group."""
    if len(samples) == 1 and not is_differentiated:
        return samples[0].inputs[place]
    columns = zip(*(sample.reals[place] for sample in samples), strict=True)
    return with_leaves(
        samples[0].inputs[place],
        lambda leaf: Traced(np.array(next(columns)), is_differentiated) if is_real(leaf) else leaf,
    )


def sample_list(samples: Samples) -> list[Mapping[str, Any]]:
    if is_record(samples) or not all(map(is_record, listed := list(samples))):
        raise TypeError("the samples must be a list with a dict of inputs for each")
    if not listed:
        raise ValueError("there are no samples")
    return listed


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say which sample an error is about."""
    try:
        yield
    except (ValueError, IndexError, TypeError, ZeroDivisionError) as error:
        error.args = (f"{place}: {error}",) if place else error.args
        raise


def evaluated(
    model: ModelDefinition,
    params: Params,
    samples: Samples,
    measurer: Measurer,
    by: Differentiated,
    place: Callable[[int], str] = "sample {}".format,
    kind: Callable[..., Evaluation] = Evaluation,
) -> list[Evaluation]:
    """The finished evaluation, of that `kind`, of each group. `place` names a sample in errors."""
    weights = read_weights(params, model.weights)
    weights |= {name: Traced(rows_of(weights[name]), True) for name in weights if name in by.weights}
    read, groups = [], defaultdict(list)
    for k, sample in enumerate(sample_list(samples)):
        with naming(place(k)):
            read.append(ReadSample(read_inputs(sample, model.inputs)))
        groups[read[k].outline].append(k)

    def begun(members: Array, results: dict[CallKey, Measured]) -> Evaluation:
        own = [read[k] for k in members]
        inputs = [traced_input(own, k, name in by.inputs) for k, name in enumerate(model.inputs)]
        return kind(model, weights, inputs, members, results, by.means)

    active, finished = [begun(np.array(members), {}) for members in groups.values()], []
    while active:
        job = []
        for group in active:  # It grows as groups split.
            try:
                with naming(place(group.samples[0])):
                    group.advance()
                    job += [
                        (group, key, *sweep_of(c, len(group.samples))) for key, c in group.waiting.items()
                    ]
                finished += [] if group.waiting else [group]
            except DivergenceError as split:
                for label in np.unique(split.labels):
                    rows = np.flatnonzero(split.labels == label)
                    active.append(
                        begun(group.samples[rows], {k: r.of(rows) for k, r in group.results.items()})
                    )
        results = measured_together([sweep for _, _, sweep, _ in job], measurer)
        for (group, key, _, rates), means in zip(job, results, strict=True):
            group.receive(key, Measured(means, rates, len(group.samples)))
        active = list(dict.fromkeys(group for group, *_ in job))
    return finished


def gathered(groups: Sequence[Evaluation], arrays: Sequence[Array]) -> Array:
    """Each group's rows in the order of the samples. An axis whose length varies is padded with zeros."""
    shape = np.max([array.shape[1:] for array in arrays], axis=0).astype(int)
    found = np.zeros((sum(len(group.samples) for group in groups), *shape))
    for group, array in zip(groups, arrays, strict=True):
        found[(group.samples, *map(slice, array.shape[1:]))] = array
    return found


def predict_one(
    model: ModelDefinition, params: Params, inputs: Mapping[str, Any], measurer: Measurer
) -> dict[str, Array]:
    (group,) = evaluated(model, params, [inputs], measurer, Differentiated(), lambda _: "")
    return {name: rows_of(value)[0] for name, value in group.known.items()}


def predict_batch(
    model: ModelDefinition, params: Params, samples: Samples, measurer: Measurer
) -> dict[str, Array]:
    groups = evaluated(model, params, samples, measurer, Differentiated())
    return {name: gathered(groups, [rows_of(g.known[name]) for g in groups]) for name in groups[0].known}


def batch_jacobian(
    model: ModelDefinition, params: Params, samples: Samples, measurer: Measurer
) -> dict[str, dict[str, Array]]:
    groups = evaluated(model, params, samples, measurer, Differentiated(weights=params))
    found: dict[str, dict[str, Array]] = {}
    for name in groups[0].known:
        parts = [derivatives_of(g.known[name], list(g.params.values()), len(g.samples)) for g in groups]
        found[name] = {
            key: gathered(groups, [own[k] for own in parts]) for k, key in enumerate(groups[0].params)
        }
        for key, values in found[name].items():
            if not np.isfinite(values).all():
                sample = np.argwhere(~np.isfinite(values))[0, 0]
                raise ValueError(f"sample {sample}: the derivative of '{name}' by '{key}' is not finite")
    return found


class FixedCircuit(NamedTuple):
    """One row of a sweep."""

    gates: list[Instruction]
    qubits: int
    observables: list[Observable]


def fixed_circuits(sweeps: Sequence[Sweep]) -> list[FixedCircuit]:
    return [
        FixedCircuit(with_matrices(sweep.bound(row)), sweep.qubits, list(sweep.observables))
        for sweep in sweeps
        for row in range(sweep.rows)
    ]


def circuits_by_round(
    model: ModelDefinition, params: Params, inputs: Mapping[str, Any], measurer: Measurer
) -> list[list[FixedCircuit]]:
    """What one prediction runs."""
    found = []

    def noting(sweeps: Sequence[Sweep]) -> list[Means]:
        found.append(fixed_circuits(sweeps))
        return measurer(sweeps)

    predict_one(model, params, inputs, noting)
    return found


def made_up_means(sweeps: Sequence[Sweep]) -> list[Means]:
    """A measurer that runs nothing."""
    return [Means(np.tile(np.linspace(0.3, 0.7, len(s.observables)), (s.rows, 1))) for s in sweeps]


def batch_cost(model: ModelDefinition, params: Params, samples: Samples, derivatives: bool) -> dict[str, int]:
    """What `predict_batch` or `batch_jacobian` would run.

    Later rounds are counted at made-up results of the earlier ones.
    """
    cost = {"jobs": 0, "sweeps": 0, "circuits": 0}

    def count_only(sweeps: Sequence[Sweep]) -> list[Means]:
        cost["jobs"] += 1
        cost["sweeps"] += len(sweeps)
        cost["circuits"] += sum(sweep.rows * len(measurement_settings(sweep.observables)) for sweep in sweeps)
        return made_up_means(sweeps)

    evaluated(model, params, samples, count_only, Differentiated(params if derivatives else ()))
    return cost
