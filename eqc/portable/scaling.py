"""Scaling outputs into the data's units.

Training may add these entries to the weights, for an output Y:

    _scale_Y, _shift_Y         multiply Y, and are added to it
    _offset_Y.GRAPH.FEATURE    is added for each node, by the node's value of the feature
    _offset_Y.GRAPH            is added for each node alike
    _derived_Y                 Y is computed from other outputs once those are in the data's units

An output that is indexed by the nodes gets each node's own offset, and any other gets their sum.
This module applies them to one sample, and `eqc.samples.scaling` to a padded batch.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from eqc.portable.arrays import Array

SCALE = "_scale_"
SHIFT = "_shift_"
OFFSET = "_offset_"
DERIVED = "_derived_"
SCALING = (SCALE, SHIFT, OFFSET, DERIVED)
SCALED_OUTPUTS = "_outputs"
"""The entry that hands the scaled outputs, by name, to the code for the derived ones."""


def refuse_stray_scaling(params: Iterable[str], outputs: Iterable[str]) -> None:
    for name in params:
        if name.startswith(SCALING) and name.split("_", 2)[2].partition(".")[0] not in outputs:
            raise ValueError(f"the weights have '{name}', but the model has no such output")


def scaled_output(
    name: str, value: Array, params: Mapping[str, Array], node_offsets: Callable[[str], Array]
) -> Array:
    """An output in the data's units. `node_offsets` gives an offset entry's row for each node."""
    value = value * params.get(SCALE + name, np.float64(1)) + params.get(SHIFT + name, 0)
    for key in params:
        if key.startswith(f"{OFFSET}{name}."):
            rows = node_offsets(key)
            is_per_node = len(value.shape) == len(rows.shape)
            added = rows if is_per_node else rows.sum(axis=0)
            if added.shape != value.shape:
                raise ValueError(f"'{key}' does not have the shape of the output '{name}'")
            value = value + added
    return value
