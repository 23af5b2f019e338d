"""Warnings about passes that say less than they seem to, as when an output is constant."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from eqc.check.findings import TooLargeError
from eqc.check.inputs.cases import Case
from eqc.check.instance import CheckedInstance
from eqc.check.rounding import largest, output_noise
from eqc.check.symmetry_check import SymmetryCheck
from eqc.diagnostics import Diagnostic, EqcError, warning
from eqc.ir import expressions as ex
from eqc.ir.claims import Symmetry
from eqc.ir.nodes import Node
from eqc.ir.program import Input, Param, Program, rewritten
from eqc.limits import INFLUENCE_BUDGET, LOOSEST_TOLERANCE, ROUNDING
from eqc.portable.arrays import Array
from eqc.samples.batches import map_inputs
from eqc.samples.domains import random_like
from eqc.samples.encode import Batch
from eqc.samples.weights import Weights
from eqc.symmetry.actions import act
from eqc.symmetry.elements import MIRROR


def acts_on_nothing(check: SymmetryCheck) -> Iterator[Diagnostic]:
    symmetry = check.symmetry
    if check.finding.holds and not check.moves_anything:
        label = "it moves no input, qubit or output"
        yield warning(f"symmetry '{symmetry.name}' acts on nothing", symmetry.span, label)


class _Baseline:
    """The outputs at one sample, and which of them a change affects by more than rounding."""

    def __init__(self, instance: CheckedInstance) -> None:
        self.instance, self.values = instance, instance.quick_outputs()
        self.cost = 2 * instance.evaluation_cost + 3 * instance.circuit(None).cost
        """The cost of one call of `changed`."""

    def changed(self, **changes: Any) -> set[str]:
        try:
            other = replace(self.instance, **changes).quick_outputs()
        except (EqcError, TooLargeError):
            return set(self.values)
        return {name for name in self.values if self._differs(name, other[name])}

    def _differs(self, name: str, other: Array) -> bool:
        value = self.values[name]
        if value.shape != other.shape:
            return True
        apart = largest(value - other) - ROUNDING * largest(value)
        # The noise takes several evaluations, so it is measured only where it could matter.
        return apart > 0 and (apart > LOOSEST_TOLERANCE or apart > largest(self._noise[name]))

    @cached_property
    def _noise(self) -> dict[str, Array]:
        instance = self.instance
        return output_noise(instance, instance.circuit(None).measurement, 1e-16 * instance.size)


def _without_faint_readouts(program: Program) -> Program:
    """A long product or a high power of measurements is lost in rounding beside a bias.

    So each is replaced by a function of the same measurements that lies well between 0 and 1.
    """
    dependencies = program.dependencies

    def amplified(node: Node) -> Node:
        if not isinstance(node, ex.Expr) or node.type.kind != "real":
            return node
        match node:
            case ex.Reduce("prod") if dependencies(node).on("measurement"):
                return replace(node, reduction="mean", body=ex.Call("sigmoid", (node.body,), type=node.type))
            case ex.Call("power", (_, ex.Number(exponent))) if exponent <= 4:
                return node
            case ex.Call("power") if dependencies(node).on("measurement"):
                return ex.Call("sigmoid", (replace(node, function="add"),), type=node.type)
        return node

    return rewritten(program, amplified)


class Influence:
    """What the outputs depend on, found by changing one thing at a time."""

    def __init__(
        self, program: Program, cases: Sequence[Case], draw: Callable[[int], Weights], seed: int
    ) -> None:
        self.program, self.cases, self.draw = program, cases, draw
        self.rng = np.random.default_rng([seed, 3])
        self._amplified = _without_faint_readouts(program)
        self._baselines: dict[int, _Baseline | None] = {}
        self._varied: set[str] = set()
        """The outputs that have been seen to change."""
        self._work = 0.0

    def warnings(self, simulate: bool) -> Iterator[Diagnostic]:
        """Constant outputs, and weights and inputs without effect. Without `simulate`, only unused ones."""
        program = self.program
        computed = *program.circuits.values(), *program.outputs.values()
        used = program.dependencies(*computed).names
        declared: dict[str, Param | Input] = dict(program.params)
        declared |= {name: given for name, given in program.inputs.items() if isinstance(given, Input)}
        declared |= {f"{g.name}.{f.name}": f for g in program.graphs.values() for f in (*g.nodes, *g.edges)}
        simulated = simulate and bool(program.outputs) and any(self._each_baseline())
        idle = [n for n in declared if n not in used or (simulated and not self._matters(declared[n]))]
        constant = list(self._constant_outputs()) if simulated else []
        yield from constant
        for name in idle:
            # With every output constant, the rest follows.
            if name not in used or len(constant) < len(program.outputs):
                given = declared[name]
                kind = "weight" if isinstance(given, Param) else "input"
                label = "it changes no output" if name in used else "nothing uses it"
                yield warning(f"the {kind} '{given.name}' has no effect", given.span, label)

    def chirality(self, holding: Sequence[Symmetry]) -> Iterator[Diagnostic]:
        """Warn if a scalar output tells mirror images apart: SO(3) is often claimed where O(3) is meant."""
        rotations = [factor for symmetry in holding for factor in symmetry.factors if factor.rotates]
        if not rotations or any(symmetry.reflects for symmetry in self.program.symmetries.values()):
            return
        if baseline := self._baseline(self.program, 0):
            changed = baseline.changed(sample=act(MIRROR, self.program, baseline.instance.sample).inputs)
            if scalars := [name for name in changed if self.program.outputs[name].quantity == "real"]:
                yield warning(
                    f"mirror images get different values of '{min(scalars)}'",
                    rotations[0].span,
                    "this leaves out reflections, which three or more vectors can tell from rotations",
                    "claim O(3), unless the model should tell left from right",
                )

    def _baseline(self, program: Program, k: int) -> _Baseline | None:
        case = self.cases[k]
        try:
            return _Baseline(CheckedInstance(program, self.draw(0 if case.searched else k), case.sample))
        except (EqcError, TooLargeError):
            return None

    def _each_baseline(self) -> Iterator[_Baseline]:
        """A baseline for each case that can be simulated, or none if the first case cannot."""
        for k in range(len(self.cases)):
            if k not in self._baselines:
                self._baselines[k] = self._baseline(self._amplified, k)
            if baseline := self._baselines[k]:
                yield baseline
            elif k == 0:
                return

    def _matters(self, given: Param | Input) -> bool:
        """Whether redrawing this weight or input changes an output. True once the budget is spent."""
        for k, baseline in enumerate(self._each_baseline()):
            self._work += baseline.cost
            if self._work > INFLUENCE_BUDGET:
                return True
            if isinstance(given, Param):
                other = self.draw(len(self.cases) + k)[given.name]
                changed = baseline.changed(weights={**baseline.instance.weights, given.name: other})
            else:
                changed = baseline.changed(sample=self._redrawn(given, baseline.instance.sample))
            self._varied |= changed
            if changed:
                return True
        return False

    def _redrawn(self, target: Input, sample: Batch) -> Batch:
        def redrawn(given: Input, array: Array) -> Array:
            return random_like(given, array, self.rng) if given is target and array.size else array

        return map_inputs(self.program, sample, redrawn)

    def _constant_outputs(self) -> Iterator[Diagnostic]:
        blind, work = set(self.program.outputs), 0.0
        others = self.cases[1:] if self.program.inputs else []
        for other, baseline in zip(others, self._each_baseline(), strict=False):
            work += baseline.cost
            if work > 10 * INFLUENCE_BUDGET:
                return
            blind -= baseline.changed(sample=other.sample)
            if not blind:
                return
        label = "so it is invariant under everything"
        for name, output in self.program.outputs.items():
            if name in blind and name not in self._varied and not self._varies_with_weights(name):
                yield warning(f"the output '{name}' is constant", output.span, label)
            elif name in blind and others:
                yield warning(f"the output '{name}' does not depend on any input", output.span, label)

    def _varies_with_weights(self, name: str) -> bool:
        return name in next(self._each_baseline()).changed(weights=self.draw(len(self.cases)))
