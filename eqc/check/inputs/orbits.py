"""Samples made with the group itself: fixed points of an element, and other points of a sample's orbit."""

from collections.abc import Iterable

import numpy as np

from eqc.check.inputs.repeated_values import with_repeats
from eqc.diagnostics import EqcError
from eqc.interpret.tensor import Axis
from eqc.ir.claims import Symmetry
from eqc.ir.program import Input, Program
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.samples.batches import declared_inputs, joined, length, map_inputs, per_sample
from eqc.samples.domains import has_states, valid_or
from eqc.samples.encode import Batch, select
from eqc.symmetry import elements as el
from eqc.symmetry.actions import act

_HIGHEST_ORDER = 12


def fixed_points(program: Program, batch: Batch, rng: np.random.Generator) -> Batch:
    """Samples that one element g leaves as they are, wholly or in some inputs. They have no graphs.

    Reals take their mean over x, g·x, g²·x and so on, and elements of a set their least or greatest value.
    """
    if has_states(program):
        return batch
    try:
        cycle = _cycle(_some_element(program, select(batch, (0, ...)), rng), program, batch)
    except EqcError:
        return batch
    if cycle is None:
        return with_repeats(program, batch, rng)
    chosen = rng.random((len(program.inputs), length(batch))) < 0.7
    chosen[rng.integers(len(chosen))] = True
    fixed = {}
    for declared, wanted in zip(declared_inputs(program), chosen, strict=True):
        own, images = batch[declared.name], np.sort([image[declared.name] for image in cycle], axis=0)
        centre = images[-rng.integers(2)] if declared.values else images.mean(axis=0)
        fixed[declared.name] = valid_or(declared, np.where(per_sample(wanted, own), centre, own), own)
    return fixed


def scattered(program: Program, batch: Batch, rng: np.random.Generator) -> Batch:
    """Each sample moved to a random point of its orbit, by elements that keep its ties."""
    first, count = select(batch, (0, ...)), length(batch)
    if count == 1 or has_states(program):
        return batch
    for _ in range(count.bit_length() + 1):
        moved, kept = np.split(rng.permutation(count), [count // 2])
        element = _exact_element(program.symmetries.values(), program, first, rng)
        try:
            images = act(element, program, select(batch, moved), Axis("sample", len(moved))).inputs
        except EqcError:
            break
        batch = joined(images, select(batch, kept))
    return batch


def _some_element(program: Program, sample: Batch, rng: np.random.Generator) -> el.GroupElement:
    """A generator, or a random element of some of the symmetries together."""
    claimed = [s for s in program.symmetries.values() if rng.random() < 0.7] or program.symmetries.values()
    drawn = _exact_element(claimed, program, sample, rng)
    generators = [g for symmetry in claimed for g in el.generators(symmetry, sample) if el.is_exact(g)]
    options = [drawn, *(g for g in generators if g.moves and not isinstance(g.moves[0], el.Translate))]
    return drawn if rng.random() < 0.5 else options[rng.integers(len(options))]


def _exact_element(
    claimed: Iterable[Symmetry], program: Program, sample: Batch, rng: np.random.Generator
) -> el.GroupElement:
    """A random element that rounds nothing, without its translation."""
    drawn = el.product(
        *(el.random_element(s, program, sample, rng, rng.random() < 0.5, True) for s in claimed)
    )
    return el.GroupElement(tuple(move for move in drawn.moves if not isinstance(move, el.Translate)), "")


def _cycle(element: el.GroupElement, program: Program, batch: Batch) -> list[Batch] | None:
    """The batch, rounded so that its sums are exact, and its images. None if it does not soon come back."""

    def rounded(declared: Input, array: Array) -> Array:
        return array if declared.values else valid_or(declared, np.round(16 * array) / 16, array)

    rows, cycle = Axis("sample", length(batch)), [map_inputs(program, batch, rounded)]
    for _ in range(_HIGHEST_ORDER):
        moved = dict(act(element, program, cycle[-1], rows).inputs)
        if all(np.allclose(moved[name], cycle[0][name], rtol=0, atol=NEGLIGIBLE) for name in moved):
            return cycle
        cycle.append(moved)
    return None
