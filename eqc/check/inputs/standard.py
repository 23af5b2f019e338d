"""The cases that every check tries."""

from collections.abc import Iterator
from functools import partial
from math import prod

import numpy as np

from eqc.check.inputs import graphs
from eqc.check.inputs.cases import Case
from eqc.ir.program import Input, Program
from eqc.portable.arrays import Array
from eqc.samples.batches import map_inputs
from eqc.samples.domains import scaled
from eqc.samples.draw import random_values

SCALES = (1.0, 1.0, 0.1, 8.0)
"""Of the unbounded reals, from one sample to the next."""

_MOST_VALUES, _MOST_ENTRIES = 64, 10_000_000


def standard_cases(program: Program, rng: np.random.Generator) -> Iterator[Case]:
    """Samples at several scales, in which each discrete entry takes each value, with graphs of each kind."""
    largest = graphs.largest_usual(program)
    drawn = {name: graphs.standard(declared, largest, rng) for name, declared in program.graphs.items()}
    fixed = {name: given for name, given in program.inputs.items() if isinstance(given, Input)}
    values = [min(len(given.values.elements), _MOST_VALUES) for given in fixed.values() if given.values]
    columns = {name: _successive_values(given, rng) for name, given in fixed.items()}
    affordable = max(1, _MOST_ENTRIES // max(1, sum(prod(given.shape) for given in fixed.values())))
    for k in range(min(affordable, max([len(SCALES), *values, *map(len, drawn.values())]))):
        sample = {name: next(column) for name, column in columns.items()}
        sample |= {name: kinds[k % len(kinds)] for name, kinds in drawn.items()}
        scale = SCALES[k % len(SCALES)]
        yield Case(map_inputs(program, sample, partial(scaled, scale=scale)), extreme=scale != 1)


def _successive_values(declared: Input, rng: np.random.Generator) -> Iterator[Array]:
    """Random arrays. One of a set's elements is followed by its shifts through the whole set."""
    while True:
        drawn = random_values(declared, rng, 1)[0, ...]
        if not declared.values:
            yield drawn
            continue
        elements = np.sort(declared.values.elements)
        first = np.searchsorted(elements, drawn)
        yield from (np.asarray(elements[(first + step) % len(elements)]) for step in range(len(elements)))
