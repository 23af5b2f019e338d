"""Progress bars and messages, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

_SECONDS_BETWEEN_LOGGED_UPDATES = 20


def bar(description: str, total: int, done: int, unit: str, shown: bool, delay: float = 0) -> Any:
    """It appears after `delay` seconds."""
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
        delay=delay,
    )


def tell(messages: Iterable[object]) -> None:
    for message in messages:
        print(message, file=sys.stderr)
