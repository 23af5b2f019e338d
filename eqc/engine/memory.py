"""How much memory there is, and how many samples it holds at once."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from eqc.diagnostics import EqcError
from eqc.ir.program import PRESENT, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES

MAX_WIRES = 30
"""A word's masks are 32-bit integers."""
AMPLITUDE_BYTES = 16
LIMIT_VARIABLE = "EQC_MEMORY_GB"

_ASSUMED_BYTES = 8 << 30


@cache
def _installed_bytes() -> int:
    if not hasattr(os, "sysconf"):
        return _ASSUMED_BYTES
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *cgroup_limits(Path("/")), *_room_under_ulimit()])


def cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's control groups and of all above them, as Slurm nests them."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            # Version 2 has one hierarchy, with no name.
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            own = PurePosixPath(group.lstrip("/"))
            for folder in (own, *own.parents):
                if (limit := _text(root / "sys/fs/cgroup" / controllers / folder / file).strip()).isdigit():
                    yield int(limit)


def _room_under_ulimit() -> Iterator[int]:
    """What `ulimit -v` and `ulimit -d` leave. JAX has already taken gigabytes of addresses."""
    import resource

    pages = _text(Path("/proc/self/statm")).split() or ["0"] * 6
    for kind, used in ((resource.RLIMIT_AS, pages[0]), (resource.RLIMIT_DATA, pages[5])):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield max(0, limit - int(used) * resource.getpagesize())


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if os.access(path, os.R_OK) else ""


def usable_bytes(installed: int | None = None) -> int:
    """What the engine may plan with: the user's limit, or three quarters of what the process may have."""
    written = os.environ.get(LIMIT_VARIABLE)
    if not written:
        return (installed or _installed_bytes()) * 3 // 4
    try:
        limit = int(float(written) * 1e9)
    except (ValueError, OverflowError):
        limit = 0
    if limit <= 0:
        raise EqcError(f"{LIMIT_VARIABLE} must be a positive number of gigabytes, not {written!r}")
    return limit


def qubit_counts(program: Program, batch: Mapping[str, Any]) -> Array:
    """Each sample's own number of qubits, without padding."""
    total = np.zeros(len(batch[SAMPLES]), int)
    for register in program.registers.values():
        count = np.ones_like(total)
        for dim in register.dims:
            if isinstance(dim, GraphSet):
                part = batch[dim.graph]["nodes" if dim.part == "nodes" else "edges"]
                count *= np.asarray(part[PRESENT]).sum(axis=1) * (2 if dim.part == "arcs" else 1)
            else:
                count *= dim.size or 0
        total += count
    return total


class Footprint(NamedTuple):
    """The state vectors that a value and its gradient take: a fixed number, and more for each sample."""

    fixed: int
    per_sample: int


def samples_at_once(wires: int, footprint: Footprint, samples: int, usable: int) -> int:
    states = usable // (AMPLITUDE_BYTES << wires) if wires <= MAX_WIRES else 0
    if states < max(1, sum(footprint)):
        raise TooLarge(wires, sum(footprint), usable)
    # Half is left for the caller's own arrays, and for second derivatives.
    room = (states - footprint.fixed) // (2 * footprint.per_sample) if footprint.per_sample else samples
    return max(1, min(samples, room))


class TooLarge(EqcError):
    """One state does not fit in memory. `row` is the sample's position in its batch, where that is known."""

    def __init__(self, wires: int, states: int, usable: int, row: int | None = None) -> None:
        who = "the largest sample" if row is None else f"sample {row}"
        need = f"{states * AMPLITUDE_BYTES * 2.0 ** min(wires, 1000) / 1e9:,.3g} GB"
        limit = (
            f"the engine stops at {MAX_WIRES} qubits"
            if wires > MAX_WIRES
            else f"{usable / 1e9:.3g} GB is usable"
        )
        super().__init__(
            f"{who} has {wires} qubits and needs {need} to simulate, but {limit}",
            help=f"use fewer qubits, leave the sample out, or set {LIMIT_VARIABLE} if there is more memory",
        )
        self.args = (wires, states, usable, row)
        self.wires, self.states, self.usable, self.row = self.args
