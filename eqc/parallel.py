"""Mapping a function over every core, in processes that inherit what it needs."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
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


def forked_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in order, with few made ahead. The function must not call JAX, nor count on side effects.

    Items run here until the others are clearly worth more processes. Only on Linux is it safe to fork.
    """
    rest, seconds = iter(items), 0.0
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    for done, item in enumerate(rest, 1):
        started = time.thread_time()
        result = function(item)
        seconds += time.thread_time() - started
        yield result
        if isinstance(items, Sized):
            left = len(items) - done
            processes = min(core_count(), left, int(seconds / done * left / _SECONDS_FOR_A_PROCESS))
        else:
            processes = core_count() if seconds > _SECONDS_FOR_A_PROCESS else 0
        if can_fork and processes > 1:
            yield from _in_processes(function, rest, processes)


def _in_processes(
    function: Callable[[Item], Result], rest: Iterator[Item], processes: int
) -> Iterator[Result]:
    first = list(islice(rest, processes + _AHEAD))
    if (processes := min(processes, len(first))) < 2:
        yield from map(function, first)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _begin, (function,)) as pool:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*fork")  # About JAX's threads, which no child needs.
            ahead = deque(pool.submit(_call, item) for item in first)
        while ahead:
            ahead.extend(pool.submit(_call, item) for item in islice(rest, 1))
            yield ahead.popleft().result()


def _begin(function: Callable[[Any], Any]) -> None:
    global _inherited
    _inherited = function
    gc.freeze()  # The collector would write to every inherited object, and so copy its page.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's processes would wait for ever for one that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _inherited(item)
