"""The nodes or edges of a graph by column. Readers make millions of them, for which dicts are too slow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class ItemTable(Sequence[dict[str, Any]]):
    """It stands for a list of dicts. The ends in a table of edges are trusted to make a simple graph.

    >>> list(ItemTable(2, {"element": ["C", "O"]}))
    [{'element': 'C'}, {'element': 'O'}]
    """

    length: int
    columns: Mapping[str, Any]
    """Lists or arrays."""

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, item: Any) -> Any:
        if item >= self.length:
            raise IndexError(item)
        return {name: column[item] for name, column in self.columns.items()}


def joined_column(tables: Sequence[ItemTable], name: str) -> Any:
    columns = [table.columns[name] for table in tables]
    return (
        np.concatenate(columns) if isinstance(columns[0], np.ndarray) else list(chain.from_iterable(columns))
    )
