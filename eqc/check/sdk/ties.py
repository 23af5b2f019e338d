"""Which weights to tie. They have no declared axes, so this goes by the gates that they reach.

Where a gate differs from its partner at g·x, the weights of the one are tied to those of the other. That is
repeated for each failure that is left, and proposed only once the whole check passes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from eqc.check.explain.tying import SHOWN, listed
from eqc.check.report import Repair
from eqc.check.sdk.blame import odd_pairs
from eqc.check.sdk.instance import SdkInstance
from eqc.check.sdk.trial import SdkTrial
from eqc.check.sdk.weights import flattened, unflattened
from eqc.circuit.ops import Op, components
from eqc.diagnostics import EqcError
from eqc.limits import REPAIR_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.weights import Weights

Recheck = Callable[[Callable[[Weights], Weights]], SdkTrial | bool]
"""Runs the check with weights passed through a function. Returns a failing trial, or else the verdict."""

_ROUNDS, _POOLS = 8, 80


def repair(trial: SdkTrial, names: Sequence[str], recheck: Recheck) -> Repair | None:
    """The ties under which the symmetry holds, if any are found. `names` has a name for each weight."""
    classes, reaches = [[k] for k in range(len(names))], dict[Hashable, list[list[int]]]()
    for _ in range(_ROUNDS if names else 0):
        if trial.before.reading_cost * min(len(names), _POOLS) > 20 * REPAIR_BUDGET:
            return None
        pairs = list(odd_pairs(trial, trial.before.all_ops[0], trial.after.all_ops[0]))
        reach = _reach(trial.before, reaches) | _reach(trial.after, reaches)
        for ties in (_between_partners(pairs, reach), _on_the_same_wires(pairs, reach)):
            joined = _joined([*classes, *ties])
            if len(joined) < len(classes):
                break
        else:
            return None
        classes = joined
        outcome = recheck(partial(_tied, classes))
        if isinstance(outcome, bool):
            return _described([[names[k] for k in tied] for tied in classes if tied[1:]]) if outcome else None
        trial = outcome
    return None


def _reach(instance: SdkInstance, known: dict[Hashable, list[list[int]]]) -> dict[Op, list[int]]:
    """The weights on which each op depends. Circuits with the same gates on the same wires share that."""
    instructions = instance.read.instructions
    if (key := tuple((each.name, each.wires) for each in instructions)) not in known:
        known[key] = _dependencies(instance)
    by_source = dict(zip(instance.instructions, known[key], strict=True))
    return {op: by_source[op.source] for op in instance.all_ops[0]}


def _dependencies(instance: SdkInstance) -> list[list[int]]:
    """The weights on which each gate depends, by group testing: change a pool of them, and see what moves."""
    entries, values = flattened(instance.weights), [each.value for each in instance.read.instructions]
    rng, count = np.random.default_rng(0), len(entries)
    pools = np.eye(count, dtype=bool) if count <= _POOLS else rng.random((_POOLS, count)) < 1 / 4
    cleared = np.zeros((len(values), count), bool)
    for pool in pools:
        weights = unflattened(entries * np.where(pool, rng.uniform(0.8, 0.95, count), 1), instance.weights)
        try:
            changed = replace(instance, weights=weights).read.instructions
        except EqcError:
            continue
        if len(changed) == len(values):
            same = np.array([a.value == b for a, b in zip(changed, values, strict=True)], bool)
            cleared[np.ix_(same, pool)] = True
    return [np.flatnonzero(~row).tolist() for row in cleared]


def _between_partners(
    pairs: Sequence[tuple[Op | None, Op | None]], reach: dict[Op, list[int]]
) -> Iterator[Sequence[int]]:
    for first, second in pairs:
        if first and second:
            ours, theirs = set(reach[first]), set(reach[second])
            if len(ours) == len(theirs):
                yield from zip(sorted(ours - theirs), sorted(theirs - ours), strict=True)


def _on_the_same_wires(
    pairs: Sequence[tuple[Op | None, Op | None]], reach: dict[Op, list[int]]
) -> Iterator[Sequence[int]]:
    """For gates that are equivariant only together and at one angle, as XX, YY and ZZ are under rotations."""
    uses, groups = Counter[Hashable](), defaultdict[Hashable, list[int]](list)
    for op, _ in pairs:
        if op and len(reach[op]) == 1 and len(op.wires) > 1:
            uses[key := (id(op.source.statement), op.wires)] += 1
            groups[op.wires, uses[key]] += reach[op]
    yield from groups.values()


def _joined(ties: Sequence[Sequence[int]]) -> list[list[int]]:
    return sorted(sorted({k for member in members for k in ties[member]}) for members in components(ties))


def _tied(classes: Sequence[Sequence[int]], weights: Weights) -> Weights:
    entries: Array = flattened(weights)
    for members in classes:
        entries[members] = entries[members[0]]
    return unflattened(entries, weights)


def _described(classes: list[list[str]]) -> Repair:
    first, *others = map(listed, classes[:SHOWN])
    text = f"it holds if {first} are tied" + "".join(f";\n      and {more}" for more in others)
    if classes[SHOWN:]:
        text += f";\n      and so on: the repair in the JSON lists all {len(classes)} ties"
    return Repair(text, {"ties": classes})
