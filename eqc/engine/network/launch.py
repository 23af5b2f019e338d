"""Find each sample's contraction, and give the kernel its memory and its threads."""

from typing import NamedTuple

import numpy as np

from eqc.engine.host_kernels import arena, in_threads, thread_count
from eqc.engine.memory import usable_bytes
from eqc.engine.method import DoesNotFit
from eqc.engine.network.contractions import contraction_of, sample_circuit
from eqc.engine.network.costs import cost_of, seconds_for
from eqc.engine.network.kernel import compiled
from eqc.engine.network.products import shuffle_patterns
from eqc.engine.network.tape import Tape
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.machine import ALIGNMENT
from eqc.portable.arrays import Array

_PATTERNS = shuffle_patterns()
_NOTHING = np.zeros((0, 0))
_WORTH_A_THREAD = 1.5e-4
"""In seconds of work."""
_SHARES_FOR_A_THREAD = 4


class Results(NamedTuple):
    """With a row for each sample. The first and the last begin as zeros."""

    outputs: Array
    weights: Array = _NOTHING
    """Of the reads, in the sum whose gradient is wanted, if any is."""
    gradients: Array = _NOTHING


class Launch:
    """A tape made ready to run any number of times, from any number of threads."""

    def __init__(self, tape: Tape, order: int) -> None:
        self._tape, self._order = tape, order
        self._kernel, self._usable = compiled(order), usable_bytes()

    def __call__(self, codes: Array, inputs: tuple[Array, ...], results: Results) -> None:
        """`codes` has a row for each sample, or one for them all. `inputs` are the numbers and directions."""
        samples, threads, size = len(results.outputs), 1, 1
        if samples > 1:
            seconds = (
                seconds_for(contraction_of(sample_circuit(self._tape, codes[0]).circuit)) * 3**self._order
            )
            threads = max(1, min(thread_count(), int(samples * seconds / _WORTH_A_THREAD)))
        if len(codes) < samples:
            size = samples if threads == 1 else -(-samples // (_SHARES_FOR_A_THREAD * threads))
        too_large: list[int] = []

        def run(first: int, threads: int = threads) -> None:
            rows = first, min(first + size, samples)
            if not self._run(codes[first % len(codes)], inputs, results, rows, threads):
                too_large.append(first)

        in_threads(run, range(0, samples, size), threads)
        for first in too_large:
            run(first, threads=1)

    def _run(
        self, codes: Array, inputs: tuple[Array, ...], results: Results, rows: tuple[int, int], threads: int
    ) -> bool:
        """Unless it needs more than one thread's share of the memory."""
        sample, order = sample_circuit(self._tape, codes), self._order
        contraction = contraction_of(sample.circuit)
        if not contraction.tables or threads * contraction.working_bytes << order > self._usable:
            if threads > 1:
                return False
            raise DoesNotFit(
                contraction.wires, cost_of(contraction, order=order), self._usable, method="network"
            )
        if not order:
            results.outputs[rows[0] : rows[1]] = sample.values
        doubles = 2 * WIDTH * int(contraction.registers) << order
        memory = arena.arrays([doubles + ALIGNMENT, (doubles if results.gradients.size else 0) + ALIGNMENT])
        tables, places = tuple(contraction.tables), (sample.slots, sample.listed_reads)
        self._kernel(tables, contraction.kets, places, inputs, tuple(results), rows, memory, _PATTERNS)
        return True
