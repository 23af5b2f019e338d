"""Mapping a function over every core, in processes that inherit what it needs."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_FOR_A_PROCESS = 0.5
"""The least work that is worth starting one for."""
_AHEAD = 8
"""Results that may wait, so that the processes go on while their caller is busy."""
_inherited: Callable[[Any], Any]


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def forked_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The results in order, with few made ahead. The function must not call JAX, nor count on side effects.

    The first item runs here, which shows what the others will take. Only on Linux is it safe to fork.
    """
    started = time.process_time()
    first = function(items[0])
    seconds, rest = (time.process_time() - started) * (len(items) - 1), iter(items[1:])
    yield first
    processes = min(core_count(), len(items) - 1, int(seconds / _SECONDS_FOR_A_PROCESS))
    if processes < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield from map(function, rest)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _begin, (function,)) as pool:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*fork")  # About JAX's threads, which no child needs.
            ahead = deque(pool.submit(_call, item) for item in islice(rest, processes + _AHEAD))
        while ahead:
            ahead.extend(pool.submit(_call, item) for item in islice(rest, 1))
            yield ahead.popleft().result()


def _begin(function: Callable[[Any], Any]) -> None:
    global _inherited
    _inherited = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's processes would wait for ever for one that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _inherited(item)
