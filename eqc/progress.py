"""Progress bars and messages, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

_SECONDS_BETWEEN_LOGGED_UPDATES = 20
_SECONDS_OF_DELAY = 5


def bar(description: str, total: int, done: int, unit: str, shown: bool, delayed: bool = False) -> Any:
    """A `delayed` one appears only if the work turns out to be long."""
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOGGED_UPDATES
    hidden = not shown or done >= total
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        disable=hidden,
        delay=_SECONDS_OF_DELAY * delayed,
    )


def tell(messages: Iterable[object]) -> None:
    for message in messages:
        print(message, file=sys.stderr)
