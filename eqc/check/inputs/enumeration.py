"""Every choice of a sample's discrete entries, numbered as the digits of an integer."""

from math import prod

import numpy as np

from eqc.ir.program import Input, Program
from eqc.portable.arrays import Array
from eqc.samples.batches import input_arrays, map_inputs
from eqc.samples.domains import symmetrised
from eqc.samples.encode import Batch


def combinations(program: Program, sample: Batch) -> int:
    """How many choices there are, or a lower bound past 2**64."""
    return prod(
        len(declared.values.elements) ** min(64, _free_entries(declared, array.shape).size)
        for declared, array in input_arrays(program, sample)
        if declared.values
    )


def numbered(program: Program, batch: Batch, numbers: Array) -> Batch:
    """Each sample with its discrete entries replaced by the choice of that number."""

    def digits(declared: Input, array: Array) -> Array:
        nonlocal numbers
        if not declared.values:
            return array
        elements, flat = np.array(declared.values.elements), array.reshape(len(array), -1).copy()
        for entry in _free_entries(declared, array.shape[1:]):
            numbers, digit = np.divmod(numbers, len(elements))
            flat[:, entry] = elements[digit]
        return symmetrised(declared, flat.reshape(array.shape))

    return map_inputs(program, batch, digits)


def _free_entries(declared: Input, shape: tuple[int, ...]) -> Array:
    """The flat positions, without the lower triangle of a symmetric input."""
    return np.unique(symmetrised(declared, np.arange(prod(shape)).reshape(shape)))
