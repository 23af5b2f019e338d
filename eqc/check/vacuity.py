"""Warnings about passes that say less than they seem to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from eqc.check.findings import TooLargeError
from eqc.check.inputs import sampling
from eqc.check.inputs.sampling import Case
from eqc.check.instance import Instance
from eqc.check.rounding import largest, output_noise
from eqc.check.symmetry_check import SymmetryCheck
from eqc.circuit.statevector import MOST_QUBITS
from eqc.diagnostics import Diagnostic, EqcError, Span
from eqc.ir import claims
from eqc.ir import expressions as ex
from eqc.ir.program import Input, Param, Program
from eqc.limits import INFLUENCE_BUDGET, QUICK_SIMULATION
from eqc.portable.arrays import Array
from eqc.samples.weights import Weights
from eqc.symmetry.actions import act
from eqc.symmetry.elements import inversion


def warning(title: str, span: Span | None = None, label: str = "", help: str = "") -> Diagnostic:
    return Diagnostic(title, span, label, help, severity="warning")


def acts_on_nothing(examination: SymmetryCheck) -> Iterator[Diagnostic]:
    symmetry = examination.symmetry
    if examination.finding.holds and not examination.moves_anything:
        yield warning(
            f"symmetry '{symmetry.name}' acts on nothing", symmetry.span, "it moves no input, qubit or output"
        )


class _Baseline:
    """The outputs at one sample, and which of them a change affects by more than rounding."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.values = instance, _outputs(instance)

    @cached_property
    def noise(self) -> dict[str, Array]:
        return output_noise(
            self.instance, self.instance.circuit(None).measurement, 1e-16 * self.instance.size
        )

    def changed(self, **changes: object) -> set[str]:
        try:
            other = _outputs(replace(self.instance, **changes))  # type: ignore[arg-type]
        except (EqcError, TooLargeError):
            return set(self.values)
        return {
            name
            for name, value in self.values.items()
            if value.shape != other[name].shape
            or largest(value - other[name]) > largest(self.noise[name]) + 1e-14 * largest(value)
        }


def _outputs(instance: Instance) -> dict[str, Array]:
    if (
        instance.qubits > MOST_QUBITS
        or instance.size > 5_000
        or instance.circuit(None).cost > 5 * QUICK_SIMULATION
    ):
        raise TooLargeError
    return instance.outputs(instance.circuit(None).measurement)


class Influence:
    """What the outputs depend on, found by changing one thing at a time."""

    def __init__(
        self, program: Program, cases: Sequence[Case], draw: Callable[[int], Weights], seed: int
    ) -> None:
        self.program, self.cases, self.draw = program, cases, draw
        self.rng = np.random.default_rng([seed, 3])
        self._baselines: dict[int, _Baseline | None] = {}
        self._varied: set[str] = set()
        self._work = 0.0

    def _each_baseline(self) -> Iterator[_Baseline]:
        for k, case in enumerate(self.cases):
            if k not in self._baselines:
                try:
                    self._baselines[k] = _Baseline(
                        Instance(self.program, self.draw(0 if case.searched else k), case.sample)
                    )
                except (EqcError, TooLargeError):
                    self._baselines[k] = None
            if baseline := self._baselines[k]:
                yield baseline
            elif not k:
                return

    def warnings(self, simulate: bool) -> Iterator[Diagnostic]:
        """Without `simulate`, only what nothing uses is named."""
        program = self.program
        used = {
            node.name
            for node in program.nodes()
            if isinstance(node, ex.Feature) or (isinstance(node, ex.Name) and node.role in ("param", "input"))
        }
        fixed = [given for given in program.inputs.values() if isinstance(given, Input)]
        features = [f for graph in program.graphs.values() for f in (*graph.nodes, *graph.edges)]
        declared: list[Param | Input] = [*program.params.values(), *fixed, *features]
        simulated = simulate and bool(program.outputs) and any(self._each_baseline())
        idle = [
            given for given in declared if given.name not in used or (simulated and not self._matters(given))
        ]
        constant = list(self._constant_outputs()) if simulated else []
        yield from constant
        for given in idle:
            # With every output constant, the rest follows.
            if given.name not in used or len(constant) < len(program.outputs):
                kind = "weight" if isinstance(given, Param) else "input"
                label = "it changes no output" if given.name in used else "nothing uses it"
                yield warning(f"the {kind} '{given.name}' has no effect", given.span, label)

    def _matters(self, given: Param | Input) -> bool:
        """It gets the benefit of the doubt once the budget is spent."""
        for k, baseline in enumerate(self._each_baseline()):
            instance = baseline.instance
            self._work += 2 * instance.evaluation_cost + 3 * instance.circuit(None).cost
            if self._work > INFLUENCE_BUDGET:
                return True
            if isinstance(given, Param):
                other = self.draw(len(self.cases) + k)[given.name]
                changed = baseline.changed(weights={**instance.weights, given.name: other})
            else:
                changed = baseline.changed(sample=self._with_other(given, instance))
            self._varied |= changed
            if changed:
                return True
        return False

    def _with_other(self, target: Input, instance: Instance) -> object:
        def redrawn(given: Input, array: Array) -> Array:
            if given is not target or not array.size:
                return array
            return sampling.fresh(given, array, self.rng)

        return sampling.each_input(self.program, instance.sample, redrawn)

    def _constant_outputs(self) -> Iterator[Diagnostic]:
        blind, work = set(self.program.outputs), 0.0
        for k, baseline in enumerate(self._each_baseline()):
            if not blind or k == len(self.cases) - 1 or not self.program.inputs:
                break
            work += 2 * baseline.instance.evaluation_cost + 3 * baseline.instance.circuit(None).cost
            if work > 10 * INFLUENCE_BUDGET:
                return
            blind -= baseline.changed(sample=self.cases[k + 1].sample)
        for name, output in self.program.outputs.items():
            if name in blind and name not in self._varied and not self._varies_with_weights(name):
                yield warning(
                    f"the output '{name}' is constant", output.span, "so it is invariant under everything"
                )
            elif name in blind and self.program.inputs and len(self.cases) > 1:
                label = "so it is invariant under everything"
                yield warning(f"the output '{name}' does not depend on any input", output.span, label)

    def _varies_with_weights(self, name: str) -> bool:
        return name in next(self._each_baseline()).changed(weights=self.draw(len(self.cases)))

    def chirality(self, holding: Sequence[claims.Symmetry]) -> Iterator[Diagnostic]:
        """SO(3) is often claimed where O(3) is meant, and they differ from three independent vectors on."""
        scalars = {name for name, output in self.program.outputs.items() if output.quantity == "real"}
        groups = [f for symmetry in holding for f in symmetry.factors if isinstance(f, claims.Rotations)]
        every = [f for symmetry in self.program.symmetries.values() for f in symmetry.factors]
        if not groups or any(isinstance(f, claims.Rotations) and f.family == "O(3)" for f in every):
            return
        for baseline in self._each_baseline():
            mirrored = act(inversion(groups[0]), self.program, baseline.instance.sample).inputs
            for name in sorted(scalars & baseline.changed(sample=mirrored))[:1]:
                yield warning(
                    f"mirror images get different values of '{name}'",
                    groups[0].span,
                    "this leaves out reflections, which three or more vectors can tell from rotations",
                    "claim O(3), unless the model should tell left from right",
                )
            return
