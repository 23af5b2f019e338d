"""The samples and weights that a check tries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from math import prod
from typing import Any

import numpy as np

from eqc.check.inputs import graphs
from eqc.diagnostics import EqcError
from eqc.ir.program import PRESENT, Graph, Input, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.draw import random_values
from eqc.samples.encode import SAMPLES, Batch, Sample, select, stack
from eqc.samples.weights import Weights, checked_weights, initial_weights
from eqc.symmetry.elements import GroupElement

Place = Callable[[int], str]
Elements = tuple[tuple[str, GroupElement], ...]
"""Group elements, each with the name of its symmetry."""

SCALES = (1.0, 1.0, 0.1, 8.0)
"""Of the unbounded reals, from one sample to the next."""

_LARGEST_GRAPH, _GRAPH_QUBITS = 8, 12
_MOST_VALUES, _MOST_ENTRIES, _MOST_SORTED = 64, 10_000_000, 100_000


@dataclass(frozen=True, eq=False)
class Case:
    """An encoded sample. An `extreme` one may overflow without the spec being at fault."""

    sample: Batch
    extreme: bool = False
    searched: bool = False
    place: str | None = None
    """Where it comes from, if it is one of the user's samples."""
    special: bool = False
    """It is tried as well, if the budget allows."""
    degenerate: bool = False
    """Its reals are tied on purpose, so the model may be undefined there, as where two atoms meet."""
    weights: Weights = field(default_factory=dict)
    """Those that are not drawn at random."""
    elements: Elements = ()
    """Those to try first."""


def largest_graph(program: Program) -> int:
    """Graphs stay small enough to simulate."""

    def qubits(nodes: int) -> int:
        sizes = (
            [nodes if isinstance(d, GraphSet) else d.size or 1 for d in r.dims]
            for r in program.registers.values()
        )
        return sum(map(prod, sizes))

    return max(
        (n for n in range(3, _LARGEST_GRAPH + 1) if qubits(n) <= max(_GRAPH_QUBITS, qubits(3))), default=3
    )


def standard_cases(program: Program, rng: np.random.Generator) -> Iterator[Case]:
    """Samples at several scales, in which each discrete entry takes each value, with graphs of each kind."""
    largest = largest_graph(program)
    drawn = {name: _graphs(declared, largest, rng) for name, declared in program.graphs.items()}
    fixed = {name: given for name, given in program.inputs.items() if isinstance(given, Input)}
    values = [min(len(given.values.elements), _MOST_VALUES) for given in fixed.values() if given.values]
    columns = {name: _column(given, rng) for name, given in fixed.items()}
    affordable = max(1, _MOST_ENTRIES // max(1, sum(prod(given.shape) for given in fixed.values())))
    for k in range(min(affordable, max([len(SCALES), *values, *map(len, drawn.values())]))):
        sample = {name: next(column) for name, column in columns.items()}
        sample |= {name: kinds[k % len(kinds)] for name, kinds in drawn.items()}
        scale = SCALES[k % len(SCALES)]
        yield Case(each_input(program, sample, lambda given, array: scaled(given, array, scale)), scale != 1)  # noqa: B023


def given_cases(
    program: Program,
    samples: Sequence[Sample] | Batch,
    limit: int,
    seed: int,
    place: Place = "sample {}".format,
    notable: Callable[[Batch], Mapping[int, Case]] = lambda _: {},
) -> list[Case]:
    """Up to `limit` of the user's samples: the largest graph, the `notable`, the most tied, then any."""
    batch = samples if isinstance(samples, dict) else stack(program, list(samples))
    rows = np.random.default_rng(seed).permutation(len(batch[SAMPLES]))
    if not len(rows):
        raise EqcError("there are no samples to check")
    sizes = sum(np.asarray(batch[name]["nodes"][PRESENT]).sum(axis=1) for name in program.graphs) + 0 * rows
    first = int(sizes.argmax())
    found = notable(batch)
    tied = _most_tied(program, batch, rows[:_MOST_SORTED])
    chosen = list(dict.fromkeys([first, *found, *tied, *rows[:limit].tolist()]))[:limit]
    return [
        replace(found.get(row) or Case(unpadded(program, batch, row)), place=place(row)) for row in chosen
    ]


def _most_tied(program: Program, batch: Batch, rows: Array) -> list[int]:
    """For each input, a sample with one more tie than the rule, one with two more, and so on."""
    found = []
    for name, declared in program.inputs.items():
        if isinstance(declared, Input) and prod(declared.shape) > 1:
            some = rows[: max(1, _MOST_ENTRIES // 10 // prod(declared.shape))]
            entries = np.sort(np.abs(np.asarray(batch[name])[some]).reshape(len(some), -1))
            distinct = np.count_nonzero(np.diff(entries), axis=1)
            found += [some[np.argmax(distinct == count)] for count in np.unique(distinct)[:-1][-4:]]
    return list(map(int, found))


def unpadded(program: Program, batch: Batch, row: int) -> Batch:
    sample = {name: np.asarray(batch[name][row]) for name in program.inputs if name not in program.graphs}
    for name in program.graphs:
        parts = {
            part: {key: np.asarray(array[row]) for key, array in batch[name][part].items()}
            for part in batch[name]
        }
        sample[name] = {part: select(arrays, arrays[PRESENT]) for part, arrays in parts.items()}  # type: ignore[assignment]
    return sample


def _graphs(declared: Graph, largest: int, rng: np.random.Generator) -> list[Batch]:
    standard = [graphs.instantiated(declared, shape, rng) for shape in graphs.standard_shapes(largest, rng)]
    return [*standard, *graphs.covering(declared, standard, largest, rng)]


def _column(declared: Input, rng: np.random.Generator) -> Iterator[Array]:
    """One input's values, from one sample to the next."""
    if not declared.values:
        yield from (random_values(declared, rng, 1)[0, ...] for _ in count())
        return
    elements = np.sort(declared.values.elements)
    first = np.searchsorted(elements, random_values(declared, rng, 1)[0, ...])
    for step in count():
        yield np.asarray(elements[(first + step) % len(elements)])
        first = (
            first
            if (step + 1) % len(elements)
            else np.searchsorted(elements, random_values(declared, rng, 1)[0])
        )


def is_real(declared: Input) -> bool:
    return not declared.values and not declared.register


def declared_inputs(program: Program) -> list[Input]:
    """Each fixed-size input, and each feature of a graph."""
    return [
        part
        for given in program.inputs.values()
        for part in ([given] if isinstance(given, Input) else (*given.nodes, *given.edges))
    ]


def allowed(declared: Input, array: Array) -> Array:
    """Which entries are inside the input's domain."""
    if declared.values:
        return np.isin(array, declared.values.elements)
    low, high = declared.bounds
    return ((array > low) | (array == low) & (not declared.positive)) & (array <= high)


def mirrored(declared: Input, array: Array) -> Array:
    """With the upper triangle copied to the lower one, if the input is symmetric. Other axes may lead."""
    if not declared.symmetric:
        return array
    axis, rest = array.ndim - len(declared.shape), (1,) * len(declared.shape[2:])
    upper = np.triu(np.ones(declared.shape[:2], bool)).reshape(declared.shape[:2] + rest)
    return np.where(upper, array, array.swapaxes(axis, axis + 1))


def fresh(declared: Input, like: Array, rng: np.random.Generator) -> Array:
    return random_values(declared, rng, like.size // max(1, prod(declared.shape))).reshape(like.shape)


def redrawn(program: Program, sample: Batch, count: int, rng: np.random.Generator) -> Batch:
    """A batch of random samples, with the edges of this one."""
    return each_input(program, repeated(sample, count), lambda declared, like: fresh(declared, like, rng))


def repeated(sample: Mapping[str, Any], count: int) -> Batch:
    return {
        key: repeated(item, count)
        if isinstance(item, Mapping)
        else np.repeat(np.asarray(item)[None], count, 0)
        for key, item in sample.items()
    }


def joined(first: Mapping[str, Any], second: Mapping[str, Any]) -> Batch:
    return {
        key: joined(item, second[key]) if isinstance(item, Mapping) else np.concatenate([item, second[key]])
        for key, item in first.items()
    }


def length(batch: Mapping[str, Any]) -> int:
    first = next(iter(batch.values()))
    return length(first) if isinstance(first, Mapping) else len(first)


def scaled(declared: Input, array: Array, scale: Array) -> Array:
    """Stretched about the end of its range, if it has just one, or about zero."""
    low, high = declared.bounds
    if not is_real(declared) or np.isfinite(high - low):
        return array
    origin = low if np.isfinite(low) else high if np.isfinite(high) else 0.0
    return np.asarray(origin + (array - origin) * scale)


def each_input(program: Program, sample: Mapping[str, Any], change: Callable[[Input, Array], Array]) -> Batch:
    """The sample, or batch, with `change` applied to each fixed-size input and each feature of a graph."""
    changed: Batch = {}
    for name, given in program.inputs.items():
        if isinstance(given, Input):
            changed[name] = change(given, sample[name])
            continue
        changed[name] = {
            part: {**sample[name][part], **{f.name: change(f, sample[name][part][f.name]) for f in features}}
            for part, features in (("nodes", given.nodes), ("edges", given.edges))
        }
    return changed


def arrays_of(program: Program, sample: Mapping[str, Any]) -> list[Array]:
    """In the order of `declared_inputs`."""
    arrays: list[Array] = []

    def collect(_: Input, array: Array) -> Array:
        arrays.append(array)
        return array

    each_input(program, sample, collect)
    return arrays


Draw = Callable[[Program, np.random.Generator, int], Weights]
"""Random weights for the sample of that number."""


def any_weights(program: Program, rng: np.random.Generator, number: int) -> Weights:
    # Every other draw is scaled as a network's weights are, or a wide layer would saturate and hide a fault.
    return {
        name: rng.normal(size=param.shape) / (max([1, *param.shape[-2:]]) ** 0.5 if number % 2 else 1)
        for name, param in program.params.items()
    }


def given_weights(program: Program, params: Weights) -> Draw:
    weights = checked_weights(program, params)
    return lambda *_: weights


def _small_positive_weights(program: Program, rng: np.random.Generator, number: int) -> Weights:
    return {name: rng.uniform(0.05, 0.95, param.shape) for name, param in program.params.items()}


def _weights_near_start(program: Program, rng: np.random.Generator, number: int) -> Weights:
    start = initial_weights(program, int(rng.integers(2**31)))
    return {n: w + rng.uniform(0, 0.05, w.shape) * np.maximum(np.abs(w), 0.1) for n, w in start.items()}


DRAWS: dict[str, Draw] = {
    "": any_weights,
    "between 0 and 1": _small_positive_weights,
    "near their initial values": _weights_near_start,
}
"""Where the spec is undefined at one kind of weights, the next is tried."""
