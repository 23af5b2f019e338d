"""From a model's outputs to the results that users see: probabilities, classes, and their own names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from eqc.frontend.load import Spec
from eqc.ir.sets import Labels
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.trees import tree_map

CLASS = "_class"


class Results(NamedTuple):
    """`spec` has an output for each of the `values`, so that it can lay them out in a file."""

    spec: Spec
    values: dict[str, Array]
    classes: dict[str, Array]

    @property
    def texts(self) -> dict[str, Array]:
        """The columns of classes. A target of three or more has no one number, so its own has the class."""
        outputs = self.spec.program.outputs
        several = [name for name in self.spec.headings.values() if name in outputs and outputs[name].dims]
        own = {name: self.classes[name + CLASS] for name in several if name + CLASS in self.classes}
        return own | self.classes


def named(spec: Spec, values: Mapping[str, Array], classes: Mapping[str, Any], *suffixes: str) -> Results:
    """With each target under its column's name.

    The `values` may have, for an output NAME, entries such as NAME_std, which end in one of the `suffixes`.
    """
    outputs, renamed = {}, {}
    for name, output in spec.program.outputs.items():
        heading, listed = spec.headings.get(name, name), spec.data.classes.get(name, ())
        if name in spec.headings and [dim.size for dim in output.dims] == [len(listed)]:
            output = replace(output, dims=(Labels(tuple(map(str, listed))),))
        for suffix in ("", *suffixes):
            if name + suffix in values and not (suffix and name + suffix in spec.program.outputs):
                renamed[name + suffix] = heading + suffix
                outputs[heading + suffix] = replace(output, name=heading + suffix)
    chosen = {name + CLASS: heading + CLASS for name, heading in spec.headings.items()}
    return Results(
        replace(spec, program=replace(spec.program, outputs=outputs)),
        {renamed.get(name, name): value for name, value in values.items()},
        {chosen.get(name, name): value for name, value in classes.items()},
    )


def with_gaps(arrays: Batch, rows: Array, skipped: int) -> Batch:
    """The results in the file's rows, with NaN in those that were skipped."""

    def spread(array: Array) -> Array:
        whole = np.full((len(rows) + skipped, *array.shape[1:]), np.nan, np.result_type(array, float))
        whole[rows] = array
        return whole

    return dict(tree_map(spread, arrays)) if skipped else arrays
