"""From a model's tables of weights to the vector that optimisers move, and back."""

from collections.abc import Mapping

import numpy as np

from eqc.ir.program import Program
from eqc.portable.arrays import Array, namespace
from eqc.samples.weights import Weights, frozen_entries


class FreeWeights:
    """The one vector that optimisers see. Frozen entries and the scaling stay out, so nothing moves them."""

    def __init__(self, program: Program, initial: Weights, scaling: Mapping[str, Array]) -> None:
        self._initial, self._scaling = initial, scaling
        self._free = {name: ~np.asarray(frozen, bool) for name, frozen in frozen_entries(program).items()}
        self.start = self.vector(self._initial)

    def __len__(self) -> int:
        return len(self.start)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of the tables that the vector holds, in order. One that is partly frozen is flat."""
        return [
            free.shape if free.all() else (int(free.sum()),) for free in self._free.values() if free.any()
        ]

    def vector(self, params: Mapping[str, Array]) -> Array:
        return np.concatenate([np.zeros(0), *(np.asarray(params[k])[free] for k, free in self._free.items())])

    def params(self, vector: Array) -> dict[str, Array]:
        """Every table as declared, and the scaling."""
        # The gradient of one split is one concatenation, while slices would each be padded and added up.
        ends = np.cumsum([free.sum() for free in self._free.values()], dtype=int)
        tables, pieces = {}, namespace(vector).split(vector, ends)
        for (name, free), entries in zip(self._free.items(), pieces[:-1], strict=True):
            if free.all():
                tables[name] = entries.reshape(free.shape)
            elif free.any():
                spread = entries[np.maximum(free.cumsum() - 1, 0).reshape(free.shape)]
                tables[name] = namespace(vector).where(free, spread, self._initial[name])
            else:
                tables[name] = self._initial[name]
        return {**tables, **self._scaling}
