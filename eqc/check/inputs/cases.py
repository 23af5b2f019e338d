"""A sample to try, with what the checker should know about it, and the samples that every check tries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import prod

import numpy as np

from eqc.check.inputs import graphs
from eqc.ir.program import Input, Program
from eqc.portable.arrays import Array
from eqc.samples.batches import map_inputs
from eqc.samples.domains import scaled
from eqc.samples.draw import random_values
from eqc.samples.encode import Batch
from eqc.samples.weights import Weights
from eqc.symmetry.elements import GroupElement

Place = Callable[[int], str]
"""Names one of the user's samples by its position."""
NamedElements = tuple[tuple[str, GroupElement], ...]
"""Group elements, each with the name of its symmetry."""
SCALES = (1.0, 1.0, 0.1, 8.0)
"""The factors on unbounded real inputs, for one sample after another."""

_MOST_VALUES, _MOST_ENTRIES = 64, 10_000_000


@dataclass(frozen=True, eq=False)
class Case:
    sample: Batch
    """Encoded, with no sample axis and no padding."""
    extreme: bool = False
    """Its numbers may be so large or small that they overflow, through no fault of the spec."""
    searched: bool = False
    """The search found it, at the first draw of the weights. It may be of no interest at others."""
    place: str | None = None
    """Where it comes from, if it is one of the user's samples."""
    optional: bool = False
    """It is tried only if the budget allows."""
    degenerate: bool = False
    """Its reals are tied on purpose, so the model may be undefined there, as where two atoms meet."""
    weights: Weights = field(default_factory=dict)
    """Weights to use in place of random ones."""
    elements: NamedElements = ()
    """Group elements to try before the usual ones."""


def standard_cases(program: Program, rng: np.random.Generator) -> Iterator[Case]:
    """Samples at several scales, in which each discrete entry takes each value, with graphs of each kind."""
    drawn = {name: graphs.standard(program, declared, rng) for name, declared in program.graphs.items()}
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
    """Random arrays without end. A discrete array is followed by its cyclic shifts through its set."""
    while True:
        drawn = random_values(declared, rng, 1)[0, ...]
        if not declared.values:
            yield drawn
            continue
        elements = np.sort(declared.values.elements)
        first = np.searchsorted(elements, drawn)
        yield from (np.asarray(elements[(first + step) % len(elements)]) for step in range(len(elements)))
