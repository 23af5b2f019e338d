"""Runs of commuting gates"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

AnyGate = TypeVar("AnyGate", bound=Hashable)


class CommutingRun(NamedTuple, Generic[AnyGate]):
    """Consecutive gates on one wire that share an axis there. The dict is an ordered set."""

    axis: Hashable
    gates: dict[AnyGate, None]


class CommutingRuns(Generic[AnyGate]):
    """A circuit as a list of runs on each wire. Gates that share a run on each common wire commute.

    A gate's axis on a wire names a one-wire operator that the gate commutes with, such as "Z" on the control
    of a CX. It is "*" or None if there is none, and the gate is then alone in its run.

    >>> runs = CommutingRuns()
    >>> runs.add("cx", (0, 1), "ZX"), runs.add("cz", (0, 1), "ZZ")
    ((0, 0), (0, 1))
    """

    def __init__(self) -> None:
        self.on_wire: dict[int, list[CommutingRun[AnyGate]]] = defaultdict(list)
        self.depths: dict[AnyGate, tuple[int, ...]] = {}
        """For each gate in order, the position of its run on each of its wires."""

    def add(self, gate: AnyGate, wires: Iterable[int], axes: Iterable[Hashable]) -> tuple[int, ...]:
        """Append a gate, and return its depths."""
        depths = []
        for wire, axis in zip(wires, axes, strict=True):
            runs = self.on_wire[wire]
            if not runs or runs[-1].axis != axis or axis is None or axis == "*":
                runs.append(CommutingRun(axis, {}))
            runs[-1].gates[gate] = None
            depths.append(len(runs) - 1)
        self.depths[gate] = found = tuple(depths)
        return found

    def remove(self, gate: AnyGate, wires: Iterable[int]) -> None:
        """The last run on a wire is never left empty, so that later gates can join the one before it."""
        for wire, depth in zip(wires, self.depths.pop(gate), strict=True):
            runs = self.on_wire[wire]
            del runs[depth].gates[gate]
            while runs and not runs[-1].gates:
                runs.pop()
