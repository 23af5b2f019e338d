"""Ordering commuting gates for a low CX depth.

This is list scheduling: at each moment, start a set of ready gates on distinct wires, the most urgent first.
For two-qubit gates that set is a matching, which augmenting paths enlarge, so gates that all commute get an
edge colouring of their graph. Ties are broken by a seeded generator, and the best of a few attempts is kept.
"""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from eqc.portable.commuting import CommutingRuns
from eqc.portable.tape import Instruction

GateSlot = tuple[tuple[int, ...], str, int]
"""A gate's wires, its axes, and its depth in CX."""


def cx_depth(gate: Instruction) -> int:
    if len(gate.wires) == 1:
        return 0
    if gate.is_rotation:
        return 2 * (len(gate.wires) - 1).bit_length()
    return 3 if gate.name == "swap" else max(len(gate.angles), 2) if gate.angles else 1


def scheduled(gates: Sequence[Instruction]) -> list[Instruction]:
    """The same circuit, with commuting gates in an order that keeps it shallow."""
    return [gates[k] for k in shallow_order(tuple((g.wires, g.axes, cx_depth(g)) for g in gates))]


@lru_cache(maxsize=256)
def shallow_order(slots: tuple[GateSlot, ...]) -> list[int]:
    """The best of a few greedy schedules, and never deeper than the order given."""
    scheduler, rng = Scheduler(slots), random.Random(0)
    best = list(range(len(slots)))
    for attempt in range(max(1, min(12, 6000 // (len(slots) + 1)))):
        if scheduler.depth(best) <= scheduler.least_depth:
            break
        best = min(best, scheduler.greedy(rng, thorough=attempt % 2 == 0), key=scheduler.depth)
    return best


class Scheduler:
    """On each wire, gates with the same axis form a run, within which any order will do."""

    def __init__(self, slots: Sequence[GateSlot]) -> None:
        self.slots = slots
        found = CommutingRuns[int]()
        self.run_of = [
            dict(zip(w, found.add(k, w, axes), strict=True)) for k, (w, axes, _) in enumerate(slots)
        ]
        self.runs = {wire: [list(run.gates) for run in runs] for wire, runs in found.on_wire.items()}
        # A lower bound on the depth that must follow each gate.
        self.tail = [0] * len(slots)
        needed = {(wire, len(runs)): 0 for wire, runs in self.runs.items()}
        for k in reversed(range(len(slots))):
            self.tail[k] = max(needed[wire, run + 1] for wire, run in self.run_of[k].items())
            for wire, run in self.run_of[k].items():
                if self.runs[wire][run][0] == k:
                    needed[wire, run] = self.needs(self.runs[wire][run])
        self.least_depth = max(needed.values(), default=0)

    def needs(self, run: Sequence[int]) -> int:
        """The least depth from the start of these gates, which share a wire, to the end of the circuit."""
        elapsed = least = 0
        for k in sorted(run, key=self.tail.__getitem__, reverse=True):
            elapsed += self.slots[k][2]
            least = max(least, elapsed + self.tail[k])
        return least

    def depth(self, order: Sequence[int]) -> int:
        free: dict[int, int] = defaultdict(int)
        for wires, _, cost in (self.slots[k] for k in order):
            free |= dict.fromkeys(wires, max(free[wire] for wire in wires) + cost)
        return max(free.values(), default=0)

    def matching(
        self, candidates: Sequence[int], load: Mapping[int, int], rng: random.Random, thorough: bool
    ) -> list[int]:
        """Gates on distinct wires, serving first the wires with the most `load`, or depth to come."""

        def urgency(k: int) -> float:
            loads = [load[wire] for wire in self.slots[k][0]]
            return max(loads) + (min(loads) + self.tail[k]) / 2 + 2 * rng.random()

        chosen: dict[int, int] = {}
        links: dict[int, dict[int, int]] = defaultdict(dict)
        for k in sorted(candidates, key=urgency, reverse=True):
            wires = self.slots[k][0]
            if not any(wire in chosen for wire in wires):
                chosen |= dict.fromkeys(wires, k)
            for a, b in (wires, wires[::-1]) if len(wires) == 2 else ():
                links[a].setdefault(b, k)
        for wire in sorted(links, key=load.__getitem__, reverse=True):
            if thorough and wire not in chosen:
                self.augment(wire, chosen, links, load)
        return sorted(set(chosen.values()))

    def augment(
        self,
        root: int,
        chosen: dict[int, int],
        links: Mapping[int, Mapping[int, int]],
        load: Mapping[int, int],
    ) -> None:
        """Serve an idle wire by exchanging gates along an alternating path to an idle or less loaded one."""
        paths: list[tuple[int, list[int]]] = [(root, [])]
        seen = {root}
        for wire, path in paths:
            for other, k in links[wire].items():
                displaced = [w for w in self.slots[chosen[other]][0] if w != other] if other in chosen else []
                if other in seen or len(displaced) > 1:
                    continue
                if all(load[w] < load[root] for w in displaced):
                    for w in displaced:
                        del chosen[w]
                    chosen |= {w: gate for gate in [*path, k] for w in self.slots[gate][0]}
                    return
                seen |= {other, *displaced}
                paths.append((displaced[0], [*path, k]))

    def greedy(self, rng: random.Random, thorough: bool) -> list[int]:
        """Take the gates one matching at a time, each starting as soon as its wires are free."""
        left = {wire: [list(run) for run in reversed(runs)] for wire, runs in self.runs.items()}
        waiting = [sum(run > 0 for run in runs.values()) for runs in self.run_of]
        ready = {k for k, count in enumerate(waiting) if not count}
        free, now = dict.fromkeys(left, 0), 0
        order: list[int] = []

        def start(k: int) -> None:
            ready.remove(k)
            order.append(k)
            for wire in self.slots[k][0]:
                free[wire] = max(free[wire], now + self.slots[k][2])
                left[wire][-1].remove(k)
                if not left[wire][-1]:
                    left[wire].pop()
                    for following in left[wire][-1] if left[wire] else ():
                        waiting[following] -= 1
                        if not waiting[following]:
                            ready.add(following)

        while ready:
            while instant := sorted(k for k in ready if not self.slots[k][2]):
                for k in instant:
                    start(k)
            candidates = [k for k in sorted(ready) if all(free[wire] <= now for wire in self.slots[k][0])]
            load = {w: self.needs(left[w][-1]) for w in {w for k in candidates for w in self.slots[k][0]}}
            for k in self.matching(candidates, load, rng, thorough):
                start(k)
            now = min((time for time in free.values() if time > now), default=now)
        return order
