"""Pairing each gate at x with its *partner* at g·x: the gate on the wires that g moves its own wires to.

A spec's circuit is cut into segments at its statements. Python's loops cannot be seen, so an SDK's circuit is
cut wherever that separates no partners.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence

from eqc.check.equivalence.segments import Segment, Segmenter
from eqc.circuit.instance import numbers_in
from eqc.circuit.ops import Op


def partners(
    before: Sequence[Op], after: Sequence[Op], images: Sequence[int], equal_first: bool = False
) -> dict[int, int]:
    """For each op in `before` that has a partner, the partner's position in `after`.

    Ops from one line of code are paired first, so that a stray gate does not shift all later pairs.
    With `equal_first`, equal ones come before that, so that gates which only change order are paired.
    """
    ours, theirs = _places(before, images), _places(after, range(len(images)))
    kinds: list[Callable[[Op], Hashable]] = [lambda op: id(op.source.statement), lambda _: None]
    if equal_first:
        kinds.insert(0, lambda op: (id(op.source.statement), numbers_in([op.source]).tobytes()))
    found: dict[int, int] = {}
    for kind in kinds:
        taken, waiting = set(found.values()), defaultdict[Hashable, deque[int]](deque)
        for k, op in enumerate(after):
            if k not in taken:
                waiting[kind(op), theirs[k]].append(k)
        for k, op in enumerate(before):
            if k not in found and (queue := waiting.get((kind(op), ours[k]))):
                found[k] = queue.popleft()
    return found


def _places(ops: Sequence[Op], images: Sequence[int]) -> list[Hashable]:
    """The images of each op's wires. An ancilla goes by those of the wires that it first meets."""
    names: dict[int, Hashable] = dict(enumerate(images))
    for op in (op for op in ops if max(op.wires) >= len(images)):
        met = frozenset(images[wire] for wire in op.wires if wire < len(images))
        names |= {wire: met for wire in op.wires if wire not in names}
    return [frozenset(map(names.__getitem__, op.wires)) for op in ops]


class PairingSegmenter(Segmenter):
    """Cuts wherever no partners are separated, except between ops that come from the same lines."""

    def __init__(self, images: Sequence[int]) -> None:
        self.images = images

    def __call__(self, before: Sequence[Op], after: Sequence[Op]) -> list[Segment]:
        segments: list[Segment] = []
        lines: set[int] = set()
        for first, second in self._runs(before, after):
            own = {id(op.source.statement) for op in (*first, *second)}
            if not own <= lines:
                segments.append(Segment([*first, *second][0].source.statement, [], [], ((len(segments), 0),)))
                lines = own
            segments[-1].before.extend(first)
            segments[-1].after.extend(second)
        return segments

    def _runs(self, before: Sequence[Op], after: Sequence[Op]) -> Iterator[tuple[Sequence[Op], Sequence[Op]]]:
        """The shortest stretches that contain all their ops' partners. An op without one stands alone."""
        forward = partners(before, after, self.images)
        links = forward, {j: i for i, j in forward.items()}
        sizes, starts = (len(before), len(after)), [0, 0]
        while starts[0] < sizes[0] or starts[1] < sizes[1]:
            ends = [k + (k < n and k not in link) for k, n, link in zip(starts, sizes, links, strict=True)]
            ends, seen = [k + 1 for k in starts] if ends == starts else ends, list(starts)
            while seen != ends:
                for side in (0, 1):
                    reached = [links[side].get(k, -1) + 1 for k in range(seen[side], ends[side])]
                    seen[side], ends[1 - side] = ends[side], max([ends[1 - side], *reached])
            yield before[starts[0] : ends[0]], after[starts[1] : ends[1]]
            starts = ends
