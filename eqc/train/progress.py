"""Progress bars and messages, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from eqc.data.dataset import Dataset
from eqc.diagnostics import Diagnostic

_SECONDS_BETWEEN_LOGGED_UPDATES = 20


def bar(description: str, total: int, done: int, unit: str, shown: bool) -> Any:
    interval = 0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOGGED_UPDATES
    hidden = not shown or done >= total
    return tqdm(desc=description, total=total, initial=done, unit=unit, mininterval=interval, disable=hidden)


def tell(messages: Iterable[object]) -> None:
    for message in messages:
        print(message, file=sys.stderr)


def tell_how_it_was_read(dataset: Dataset) -> None:
    tell(dataset.notes)
    tell(Diagnostic(f"left out {skipped}", severity="warning") for skipped in dataset.skipped)
