"""One sample's own circuit, picked out of the tape that it shares with a padded batch.

The result is the same whatever the padding, so it serves as the key under which a contraction is kept.
"""

import numpy as np

from eqc.engine.host_kernels import allocating
from eqc.engine.network.tape_rows import CONSTANTS, MATRIX, READ, ROTATION, STATE, Z
from eqc.portable.arrays import Array


def live_circuit(
    rows: Array, codes: Array, wires: int, slots: int, reads: int
) -> tuple[Array, Array, Array, Array]:
    """The gates that act and the reads that they reach, with wires and slots numbered as they first appear.

    The circuit has, for each, its kind, slot, whether it is inverted, the number of its codes, and those.
    With it come the old number of each slot, the position of each read that it lists, and the value of
    each read that it does not.
    """
    acts = _acting(rows, codes, wires)
    circuit, length = np.empty(4 * len(rows) + (rows[:, 4] * acts).sum(), np.int32), 0
    wire_number, wire_count = np.full(wires + 1, -1), 0
    slot_number, old_slots, slot_count = np.full(slots, -1), np.arange(slots), CONSTANTS
    listed, listed_count, values = np.empty(reads, np.int64), 0, np.zeros(reads)
    for row in range(len(rows)):
        if not acts[row]:
            continue
        kind, slot, first = rows[row, 0], rows[row, 1], rows[row, 3]
        count, vanishes = 0, False
        for place in range(first, first + rows[row, 4]):
            wire, letter = codes[place] >> 2, codes[place] & 3
            if letter and (wire_number[wire] < 0 or wire == wires) and kind != READ:
                wire_number[wire], wire_count = wire_count, wire_count + 1
            if letter and wire_number[wire] >= 0:
                circuit[length + 4 + count], count = 4 * wire_number[wire] + letter, count + 1
            elif letter and letter != Z:  # on a wire that stays in |0⟩
                vanishes = True
        if kind == READ and (vanishes or not count):
            values[slot] = not vanishes
            continue
        if kind == READ:
            listed[listed_count], listed_count = slot, listed_count + 1
        elif slot_number[slot] < 0:
            slot_number[slot] = slot_count
            for entry in range(1 if kind == ROTATION else 1 << count if kind == STATE else 1 << 2 * count):
                old_slots[slot_count], slot_count = slot + entry, slot_count + 1
        circuit[length], circuit[length + 1] = kind, 0 if kind == READ else slot_number[slot]
        circuit[length + 2], circuit[length + 3] = rows[row, 2], count
        length += 4 + count
    return circuit[:length], old_slots[:slot_count], listed[:listed_count], values


@allocating
def _acting(rows: Array, codes: Array, wires: int) -> Array:
    """Which rows are switched on, and not undone at once on their one wire, as an EDU's basis often is."""
    acts, alone = np.zeros(len(rows), np.bool_), np.zeros(len(rows), np.int64)
    latest, before = np.full(wires + 1, -1), np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        kind, first = rows[row, 0], rows[row, 3]
        count = code = 0
        for place in range(first, first + rows[row, 4]):
            if codes[place] & 3:
                count, code = count + 1, codes[place]
        acts[row] = count > 0 or kind == READ
        if count == 1 and kind in (ROTATION, MATRIX):
            last = latest[code >> 2]
            same = last >= 0 and alone[last] == code and rows[last, 1] == rows[row, 1]
            if same and rows[last, 2] != rows[row, 2]:
                acts[row] = acts[last] = False
                latest[code >> 2] = before[last]
            else:
                alone[row], before[row], latest[code >> 2] = code, last, row
        elif count:
            for place in range(first, first + rows[row, 4]):
                if codes[place] & 3:
                    latest[codes[place] >> 2] = row
    return acts
