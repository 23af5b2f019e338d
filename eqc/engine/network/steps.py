"""From a factor graph to the steps that contract the light cone of each read.

A step is (result, a, b, the result's legs, a's legs, b's legs): it multiplies two tensors, and sums over
the legs that the result lacks. Legs are masks over the bits of all the step's variables in rising order,
so no tensor is ever transposed, and a step that an earlier cone has made is not made again.
"""

from typing import Any, NamedTuple

import numpy as np

from eqc.engine.host_kernels import allocating
from eqc.engine.network.graph import COHERENT, DIAGONAL
from eqc.engine.network.orders import MOST_BITS, best_order, bits_of_union
from eqc.engine.statevector.native.lanes import LANE_BITS
from eqc.engine.statevector.native.machine import kernel, lowest_bit
from eqc.portable.arrays import Array

MOST_VARIABLES = 20_000
"""In one cone. The search for an order takes time and memory as their square."""


class GraphTables(NamedTuple):
    """A FactorGraph as arrays. Each `starts` says where the rows of a factor, variable or read begin."""

    tensors: Array
    members: Array
    factor_starts: Array
    memberships: Array
    """The members again, by variable."""
    variable_starts: Array
    read_variables: Array
    read_starts: Array
    signs: int
    """The tensor (1, -1)."""
    kets: int
    """The registers that the kets take. Their conjugates, the bras, follow them."""


class _Cone(NamedTuple):
    """Its variables are numbered from 0, and a set of them is a row of words. Merging changes it."""

    tensors: Array
    legs: Array
    """The variables of each factor."""
    coherent: Array
    uses: Array
    """For each variable, how many factors have it."""
    kets: int


def contraction_steps(
    graph: GraphTables, most_entries: float, part_registers: int
) -> tuple[Array, Array, Array, float, float]:
    """The steps, the parts, each read's tensor, and the entries of all cones and of the largest.

    A part is (its last step + 1, its last read + 1, its last register + 1). Parts share no steps and use
    the same memory in turn. There are none if a cone is too large, or once `most_entries` are exceeded.
    """
    reads, start = len(graph.read_starts) - 1, 2 * graph.kets
    # Numba takes the types of containers from a first entry.
    steps, parts = [(0, 0, 0, 0, 0, 0)][:0], [(0, 0, 0)][:0]
    made, free = {(-1, 0, 0, 0, 0): 0}, np.full(1, start)
    results, total, largest = np.zeros(reads, np.int32), 0.0, 0.0
    levels, inside = np.zeros(len(graph.variable_starts), np.int64), np.zeros(len(graph.tensors), np.bool_)
    for read in range(reads):
        measured = graph.read_variables[graph.read_starts[read] : graph.read_starts[read + 1]]
        variables, factors = _light_cone(graph, measured, levels, inside)
        if len(variables) > MOST_VARIABLES:
            total = largest = np.inf
            break
        cone, neighbours = _numbered(graph, measured, variables, factors, levels, inside)
        order, entries = best_order(neighbours, cone.coherent, min(most_entries, 2.0**MOST_BITS))
        total, largest = total + entries, max(largest, entries)
        if entries >= 2.0**MOST_BITS or total > most_entries:
            break
        for factor in range(len(factors)):
            cone.tensors[factor] = _step(cone, factor, factor, steps, made, free)
        results[read] = _eliminate(cone, order, steps, made, free)
        if free[0] >= 2**31:
            break
        if free[0] - start > part_registers or read == reads - 1:
            parts.append((len(steps), read + 1, free[0]))
            made.clear()
            free[0] = start
    complete = len(parts) if len(parts) and parts[-1][1] == reads else 0
    step_table, part_table = np.empty((len(steps), 6), np.int32), np.empty((complete, 3), np.int32)
    for row in range(len(steps)):
        for column in range(6):
            step_table[row, column] = steps[row][column]
    for row in range(complete):
        for column in range(3):
            part_table[row, column] = parts[row][column]
    return step_table, part_table, results, total, largest


@allocating
def _light_cone(graph: GraphTables, measured: Array, levels: Array, inside: Array) -> tuple[Any, Any]:
    """Its variables and factors, which it also marks in `levels` and `inside`."""
    variables, factors = [0][:0], [0][:0]
    raised = [(variable, DIAGONAL) for variable in measured]
    while raised:
        variable, level = raised.pop()
        if level <= levels[variable]:
            continue
        if not levels[variable]:
            variables.append(variable)
        levels[variable] = level
        for row in range(graph.variable_starts[variable], graph.variable_starts[variable + 1]):
            factor = graph.memberships[row, 0]
            if level >= graph.memberships[row, 3] and not inside[factor]:
                inside[factor] = True
                factors.append(factor)
                for member in range(graph.factor_starts[factor], graph.factor_starts[factor + 1]):
                    raised.append((graph.members[member, 1], graph.members[member, 2]))
    return _sorted(variables), _sorted(factors)


@allocating
def _sorted(numbers: Any) -> Array:
    """Numba takes seconds to compile its own sort. These are distinct, and mostly near each other."""
    lowest = min(numbers)
    present = np.zeros(max(numbers) - lowest + 1, np.bool_)
    for number in numbers:
        present[number - lowest] = True
    result, count = np.empty(len(numbers), np.int64), 0
    for offset in range(len(present)):
        if present[offset]:
            result[count], count = lowest + offset, count + 1
    return result


@allocating
def _numbered(
    graph: GraphTables, measured: Array, variables: Array, factors: Array, levels: Array, inside: Array
) -> tuple[_Cone, Array]:
    """The cone, with a last factor of signs for each measured variable, and each variable's neighbours.

    It clears the marks.
    """
    count, words = len(factors) + len(measured), (len(variables) + 63) >> 6
    cone = _Cone(
        np.full(count, graph.signs),
        np.zeros((count, words), np.int64),
        np.zeros(words, np.int64),
        np.zeros(len(variables), np.int64),
        graph.kets,
    )
    neighbours, numbers = np.zeros((len(variables), words), np.int64), levels
    for number, variable in enumerate(variables):
        cone.coherent[number >> 6] |= (levels[variable] == COHERENT) << (number & 63)
        numbers[variable] = number
    for row, factor in enumerate(factors):
        cone.tensors[row], inside[factor] = graph.tensors[factor], False
        members = range(graph.factor_starts[factor], graph.factor_starts[factor + 1])
        for member in members:
            _add_leg(cone, row, numbers[graph.members[member, 1]])
        for member in members:
            for word in range(words):
                neighbours[numbers[graph.members[member, 1]], word] |= cone.legs[row, word]
    for row, variable in enumerate(measured):
        _add_leg(cone, len(factors) + row, numbers[variable])
    for variable in variables:
        levels[variable] = 0
    return cone, neighbours


@kernel
def _add_leg(cone: _Cone, factor: int, variable: int) -> None:
    cone.legs[factor, variable >> 6] |= 1 << (variable & 63)
    cone.uses[variable] += 1


@allocating
def _eliminate(cone: _Cone, order: Array, steps: Any, made: Any, free: Array) -> int:
    """Multiply the factors of each variable in turn, small ones first, and then the numbers that remain."""
    bucket = np.empty(len(cone.tensors), np.int64)
    for position in range(len(order) + 1):
        size, variable = 0, order[position] if position < len(order) else -1
        for factor in range(len(cone.tensors) if variable < 0 or cone.uses[variable] else 0):
            holds = variable < 0 or cone.legs[factor, variable >> 6] >> (variable & 63) & 1
            if holds and cone.tensors[factor] >= 0:
                bucket[size], size = factor, size + 1
        for last in range(size - 1, 0, -1):
            _move_last(cone, bucket, last, -1)
            _move_last(cone, bucket, last - 1, bucket[last])
            kept, merged = bucket[last - 1], bucket[last]
            cone.tensors[kept], cone.tensors[merged] = _step(cone, kept, merged, steps, made, free), -1
    return int(cone.tensors[bucket[0]])


@kernel
def _move_last(cone: _Cone, bucket: Array, last: int, partner: int) -> None:
    """Of the factors up to `last`, the one that is smallest, alone or times a partner."""
    best, fewest = 0, 1 << 30
    for k in range(last + 1):
        bits = bits_of_union(cone.legs, bucket[k], bucket[k] if partner < 0 else partner, cone.coherent)
        if bits < fewest:
            best, fewest = k, bits
    bucket[best], bucket[last] = bucket[last], bucket[best]


@allocating
def _step(cone: _Cone, first: int, second: int, steps: Any, made: Any, free: Array) -> int:
    """The product of two factors, whose legs become the first's. Of one factor twice, its ket times its bra.

    Variables that no other factor has are summed out.
    """
    kept = of_first = of_second = bits = kept_bits = 0
    for word in range(len(cone.coherent)):
        a, b = cone.legs[first, word], cone.legs[second, word]
        rest = cone.legs[first, word] = a | b
        while rest:
            bit, rest = lowest_bit(rest), rest & (rest - 1)
            variable, width = 64 * word + bit, 1 + (cone.coherent[word] >> bit & 1)
            mask = ((1 << width) - 1) << bits
            if first == second:
                of_first, of_second = of_first | 1 << bits, of_second | 1 << (bits + width - 1)
            else:
                of_first, of_second = of_first | mask * (a >> bit & 1), of_second | mask * (b >> bit & 1)
                cone.uses[variable] -= (a & b) >> bit & 1
            if cone.uses[variable] > 1:
                kept, kept_bits = kept | mask, kept_bits + width
            else:
                cone.uses[variable] = 0
                cone.legs[first, word] ^= 1 << bit
            bits += width
    x, y = cone.tensors[first], cone.tensors[second] + (cone.kets if first == second else 0)
    key = (x, y, kept, of_first, of_second) if x <= y else (y, x, kept, of_second, of_first)
    result = made.setdefault(key, free[0])
    if result == free[0]:
        steps.append((result, key[0], key[1], key[2], key[3], key[4]))
        free[0] += 1 << max(0, kept_bits - LANE_BITS)
    return int(result)
