"""What evaluating a program's expressions costs, from their shapes alone."""

from collections.abc import Iterator
from math import prod

from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, children
from eqc.ir.program import Program
from eqc.ir.samples import PRESENT
from eqc.symmetry.elements import Encoded

_NODE = 1_500
"""One expression node, however small its value, in the units of `states.cost`."""


def value_sizes(program: Program, sample: Encoded) -> list[int]:
    """For each node, roughly how many entries its value has at this sample."""
    parts = (part for name in program.graphs for part in sample[name].values())
    varying = max([4, *(len(part[PRESENT]) for part in parts)])

    def sizes(node: Node, loops: int) -> Iterator[int]:
        inner = [part for part in children(node) if not isinstance(part, ex.Binder)]
        loops *= prod(part.set.size or varying for part in children(node) if isinstance(part, ex.Binder))
        own = prod(dim.size or varying for dim in node.type.dims) if isinstance(node, ex.Call) else 1
        yield loops * own
        for part in inner:
            yield from sizes(part, loops)

    roots = [
        *program.statements,
        *(output.value for output in program.outputs.values()),
        *program.defines.values(),
    ]
    return [size for root in roots for size in sizes(root, 1)]


def evaluation_cost(sizes: list[int], samples: int = 1) -> float:
    # Most nodes under a loop vary along few of its axes, so the estimate is on the high side.
    return _NODE * len(sizes) + samples * sum(sizes) / 4
