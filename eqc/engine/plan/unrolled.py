"""A plan with its loops unrolled: a table with a row for each Pauli string that a gate turns about."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from math import prod

import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.stages import (
    AxisAngleStage,
    CircuitPlan,
    LeafStage,
    LoopStage,
    RotationStage,
    Stage,
)
from eqc.interpret.tensor import Axis, Tensor, concatenate, constant, joint_axes, sizes, where
from eqc.portable.arrays import Array, namespace

_XYZ = constant([[1], [2], [3]])


@dataclass
class SampleTable:
    """Tensors laid side by side in a row for each sample, each stored once and never broadcast."""

    sample: Axis
    width: int = 0
    columns: list[Tensor] = field(default_factory=list)
    _places: dict[tuple[Tensor, ...], Tensor] = field(default_factory=dict)

    def places(self, *parts: Tensor) -> Tensor:
        """Where each entry of a tensor is. The entries of several parts are interleaved."""
        if parts not in self._places:
            axes = tuple(axis for axis in joint_axes(*parts) if axis is not self.sample)
            shape = sizes(axes) + parts[0].shape
            columns = [part.pack(axes).reshape(prod(shape), 1) for part in parts]
            self.columns.append(concatenate(columns, 1).reshape(prod(shape) * len(parts)))
            self._places[parts] = Tensor(self.width + np.arange(prod(shape)).reshape(shape), axes)
            self.width += prod(shape)
        return self._places[parts]

    def origin(self, tensor: Tensor) -> tuple[bool, bool]:
        return self.sample in tensor.axes, tensor.is_static

    def joined(self, dtype: type, *more: Array) -> Array:
        """Neighbours that the samples share are joined first, so that their gradient is one sum, not many."""
        runs = [concatenate(list(run)).spread([self.sample]) for _, run in groupby(self.columns, self.origin)]
        columns = [np.zeros((self.sample.size, 0)), *runs, *more]
        return jnp.concatenate([jnp.asarray(column, dtype) for column in columns], axis=1)


def is_shared(sample: Axis, *tensors: Tensor | None) -> bool:
    """Whether these are known, and the same for every sample. The answer is the same on the host."""
    return all(tensor.is_static and sample not in tensor.axes for tensor in tensors if tensor)


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """The first position of each distinct row of whole numbers, and for each row which of those it is."""
    numbers = np.zeros(len(table), np.int64)
    for column in table.T:
        base = int(column.max(initial=0)) + 1
        if int(numbers.max(initial=0)) * base >= 2**62:
            numbers = np.unique(numbers, return_inverse=True)[1]
        numbers = numbers * base + column
    return np.unique(numbers, return_index=True, return_inverse=True)[1:]


def sorted_factors(wires: Array, letters: Array) -> Array:
    """Pauli strings in a form that is equal for equal strings: 4 · wire + letter, after a 0 for each I."""
    return np.sort(np.where(letters > 0, 4 * wires + letters, 0), axis=-1)


def running_rows(
    stages: tuple[Stage, ...],
    rows_of: Callable[[LeafStage, tuple[Axis, ...]], Array],
    empty: Array,
    loops: tuple[Axis, ...] = (),
) -> Array:
    """A table like the `empty` one, with the rows of every leaf in the order in which they run.

    `rows_of` gets a leaf and the loops around it, and gives a table for each of their iterations.
    """
    parts = [np.zeros((*sizes(loops), *empty.shape), empty.dtype)]
    for stage in stages:
        if isinstance(stage, LoopStage):
            rows = running_rows(stage.body, rows_of, empty, (*loops, stage.axis))
            rows = rows[..., ::-1, :, :] if stage.backward else rows
            parts.append(rows.reshape(*sizes(loops), prod(rows.shape[-3:-1]), rows.shape[-1]))
        else:
            parts.append(rows_of(stage, loops))
    return np.concatenate(parts, axis=-2)


class UnrolledPlan:
    """Row r stands for `signs[r] * angles[:, slots[r]]` times a Pauli string, in a sum H.

    Neighbouring rows with one number in `exponents` make up one H, and the circuit applies each exp(-iH) in
    turn. Where a condition that is not shared switches a gate off, its angles are zero. Rows and slots are
    numbered alike on the host and under `jit`. Each table is made when it is first read.

    >>> import eqc
    >>> from eqc.engine.plan.host import on_host_plans
    >>> model = eqc.loads("{eqc: 1, qubits: 'a, b, c', circuit: ['xy(1) c, a'], outputs: {y: expval(Z(a))}}")
    >>> [rows] = on_host_plans(model.program, model.batch([{}]), lambda _, plan: UnrolledPlan(plan)).values()
    >>> rows.wires.tolist(), rows.letters.tolist(), rows.gates.tolist()
    ([[[2, 0], [2, 0]]], [[[1, 1], [2, 2]]], [0, 0])
    """

    def __init__(self, plan: CircuitPlan) -> None:
        self.sample = plan.sample
        self.leaves: list[tuple[LeafStage, tuple[Axis, ...]]] = []
        """Each with the loops around it. Leaf by leaf, the rows stand in the order of those loops' axes."""
        self._count = 0
        self._order = running_rows(plan.stages, self._numbered, np.zeros((0, 1), int))[:, 0]

    def __len__(self) -> int:
        return len(self._order)

    @cached_property
    def wires(self) -> Array:
        """Shaped (samples or 1, rows, the widest site). Traced if any leaf's are."""
        return self._strings([leaf.site.wires for leaf, _ in self.leaves])

    @cached_property
    def letters(self) -> Array:
        """Like `wires`. Padding has the letter I."""
        return self._strings([_letters(leaf) for leaf, _ in self.leaves])

    @cached_property
    def may_act(self) -> Array:
        """Shaped (samples or 1, rows), in NumPy: false where the gate is known to be off."""
        masks = (leaf.site.active for leaf, _ in self.leaves)
        return self.column([mask if mask and mask.is_static else constant(True) for mask in masks], bool)

    @cached_property
    def signs(self) -> Array:
        return self.column([constant(-1 if leaf.negated else 1) for leaf, _ in self.leaves])[0]

    @cached_property
    def leaf_numbers(self) -> Array:
        """For each row, its position in `leaves`."""
        return self.column([constant(k) for k in range(len(self.leaves))])[0]

    @cached_property
    def places(self) -> Array:
        """For each row, its position among its leaf's: by the leaf's loops, and then by its strings."""
        counts = [prod(sizes(loops)) * _terms(leaf) for leaf, loops in self.leaves]
        return self._order - np.cumsum([0, *counts])[self.leaf_numbers]

    @cached_property
    def exponents(self) -> Array:
        terms = self.column([constant(np.arange(_terms(leaf))) for leaf, _ in self.leaves])[0]
        return np.cumsum(terms == 0) - 1

    @cached_property
    def gates(self) -> Array:
        """Neighbouring rows with one number here come from one gate, such as the XX and YY of `xy`."""
        sites = {leaf.site: k for k, (leaf, _) in enumerate(self.leaves)}
        site = np.array([sites[leaf.site] for leaf, _ in self.leaves], int)[self.leaf_numbers]
        points = [
            Tensor(np.arange(prod(sizes(loops))).reshape(sizes(loops)), loops) for _, loops in self.leaves
        ]
        point = self.column(points)[0]
        return np.cumsum((np.diff(site, prepend=-1) != 0) | (np.diff(point, prepend=-1) != 0)) - 1

    @property
    def slots(self) -> Array:
        return self._angles[1]

    @property
    def angles(self) -> SampleTable:
        """Its `joined` is the array of angles, shaped (samples, slots)."""
        return self._angles[0]

    @cached_property
    def _angles(self) -> tuple[SampleTable, Array]:
        table, slots = SampleTable(self.sample), []
        masked: dict[tuple[Tensor, Tensor | None], Tensor] = {}
        for leaf, _ in self.leaves:
            angles, active = key = leaf.angles, leaf.site.active
            if key not in masked:
                keeps = not active or is_shared(self.sample, active)
                masked[key] = where(active, angles, constant(0.0)) if active and not keeps else angles
            places = table.places(masked[key])
            if isinstance(leaf, RotationStage):
                places = Tensor(places.data[..., leaf.column], places.axes)
            slots.append(places)
        return table, self.column(slots)[0]

    def _numbered(self, leaf: LeafStage, loops: tuple[Axis, ...]) -> Array:
        shape, first = (*sizes(loops), _terms(leaf), 1), self._count
        self._count += prod(shape)
        self.leaves.append((leaf, loops))
        return np.arange(first, self._count).reshape(shape)

    def column(self, values: list[Tensor], dtype: type = int) -> Array:
        """From a scalar for each leaf, or a vector over its strings."""
        return self._table([value.reshape(prod(value.shape), 1) for value in values], 1, dtype)[..., 0]

    def _strings(self, values: list[Tensor]) -> Array:
        rows = [value.reshape(prod(value.shape[:-1]), value.shape[-1]) for value in values]
        return self._table(rows, max((value.shape[-1] for value in values), default=1), np.int32)

    def _table(self, values: list[Tensor], width: int, dtype: type) -> Array:
        samples = self.sample.size if self.sample in joint_axes(*values) else 1
        xp = namespace(*(value.data for value in values))
        parts: list[Array] = [np.zeros((samples, 0, width), dtype)]
        for value, (leaf, loops) in zip(values, self.leaves, strict=True):
            shape, own = (*sizes(loops), _terms(leaf)), value.shape[-1]
            data = xp.broadcast_to(value.over((self.sample, *loops)).astype(dtype), (samples, *shape, own))
            data = data.reshape(samples, prod(shape), own)
            parts.append(xp.pad(data, [(0, 0), (0, 0), (0, width - own)]) if own < width else data)
        return xp.concatenate(parts, axis=1)[:, self._order]


def _letters(leaf: LeafStage) -> Tensor:
    return _XYZ if isinstance(leaf, AxisAngleStage) else leaf.letters


def _terms(leaf: LeafStage) -> int:
    return prod(_letters(leaf).shape[:-1])
