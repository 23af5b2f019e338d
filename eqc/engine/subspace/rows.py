"""What the kernels share: their signature, and moving samples between JAX's rows and the lanes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

import numpy as np
from numba import types

from eqc.engine.host_kernels import array_type, digest_of, entry_point
from eqc.engine.statevector import series
from eqc.engine.statevector.native import lanes, machine, vectors
from eqc.engine.statevector.native.machine import Pointer, kernel
from eqc.engine.subspace.launch import Job
from eqc.portable.precision import LARGE_ANGLE, LARGEST_NORM

JOB = Job()


def kernel_of(
    function: Callable[..., None], name: str, tables: Sequence[type], memories: int, *uses: ModuleType
) -> Callable[..., None]:
    """The entry point of a HostCircuit, from the types of its tables and the modules that it `uses`."""
    reals, fixed = array_type(np.float64), types.Tuple(list(map(array_type, tables)))
    signature = types.none(
        array_type(np.int64), fixed, types.UniTuple(reals, 4), types.UniTuple(reals, memories)
    )
    sources = [__file__, *(str(module.__file__) for module in (*uses, lanes, machine, vectors, series))]
    digest = digest_of(map(Path, sources), (JOB, LARGE_ANGLE, LARGEST_NORM))
    return entry_point(function, signature, f"{name}_{digest}")


@kernel
def copy(target: Pointer, source: Pointer, count: int) -> None:
    for k in range(count):
        target[k] = source[k]


@kernel
def load_rows(
    entries: Pointer, lanes: int, rows: Pointer, width: int, count: int, job: Job, first: int
) -> None:
    """The first `count` numbers of the rows from `first` on. Spare lanes repeat the last row."""
    for lane in range(lanes):
        start = min(first + lane, job.stop - 1) * width
        for k in range(count):
            entries[k * lanes + lane] = rows[start + k]


@kernel
def store_rows(
    entries: Pointer, lanes: int, rows: Pointer, width: int, count: int, job: Job, first: int
) -> None:
    for lane in range(min(job.lanes, job.stop - first)):
        for k in range(count):
            rows[(first + lane) * width + k] = entries[k * lanes + lane]
