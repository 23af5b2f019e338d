"""The runs of one call of a circuit: one for each sample, and for each iteration of the loops around it."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from math import prod
from typing import Any, TypeVar

import numpy as np

from eqc.interpret.integers import carried
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor, constant, sizes, where
from eqc.ir.gates import Gate
from eqc.ir.nodes import Node
from eqc.portable.arrays import Array

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Runs:
    """The axes of a call laid out along one, so that a simulator can take them for a batch of samples."""

    axes: tuple[Axis, ...]
    axis: Axis
    counted: Tensor | None
    """Along `axis`, the runs that are neither padding nor ruled out by a condition. None means all."""

    @classmethod
    def of(cls, inside: Scope) -> "Runs":
        """The runs of a call, from the scope inside it."""
        axes = (inside.sample, *inside.loops) if inside.sample else inside.loops
        # Like the sample's axis, it comes before those of all loops.
        axis = Axis("run", prod(sizes(axes)), age=-1)
        return cls(axes, axis, inside.mask and Tensor(inside.mask.spread(axes).reshape(axis.size), (axis,)))

    def flattened(self, tree: T) -> T:
        """Steps or a request with `axis` in place of `axes`. In runs that do not count, reals are 0."""
        return mapped(tree, self._flattened)

    def _flattened(self, tensor: Tensor) -> Tensor:
        if not any(axis in self.axes for axis in tensor.axes):
            return tensor
        merged = carried(self._merged, tensor)
        # What is computed from padding need not be finite, and a NaN in any run would spoil the gradient.
        if self.counted and tensor.data.dtype.kind == "f" and type(tensor) is Tensor:
            return where(self.counted, merged, constant(np.zeros((), tensor.data.dtype)))
        return merged

    def _merged(self, tensor: Tensor) -> Tensor:
        inner = tuple(axis for axis in tensor.axes if axis not in self.axes)
        data = tensor.spread((*self.axes, *inner))
        return Tensor(data.reshape(self.axis.size, *data.shape[len(self.axes) :]), (self.axis, *inner))

    def restored(self, tensor: Tensor) -> Tensor:
        """A result along `axis`, back on the axes of the call."""
        if self.axis not in tensor.axes:
            return tensor
        data = tensor.data.reshape(sizes(self.axes) + tensor.data.shape[1:])
        return Tensor(data, (*self.axes, *tensor.axes[1:]))

    def numbers(self) -> list[int]:
        """The positions of the runs that count, in a concrete evaluation."""
        counted = self.counted.data if self.counted else np.ones(self.axis.size, bool)
        return np.flatnonzero(counted).tolist()

    def one(self, tree: T, number: int) -> T:
        """The slice of `flattened` steps or requests that belongs to one run."""
        return mapped(tree, partial(self._at, number))

    def _at(self, number: int, tensor: Tensor) -> Tensor:
        return (
            Tensor(np.asarray(tensor.data[number]), tensor.axes[1:]) if self.axis in tensor.axes else tensor
        )

    def gathered(self, answers: dict[int, Tensor]) -> Tensor:
        """The answers of single runs, by their numbers, on the axes of the call."""
        inner = next(iter(answers.values())).axes if answers else ()
        values: Array = np.zeros((self.axis.size, *sizes(inner)))
        for number, answer in answers.items():
            values[number] = answer.data
        return self.restored(Tensor(values, (self.axis, *inner)))


def mapped(tree: T, change: Callable[[Tensor], Tensor]) -> T:
    """Steps, operators or requests with `change` applied to each tensor in them, and once to a shared one."""
    changed: dict[Tensor, Tensor] = {}

    def visit(part: Any) -> Any:
        if isinstance(part, Tensor):
            if part not in changed:
                changed[part] = change(part)
            return changed[part]
        if isinstance(part, tuple):
            return tuple(map(visit, part))
        if not is_dataclass(part) or isinstance(part, (type, Node, Axis, Gate, Scope)):
            return part
        return replace(part, **{field.name: visit(getattr(part, field.name)) for field in fields(part)})

    return visit(tree)  # type: ignore[no-any-return]
