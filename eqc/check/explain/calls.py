"""Which call a violation comes from, and whether from its arguments, its statements or its value.

A spec does not declare how arguments and values transform. So they are taken to be right if they move as some
tensor would. That only guides the blame: no verdict rests on it.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from eqc.check.calls.matching import CallPairs, Run
from eqc.check.explain.causes import causes
from eqc.check.findings import Finding, TooLargeError
from eqc.check.trial import Trial
from eqc.circuit.calls import CallRecord
from eqc.interpret.tensor import Tensor
from eqc.ir import expressions as ex
from eqc.portable.arrays import Array
from eqc.symmetry import elements as el
from eqc.symmetry.actions import in_space

_LOOSE = 1e-8


@dataclass(frozen=True)
class FaultyStatements:
    """One run as a trial of its own, and the first of its parts that fails."""

    call: ex.CircuitCall
    trial: Trial
    part: str
    finding: Finding
    unlike_arguments: Collection[str]


@dataclass(frozen=True)
class FaultyExpression:
    """An argument or the value, and the causes within it from the outermost on."""

    call: ex.CircuitCall
    expr: ex.Expr
    causes: Sequence[ex.Expr]


def faulty_call(trial: Trial) -> FaultyStatements | FaultyExpression | None:
    """The first call that goes wrong, if any does."""
    try:
        return next(filter(None, (_fault_in(trial, k) for k in range(len(trial.calls.after)))), None)
    except TooLargeError:
        return None


def _fault_in(trial: Trial, number: int) -> FaultyStatements | FaultyExpression | None:
    pairs = trial.calls
    record, call = pairs.after[number], pairs.after[number].call
    if not record.count or not pairs.runs(record.name)[0]:
        return None
    statements = _faulty_statements(trial, record)
    is_value_right = _moves_as_tensor(pairs, number, None)
    if is_value_right and not (statements and pairs.is_claimed(record.name)):
        return None
    if statements or not pairs.is_claimed(record.name):
        for parameter, argument in zip(call.circuit.parameters, call.arguments, strict=True):
            if isinstance(argument, ex.Expr) and not _moves_as_tensor(pairs, number, parameter):
                return _faulty_expression(trial, number, parameter, argument)
    if statements and all(isinstance(move, el.Relabel) for move in trial.action.element.moves):
        # Each argument may be right on its own, and yet belong to another run.
        for parameter, argument in zip(call.circuit.parameters, call.arguments, strict=True):
            if parameter in statements.unlike_arguments and isinstance(argument, ex.Expr):
                return FaultyExpression(call, argument, ())
    return statements or _faulty_expression(trial, number, None, call.value)


def _faulty_expression(trial: Trial, number: int, parameter: str | None, expr: ex.Expr) -> FaultyExpression:
    def holds(variant: Trial) -> bool:
        return number < len(variant.calls.after) and _moves_as_tensor(variant.calls, number, parameter)

    return FaultyExpression(trial.calls.after[number].call, expr, causes(trial, [expr], holds))


def _faulty_statements(trial: Trial, record: CallRecord) -> FaultyStatements | None:
    """The failing part of the call's run at g·x that is farthest from every run at x, if any."""
    before, after = trial.calls.runs(record.name)
    mismatch = trial.calls.mismatch(record.name)
    own = [k for k, run in enumerate(after) if run.record is record]
    worst = own[int(np.nan_to_num(mismatch.distances[own]).argmax())]
    is_matched = mismatch.distances[worst] <= trial.tolerance
    partner = before[mismatch.nearest[worst]] if is_matched else _partner(trial.calls, after[worst], before)
    alone = trial.of_runs(partner, after[worst])
    failed = [(part, finding) for part, finding in alone.statements().items() if finding.holds is False]
    # An encoding can be wrong although the whole run is right.
    failed = [each for each in failed if not is_matched or each[0] not in ("state", "circuit")]
    encodings_first = sorted(failed, key=lambda each: each[0] in ("state", "circuit"))
    unlike = _unlike_arguments(after[worst], partner)
    return FaultyStatements(record.call, alone, *encodings_first[0], unlike) if failed else None


def _partner(pairs: CallPairs, run: Run, candidates: Sequence[Run]) -> Run:
    """The run at x that should map to this faulty run at g·x: the one with the most similar arguments."""
    same = [other for other in candidates if other.record.call is run.record.call] or candidates
    if not any(isinstance(move, el.Relabel) for move in pairs.sides.action.element.moves):
        return next((other for other in same if other.row == run.row), same[0])

    return min(same, key=lambda other: sum(_unlike_arguments(run, other).values()))


def _unlike_arguments(first: Run, second: Run) -> dict[str, int]:
    """The real arguments that no permutation or rotation could match, each with its number of entries."""
    found = {}
    for name, given in first.record.inside.variables.items():
        other = second.record.inside.variables.get(name)
        if isinstance(given, Tensor) and isinstance(other, Tensor) and given.data.dtype.kind == "f":
            own, theirs = first.record.rows(given)[first.row], second.record.rows(other)[second.row]
            if not np.isclose(np.linalg.norm(own), np.linalg.norm(theirs), rtol=_LOOSE, atol=_LOOSE):
                found[name] = own.size
    return found


def _moves_as_tensor(pairs: CallPairs, number: int, parameter: str | None) -> bool:
    """Whether an argument, or else the value, is in each run at g·x the image of that in some run at x."""

    def rows(record: CallRecord) -> Array:
        tensor = record.inside.variables[parameter] if parameter else record.value
        return record.rows(tensor) if isinstance(tensor, Tensor) else np.zeros(0, int)

    record, moves = pairs.after[number], pairs.sides.action.element.moves
    actual = rows(record)
    is_declared = any(isinstance(move, el.Substitute | el.Follow) for move in moves)
    if actual.dtype.kind != "f" or not actual.size or (parameter and is_declared):
        return True
    others = [rows(other) for other in pairs.before if other.name == record.name]
    given = np.concatenate([actual[:0], *(other for other in others if other.shape[1:] == actual.shape[1:])])
    return any(_is_among(actual, image) for image in _images(given, moves))


def _images(rows: Array, moves: Sequence[el.Move]) -> Iterator[Array]:
    """The rows moved as tensors, with any of their axes of length 3 as spatial ones, or as positions."""

    def moved(array: Array, quantity: str, axis: int) -> Array:
        array = np.moveaxis(array, axis, -1)
        for move in moves:
            array = in_space(move, quantity, array)
        return np.moveaxis(array, -1, axis)

    spatial = [axis for axis in range(1, rows.ndim) if rows.shape[axis] == 3]
    for axes in (chosen for count in range(len(spatial) + 1) for chosen in combinations(spatial, count)):
        image = rows
        for axis in axes:
            image = moved(image, "pseudovector", axis)
        yield image
        if any(isinstance(move, el.Invert) for move in moves) and axes:
            yield -image
    yield from (moved(rows, "position", axis) for axis in spatial[-1:])


def _is_among(rows: Array, others: Array) -> bool:
    """A permutation may reorder the entries within a row, so they are compared sorted."""
    own, candidates = (np.sort(array.reshape(len(array), rows[0].size)) for array in (rows, others))
    close = (np.abs(candidates - row) <= _LOOSE * (1 + np.abs(row).max()) for row in own)
    return all(entries.all(axis=1).any() for entries in close)
