"""The contraction of one sample's circuit: planned once, and then kept for every circuit like it."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numba
import numpy as np

from eqc.engine.host_kernels import array_type, digest_of, entry_point
from eqc.engine.memory import usable_bytes
from eqc.engine.network.graph import FactorGraph
from eqc.engine.network.live import live_circuit
from eqc.engine.network.steps import GraphTables, contraction_steps
from eqc.engine.network.tape import Tape
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.portable.arrays import Array

T = TypeVar("T")

_HERE = Path(__file__).parent
_SOURCES = [_HERE / name for name in ("tape_rows.py", "live.py", "graph.py", "orders.py", "steps.py")]
_DIGEST = digest_of([*_SOURCES, _HERE.parent / "statevector/native/machine.py"], WIDTH)
_LIVE_SIGNATURE = array_type(np.int32, 2), array_type(np.int32), *[numba.int64] * 3

_PART_REGISTERS = (1 << 15) // WIDTH
"""Cones share their tensors until these and their adjoints fill about a core's own cache."""


class ContractionTables(NamedTuple):
    """What the kernel reads: the loads and steps of Kets, and what `contraction_steps` gives."""

    loads: Array
    ket_steps: Array
    steps: Array
    parts: Array
    results: Array


@dataclass(frozen=True)
class Contraction:
    tables: ContractionTables | None
    """None if it is too large. The sizes are then those of the cones that were tried."""
    wires: int
    kets: int
    registers: float
    entries: float
    """The products that it would sum if no cone shared any."""

    @cached_property
    def widest(self) -> int:
        """The most legs of any step."""
        assert self.tables
        return int(self.tables.steps[:, 4:].max(initial=0)).bit_length()

    @cached_property
    def working_bytes(self) -> int:
        """For complex tensors and their adjoints."""
        return int(min(self.registers, 1e200)) * WIDTH * 32


class SampleCircuit(NamedTuple):
    """As `live_circuit` gives them."""

    circuit: bytes
    slots: Array
    listed_reads: Array
    values: Array


class _Recent(Generic[T]):
    """The values that were used last, within a share of the usable memory."""

    def __init__(self, share: float) -> None:
        self._known: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._share, self._bytes, self._lock = share, 0, threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if known := self._known.get(key):
                self._known.move_to_end(key)
        return known[0] if known else None

    def keep(self, key: Hashable, value: T, size: int) -> None:
        room = self._share * usable_bytes()
        with self._lock:
            if key not in self._known:
                self._known[key], self._bytes = (value, size), self._bytes + size
            while self._bytes > room and len(self._known) > 1:
                self._bytes -= self._known.popitem(last=False)[1][1]


_circuits, _contractions = _Recent[SampleCircuit](0.05), _Recent[Contraction](0.3)


def sample_circuit(tape: Tape, codes: Array) -> SampleCircuit:
    """From one sample's codes. Each padding of the sample gives the same `circuit`."""
    key = tape.digest, codes.tobytes()
    if not (sample := _circuits.get(key)):
        live = entry_point(live_circuit, _LIVE_SIGNATURE, f"live_circuit_{_DIGEST}")
        circuit, slots, listed, values = live(tape.rows, codes, tape.wires, tape.slots, tape.reads)
        sample = SampleCircuit(circuit.tobytes(), slots.copy(), listed, values)
        _circuits.keep(key, sample, sum(x.nbytes for x in (codes, circuit, slots, listed, values)))
    return sample


def contraction_of(circuit: bytes, most_entries: float = inf) -> Contraction:
    """Planning gives up once the contraction exceeds `most_entries`."""
    if not (contraction := _contractions.get(circuit)):
        contraction = _planned(FactorGraph(np.frombuffer(circuit, np.int32)), most_entries)
        if contraction.entries <= most_entries:
            size = len(circuit) + sum(table.nbytes for table in contraction.tables or ())
            _contractions.keep(circuit, contraction, size)
    return contraction


def _planned(graph: FactorGraph, most_entries: float) -> Contraction:
    kets, wires, tables = graph.kets, len(graph.wires), _graph_tables(graph)
    signature = numba.typeof(tables), numba.float64, numba.int64
    plan = entry_point(contraction_steps, signature, f"contraction_steps_{_DIGEST}")
    steps, parts, results, entries, largest = plan(tables, most_entries, _PART_REGISTERS)
    if len(results) and not len(parts):
        return Contraction(None, wires, kets.registers, largest / WIDTH, entries)
    ready = ContractionTables(_table(kets.loads, 3), _table(kets.steps, 6), steps, parts, results)
    registers = int(parts[:, 2].max(initial=2 * kets.registers))
    return Contraction(ready, wires, kets.registers, registers, entries)


def _graph_tables(graph: FactorGraph) -> GraphTables:
    members = _table(graph.members, 4, np.int64)
    memberships = members[np.argsort(members[:, 1], kind="stable")]
    return GraphTables(
        np.array(graph.tensors, np.int64),
        members,
        np.searchsorted(members[:, 0], np.arange(len(graph.tensors) + 1)),
        memberships,
        np.searchsorted(memberships[:, 1], np.arange(graph.variables + 1)),
        np.array(graph.read_variables, np.int64),
        np.array(graph.read_starts, np.int64),
        graph.kets.signs,
        graph.kets.registers,
    )


def _table(entries: list[int], columns: int, dtype: type = np.int32) -> Array:
    return np.array(entries, dtype).reshape(-1, columns)
