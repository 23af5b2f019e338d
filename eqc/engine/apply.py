"""A program as a pure JAX function of its weights and a batch."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.diagnostics import EqcError, did_you_mean
from eqc.engine.arguments import checked_batch, checked_params
from eqc.engine.devices import following_samples
from eqc.engine.dispatch import candidates
from eqc.engine.memory import MAX_WIRES, Footprint, TooLarge, qubit_counts, samples_at_once, usable_bytes
from eqc.engine.plan.build import make_plan
from eqc.engine.plan.pooling import measurements, pooled
from eqc.engine.shots import SHOTS, sampled
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir.program import Graph, Program
from eqc.ir.squares import smoothed
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch, select

ApplyFunction = Callable[[Mapping[str, Array], Batch], dict[str, Array]]

EXECUTORS = ("auto", "native", "arrays")


def make_apply(
    program: Program, executor: str = "auto", dtype: Any = "float64", method: str = "auto"
) -> ApplyFunction:
    """`apply(params, batch)`, which gives each output with a leading sample axis.

    It is compiled for each shape of batch, and composes with every JAX transformation. `auto` is the
    native executor on a CPU, unless Numba is switched off, and otherwise the array executor.
    """
    candidates(method)
    if executor not in EXECUTORS:
        raise EqcError(
            f"there is no executor '{executor}'",
            help=did_you_mean(executor, EXECUTORS) or f"choose from {', '.join(EXECUTORS)}",
        )
    if str(getattr(dtype, "__name__", dtype)) not in ("float64", "float32"):
        raise EqcError(f"dtype must be float64 or float32, not {dtype}")
    if measurements(program):
        executor = _chosen(executor)
    compiled = jax.jit(_Forward(pooled(smoothed(program)), executor, np.dtype(dtype)))

    def apply(params: Mapping[str, Array], batch: Batch) -> dict[str, Array]:
        try:
            outputs = compiled({k: v for k, v in params.items() if not k.startswith("_")}, batch)
        except TooLarge as error:
            if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(batch)):
                raise
            row = int(np.argmax(qubit_counts(program, batch)))
            raise TooLarge(error.wires, error.states, error.usable, row) from None
        return {name: outputs[name] for name in program.outputs}

    return apply


def _chosen(executor: str) -> str:
    if executor == "arrays" or (executor == "auto" and jax.default_backend() != "cpu"):
        return "arrays"
    import numba

    if numba.config.DISABLE_JIT and executor == "native":
        raise EqcError(
            "the native executor's kernels must be compiled, but NUMBA_DISABLE_JIT is set",
            help="unset it, or choose the executor 'arrays'",
        )
    return "arrays" if numba.config.DISABLE_JIT else "native"


def _refuse_wrapped_inputs(program: Program) -> None:
    """In its 32-bit mode, JAX drops an integer's high bits as it takes the batch."""
    for given in program.inputs.values() if jnp.result_type(int) != np.int64 else ():
        for declared in given.nodes + given.edges if isinstance(given, Graph) else (given,):
            if declared.values and declared.values.size and np.abs(declared.values.elements).max() >= 2**31:
                raise EqcError(
                    f"'{declared.name}' takes whole numbers that do not fit JAX's 32-bit mode",
                    help="use dtype='float64', or declare it real",
                )


@dataclass(frozen=True, eq=False)
class _Forward:
    """What `jit` traces. Its checks look only at shapes and types, so repeated calls pay nothing for them."""

    program: Program
    executor: str
    dtype: np.dtype[Any]

    def __call__(self, params: Mapping[str, Array], batch: Batch) -> dict[str, Array]:
        params = checked_params(self.program, params, self.dtype)
        _refuse_wrapped_inputs(self.program)
        batch = checked_batch(self.program, batch, self.dtype)
        if len(batch[SAMPLES]):
            return following_samples(self._outputs, batch)(params, batch)
        one = jax.tree.map(lambda array: jnp.zeros((1, *array.shape[1:]), array.dtype), batch)
        shapes = jax.eval_shape(self._outputs, params, one)
        return {name: jnp.zeros((0, *shape.shape[1:]), shape.dtype) for name, shape in shapes.items()}

    def _outputs(self, params: Mapping[str, Array], batch: Batch) -> dict[str, Array]:
        sample = Axis("sample", len(batch[SAMPLES]))
        scope = Scope(self.program, params, batch, sample)
        if measurements(self.program):
            backend = importlib.import_module(f"eqc.engine.statevector.{self.executor}.executor")
            usable = usable_bytes((jax.local_devices()[0].memory_stats() or {}).get("bytes_limit"))
            if scope.qubits > MAX_WIRES:
                raise TooLarge(scope.qubits, 2, usable)
            plan, readout = make_plan(scope, word_by_word=SHOTS in batch)
            fixed, per_sample = backend.footprint(plan)
            size = samples_at_once(
                plan.wires, Footprint(fixed, per_sample + readout.outcomes // 2), sample.size, usable
            )
            if size < sample.size:
                return self._in_parts(params, batch, size)
            results = backend.execute(plan, self.dtype)
            noisy = sampled(plan, readout, results, batch[SHOTS]) if SHOTS in batch else None
            scope = replace(scope, measurement=noisy or readout.measurement(results))
        outputs = evaluate_outputs(scope)
        return {name: jnp.asarray(value.spread([sample]), self.dtype) for name, value in outputs.items()}

    def _in_parts(self, params: Mapping[str, Array], batch: Batch, most: int) -> dict[str, Array]:
        """Run equal parts in turn. The last is filled with repeats, and a gradient recomputes each part."""
        samples = len(batch[SAMPLES])
        parts = -(-samples // most)
        rows = np.minimum(np.arange(parts * -(-samples // parts)), samples - 1).reshape(parts, -1)
        outputs = jax.lax.map(jax.checkpoint(lambda part: self._outputs(params, part)), select(batch, rows))
        return {name: value.reshape(rows.size, *value.shape[2:])[:samples] for name, value in outputs.items()}
