"""Rotations of pairs as a circuit for the kernel, and what running one costs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eqc.engine.method import CALL_SECONDS, Cost, seconds_of
from eqc.engine.subspace.launch import Job
from eqc.engine.subspace.pairs.tiles import Tables, Tile
from eqc.portable.arrays import Array

TERM_PASSES = 150
"""A term of exp(-iH) costs about as much as this many rotations, if H is not large."""

_MOST_ENTRIES = 2**31 - 1
_MOST_ENTRIES_IN_LANES = 1 << 18
_FEWEST_IN_LANES = 3
_MOST_JOINED = 1 << 20


def _is_in_lanes(size: int, samples: int) -> bool:
    return samples >= _FEWEST_IN_LANES and size <= _MOST_ENTRIES_IN_LANES


def pair_seconds(size: int, pairs: int, samples: int) -> float:
    """For one sample's value and gradient, if its rotations and forms have this many pairs in all."""
    if _is_in_lanes(size, samples):
        return seconds_of(pairs, (0.35 if size < 8000 else 0.6) * max(1, 8 / samples))
    # The vectors outgrow one cache after another.
    return seconds_of(pairs, 1.7 if size < 30_000 else 2.3 if size < 2_000_000 else 4)


def pair_cost(size: int, pairs: int, rotations: int, samples: int, vectors: int, reason: str) -> Cost:
    """`vectors` counts those that the kernel works on."""
    seconds = pair_seconds(size, pairs + size, samples) + seconds_of(
        rotations, 12 if _is_in_lanes(size, samples) else 25
    )
    obstacle = f"it stops at {_MOST_ENTRIES:,} real numbers" if size > _MOST_ENTRIES else ""
    return Cost(seconds, 8 * vectors * size, 64 * rotations, obstacle, CALL_SECONDS, reason)


@dataclass(frozen=True, eq=False)
class PairCircuit:
    """Rotations of a real vector, and then quadratic forms: sums of sign · v[first] · v[second]."""

    size: int
    initial: Array
    """The positions of the entries that do not start at zero."""
    pairs: Array
    tiles: Array
    spans: Array
    """A range of tiles for each rotation, and then for each form."""
    ends: Array
    """For each rotation, where its exponential ends. Those of one exponential act at once, as exp(Σ θG)."""

    @classmethod
    def of(
        cls, size: int, initial: Array, tables: Tables, spans: list[tuple[int, int]], ends: Array
    ) -> "PairCircuit":
        ranges = np.array(spans, np.int64).reshape(-1, 2)
        return cls(size, initial.astype(np.int64), *tables.arrays(), ranges, ends.astype(np.int64))

    @property
    def job(self) -> Job:
        angles, forms = len(self.ends), len(self.spans) - len(self.ends)
        job = Job(size=self.size, angles=angles, initial=len(self.initial), outputs=forms, saved=self.size)
        has_runs = np.any(Tile(*self.tiles.T).inner_start < 0)
        return job._replace(may_join=not (has_runs or self._has_sums) and self.size <= _MOST_JOINED)

    @property
    def _has_sums(self) -> bool:
        return bool((np.diff(self.ends) == 0).any())

    @property
    def tables(self) -> tuple[Array, ...]:
        return self.pairs.ravel(), self.tiles.ravel(), self.spans.ravel(), self.ends, self.initial

    @property
    def effort(self) -> int:
        tile = Tile(*self.tiles.T)
        each = (tile.outer_stop - tile.outer_start) * (tile.inner_stop - np.maximum(tile.inner_start, 0))
        return int(np.diff(np.cumsum(np.append(0, each))[self.spans]).sum())

    def lanes(self, samples: int) -> int:
        from eqc.engine.statevector.native.lanes import WIDTH

        return WIDTH if _is_in_lanes(self.size, samples) else 1

    def memory(self, job: Job) -> list[int]:
        vector, joins = self.size << job.order, job.may_join and job.backward and job.lanes == 1
        numbers = [job.angles * (job.order + 1), job.angles, job.angles, max(job.angles, job.outputs)]
        return [*numbers, vector, vector * job.backward, 2 * vector * (self._has_sums or joins)]

    def kernel(self, lanes: int) -> Callable[..., None]:
        from eqc.engine.subspace.pairs.driver import compiled

        return compiled(lanes)
