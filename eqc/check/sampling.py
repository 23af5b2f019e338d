"""The samples and weights that a check tries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from math import prod
from typing import Any

import numpy as np

from eqc.check import graphs
from eqc.check.instance import Weights
from eqc.diagnostics import EqcError
from eqc.ir.domains import random_values
from eqc.ir.program import Graph, Input, Program
from eqc.ir.samples import PRESENT, SAMPLES, Batch, Sample, select, stack
from eqc.ir.sets import GraphSet
from eqc.ir.tensor import Array
from eqc.ir.weights import initial_weights

Place = Callable[[int], str]

SCALES = (1.0, 1.0, 0.1, 8.0)
"""Of the unbounded reals, from one sample to the next."""

_LARGEST_GRAPH, _GRAPH_QUBITS = 8, 12
_MOST_VALUES, _MOST_ENTRIES = 64, 10_000_000


@dataclass(frozen=True, eq=False)
class Case:
    """An encoded sample. An `extreme` one may overflow without the spec being at fault."""

    sample: Batch
    extreme: bool = False
    searched: bool = False
    place: str | None = None
    """Where it comes from, if it is one of the user's samples."""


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
) -> list[Case]:
    """Up to `limit` of the user's samples: the one with the largest graph, then others in random order."""
    batch = samples if isinstance(samples, dict) else stack(program, list(samples))
    rows = np.random.default_rng(seed).permutation(len(batch[SAMPLES]))
    if not len(rows):
        raise EqcError("there are no samples to check")
    sizes = sum(np.asarray(batch[name]["nodes"][PRESENT]).sum(axis=1) for name in program.graphs) + 0 * rows
    first = int(sizes.argmax())
    chosen = [first, *rows[rows != first].tolist()][:limit]
    return [Case(_unpadded(program, batch, row), place=place(row)) for row in chosen]


def _unpadded(program: Program, batch: Batch, row: int) -> Batch:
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


Draw = Callable[[Program, np.random.Generator, int], Weights]
"""Random weights for the sample of that number."""


def any_weights(program: Program, rng: np.random.Generator, number: int) -> Weights:
    # Every other draw is scaled as a network's weights are, or a wide layer would saturate and hide a fault.
    return {
        name: rng.normal(size=param.shape) / (max([1, *param.shape[-2:]]) ** 0.5 if number % 2 else 1)
        for name, param in program.params.items()
    }


def given_weights(program: Program, params: Weights) -> Draw:
    weights = {name: np.asarray(value, float) for name, value in params.items()}
    for name, param in program.params.items():
        if name not in weights or weights[name].shape != param.shape or not np.isfinite(weights[name]).all():
            raise EqcError(f"the weights need finite numbers of shape {param.shape} under '{name}'")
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
