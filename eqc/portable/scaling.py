"""Scaling outputs into the data's units.

Training may add these entries to the weights, for an output Y:

    _scale_Y, _shift_Y         multiply Y, and are added to it
    _offset_Y.GRAPH.FEATURE    is added for each node, by the node's value of the feature
    _offset_Y.GRAPH            is added for each node alike
    _derived_Y                 Y is computed from other outputs once those are in the data's units

An output that is indexed by the nodes gets each node's own offset, and any other gets their sum.
"""

from collections.abc import Callable, Iterable, Mapping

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
    name: str, value: Array, params: Mapping[str, Array], offsets: Callable[[str], Array], node_axis: int = 0
) -> Array:
    """An output in the data's units. `offsets` gives an offset entry's row for each node."""
    value = value * params.get(SCALE + name, 1.0) + params.get(SHIFT + name, 0.0)
    for key in params:
        if key.startswith(f"{OFFSET}{name}."):
            rows = offsets(key)
            added = rows if len(value.shape) == len(rows.shape) else rows.sum(axis=node_axis)
            if added.shape != value.shape:
                raise ValueError(f"'{key}' does not have the shape of the output '{name}'")
            value = value + added
    return value
