"""Source spans, diagnostics as data, and their rendering."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

_WIDEST_EXCERPT = 160


INTERRUPTED = 130
"""The exit code after Ctrl-C."""


@dataclass(frozen=True)
class Source:
    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Span:
    """The characters `start` to `end` (exclusive) of a source. Lines and columns count from 1."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    title: str
    span: Span | None = None
    label: str = ""
    help: str = ""
    notes: tuple[str, ...] = ()
    severity: Literal["error", "warning", "note"] = "error"

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.title}"]
        if self.span:
            lines += _excerpt(self.span, self.label)
        elif self.label:
            lines.append(f"  {self.label}")
        if self.help:
            lines.append(f"help: {self.help}")
        lines += [f"note: {note}" for note in self.notes]
        return printable("\n".join(lines))


def warning(title: str, span: Span | None = None, label: str = "", help: str = "") -> Diagnostic:
    return Diagnostic(title, span, label, help, severity="warning")


class EqcError(Exception):
    """A fault in the user's spec, data or request. The command line prints it and exits with its code."""

    exit_code = 2

    def __init__(
        self,
        title: str,
        span: Span | None = None,
        label: str = "",
        help: str = "",
        notes: tuple[str, ...] = (),
    ) -> None:
        super().__init__(title, span, label, help, notes)
        self.diagnostic = Diagnostic(title, span, label, help, notes)

    def add(self, note: str) -> None:
        self.diagnostic = replace(self.diagnostic, notes=(*self.diagnostic.notes, note))

    def __str__(self) -> str:
        return str(self.diagnostic)

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses take other arguments, and must still cross a process pool.
        return Exception.__new__, (type(self), *self.args), vars(self)


def explained(error: EqcError | OSError | MemoryError) -> EqcError:
    """For the failures that are no fault of eqc's, and so get no traceback."""
    if isinstance(error, OSError):
        return EqcError(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    return EqcError("out of memory") if isinstance(error, MemoryError) else error


def closest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` most likely misspells, in any letter case, if one is close.

    >>> closest("Enrgy", ["energy", "forces"])
    'energy'
    """
    by_lower = {candidate.lower(): candidate for candidate in sorted(candidates)}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return by_lower[close[0]] if close else None


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """A help line naming the `closest` candidate, or "" if there is none."""
    found = closest(name, candidates)
    return "" if found is None else f"did you mean '{found}'?"


def _excerpt(span: Span, label: str) -> list[str]:
    offset = span.column - 1
    line = span.source.text[span.start - offset :].partition("\n")[0].replace("\t", " ")
    hidden = max(0, offset - _WIDEST_EXCERPT // 2) if len(line) > _WIDEST_EXCERPT else 0
    line, offset = line[hidden : hidden + _WIDEST_EXCERPT], offset - hidden
    carets = "^" * max(1, min(span.end - span.start, len(line) - offset))
    gutter = " " * len(str(span.line))
    return [
        f"{gutter}--> {span}",
        f"{gutter} |",
        f"{span.line} | {line}".rstrip(),
        f"{gutter} | {' ' * offset}{carets} {label}".rstrip(),
    ]


def printable(text: str) -> str:
    # Quoted spec text must not reach a terminal as escape codes.
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
