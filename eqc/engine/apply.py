"""A program as a pure JAX function of its weights and a batch."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.arguments import checked_batch, checked_params
from eqc.engine.calls import TracedCalls
from eqc.engine.devices import following_samples
from eqc.engine.dispatch import check_options, choose, choose_for_call
from eqc.engine.jax_values import untraced, with_known_integers
from eqc.engine.memory import usable_bytes
from eqc.engine.method import Cost, DoesNotFit, Workload
from eqc.engine.mixed import in_groups
from eqc.engine.neighbours import nan_unless, with_current_neighbours
from eqc.engine.plan.build import make_plans
from eqc.engine.plan.rewrites import measurement_counts, simulated
from eqc.engine.plan.stages import CircuitPlan, PlanResults
from eqc.engine.shots import SHOTS, sampled
from eqc.engine.stacked_weights import stacks_on_host
from eqc.engine.structure import DIGEST, GROUPS, STRUCTURE, digest, is_chosen_on_host, with_structure
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Measurement, Scope
from eqc.interpret.tensor import Axis
from eqc.ir.expressions import MAIN
from eqc.ir.program import NEIGHBOURS, Circuit, Program
from eqc.portable.arrays import Array
from eqc.samples.batches import qubit_counts
from eqc.samples.encode import SAMPLES, Batch, select

ApplyFunction = Callable[[Mapping[str, Array], Batch], dict[str, Array]]

_CURRENT = "_current"
"""Beside the outputs: whether the batch's structure was made for these samples."""
_NOT_KNOWN = "_not_known"
"""The structure of a batch that has none, and whose graphs are traced."""


def make_apply(
    program: Program, executor: str = "auto", dtype: Any = "float64", method: str = "auto"
) -> ApplyFunction:
    """`apply(params, batch)`, which gives each output with a leading sample axis.

    It is compiled for each shape of batch, and composes with every JAX transformation. The method `auto`
    is the cheapest that can run each circuit. `executor` says how the state-vector method runs.

    >>> import eqc
    >>> model = eqc.loads("{eqc: 1, qubits: q, circuit: [x q], outputs: {y: expval(Z(q))}}")
    >>> make_apply(model.program, "arrays")({}, model.batch([{}]))["y"].round(9).tolist()
    [-1.0]
    """
    check_options(executor, dtype, method)
    compiled = jax.jit(_TracedApply(simulated(program), executor, np.dtype(dtype), method))

    def known_inputs(batch: Batch) -> Batch | None:
        return with_known_integers(
            {k: batch[k] for k in (SAMPLES, NEIGHBOURS, *program.inputs) if k in batch}
        )

    def planned(weights: Mapping[str, Array], batch: Batch) -> dict[str, Array]:
        """A batch that was made for another method, or changed since, goes through the host's step again."""
        with suppress(_Unplanned):
            outputs: dict[str, Array] = compiled(weights, batch)
            if _CURRENT not in outputs or all(untraced({"": outputs[_CURRENT]}).values()):
                return outputs
        known = known_inputs(batch)
        structure = with_structure(program, known, method)[STRUCTURE] if known else {_NOT_KNOWN: {}}
        return dict(compiled(weights, batch | {STRUCTURE: structure}))

    def apply(params: Mapping[str, Array], batch: Batch) -> dict[str, Array]:
        batch, holds = with_current_neighbours(program, batch)
        try:
            outputs = planned({k: v for k, v in params.items() if not k.startswith("_")}, batch)
        except DoesNotFit as error:
            if error.row is not None or program.called or not known_inputs(batch):
                raise
            widths = [qubit_counts(program.circuits[name], batch) for name in measurement_counts(program)]
            row = int(np.max(widths, axis=0).argmax())
            raise DoesNotFit(error.qubits, error.cost, error.usable, row, error.method) from None
        return nan_unless(holds, {name: outputs[name] for name in program.outputs})

    return apply


class _Unplanned(Exception):
    """The batch lacks the host's choice of a method."""


@dataclass(frozen=True, eq=False)
class _TracedApply:
    """What `jit` traces. Its checks look only at shapes and types, so repeated calls pay nothing for them."""

    program: Program
    executor: str
    dtype: np.dtype[Any]
    method: str

    def __call__(self, params: Mapping[str, Array], batch: Batch) -> dict[str, Array]:
        params = checked_params(self.program, params, self.dtype)
        batch = checked_batch(self.program, batch, self.dtype)
        structure = batch.get(STRUCTURE, {})
        if is_chosen_on_host(self.program, batch, self.method):
            suits = self.method in ("auto", *structure.get(MAIN, ())) or _NOT_KNOWN in structure
            if not (structure and suits):
                raise _Unplanned
        elif structure:
            del batch[STRUCTURE]
        if len(batch[SAMPLES]):
            # A GPU would multiply float32 matrices with 10 bits of mantissa.
            wanted = jax.default_matmul_precision.value or ("highest" if self.dtype == np.float32 else None)
            with jax.default_matmul_precision(wanted):
                outputs = following_samples(self._outputs, batch)(params, batch)
            if DIGEST not in batch.get(STRUCTURE, ()):
                return outputs
            holds = digest(self.program, batch) == structure[DIGEST]
            return nan_unless(holds, outputs) | {_CURRENT: holds.all()}
        one = jax.tree.map(lambda array: jnp.zeros((1, *array.shape[1:]), array.dtype), batch)
        shapes = jax.eval_shape(self._outputs, params, one)
        return {name: jnp.zeros((0, *shape.shape[1:]), shape.dtype) for name, shape in shapes.items()}

    def _outputs(self, params: Mapping[str, Array], batch: Batch) -> dict[str, Array]:
        if GROUPS in batch.get(STRUCTURE, ()):
            return in_groups(self.program, partial(self._outputs, params), batch)
        sample = Axis("sample", len(batch[SAMPLES]))
        usable = usable_bytes((jax.local_devices()[0].memory_stats() or {}).get("bytes_limit"))
        costs, draws = list[Cost](), count()
        calls = TracedCalls(partial(self._simulate_call, sample, usable, costs), batch.get(SHOTS), draws)
        scope = Scope(self.program, params, batch, sample, calls=calls)
        if self.executor != "arrays" and jax.default_backend() == "cpu":
            scope.defined.update(stacks_on_host(self.program, params))
        plans = make_plans(scope, read_each_string=SHOTS in batch)
        choices = {}
        for name, (plan, _) in plans.items():
            circuit = self.program.circuits[name]
            workload = Workload(self.program, circuit, plan.qubits, self.executor, self.dtype)
            structures = batch.get(STRUCTURE, {}).get(name, {})
            choices[name] = choose(workload, plan, structures, self.method, usable)
        costs += [choice.cost for choice in choices.values()]
        if (size := _samples_at_once(costs, sample.size, usable)) < sample.size:
            return self._in_parts(params, batch, size)
        answers = dict[str, Measurement]()
        for name, (plan, readout) in plans.items():
            results = choices[name].method.run(choices[name].workload, plan)
            if SHOTS in batch:
                answers[name] = sampled(plan, readout, results, batch[SHOTS], draws)
            else:
                answers[name] = readout.measurement(results)
        outputs = evaluate_outputs(replace(scope, measurement=lambda asked: answers[asked.circuit](asked)))
        # Only now have the calls in the outputs added their costs.
        if (size := _samples_at_once(costs, sample.size, usable)) < sample.size:
            return self._in_parts(params, batch, size)
        return {name: jnp.asarray(value.spread([sample]), self.dtype) for name, value in outputs.items()}

    def _simulate_call(
        self, sample: Axis, usable: int, costs: list[Cost], circuit: Circuit, plan: CircuitPlan
    ) -> PlanResults:
        """All the runs of one call. What they take for one sample is added to `costs`."""
        workload = Workload(self.program, circuit, plan.qubits, self.executor, self.dtype)
        choice = choose_for_call(workload, plan, self.method, usable)
        runs = plan.sample.size // sample.size
        cost = replace(choice.cost, bytes_per_sample=runs * choice.cost.bytes_per_sample)
        if not cost.fits(usable):
            raise DoesNotFit(plan.qubits, cost, usable, method=choice.name)
        costs.append(cost)
        return choice.method.run(choice.workload, plan)

    def _in_parts(self, params: Mapping[str, Array], batch: Batch, most: int) -> dict[str, Array]:
        """Run equal parts one after another. Repeats fill the last, and a gradient recomputes each part."""
        samples = len(batch[SAMPLES])
        parts = -(-samples // most)
        rows = np.minimum(np.arange(parts * -(-samples // parts)), samples - 1).reshape(parts, -1)
        outputs = jax.lax.map(jax.checkpoint(lambda part: self._outputs(params, part)), select(batch, rows))
        return {name: value.reshape(rows.size, *value.shape[2:])[:samples] for name, value in outputs.items()}


def _samples_at_once(costs: list[Cost], samples: int, usable: int) -> int:
    """Half of the room is left for the caller's own arrays, and for second derivatives."""
    room = usable - sum(cost.fixed_bytes for cost in costs)
    each = sum(cost.bytes_per_sample for cost in costs)
    return max(1, min(samples, room // (2 * each))) if each else samples
