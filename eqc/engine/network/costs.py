"""What a contraction costs, by counting."""

from eqc.engine.method import Cost
from eqc.engine.network.contractions import Contraction
from eqc.engine.network.orders import MOST_BITS

_SECONDS_FOR_A_ROW = 1.5e-8
"""For a step or a load."""
SECONDS_FOR_AN_ENTRY = 1e-9
_CACHED_BYTES, _OUT_OF_CACHE = 24 << 20, 2


def seconds_for(contraction: Contraction) -> float:
    tables = contraction.tables
    rows = len(tables.loads) + len(tables.ket_steps) + len(tables.steps) if tables else 0
    slowness = _OUT_OF_CACHE if contraction.working_bytes > _CACHED_BYTES else 1
    return rows * _SECONDS_FOR_A_ROW + slowness * contraction.entries * SECONDS_FOR_AN_ENTRY


def cost_of(contraction: Contraction, overhead: float = 0, order: int = 0) -> Cost:
    """`order` counts the directions of a derivative beyond the gradient."""
    seconds, need = seconds_for(contraction), contraction.working_bytes << order
    reason = "each observable's light cone is a tensor network"
    if not contraction.tables:
        return Cost(seconds, need, obstacle=f"a tensor network stops at 2^{MOST_BITS} entries", reason=reason)
    bits, wires = contraction.widest, contraction.wires
    return Cost(
        seconds,
        need,
        overhead=overhead,
        reason=f"{reason} that contracts within 2^{bits} entries",
        polynomial=bits < wires and 1 << bits <= wires**4,
    )
