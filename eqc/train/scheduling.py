"""Keeping Linux from interrupting a thread while it sends to another process.

Gloo, which carries JAX's exchanges between CPUs, receives on a thread that spins while the sending one holds
their lock. If it has taken the sender's core, that lasts until the scheduler's next tick, and an exchange
takes 4 ms in place of 0.1.
"""

import ctypes
import os
import platform
import struct
import threading
from contextlib import suppress
from pathlib import Path

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
"""The number of that system call, which neither Python nor glibc before 2.41 wraps."""
_LONGEST_SLICE_NS = 100_000_000


def let_senders_finish() -> None:
    """Under the batch policy, a thread that wakes waits until the running one has used its slice of time."""
    for task in Path("/proc/self/task").iterdir():
        thread = int(task.name)
        with suppress(OSError):  # It may have ended.
            if os.sched_getscheduler(thread) in (os.SCHED_OTHER, os.SCHED_BATCH):
                os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))
                if thread == threading.get_native_id() or b"XLA" in (task / "comm").read_bytes():
                    _lengthen_slice(thread)


def _lengthen_slice(thread: int) -> None:
    """The usual slice is shorter than a step. Kernels before 6.12 ignore this."""
    if call := _SCHED_SETATTR.get(platform.machine()):
        layout, nice = struct.Struct("IIQiIQQQ"), os.getpriority(os.PRIO_PROCESS, thread)  # struct sched_attr
        attributes = layout.pack(layout.size, os.SCHED_BATCH, 0, nice, 0, _LONGEST_SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(call, thread, attributes, 0)
