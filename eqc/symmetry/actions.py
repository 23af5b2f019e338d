"""What a group element does to one encoded sample, to the qubits and to the outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor
from eqc.ir import claims
from eqc.ir.expressions import axis_of
from eqc.ir.program import CELL, PBC, PRESENT, SPATIAL, Graph, Input, Program
from eqc.ir.sets import GraphSet, Set
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.samples.trees import Nested
from eqc.symmetry import elements as el
from eqc.symmetry.axes import moved_array, moved_values
from eqc.symmetry.qubits import QubitStep, apply_steps, on_register, qubit_steps

Outputs = Mapping[str, Array]
_ACCURACY = 2.5e-14
"""The relative tolerance of each step along a flow. SciPy accepts no less than 100 machine epsilons."""
_MOST_EVALUATIONS = 10_000


class RunawayFlowError(EqcError):
    """A flow that has no solution for the time asked."""


@dataclass(frozen=True, eq=False)
class Action:
    """An element at one sample x. `samples` holds x, and then what each move makes of it."""

    program: Program
    element: el.GroupElement
    samples: tuple[Nested, ...]
    qubits: tuple[QubitStep, ...]
    """U(g), in the order the steps apply."""
    rows: Axis | None = None
    """The sample axis, if x is a batch."""

    @property
    def inputs(self) -> Nested:
        """g·x"""
        return self.samples[-1]

    def outputs(self, values: Outputs) -> Outputs:
        """What the outputs at g·x must be, given those at x."""
        for move, sample in zip(self.element.moves, self.samples, strict=False):
            values = _moved_outputs(self.program, move, sample, values, self.rows)
        return values


def act(element: el.GroupElement, program: Program, sample: Nested, rows: Axis | None = None) -> Action:
    """The element's action at one encoded sample.

    With `rows`, the sample is an unpadded batch along that axis, and U(g) is that of its first sample.
    The batch may then hold no quantum states, and the element no flows.
    """
    samples, steps = [sample], []
    for move in element.moves:
        scope = Scope(program, {}, samples[-1], rows)
        own = qubit_steps(move, Scope(program, {}, select(samples[-1], (0, ...))) if rows else scope)
        samples.append(_moved_inputs(move, scope, own))
        steps += own
    return Action(program, element, tuple(samples), tuple(steps), rows)


def rotation_matrix(vector: Array) -> Array:
    """By the angle |vector| about `vector` (Rodrigues' formula)."""
    angle = np.linalg.norm(vector)
    cross = np.cross(np.eye(3), vector / angle)
    matrix = np.eye(3) + np.sin(angle) * cross + 2 * np.sin(angle / 2) ** 2 * cross @ cross
    # A rotation of a cube only permutes and negates coordinates. Made exact, it keeps every tie.
    return matrix.round() if np.abs(matrix - matrix.round()).max() < 4e-15 else matrix


def _leading(rows: Axis | None) -> tuple[Set, ...]:
    return (axis_of(rows.size),) if rows else ()


def _moved_inputs(move: el.Move, scope: Scope, steps: Sequence[QubitStep]) -> Nested:
    moved: Batch = {}
    for name, declared in scope.program.inputs.items():
        if isinstance(declared, Graph):
            moved[name] = _moved_graph(move, declared, _leading(scope.sample), scope.inputs[name])
        elif declared.register:
            owner = replace(scope, circuit=scope.program.owners[declared.register.name])
            own = steps if owner.circuit == scope.circuit else qubit_steps(move, owner)
            state = scope.inputs[name].reshape((2,) * scope.wires(declared.register.name).size)
            moved[name] = apply_steps(state, on_register(own, declared.register, owner)).reshape(-1)
        else:
            moved[name] = _moved_input(move, declared, _leading(scope.sample), scope.inputs[name])
    if isinstance(move, el.Substitute):
        moved |= _mapped(move.generator.inputs, scope)
    elif isinstance(move, el.Follow) and move.flow.inputs:
        moved |= _followed(move, scope.program, scope.inputs, {})[0]
    return moved


def _moved_input(move: el.Move, declared: Input, leading: tuple[Set, ...], array: Array) -> Array:
    if not isinstance(move, el.Relabel):
        return in_space(move, declared.quantity, array)
    dims = (*leading, *declared.dims)
    if declared.values:
        array = moved_values(array, declared.values, dims, move, declared.span)
    return moved_array(array, dims, move, declared.span)


def in_space(move: el.Move, quantity: str, array: Array) -> Array:
    match move:
        case el.Translate(by) if quantity == "position":
            return array + by
        case el.Rotate(vector) if quantity in SPATIAL:
            return array @ rotation_matrix(vector).T
        case el.Invert() if quantity in ("position", "vector"):
            return -array
    return array


def _moved_graph(move: el.Move, declared: Graph, leading: tuple[Set, ...], graph: Nested) -> Batch:
    nodes, edges = GraphSet(declared.name, "nodes"), GraphSet(declared.name, "edges")
    moved = {
        items.part: {
            PRESENT: graph[items.part][PRESENT],
            **{f.name: _moved_input(move, f, (*leading, items), graph[items.part][f.name]) for f in features},
        }
        for items, features in ((nodes, declared.nodes), (edges, declared.edges))
    }
    ends = np.stack([graph["edges"]["source"], graph["edges"]["target"]], axis=-1)
    if isinstance(move, el.Relabel):
        if declared.name in move.flips and not declared.directed:
            ends = np.where(move.flips[declared.name][:, None], ends[..., ::-1], ends)
        ends = moved_array(
            move.images[nodes][ends] if nodes in move.images else ends, [*leading, edges], move
        )
    moved["edges"] |= {"source": ends[..., 0], "target": ends[..., 1]}
    cell = {CELL: in_space(move, "vector", graph[CELL]), PBC: graph[PBC]} if declared.cutoff else {}
    return {str(part): arrays for part, arrays in moved.items()} | cell


def _moved_outputs(
    program: Program, move: el.Move, sample: Nested, values: Outputs, rows: Axis | None
) -> Outputs:
    declared = program.outputs
    match move:
        case el.Relabel():
            return {
                n: moved_array(y, _leading(rows) + declared[n].dims, move, declared[n].span)
                for n, y in values.items()
            }
        case el.Substitute(generator):
            return {**values, **_mapped(generator.outputs, _scope(program, sample, values, rows))}
        case el.Follow(flow) if flow.outputs:
            return {**values, **_followed(move, program, sample, values)[1]}
    return {name: in_space(move, declared[name].quantity, y) for name, y in values.items()}


def _scope(program: Program, sample: Nested, outputs: Outputs, rows: Axis | None = None) -> Scope:
    given = {name: Tensor(np.asarray(y), (rows,) if rows else ()) for name, y in outputs.items()}
    return Scope(program, {}, sample, rows, outputs=given)


def _mapped(maps: Sequence[claims.ValueMap], scope: Scope) -> dict[str, Array]:
    rows = [scope.sample] if scope.sample else []
    return {mapped.name: evaluate(mapped.value, scope).spread(rows) for mapped in maps}


def _followed(
    move: el.Follow, program: Program, sample: Nested, outputs: Outputs
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Integrate a flow for the inputs and outputs together, since an output's rate may use the inputs."""
    flow = move.flow
    maps = [*flow.inputs, *(flow.outputs if outputs else ())]
    start = [(sample if k < len(flow.inputs) else outputs)[m.name] for k, m in enumerate(maps)]
    cuts = np.cumsum([np.size(array) for array in start])[:-1]

    def unpacked(vector: Array) -> tuple[dict[str, Any], dict[str, Any]]:
        parts = zip(maps, np.split(vector, cuts), start, strict=True)
        named = [(mapped.name, part.reshape(np.shape(like))) for mapped, part, like in parts]
        return dict(named[: len(flow.inputs)]), dict(named[len(flow.inputs) :])

    def rate(vector: Array) -> Array:
        x, y = unpacked(vector)
        scope = _scope(program, {**sample, **x}, {**outputs, **y})
        return np.concatenate([np.ravel(evaluate(mapped.value, scope).data) for mapped in maps])

    end = integrate(rate, 1.0 * np.concatenate([np.ravel(array) for array in start]), move.time)
    if end is None:
        raise RunawayFlowError(f"this flow has no finite solution up to t = {move.time:.3g}", flow.span)
    return unpacked(end)


class _OutOfWorkError(Exception):
    pass


def integrate(rate: Callable[[Array], Array], start: Array, time: float) -> Array | None:
    """y(time) for dy/dt = rate(y), or None if the solution diverges or changes too fast to follow."""
    from scipy.integrate import solve_ivp

    evaluations = count()

    def counted_rate(_: float, y: Array) -> Array:
        if next(evaluations) > _MOST_EVALUATIONS:
            raise _OutOfWorkError
        return rate(y)

    end, scale = start, np.inf
    # Small entries need only be accurate beside the largest. If that shrinks a lot, go again at its scale.
    while (size := np.abs(end).max(initial=0) or min(scale, 1.0)) < scale / 100:
        scale, accuracy = size, {"rtol": _ACCURACY, "atol": _ACCURACY * size / 10}
        try:
            with np.errstate(all="ignore"):
                solution = solve_ivp(counted_rate, (0, time), start, "DOP853", [time], **accuracy)
        except _OutOfWorkError:
            return None
        if not solution.success or not np.isfinite(end := solution.y[:, -1]).all():
            return None
    return end
