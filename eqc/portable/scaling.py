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
    for key in params:
        name = key.partition(".")[0] if key.startswith(OFFSET) else key
        if key.startswith(SCALING) and name.split("_", 2)[2] not in outputs:
            raise ValueError(f"the weights have '{key}', but the model has no such output")


def scaled_output(
    name: str, value: Array, params: Mapping[str, Array], added: Callable[[str], Array]
) -> Array:
    """An output in the data's units, for one sample or a batch. `added` gives what an offset entry adds."""
    value = value * params.get(SCALE + name, 1.0) + params.get(SHIFT + name, 0.0)
    for key in params:
        if key.partition(".")[0] == OFFSET + name:
            if (offset := added(key)).shape != value.shape:
                raise ValueError(f"'{key}' does not have the shape of the output '{name}'")
            value = value + offset
    return value
