"""Whether the outputs transform as declared on any state, not only on those that the circuit reaches."""

from dataclasses import replace

import numpy as np

from eqc.check.findings import UNDECIDED, Finding, TooLargeError
from eqc.check.measuring import Mixture, of_state
from eqc.check.readouts.state_search import StateSearch
from eqc.check.sides import Sides
from eqc.circuit import statevector
from eqc.interpret.scope import Measurement
from eqc.ir.expressions import Measure
from eqc.ir.program import reachable
from eqc.limits import SIMULATION_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.retry import UndefinedError

GENERIC_QUBITS = 12
"""The width up to which a random state vector is the first choice."""

_StatePair = tuple[Measurement, Measurement]
"""A state and its image under U."""


def check_observables(sides: Sides) -> Finding:
    """Compare on the first kind of random state that decides. Then look for states that show more."""
    finding, compared = UNDECIDED, None
    for choose in (_generic_state, _mixture, _near_final_state):
        try:
            if (pair := choose(sides)) is None:
                continue
            finding, compared = _compare(sides, *pair), pair
        except TooLargeError:
            continue
        except UndefinedError as error:
            if not error.involves_state:
                raise
        if finding.holds is not None:
            break
    if finding.holds is False or compared is None:
        return finding
    further = StateSearch(sides).finding(*compared, agreed=bool(finding.holds))
    return finding if finding.holds and further.holds else further


def _compare(sides: Sides, before: Measurement, after: Measurement) -> Finding:
    finding = sides.compare_outputs("observables", before, after)
    if not isinstance(before, Mixture):
        return finding
    if not finding.holds and _has_probability(sides):
        # A mixture has only a stand-in for a probability, which can prove but not refute.
        del sides.differences["observables"]
        return UNDECIDED
    return replace(finding, evidence="certificate" if finding.holds else "witness")


def _generic_state(sides: Sides) -> _StatePair | None:
    qubits = sides.unitary.qubits
    if qubits > statevector.MOST_QUBITS:
        return None
    if qubits > GENERIC_QUBITS and not sides.unitary.entangling and not _has_probability(sides):
        return None  # A mixture does as well, and is far cheaper.
    return _with_image(sides, statevector.generic_state(qubits), sides.before.generic)


def _mixture(sides: Sides) -> _StatePair:
    mixture = Mixture.random(sides.unitary.qubits, np.random.default_rng(0))
    return mixture, mixture.transformed(sides.unitary)


def _near_final_state(sides: Sides) -> _StatePair | None:
    """For a readout that is undefined on most states, such as the logarithm of an expectation."""
    circuit = sides.circuits[0]
    if not sides.affords(circuit.cost, SIMULATION_BUDGET):
        return None
    sides.before.outputs(circuit.measurement)  # This raises if it is undefined even there.
    state = circuit.final + 1e-3 * statevector.generic_state(sides.unitary.qubits)
    state /= np.linalg.norm(state)
    return _with_image(sides, state, of_state(state))


def _with_image(sides: Sides, state: Array, measurement: Measurement) -> _StatePair | None:
    cost = statevector.cost(sides.unitary.gates, sides.unitary.qubits) + 20 * state.size
    if not sides.affords(cost, SIMULATION_BUDGET):
        return None
    sides.work += cost
    return measurement, of_state(sides.unitary.apply(state))


def _has_probability(sides: Sides) -> bool:
    program = sides.before.program
    nodes = reachable(program.defines, *program.outputs.values())
    return any(isinstance(node, Measure) and node.outcome for node in nodes)
