"""From a file's blocks to all its arrays, or to parts that are predicted as they come."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from eqc.data.blocks import Block
from eqc.data.dataset import Dataset, Stored
from eqc.data.inputs import FileInputs
from eqc.data.records import Records
from eqc.diagnostics import Diagnostic, EqcError
from eqc.progress import bar
from eqc.samples.encode import Batch
from eqc.samples.invalid import Invalid
from eqc.samples.ragged import Ragged
from eqc.samples.stacking import Stack

ROWS_IN_A_PART, _NODES_IN_A_PART = 8192, 500_000
_FAULTS_SHOWN = 5


class Joined(NamedTuple):
    """A whole file, with the fields of a `Block`."""

    arrays: Batch
    faults: dict[int, Invalid]
    sought: set[str]
    notes: list[Diagnostic]
    digest: str


class Parts(Stack):
    """Hands inputs to `consume` a part at a time, and keeps only their rows."""

    def __init__(self, inputs: FileInputs, consume: Callable[[Dataset], None]) -> None:
        super().__init__()
        self._inputs, self._consume, self._part = inputs, consume, Stack()
        self._waiting = self._nodes = self._consumed = 0

    def append(self, tree: Batch) -> None:
        super().append({"rows": tree["rows"], "inputs": {}, "labels": {}, "extents": {}})
        self._part.append(tree)
        self._waiting += len(tree["rows"])
        self._nodes += sum(graph["nodes"].sum() for graph in tree["extents"].values())
        left = self._inputs.columns.records.count - 1 - int(tree["rows"][-1])
        # Repeats fill each part's last chunks, so a short last part would waste the most.
        if (
            self._waiting >= ROWS_IN_A_PART and 2 * left >= ROWS_IN_A_PART
        ) or self._nodes >= _NODES_IN_A_PART:
            self._hand_over(left)

    def joined(self) -> Batch:
        if self._waiting:
            self._hand_over(0)
        return super().joined()

    def _hand_over(self, left: int) -> None:
        part, parts = self._part.joined(), 1 + left // self._waiting if left or self._consumed else 0
        stored = Stored(part["inputs"], {}, {}, part["extents"])
        self._consume(Dataset(stored, part["rows"], self._inputs, parts_left=parts))
        self._part, self._waiting, self._nodes, self._consumed = Stack(), 0, 0, self._consumed + 1


def join(
    records: Records, blocks: Iterable[Block], stack: Stack, skip_invalid: bool, progress: bool
) -> Joined:
    faults, sought, notes, salts = dict[int, Invalid](), set[str](), list[Diagnostic](), 0
    is_shown = progress and records.count > ROWS_IN_A_PART
    title, delayed = ("predict", False) if isinstance(stack, Parts) else ("read", True)
    with bar(title, records.count, 0, "sample", is_shown, delayed) as line:
        for block in blocks:
            faults |= block.faults
            if faults and not skip_invalid:
                raise refusal(records, faults, skipping_helps=len(faults) < records.count)
            sought |= block.sought
            notes += [note for note in block.notes if note not in notes]
            salts += block.disconnected
            if block.arrays:
                stack.append(block.arrays)
            line.update(len(block.arrays.get("rows", ())) + len(block.faults))
        if not (arrays := stack.joined()):
            raise refusal(records, faults, skipping_helps=False)
    if salts:
        title = f"{records.name}: {salts:,} of the molecules are salts or mixtures: disconnected graphs"
        notes.append(Diagnostic(title, severity="warning"))
    return Joined(arrays, faults, sought, notes, _digest(arrays["inputs"], arrays["labels"]))


def refusal(records: Records, faults: Mapping[int, Invalid], skipping_helps: bool) -> EqcError:
    first, *others = sorted(faults)
    notes = [f"also {records.place(row)}: {faults[row].cause}" for row in others[:_FAULTS_SHOWN]]
    notes += ["and more"] if others[_FAULTS_SHOWN:] else []
    if skipping_helps:
        notes.append(f"--skip-invalid goes on without such {'rows' if records.noun == 'row' else 'samples'}")
    fault = faults[first]
    return EqcError(f"{records.place(first)}: {fault.cause}", help=fault.help, notes=tuple(notes))


def _digest(*trees: Any) -> str:
    """Of the numbers that were read, so that it survives saving the file another way."""
    digest = hashlib.sha256()
    pending = list(enumerate(trees))
    while pending:
        name, tree = pending.pop()
        if isinstance(tree, Mapping):
            pending += sorted(tree.items(), key=lambda item: item[0])
        else:
            digest.update(f"{name}{tree.shape}".encode())
            for piece in tree.padded_pieces() if isinstance(tree, Ragged) else [tree]:
                digest.update(np.ascontiguousarray(piece).data)
    return digest.hexdigest()
