"""A trained model's answers: for a whole data set in bounded memory, or for one sample quickly."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from math import isfinite, prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.check.nonfinite import require_finite
from eqc.chem.forces import STRESS, cutoff_graph, position_inputs, volumes
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.engine.structure import with_structure
from eqc.ir.program import PBC, SPATIAL, Input, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.progress import bar
from eqc.samples.encode import SAMPLES, Batch, Sample, select, stack
from eqc.samples.neighbours import with_neighbours
from eqc.samples.ragged import as_stored, padded
from eqc.samples.size_classes import KnownShapes
from eqc.samples.trees import tree_leaves, tree_map
from eqc.samples.weights import Weights, checked_weights
from eqc.train.batches import Batches
from eqc.train.forward import LARGEST_CHUNK, outputs_and_forces, x64_mode


class Predictor:
    """A result that is not finite is an error. The `others` are the weights of further members."""

    def __init__(self, program: Program, settings: EngineSettings, params: Weights, *others: Weights) -> None:
        self._program, self._params = program, checked_weights(program, params)
        self._members = [self._params, *(checked_weights(program, other) for other in others)]
        at_any_weights = partial(outputs_and_forces, program, settings.apply_function(program))
        self._forward = partial(at_any_weights, self._params)
        self._for_any_member = jax.jit(at_any_weights, static_argnames=("energy", "stress"))
        self._method = settings.method
        self._shapes: dict[int, KnownShapes] = {}
        self._last_structure: tuple[object, Batch] | None = None
        self._compiled = jax.jit(self._forward, static_argnames=("energy", "stress"))

    def _with_structure(self, batch: Batch) -> Batch:
        """Dynamics asks about one graph again and again, so the last choice of a method is kept."""
        discrete = [(x.shape, x.tobytes()) for x in tree_leaves(batch) if x.dtype.kind in "biu"]
        batch, last = with_neighbours(self._program, batch), self._last_structure
        if last is None or last[0] != discrete:
            planned = with_structure(self._program, batch, self._method)
            last = self._last_structure = (
                discrete,
                {key: planned[key] for key in planned.keys() - batch.keys()},
            )
        return batch | last[1]

    def of_dataset(
        self, dataset: Dataset, energy: str | None, progress: bool
    ) -> list[tuple[dict[str, Array], Batch]]:
        """For each member, its outputs, and the forces of the output `energy` if one is named.

        Where there are periodic cells, the outputs then include its stress, which is NaN for other samples.
        """
        program, inputs = self._program, dataset.stored.inputs
        graph, periodic = cutoff_graph(program), np.zeros(len(dataset), bool)
        if energy and graph and STRESS not in program.outputs:
            periodic = inputs[graph.name][PBC].any(axis=1) & (volumes(graph, inputs) > 0)
        batches = Batches(
            program, dataset, self._method, {}, known=self._shapes if dataset.parts_left else {}
        )

        def size(number: int) -> int:
            if dataset.parts_left:  # The same in every part, and small, since repeats fill each part's last.
                return min(LARGEST_CHUNK, max(1, batches.most_at_once(number) // 4))
            # Powers of two, so that calls with any number of samples share a few compilations.
            enough = 1 << (len(batches.members[number]) - 1).bit_length()
            return min(LARGEST_CHUNK, enough, 1 << batches.most_at_once(number).bit_length() - 1)

        # Members share one compilation. A single model's weights are constants, which XLA can fold.
        members = [partial(self._for_any_member, params) for params in self._members]
        compiled = members if members[1:] else [self._compiled]

        def forward(batch: Batch) -> Batch:
            each = (member(batch["inputs"], energy=energy, stress=periodic.any()) for member in compiled)
            return {
                str(k): {"outputs": outputs, "forces": forces} for k, (outputs, forces) in enumerate(each)
            }

        def unpadded(results: Batch, inputs: Batch) -> Batch:
            return {member: self._as_stored(result, inputs) for member, result in results.items()}

        is_long = len(batches.members) > 1 or len(dataset) > size(0)
        with bar("predict", len(dataset), 0, "sample", progress and is_long) as line:
            results = padded(batches.map(forward, np.arange(len(dataset)), size, unpadded, line.update))
        found = []
        for k, params in enumerate(self._members):
            outputs, forces = results[str(k)]["outputs"], results[str(k)]["forces"]
            require_finite(program, params, inputs, outputs, forces, dataset.place)
            kept = {name: outputs[name] for name in program.outputs}
            if periodic.any():
                kept[STRESS] = np.where(periodic[:, None, None], outputs[STRESS], np.nan)
            found.append((kept, forces))
        return found

    def _as_stored(self, results: Batch, inputs: Batch) -> Batch:
        program = self._program
        outputs, forces = dict(results["outputs"]), dict(results["forces"])
        outputs |= {name: as_stored(outputs[name], out.dims, inputs) for name, out in program.outputs.items()}
        for name in forces.keys() & program.graphs.keys():
            forces[name] = tree_map(
                partial(as_stored, dims=[GraphSet(name, "nodes")], batch=inputs), forces[name]
            )
        return {"outputs": outputs, "forces": forces}

    def output(self, name: str, sample: Sample) -> Array:
        """One output of one sample."""
        return self._evaluate(name, sample, None)[0]

    def _checked(self, energy: str, sample: Sample) -> tuple[float, Batch]:
        value, forces = self._evaluate(energy, sample, energy)
        return float(value), forces

    def _evaluate(self, name: str, sample: Sample, energy: str | None) -> tuple[Array, Batch]:
        batch = stack(self._program, [sample])
        with x64_mode():
            outputs, forces = jax.device_get(self._compiled(self._with_structure(batch), energy=energy))
        wanted = {name: outputs[name]}
        require_finite(self._program, self._params, batch, wanted, forces, lambda _: "this structure")
        return outputs[name][0], select(forces, 0)

    def of_one_sample(self, energy: str) -> Callable[[Sample], tuple[float, Batch]]:
        """The function from a sample to its energy and forces.

        If every input is spatial, they go in as one array, and the results come out as one: passing an array
        costs about as much as a small circuit.
        """
        inputs = [x for x in self._program.inputs.values() if isinstance(x, Input) and x.quantity in SPATIAL]
        if len(inputs) < len(self._program.inputs):
            return partial(self._checked, energy)
        positions = position_inputs(self._program)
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
            with x64_mode():
                result = np.array(compiled(flat))
            if not isfinite(result.sum()):
                return self._checked(energy, sample)
            return float(result[0]), {name: result[place].reshape(shape) for name, place, shape in returned}

        return call


def _places(inputs: list[Input], first: int) -> list[tuple[str, slice, tuple[int, ...]]]:
    ends = list(accumulate((prod(x.shape) for x in inputs), initial=first))
    return [(x.name, slice(ends[k], ends[k + 1]), x.shape) for k, x in enumerate(inputs)]
