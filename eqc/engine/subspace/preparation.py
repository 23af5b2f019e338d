"""The first gates of a circuit, run on a few wires at a time, as part of its product state.

The `x` gates that fill a sector do not conserve its weight, and an encoding by `ry` belongs to no closed set
of Pauli words. Neither matters while the state is still a product of small blocks.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eqc.engine.plan.factors import factor_rows, factor_wires
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.plan.unrolled import is_shared
from eqc.engine.subspace.rotations import Rotations, runs_of
from eqc.interpret.tensor import Tensor
from eqc.ir.gates import half_angle
from eqc.limits import ROUNDING
from eqc.portable.arrays import Array, namespace
from eqc.portable.paulis import row_entries, word_of

_WIDEST_JOINED = 6
_MOST_ROTATIONS = 24
_SECONDS_FOR_AN_ENTRY = 2.5e-8


@dataclass(eq=False)
class Block:
    """Some wires, the first most significant, and the gates that have run on them."""

    wires: list[int]
    source: tuple[int, int] | None = None
    """Its amplitudes before those: a factor of the plan, and an iteration of its loops. None is |0…0⟩."""
    gates: list[list[int]] = field(default_factory=list)
    is_open: bool = True


class Preparation:
    """It takes the leading gates on one wire, and constant ones on a few. `rest` has the other rows.

    Unless `takes_phases`, diagonal gates are taken only to reach others behind them.
    """

    def __init__(self, rotations: Rotations, takes_phases: bool) -> None:
        self._rotations, self._plan = rotations, rotations.plan
        self._owners = [Block([wire]) for wire in range(self._plan.qubits)]
        for number, factor in enumerate(self._plan.initial):
            for point, wires in factor_wires(factor, self._plan.sample).items():
                self._own(Block(wires, (number, point)))
        for gate in runs_of(np.arange(len(rotations)), rotations.gates):
            self._offer(gate)
        self.blocks = list(dict.fromkeys(self._owners))
        for block in self.blocks:
            while not takes_phases and block.gates and self._is_diagonal(block.gates[-1]):
                block.gates.pop()
        taken = [row for block in self.blocks for gate in block.gates for row in gate]
        self.rest = np.setdiff1d(np.arange(len(rotations)), taken)

    @cached_property
    def by_width(self) -> dict[int, list[Block]]:
        groups = defaultdict(list)
        for block in self.blocks:
            groups[len(block.wires)].append(block)
        return groups

    def is_constant(self, block: Block) -> bool:
        loaded = self._plan.initial[block.source[0]].amplitudes if block.source else None
        rows = [row for gate in block.gates for row in gate]
        return is_shared(self._plan.sample, loaded) and bool(self._rotations.is_constant[rows].all())

    @cached_property
    def seconds(self) -> float:
        """For one sample, in JAX. Blocks of one width all take as many steps as the longest."""
        entries = sum(
            len(blocks) * max(sum(map(len, block.gates)) for block in blocks) << width
            for width, blocks in self.by_width.items()
            if not all(map(self.is_constant, blocks))
        )
        return entries * _SECONDS_FOR_AN_ENTRY

    def generic(self, width: int) -> Array:
        """The blocks' amplitudes at generic angles, shaped (blocks, 2^width). Their zeros are exact."""
        rotations, rng = self._rotations, np.random.default_rng(0)
        angles = np.where(rotations.is_constant, rotations.values, rng.uniform(0.4, 1.1, len(rotations)))
        sources = [rotations.generic.of(factor.amplitudes) for factor in self._plan.initial]
        amplitudes = self._run(width, sources, angles[None], np.arange(len(rotations)))[0]
        return np.where(abs(amplitudes) > ROUNDING, amplitudes, 0)

    def amplitudes(self, width: int, dtype: type) -> Array:
        """Shaped (samples, blocks, 2^width). Constant ones are in NumPy, with one row for all samples."""
        blocks = self.by_width[width]
        if all(map(self.is_constant, blocks)):
            return self.generic(width)[None]
        rows = np.array(sorted(row for block in blocks for gate in block.gates for row in gate), int)
        sources = [factor.amplitudes for factor in self._plan.initial]
        return self._run(width, sources, self._rotations.angles(rows, dtype), rows)

    def _own(self, block: Block) -> None:
        for wire in block.wires:
            self._owners[wire] = block

    def _is_diagonal(self, gate: list[int]) -> bool:
        return all(letter == "Z" for row in gate for _, letter in self._rotations.string(row))

    def _offer(self, gate: list[int]) -> None:
        rotations = self._rotations
        blocks = list(dict.fromkeys(self._owners[wire] for row in gate for wire, _ in rotations.string(row)))
        if all(block.is_open for block in blocks) and not rotations.is_evolution[gate[0]]:
            wires = [wire for block in blocks for wire in block.wires]
            gates = [*(earlier for block in blocks for earlier in block.gates), gate]
            is_local = len({wire for row in gate for wire, _ in rotations.string(row)}) == 1
            may_join = len(wires) <= _WIDEST_JOINED and not any(block.source for block in blocks)
            fits = is_local or (rotations.is_constant[gate[0]] and (len(blocks) == 1 or may_join))
            if fits and sum(map(len, gates)) <= _MOST_ROTATIONS:
                self._own(Block(wires, blocks[0].source, sorted(gates)))
                return
        for block in blocks:
            block.is_open = False

    def _run(self, width: int, sources: list[Tensor], angles: Array, rows: Array) -> Array:
        """`angles` has a column for each of the rows. All blocks take their next step together."""
        blocks, index, rotations = self.by_width[width], np.arange(1 << width), self._rotations
        state = _loaded(self._plan, blocks, sources)
        taken = (np.array([row for gate in block.gates for row in gate], int) for block in blocks)
        steps = [runs_of(own, rotations.exponents) for own in taken]
        xp = namespace(state, angles)
        angles = xp.concatenate([angles, np.zeros((len(angles), 1), angles.dtype)], axis=1)
        for step in range(max(map(len, steps))):
            # Several terms are those of a rotation about a vector, which anticommute.
            terms = [own[step] if step < len(own) else [] for own in steps]
            columns = np.full((len(blocks), max(map(len, terms))), len(rows))
            x, z = np.zeros((2, *columns.shape, 1), int)
            for k, (block, own) in enumerate(zip(blocks, terms, strict=True)):
                columns[k, : len(own)] = np.searchsorted(rows, own)
                for j, row in enumerate(own):
                    bits = ((width - 1 - block.wires.index(w), p) for w, p in rotations.string(row))
                    x[k, j], z[k, j] = word_of(bits)
            moved = row_entries((x, z), index) * state[:, np.arange(len(blocks))[:, None, None], index ^ x]
            state = _rotated(state, moved, angles[:, columns, None])
        return state


def _rotated(state: Array, moved: Array, angles: Array) -> Array:
    """exp(-i Σ θP) ψ from ψ and each Pψ."""
    xp = namespace(state, angles)
    if angles.shape[2] == 1:
        return xp.cos(angles[:, :, 0]) * state - 1j * xp.sin(angles[:, :, 0]) * moved[:, :, 0]
    cosine, sine = half_angle(4 * (angles * angles).sum(axis=2))
    return cosine * state - 2j * sine * (angles * moved).sum(axis=2)


def _loaded(plan: CircuitPlan, blocks: list[Block], sources: list[Tensor]) -> Array:
    parts, starts = [np.eye(1, 1 << len(blocks[0].wires), dtype=complex)[None]], {}
    for number in sorted({block.source[0] for block in blocks if block.source}):
        starts[number] = sum(part.shape[1] for part in parts)
        parts.append(factor_rows(plan.initial[number], sources[number], plan.sample))
    xp, samples = namespace(*parts), max(map(len, parts))
    table = xp.concatenate([xp.broadcast_to(part, (samples, *part.shape[1:])) for part in parts], axis=1)
    return table[:, np.array([starts[b.source[0]] + b.source[1] if b.source else 0 for b in blocks])]
