"""From a classifier's scores to what a user wants of it: probabilities, and the class.

A run records its classifiers in run.json, since only training knows which outputs were taken for logits.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array, softmax

STANDARD_ERROR = "_stderr"


class Classifier(NamedTuple):
    """Its scores are several `outputs`, the last axis of one, or one number for the second of two classes."""

    name: str
    outputs: Sequence[str]
    classes: Sequence[str]
    logits: bool
    """If not, the scores were fitted to 0 and 1, and stay as they are."""


def classified(
    described: Iterable[Mapping[str, Any]], outputs: Mapping[str, Array]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The outputs with probabilities in place of logits, and for each classifier NAME, `NAME_class`.

    >>> coin = Classifier("y", ["y"], ["tails", "heads"], logits=True)._asdict()
    >>> outputs, chosen = classified([coin], {"y": np.log([3.0])})
    >>> outputs["y"].round(9).tolist(), chosen["y_class"].tolist()
    ([0.75], ['heads'])
    """
    outputs, chosen = dict(outputs), {}
    for name, scored, classes, logits in (Classifier(**entry) for entry in described):
        scores = _by_class(outputs, scored)
        if logits:
            scores = softmax(scores)
            if scored[0] + STANDARD_ERROR in outputs:
                errors = [output + STANDARD_ERROR for output in scored]
                slopes = scores[..., None] * (np.eye(len(classes)) - scores[..., None, :])
                _store(
                    outputs,
                    errors,
                    np.linalg.norm(slopes * _by_class(outputs, errors)[..., None, :], axis=-1),
                )
            _store(outputs, scored, scores)
        elif outputs[scored[0]].ndim == len(scored) == 1:
            scores = scores - [-0.5, 0]
        if scores.ndim == 2:
            chosen[f"{name}_class"] = np.array(classes, object)[scores.argmax(axis=-1)]
    return outputs, chosen


def _by_class(outputs: Mapping[str, Array], names: Sequence[str]) -> Array:
    """With the classes along the last axis. One score alone is measured against 0."""
    arrays = [outputs[name][:] for name in names]  # Those over a graph may be Ragged.
    if len(names) > 1:
        return np.stack(arrays, axis=-1)
    return np.stack([np.zeros_like(arrays[0]), arrays[0]], axis=-1) if arrays[0].ndim == 1 else arrays[0]


def _store(outputs: dict[str, Array], names: Sequence[str], values: Array) -> None:
    """The inverse of `_by_class`."""
    if len(names) > 1:
        outputs.update(zip(names, values.T, strict=True))
    else:
        outputs[names[0]] = values[:, 1] if outputs[names[0]].ndim == 1 else values
