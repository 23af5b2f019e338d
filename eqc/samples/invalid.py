"""The error for one bad sample of a data set."""

from typing import Any

from eqc.diagnostics import EqcError


class Invalid(EqcError):
    """A fault in one record, which `--skip-invalid` can leave out. The loader adds where the record is."""

    def __init__(self, cause: str, help: str = "") -> None:
        super().__init__(cause, help=help)
        self.cause, self.help = cause, help


def quoted(value: Any) -> str:
    """A value as a message shows it: in quotes, and cut short if it is long."""
    text = str(value)
    return f"'{text if len(text) <= 70 else text[:67] + '...'}'"
