"""Settling what is left of two circuits, without any assumption."""

from eqc.check.equivalence.matching import CircuitPair, is_small
from eqc.check.equivalence.pauli_propagation import probed
from eqc.check.findings import Finding, measured
from eqc.circuit.commutation import local_distance
from eqc.limits import SIMULATION_BUDGET


def exactly(pair: CircuitPair, tolerance: float, from_zeros: bool = False) -> Finding:
    """Settle each connected part, cheapest first, by simulating its wires or by following Paulis."""
    finding, spent = measured(pair.error, "certificate", tolerance), 0.0
    for cost, part in sorted(((part.cost, part) for part in pair.parts()), key=lambda costed: costed[0]):
        if spent + cost <= SIMULATION_BUDGET or is_small(part):
            spent += cost
            apart = local_distance(part.first, part.second, from_zeros)
            finding &= measured(apart, "certificate" if apart <= tolerance else "witness", tolerance)
        else:
            finding &= probed(part, tolerance, from_zeros)
        if finding.holds is False:
            break
    return finding
