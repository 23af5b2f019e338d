"""How much memory the engine may use, and keeping what it has freed."""

import ctypes
import os
import platform
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from eqc.diagnostics import EqcError

LIMIT_VARIABLE = "EQC_MEMORY_GB"

_ASSUMED_BYTES = 8 << 30
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
_SECONDS_WORTH_A_TRIM = 0.1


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


@cache
def keep_freed_memory(*, synchronous: bool = False) -> None:
    """Have this whole process reuse large blocks. It must be called before JAX starts its threads.

    XLA allocates its scratch space anew at each call. Past 32 MB, glibc would map and unmap it each time, and
    the page faults take as long as the arithmetic. Only the main thread's arena keeps blocks of any size, so
    either all threads share that, or JAX is made `synchronous` and allocates from the thread that calls it.
    The second is faster for small steps, since compiling leaves that arena full of holes, slow to search.
    """
    if not _may_tune_malloc():
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    if synchronous:
        import jax

        jax.config.update("jax_cpu_enable_async_dispatch", False)
        jax.monitoring.register_event_duration_secs_listener(_trim_after_compiling)
    else:
        mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Return it to the system, between stages of work whose blocks do not fit each other's holes."""
    if _may_tune_malloc():
        ctypes.CDLL(None).malloc_trim(0)


def _may_tune_malloc() -> bool:
    """Only glibc's, and the user's own settings for it stand."""
    return platform.libc_ver()[0] == "glibc" and "glibc.malloc." not in os.environ.get("GLIBC_TUNABLES", "")


def _trim_after_compiling(event: str, duration_secs: float, **_: object) -> None:
    """The compiler and the steps have separate arenas, and share no memory."""
    if event.startswith("/jax/core/compile/") and duration_secs > _SECONDS_WORTH_A_TRIM:
        release_freed_memory()
