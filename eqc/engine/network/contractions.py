"""The contraction of one sample's circuit: planned once, and then kept for every circuit like it."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import cache, cached_property
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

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

_HERE = Path(__file__).parent
_SOURCES = [_HERE / name for name in ("tape_rows.py", "live.py", "orders.py", "steps.py")]
_DIGEST = digest_of([*_SOURCES, _HERE.parent / "statevector/native/machine.py"], WIDTH)

_PART_ENTRIES = 1 << 16
"""Cones share their tensors until these fill about a core's own cache."""
_SHARE_OF_MEMORY = 0.25


class ContractionTables(NamedTuple):
    """What the kernel reads. `loads` and `ket_steps` are those of Kets."""

    loads: Array
    ket_steps: Array
    steps: Array
    parts: Array
    results: Array


@dataclass(frozen=True)
class Contraction:
    tables: ContractionTables | None
    """None if it is too large. The sizes are then lower bounds."""
    wires: int
    kets: int
    registers: float
    entries: float
    """The products that it sums, if no cone shared any."""

    @cached_property
    def widest(self) -> int:
        """The most legs of any step."""
        assert self.tables
        return int(self.tables.steps[:, 4:].max(initial=0)).bit_length()

    @property
    def kept_bytes(self) -> int:
        return sum(table.nbytes for table in self.tables or ())

    @property
    def working_bytes(self) -> int:
        """For complex tensors and their adjoints."""
        return int(min(self.registers, 1e200)) * WIDTH * 32


class SampleCircuit(NamedTuple):
    """As `live_circuit` gives them."""

    circuit: Array
    slots: Array
    listed_reads: Array
    values: Array


def sample_circuit(tape: Tape, codes: Array) -> SampleCircuit:
    return SampleCircuit(*_live_circuit()(tape.rows, codes, tape.wires, tape.slots, tape.reads))


class _Contractions:
    """Those that were used last, within a share of the memory."""

    def __init__(self) -> None:
        self._known: OrderedDict[bytes, Contraction] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def of(self, circuit: Array, most_entries: float = inf) -> Contraction:
        """Planning gives up once the contraction exceeds `most_entries`."""
        key = circuit.tobytes()
        with self._lock:
            if known := self._known.get(key):
                self._known.move_to_end(key)
                return known
        planned = _planned(circuit, most_entries)
        if planned.entries <= most_entries:
            self._keep(key, planned)
        return planned

    def _keep(self, key: bytes, planned: Contraction) -> None:
        room = _SHARE_OF_MEMORY * usable_bytes()
        with self._lock:
            if self._known.setdefault(key, planned) is planned:
                self._bytes += len(key) + planned.kept_bytes
            while self._bytes > room and len(self._known) > 1:
                oldest, dropped = self._known.popitem(last=False)
                self._bytes -= len(oldest) + dropped.kept_bytes


contractions = _Contractions()


def _planned(circuit: Array, most_entries: float) -> Contraction:
    graph = FactorGraph(circuit)
    kets, members, reads = graph.kets, _table(graph.members, 4, np.int64), _table(graph.reads, 2, np.int64)
    memberships = members[np.argsort(members[:, 1], kind="stable")]
    tables = GraphTables(
        np.array(graph.tensors, np.int64),
        members,
        np.searchsorted(members[:, 0], np.arange(len(graph.tensors) + 1)),
        memberships,
        np.searchsorted(memberships[:, 1], np.arange(graph.variables + 1)),
        reads[:, 1].copy(),
        np.flatnonzero(np.diff(reads[:, 0], prepend=-1, append=-2)) if len(reads) else np.zeros(1, np.int64),
        kets.signs,
        kets.registers,
    )
    steps, parts, results, entries, largest = _contraction_steps()(
        tables, most_entries, _PART_ENTRIES // WIDTH
    )
    if len(results) and not len(parts):
        return Contraction(None, len(graph.wires), kets.registers, largest / WIDTH, entries)
    ready = ContractionTables(_table(kets.loads, 3), _table(kets.steps, 6), steps, parts, results)
    registers = int(parts[:, 2].max(initial=2 * kets.registers))
    return Contraction(ready, len(graph.wires), kets.registers, registers, entries)


def _table(entries: list[int], columns: int, dtype: type = np.int32) -> Array:
    return np.array(entries, dtype).reshape(-1, columns)


@cache
def _live_circuit() -> Any:
    signature = array_type(np.int32, 2), array_type(np.int32), *[numba.int64] * 3
    return entry_point(live_circuit, signature, f"live_circuit_{_DIGEST}")


@cache
def _contraction_steps() -> Any:
    row, table = np.zeros(0, np.int64), np.zeros((0, 0), np.int64)
    graph = numba.typeof(GraphTables(row, table, row, table, row, row, row, 0, 0))
    return entry_point(contraction_steps, (graph, numba.float64, numba.int64), f"contraction_steps_{_DIGEST}")
