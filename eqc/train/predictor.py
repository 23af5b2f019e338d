"""A trained model's answers: for a whole data set in bounded memory, or for one sample quickly."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.data.dataset import Dataset
from eqc.diagnostics import Diagnostic, EqcError
from eqc.engine.apply import make_apply
from eqc.ir.program import SPATIAL, Input, Program
from eqc.ir.samples import SAMPLES, Batch, Sample, select, stack
from eqc.ir.tensor import Array
from eqc.train.forward import LARGEST_CHUNK, in_chunks, outputs_and_forces
from eqc.train.progress import bar, tell


class Predictor:
    def __init__(self, program: Program, executor: str, params: Mapping[str, Array]) -> None:
        jax.config.update("jax_enable_x64", True)
        self._program = program
        self._forward = partial(outputs_and_forces, program, make_apply(program, executor), dict(params))
        self._compiled = jax.jit(self._forward, static_argnames="energy")

    def of_dataset(
        self, dataset: Dataset, energy: str | None, progress: bool
    ) -> tuple[dict[str, Array], Batch]:
        """Outputs, and the forces of the output `energy` if one is named."""
        # Sizes come in powers of two, so that calls with any number of samples share a few compilations.
        size = min(LARGEST_CHUNK, 1 << (len(dataset) - 1).bit_length())
        with bar("predict", len(dataset), 0, "sample", progress and len(dataset) > size) as line:
            function, rows = partial(self._compiled, energy=energy), np.arange(len(dataset))
            outputs, forces = in_chunks(function, dataset.batch, rows, size, line.update)
        for name, values in outputs.items():
            if len(bad := np.flatnonzero(~np.isfinite(values).reshape(len(values), -1).all(axis=1))):
                title = f"'{name}' is not finite for {len(bad)} samples, first for {dataset.place(bad[0])}"
                tell([Diagnostic(title, severity="warning")])
        return {name: outputs[name] for name in self._program.outputs}, forces

    def of_one_sample(self, energy: str) -> Callable[[Sample], tuple[float, Batch]]:
        inputs = [x for x in self._program.inputs.values() if isinstance(x, Input) and x.quantity in SPATIAL]
        if len(inputs) < len(self._program.inputs):
            return partial(self._checked, energy)
        return self._packed(energy, inputs)

    def _checked(self, energy: str, sample: Sample) -> tuple[float, Batch]:
        outputs, forces = jax.device_get(self._compiled(stack(self._program, [sample]), energy=energy))
        return float(outputs[energy][0]), select(forces, 0)

    def _packed(self, energy: str, inputs: list[Input]) -> Callable[[Sample], tuple[float, Batch]]:
        """One array goes in and one comes out: passing one costs about as much as a small circuit."""
        positions = [x for x in inputs if x.quantity == "position"]
        if not positions:
            raise EqcError(f"'{self._program.name}' has no position input, so it has no forces")
        given, returned = _places(inputs, 0), _places(positions, 1)

        @jax.jit
        def compiled(flat: Array) -> Array:
            batch = {name: flat[place].reshape(1, *shape) for name, place, shape in given}
            outputs, forces = self._forward(batch | {SAMPLES: np.zeros(1)}, energy)
            return jnp.concatenate([outputs[energy], *(forces[x.name].ravel() for x in positions)])

        def call(sample: Sample) -> tuple[float, Batch]:
            flat = np.empty(given[-1][1].stop)
            try:
                for name, place, shape in given:
                    value: Any = np.asarray(sample[name])
                    np.copyto(flat[place], value.ravel() if value.shape == shape else np.nan)
            except (KeyError, IndexError, TypeError, ValueError):
                flat[0] = np.nan
            if not np.isfinite(flat).all():
                return self._checked(energy, sample)  # which names the fault
            result = np.array(compiled(flat))
            return float(result[0]), {name: result[place].reshape(shape) for name, place, shape in returned}

        return call


def _places(inputs: list[Input], first: int) -> list[tuple[str, slice, tuple[int, ...]]]:
    ends = list(accumulate((prod(x.shape) for x in inputs), initial=first))
    return [(x.name, slice(ends[k], ends[k + 1]), x.shape) for k, x in enumerate(inputs)]
