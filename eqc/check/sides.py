"""The two sides of a symmetry claim: the model at x and at g·x, and how their outputs are compared."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eqc.check.equivalence.segments import Segmenter
from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary, symmetry_unitary
from eqc.check.findings import Finding, measured
from eqc.check.instance import CheckedInstance, FlatCircuit
from eqc.check.rounding import output_noise, relative_differences
from eqc.interpret.scope import Measurement
from eqc.ir.claims import Symmetry
from eqc.limits import TOLERANCE
from eqc.symmetry.actions import Action

GATE_WORK = 8_000
"""What unrolling and lowering one gate costs."""


@dataclass(eq=False)
class Sides:
    """`before` is the model at x, `after` the model at g·x, and `unitary` is U(g) on the qubits."""

    symmetry: Symmetry
    cut: Segmenter
    before: CheckedInstance
    action: Action
    number: int = 0
    """How many trials of this symmetry came earlier."""
    tolerance: float = TOLERANCE
    work: float = 0.0
    """What it has cost so far, in the units of `statevector.cost`."""
    simulate: bool = True
    """If False, the model is judged as one too wide to simulate would be."""
    differences: dict[str, dict[str, float]] = field(default_factory=dict, init=False)
    """For the observables and the outputs, each output's residual."""
    moves_outputs: bool = field(default=False, init=False)

    @cached_property
    def after(self) -> CheckedInstance:
        return self.before.at(self.action.inputs)

    @cached_property
    def unitary(self) -> SymmetryUnitary:
        return symmetry_unitary(self.action.qubits, self.before.qubits)

    @cached_property
    def circuits(self) -> tuple[FlatCircuit, FlatCircuit]:
        self.work += GATE_WORK * (self.before.size + self.after.size)
        return self.before.circuit(self.symmetry.name), self.after.circuit(self.symmetry.name)

    @property
    def moves_anything(self) -> bool:
        qubits = not self.symmetry.outputs_only and not self.unitary.is_trivial
        return qubits or self.moves_outputs or self.after is not self.before

    def affords(self, cost: float, budget: float) -> bool:
        """Whether a simulation of this cost may run."""
        return cost <= (budget if self.simulate else 0)

    def compare_outputs(
        self,
        part: str,
        before: Measurement,
        after: Measurement,
        state_noise: Callable[[], float] = lambda: 0.0,
    ) -> Finding:
        """Whether g · outputs(x, before) = outputs(g·x, after), for measurements of two states."""
        given, actual = self.before.outputs(before), self.after.outputs(after)
        expected = self.action.outputs(given)
        self.moves_outputs |= any(expected[name] is not given[name] for name in given)
        self.work += self.before.evaluation_cost + 100 * sum(value.size for value in actual.values())
        apart = relative_differences(
            expected,
            actual,
            lambda: output_noise(self.after, after, repeats=1),
            lambda: output_noise(self.after, after, state_noise=state_noise()),
        )
        self.differences[part] = apart
        return measured(np.max([0.0, *apart.values()]), "simulation")
