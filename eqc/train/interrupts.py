"""Ctrl-C at a moment when it is safe."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, raised between two steps."""


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], None]]:
    """Give a function that raises Interrupted once Ctrl-C has been pressed. A second press does not wait.

    Raised at any moment, the exception could tear the state, or reach the user as an XLA error from
    inside a kernel's callback.
    """
    pressed = False

    def note(*_: object) -> None:
        nonlocal pressed
        pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def poll() -> None:
        if pressed:
            raise Interrupted

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield poll
        return
    signal.signal(signal.SIGINT, note)
    try:
        yield poll
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    poll()
