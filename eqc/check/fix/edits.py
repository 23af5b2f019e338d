"""Changes to the text of a spec's file, which leave every other byte as it is."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from eqc.diagnostics import Source, Span

_BOM = "\ufeff"


class Edit(NamedTuple):
    """`text` takes the place of `span`."""

    span: Span
    text: str


class CannotWrite(Exception):
    """This way to write a repair does not suit the spec."""


def insertion(source: Source, at: int, text: str) -> Edit:
    return Edit(Span(source, at, at), text)


@dataclass(frozen=True)
class SpecText:
    r"""A file as it is stored. The spans of its `source` count no byte order mark, and each line end as one.

    >>> file = SpecText("a.eqc", "eqc 1\r\nconst n = 1\r\n")
    >>> file.edited([Edit(Span(file.source, 16, 17), "2\nconst m = 3")]).stored
    'eqc 1\r\nconst n = 2\r\nconst m = 3\r\n'
    """

    name: str
    stored: str

    @property
    def source(self) -> Source:
        return Source(self.name, re.sub(r"\r\n?", "\n", self.stored.removeprefix(_BOM)))

    def edited(self, edits: Iterable[Edit]) -> "SpecText":
        source, ends = self.source, re.findall(r"\r\n?|\n", self.stored)
        breaks = [found.start() for found in re.finditer("\n", source.text)]
        long_breaks = [at for at, end in zip(breaks, ends, strict=True) if len(end) == 2]

        def stored_at(offset: int) -> int:
            return offset + self.stored.startswith(_BOM) + bisect_left(long_breaks, offset)

        pieces, done = [], 0
        for span, text in sorted(dict.fromkeys(edits), key=lambda edit: (edit.span.start, edit.span.end)):
            if span.source != source or stored_at(span.start) < done:
                raise CannotWrite
            pieces += [self.stored[done : stored_at(span.start)], text.replace("\n", (*ends, "\n")[0])]
            done = stored_at(span.end)
        return SpecText(self.name, "".join(pieces) + self.stored[done:])
