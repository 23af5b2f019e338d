"""Refusing a spec in which a measured wire is disturbed, for any sample and any weights.

One dry run stands for them all, with the sample's axis marking whatever varies. A condition that varies both
holds and fails, a coefficient that varies is not zero, and a wire that varies is its whole register.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from eqc.circuit.deferral import MeasuredWires, flipped_wires
from eqc.circuit.operations import Point
from eqc.interpret.evaluate import evaluate, evaluate_outputs
from eqc.interpret.operators import Operator
from eqc.interpret.scope import Observer, Request, Scope, Value
from eqc.interpret.tensor import Axis, Tensor, combine, constant, where
from eqc.interpret.unfold import (
    EduStep,
    EvolveStep,
    GateStep,
    GroupStep,
    LoopStep,
    MeasureStep,
    Step,
    unfold,
)
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.program import Program
from eqc.samples.draw import random_sample, random_weights
from eqc.samples.encode import as_batch


def check_deferral(program: Program) -> None:
    if not any(isinstance(node, st.Control) and node.measured for node in program.nodes()):
        return
    rng, sample = np.random.default_rng(0), Axis("sample", 1)
    weights, batch = random_weights(program, rng), as_batch(random_sample(program, rng))

    def called(call: ex.CircuitCall, inside: Scope) -> Tensor:
        return evaluate(call.value, _Tracker(inside, sample).after(call.circuit.statements))

    scope = Scope(program, weights, batch, sample, calls=called, observer=_any_case(program, sample))
    evaluate_outputs(_Tracker(scope, sample).after(program.main.statements))


def _any_case(program: Program, sample: Axis) -> Observer:
    conditions, coefficients = set[int](), set[int]()
    for node in program.nodes():
        match node:
            case (
                st.If(condition)
                | ex.Conditional(condition, type=ex.Type("wire" | "operator"))
                | ex.Reduce(condition=ex.Expr() as condition, type=ex.OPERATOR)
            ):
                conditions.add(id(condition))
            case ex.Call(arguments=arguments, type=ex.OPERATOR):
                coefficients.update(map(id, arguments))

    def observer(node: ex.Expr, value: Value, _: Scope) -> Value:
        if isinstance(node, ex.Name) and node.role == "param" and isinstance(value, Tensor):
            value = Tensor(value.data[None], (sample,))
        if not isinstance(value, Tensor) or sample not in value.axes:
            return value
        if id(node) in conditions:
            return Tensor(np.array([True, False]), (Axis("either", 2),))
        return Tensor(np.ones(1), (sample,)) if id(node) in coefficients else value

    return observer


@dataclass
class _Tracker:
    """Tracks the measured wires of one circuit. Along any axis but its loops', every entry is possible."""

    scope: Scope
    sample: Axis
    measured: MeasuredWires = field(default_factory=MeasuredWires)
    _flips: dict[Step, Tensor] = field(default_factory=dict)

    def after(self, statements: st.Body) -> Scope:
        """Check the statements. The scope that is returned checks the observables."""
        self._follow(unfold(statements, self.scope), {})
        return replace(self.scope, measurement=self._read)

    def _read(self, request: Request) -> Tensor:
        flipped = _possible(self._flipped_by(request.operator), request.mask, {})
        self.measured.flip(flipped, request.node.span)
        return Tensor(np.full(1, 0.5), (self.sample,))

    def _follow(self, steps: Iterable[Step], point: Point) -> None:
        for step in steps:
            span = step.statement.span
            if isinstance(step, MeasureStep):
                self.measured.measure(_possible(self._widened(step.wires), step.active, point), span)
            match step:
                case LoopStep(axis=axis):
                    # Only a loop without measurements is ever sorted, so its order does not matter.
                    for position in range(axis.size):
                        self._follow(step.body, {**point, axis: position})
                case GroupStep():
                    self._follow(step.body, point)
                case EduStep():
                    self._follow(step.basis + step.diagonal, point)
                case GateStep() | EvolveStep() if self.measured:
                    self._flips[step] = self._flips.get(step) or self._flipped(step)
                    self.measured.flip(_possible(self._flips[step], step.active, point), span)

    def _flipped(self, step: GateStep | EvolveStep) -> Tensor:
        if isinstance(step, EvolveStep):
            return self._flipped_by(step.operator)
        return self._widened(combine(lambda _, wires: wires[..., flipped_wires(step.gate)], step.wires))

    def _flipped_by(self, operator: Operator) -> Tensor:
        if self.sample in operator.letters.axes:
            return constant(np.arange(self.scope.qubits))
        wires = operator.wires_with("XY")
        return self._widened(wires) if self.sample in operator.wires.axes else wires

    def _widened(self, wires: Tensor) -> Tensor:
        """The wires or, if they vary with the sample, all the wires of their registers."""
        if self.sample not in wires.axes:
            return wires
        met = [each.ravel() for each in self.scope.registers().values() if np.isin(each, wires.data).any()]
        return constant(np.concatenate([[-1], *met]))


def _possible(wires: Tensor, active: Tensor | None, point: Point) -> list[int]:
    """The wires of a step in one iteration, wherever it may be active."""

    def here(tensor: Tensor) -> Tensor:
        index = tuple(point.get(axis, slice(None)) for axis in tensor.axes)
        return Tensor(np.asarray(tensor.data[index]), tuple(a for a in tensor.axes if a not in point))

    found = where(here(active or constant(True)), here(wires), constant(-1)).data
    return [int(wire) for wire in np.unique(found) if wire >= 0]
