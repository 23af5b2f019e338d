"""The light-cone method: what it costs, and from the cones' results to the plan's reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from math import inf
from weakref import WeakKeyDictionary
from zlib import crc32

import jax.numpy as jnp
import numpy as np

from eqc import limits
from eqc.engine.lightcone.batches import ConeBatch
from eqc.engine.lightcone.search import Cone, Price, TooWide
from eqc.engine.lightcone.tables import SampleCones, by_shape, factor_positions, of_samples
from eqc.engine.method import (
    CALL_SECONDS,
    LEAST_SECONDS_PER_ROTATION,
    Cost,
    Inapplicable,
    Method,
    Structure,
    Workload,
    require_expectations,
)
from eqc.engine.plan.stages import CircuitPlan, PlanResults, leaves, string_tensors, unrolled_count
from eqc.engine.plan.unrolled import UnrolledPlan, is_shared
from eqc.engine.statevector.layout import AMPLITUDE_BYTES, MAX_WIRES
from eqc.engine.statevector.method import footprint
from eqc.engine.statevector.work import dense_seconds, work_of
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.trees import tree_map

_SIDE_BY_SIDE_WIRES, _SECONDS_FOR_AN_ANGLE = 6, 2.5e-8
"""Wider cones run one at a time, and no longer share the work on their angles."""
_BYTES_PER_STEP = 64
_WORTH_SEARCHING = 1e-7
"""Seconds for each rotation. Finding a sample's own cones takes about fifty times as long."""
_MOST_SHAPES = 8
"""A shape gets a batch of its own if it has at least one in this many cones."""


@dataclass(frozen=True)
class _Schedule:
    batches: Sequence[ConeBatch]
    factors: Array
    """Shaped (samples or 1, reads, factors): positions among the batches' results, or ONE."""
    cost: Cost


_shared_schedules: WeakKeyDictionary[CircuitPlan, _Schedule] = WeakKeyDictionary()


class LightConeMethod(Method):
    def cost(self, workload: Workload, plan: CircuitPlan) -> Cost:
        return _schedule(workload, plan).cost

    def structure(self, workload: Workload, plan: CircuitPlan, batch: Batch) -> Structure:
        _require_possible(workload, plan)
        if _samples_are_alike(plan, with_conditions=True):
            return super().structure(workload, plan, batch)
        if workload.budget < _WORTH_SEARCHING * unrolled_count(plan.stages):
            raise Inapplicable("another method is fast enough")
        rows, found, costs = UnrolledPlan(plan), list[SampleCones | None](), []
        for sample, price in enumerate(_prices(plan)):
            try:
                found.append(own := SampleCones(plan, rows, sample, _widest(workload.budget, price), price))
                costs.append(_cost(workload, plan, _sizes(own.found.cones), price))
            except TooWide as error:
                found.append(None)
                costs.append(_too_wide(workload, plan, error.width, price))
        if not any(found):
            return Structure({}, costs)
        width = max((len(cone.wires) for own in found if own for cone in own.found.cones), default=1)
        # Under `jit`, only a shape can carry a number.
        numbers = {"width": width, "reads": _checksum_of_reads(plan)}
        shapes = {name: np.zeros((len(found), 0, number), np.int8) for name, number in numbers.items()}
        return Structure(of_samples(found) | shapes, costs)

    def run(self, workload: Workload, plan: CircuitPlan) -> PlanResults:
        schedule, samples = _schedule(workload, plan), plan.sample.size
        angles = UnrolledPlan(plan).angles.joined(workload.dtype.type)
        counts = [cones * reads for cones, reads in (batch.reads for batch in schedule.batches)]
        factors, rows = schedule.factors, np.arange(samples)[:, None]
        weights = (
            plan.read_weights.spread([plan.sample]).astype(workload.dtype) if plan.read_weights else None
        )
        if weights is not None and factors.shape[2] == 1:
            # The sum is linear in the cones' results, so each cone takes its share of the weights.
            shares = (
                jnp.zeros((samples, sum(counts) + 1), workload.dtype).at[rows, factors[..., 0]].add(weights)
            )
            *own, total = jnp.split(shares, np.cumsum(counts), axis=1) if counts else [shares]
            for batch, share in zip(schedule.batches, own, strict=True):
                total += batch.run(workload, plan, angles, share).sum(axis=1, keepdims=True)
            return PlanResults(total)
        results = [batch.run(workload, plan, angles, None) for batch in schedule.batches]
        values = jnp.concatenate([*results, jnp.ones((samples, 1), workload.dtype)], axis=1)
        values = (values[:, factors[0]] if len(factors) == 1 else values[rows[..., None], factors]).prod(
            axis=2
        )
        return PlanResults(values if weights is None else (values * weights).sum(axis=1, keepdims=True))


def _schedule(workload: Workload, plan: CircuitPlan) -> _Schedule:
    if given := workload.structure:
        if given["reads"].shape[2] != _checksum_of_reads(plan):
            raise Inapplicable("the batch was made for other outputs")
        batch = ConeBatch(given["cones"], given["width"].shape[2], alike=False)
        cost = _cost(workload, plan, [(batch.qubits, batch.steps)] * batch.reads[0], _prices(plan)[0])
        return _Schedule([batch], given["factors"], cost)
    if plan not in _shared_schedules:
        _require_possible(workload, plan)
        if not _samples_are_alike(plan, with_conditions=False):
            raise Inapplicable("its wires depend on the inputs, and the batch was not made for this method")
        try:
            _shared_schedules[plan] = _shared_schedule(workload, plan)
        except TooWide as error:
            return _Schedule([], np.zeros(0), _too_wide(workload, plan, error.width, _prices(plan)[0]))
    return _shared_schedules[plan]


def _checksum_of_reads(plan: CircuitPlan) -> int:
    static = b"".join(part.data.astype(np.int32).tobytes() for part in plan.reads[0])
    return crc32(static + repr([group.letters.shape for group in plan.reads]).encode()) >> 2


def _require_possible(workload: Workload, plan: CircuitPlan) -> None:
    require_expectations(plan)
    count = unrolled_count(plan.stages)
    if count > limits.GATES:
        raise Inapplicable(f"it has more than {limits.GATES:,} rotations")
    if CALL_SECONDS / plan.sample.size + count * LEAST_SECONDS_PER_ROTATION > workload.budget:
        raise Inapplicable("another method is faster")


def _samples_are_alike(plan: CircuitPlan, with_conditions: bool) -> bool:
    """A gate whose condition is unknown stays in its cones, and turns by zero where it is off."""
    sites = [part.site for part in (*leaves(plan.stages), *plan.initial)]
    tensors = [*(site.wires for site, _ in plan.initial), *chain(*plan.reads)]
    conditions = [site.active for site in sites if with_conditions and site.active and site.active.is_static]
    return is_shared(plan.sample, *string_tensors(plan.stages), *tensors, *conditions)


def _shared_schedule(workload: Workload, plan: CircuitPlan) -> _Schedule:
    price = _prices(plan)[0]
    own = SampleCones(plan, UnrolledPlan(plan), 0, _widest(workload.budget, price), price)
    cones = own.found.cones
    if workload.budget < inf and any(len(cone.wires) == plan.qubits for cone in cones):
        raise Inapplicable("a light cone covers every qubit")
    orders = [own.canonical_order(cone) for cone in cones]
    shapes = by_shape(own.tables(cones, orders)) if cones else []
    common = [shape for shape in shapes if _MOST_SHAPES * len(shape) >= len(cones)]
    rare = [number for shape in shapes[len(common) :] for number in shape]
    batches, members = [], []
    for numbers in filter(None, [*common, rare]):
        members.append([cones[k] for k in numbers])
        tables = tree_map(lambda table: table[None], own.tables(members[-1], [orders[k] for k in numbers]))
        batches.append(ConeBatch(tables, max(len(cone.wires) for cone in members[-1]), numbers in shapes))
    factors = factor_positions(own.found, members, [batch.reads[1] for batch in batches])
    cost = _cost(workload, plan, _sizes(cones), price)
    return _Schedule(batches, factors[None], replace(cost, overhead=CALL_SECONDS * max(1, len(batches))))


def _sizes(cones: Sequence[Cone]) -> list[tuple[int, int]]:
    """A read takes about as long as a step."""
    return [(len(cone.wires), len(cone.steps) + len(cone.reads)) for cone in cones]


def _prices(plan: CircuitPlan) -> list[Price]:
    """For each sample. A cone's steps are taken to be of the same kinds as the whole circuit's."""

    def price(passes_per_step: float, wires: int, steps: int) -> float:
        alone = wires > _SIDE_BY_SIDE_WIRES
        return (
            dense_seconds(wires, 1 + passes_per_step * steps, steps) + alone * steps * _SECONDS_FOR_AN_ANGLE
        )

    rotations, passes = work_of(plan)
    return [partial(price, share) for share in ((1 + passes) / (1 + rotations)).tolist()]


def _widest(budget: float, price: Price) -> int:
    """A cone has at least a gate for each wire."""
    return max((n for n in range(1, MAX_WIRES + 1) if price(n, n) <= budget), default=1)


def _cost(workload: Workload, plan: CircuitPlan, sizes: Sequence[tuple[int, int]], price: Price) -> Cost:
    """From the wires and the steps of each cone."""
    width, steps = (max((size[k] for size in sizes), default=0) for k in (0, 1))
    (fixed, each), state = footprint(workload, plan), AMPLITUDE_BYTES << width
    count = f"{len(sizes):,} light cone{'s' * (len(sizes) != 1)}"
    return Cost(
        sum(price(*size) for size in sizes),
        fixed * state,
        len(sizes) * (each * state + steps * _BYTES_PER_STEP),
        overhead=CALL_SECONDS,
        reason=f"the outputs see only {count}, of at most {width} qubit{'s' * (width != 1)}",
        polynomial=2 * width <= workload.qubits,
    )


def _too_wide(workload: Workload, plan: CircuitPlan, width: int, price: Price) -> Cost:
    if width <= MAX_WIRES:
        return Cost(inf, obstacle="another method is faster")
    return replace(
        _cost(workload, plan, [(width, unrolled_count(plan.stages))], price),
        obstacle=f"one light cone has {width} qubits, and a state vector stops at {MAX_WIRES}",
        reason="each output sees only its light cone",
        polynomial=False,
    )
