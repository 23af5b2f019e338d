"""The size of what breaks a symmetry on purpose: `breaks` statements and product formulas."""

from dataclasses import dataclass, field

from eqc.check.findings import TooLargeError
from eqc.check.rounding import largest
from eqc.check.trial import Trial
from eqc.circuit import statevector
from eqc.ir import statements as st
from eqc.ir.program import Program
from eqc.limits import SIMULATION_BUDGET
from eqc.portable.scaling import SCALE


@dataclass
class Break:
    """How far a deliberate break moves the state and the outputs. Unset if it is too large to simulate."""

    statements: list[st.Breaks | st.Evolve]
    state: float | None = None
    outputs: dict[str, float] = field(default_factory=dict)
    """In the data's units, if the weights carry them."""
    moves_data: bool = False
    """Whether g moves an input or an output. If not, no output can show the break."""

    @property
    def tightest(self) -> st.Breaks | None:
        bounded = [s for s in self.statements if isinstance(s, st.Breaks) and s.bound is not None]
        return min(bounded, key=lambda statement: statement.bound or 0, default=None)

    @property
    def bound(self) -> float | None:
        return self.tightest.bound if self.tightest else None

    @property
    def size(self) -> float | None:
        """The largest change of an output or, if no output can show the break, of the state."""
        return max(self.outputs.values()) if self.outputs and self.moves_data else self.state

    def __str__(self) -> str:
        lines = ", ".join(str(s.span.line) for s in self.statements if s.span)
        formulas = all(isinstance(statement, st.Evolve) for statement in self.statements)
        cause = f"{'the product formula' if formulas else 'the deliberate break'} on line {lines}"
        sizes = [f"'{name}' by up to {size:.2g}" for name, size in self.outputs.items() if self.moves_data]
        if self.state is not None:
            sizes.append(f"the state by up to {self.state:.2g}")
        bound = "" if self.bound is None else f" (bound {self.bound:g}, at trained weights)"
        return f"{cause} {'changes ' + ' and '.join(sizes) if sizes else 'is too large to measure'}{bound}"

    def measure(self, trial: Trial) -> None:
        """Simulate the trial with the breaks left in, and keep the largest changes."""
        try:
            first, second = trial.before.circuit(None), trial.after.circuit(None)
            if first.cost > SIMULATION_BUDGET:
                return
            trial.work += 3 * (first.cost + second.cost)
            expected = trial.action.outputs(trial.before.outputs(first.measurement))
            actual = trial.after.outputs(second.measurement)
        except TooLargeError:
            return
        self.moves_data |= trial.moves_outputs or trial.after is not trial.before
        for name in actual:
            apart = largest((actual[name] - expected[name]) * trial.before.weights.get(SCALE + name, 1.0))
            self.outputs[name] = max(self.outputs.get(name, 0.0), apart)
        if trial.before.qubits and not trial.symmetry.outputs_only:
            apart = statevector.distance(trial.unitary.apply(first.final), second.final)
            self.state = max(self.state or 0.0, apart)


def declared_break(program: Program, symmetry: str) -> Break | None:
    found: dict[object, st.Breaks | st.Evolve] = {
        statement.span: statement
        for statement in program.nodes()
        if (isinstance(statement, st.Breaks) and symmetry in statement.symmetries)
        or (isinstance(statement, st.Evolve) and statement.steps)
    }
    return Break(list(found.values())) if found else None
