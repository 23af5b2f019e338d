"""What the methods' Numba kernels share: a cache on disk, threads, and working memory."""

import contextlib
import ctypes
import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from eqc.portable.arrays import Array

T = TypeVar("T")
Compilable = TypeVar("Compilable", bound=Callable[..., Any])

_LARGEST_KEPT = 40 << 20
_compiling = threading.Lock()
_compiled: dict[str, Callable[..., Any]] = {}
_this_thread = threading.local()


def digest_of(sources: Iterable[Path], settings: object = None) -> str:
    """Numba's cache watches only an entry point's own file, so its name carries a digest of all it uses."""
    text = b"".join(path.read_bytes() for path in sources) + repr(settings).encode()
    return hashlib.sha256(text).hexdigest()[:16]


def entry_point(function: Callable[..., T], signature: Any, name: str) -> Callable[..., T]:
    """The function, compiled once for each name or loaded from the disk's cache. It frees the GIL."""
    with _compiling:
        if name not in _compiled:
            function.__qualname__ = name
            _compiled[name] = _compile(function, signature)
        return _compiled[name]


def _compile(function: Callable[..., T], signature: Any) -> Callable[..., T]:
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    # Without any writable folder there is no cache, and each process compiles anew.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    try:
        dispatcher.compile(signature)
    except numba.core.errors.NumbaError:
        raise
    except Exception:
        # A full disk fails only after compiling. A damaged cache fails in any way, and this empties it.
        if not dispatcher.overloads:
            dispatcher.recompile()
    return cast(Callable[..., T], dispatcher.compile(signature))


def allocating(function: Compilable) -> Compilable:
    """Compile a function that makes arrays or lists, for other compiled code to call."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Compilable, numba.njit(function, **options))


def array_type(dtype: type, dimensions: int = 1) -> Any:
    """For a signature. An entry point checks nothing, so its arrays must be contiguous and of this type."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C", readonly=True)


def thread_count() -> int:
    """The cores this process may use, or fewer if NUMBA_NUM_THREADS says so."""
    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a fork leaves the threads behind."""
    return ThreadPoolExecutor(max(1, thread_count() - 1), thread_name_prefix="eqc")


def start_helpers(work: Callable[[], None], count: int) -> list[Future[None]]:
    """Once the main thread has ended, pools take no work, so the caller must be able to do it all."""
    helpers: list[Future[None]] = []
    with contextlib.suppress(RuntimeError):
        helpers.extend(_pool(os.getpid()).submit(work) for _ in range(count))
    return helpers


def in_threads(task: Callable[[T], None], items: Sequence[T], threads: int) -> None:
    """Each thread, the caller's included, takes the next item until none is left or one has failed."""
    if threads == 1:
        for item in items:
            task(item)
        return
    waiting = iter(items)

    def work() -> None:
        try:
            for item in waiting:
                task(item)
        finally:
            for _ in waiting:
                pass

    helpers = start_helpers(work, min(threads, len(items)) - 1)
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def keep_thread_state() -> None:
    """For a callback on one of XLA's threads, which otherwise starts with a new state and an empty arena.

    CPython keeps a thread's state for as long as one `PyGILState_Ensure` is outstanding.
    """
    if not hasattr(_this_thread, "is_kept"):
        _this_thread.is_kept = True
        ctypes.pythonapi.PyGILState_Ensure()


class _Arena(threading.local):
    """A thread's working memory. Fresh pages cost more than several gates, so it is kept unless huge."""

    kept = np.empty(0)

    def arrays(self, sizes: list[int]) -> tuple[Array, ...]:
        ends = list(accumulate(sizes))
        memory = self.kept if len(self.kept) >= ends[-1] else np.empty(ends[-1])
        if memory.nbytes <= _LARGEST_KEPT:
            self.kept = memory
        return tuple(memory[end - size : end] for size, end in zip(sizes, ends, strict=True))


arena = _Arena()
