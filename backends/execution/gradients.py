"""What training asks of circuits that run outside JAX: a batch's results, and gradients of a sum of them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from eqc.backends.execution.predict import Evaluator
from eqc.backends.execution.results import blank_output, store_forces, store_outputs
from eqc.chem.forces import positions_in
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.portable.batches import Differentiated
from eqc.portable.observables import measurement_settings
from eqc.portable.rounds import Evaluation
from eqc.portable.tracing import Traced, is_differentiated, pulled_back
from eqc.samples.encode import Batch
from eqc.samples.trees import tree_map
from eqc.samples.weights import Weights


class BatchResults(NamedTuple):
    """A batch's outputs and forces, laid out as the engine's would be."""

    outputs: dict[str, Array]
    forces: Batch
    groups: list[Evaluation]

    @classmethod
    def of(
        cls,
        evaluate: Evaluator,
        program: Program,
        params: Weights,
        batch: Batch,
        places: Sequence[str],
        energy: str | None = None,
        weights: Collection[str] = (),
    ) -> "BatchResults":
        """Run a batch, with the forces of the output `energy` if given, for a `gradient` by `weights`."""
        positions = positions_in(program, batch) if energy else {}
        groups = evaluate(params, batch, Differentiated(weights, positions), places)
        outputs = {name: blank_output(program, name, batch) for name in program.outputs}
        forces = tree_map(np.zeros_like, positions)
        for group in groups:
            store_outputs(group, group.samples, outputs)
            if energy:
                store_forces(program, group, energy, group.samples, {"forces": forces})
        return cls(outputs, forces, groups)

    def gradient(self, factors: Mapping[str, Array]) -> dict[str, Array]:
        """The gradient of Σ factors[name] · outputs[name] by each weight. No more circuits run."""
        found = {name: np.zeros(table.shape) for name, table in self.groups[0].params.items()}
        for group in self.groups:
            values = {name: group.known[name] for name in factors}
            total = sum(
                (Traced(factors[name][(group.samples, *map(slice, value.shape))]) * value).sum()
                for name, value in values.items()
            )
            if isinstance(total, Traced) and total.is_differentiated:
                tables = {name: table for name, table in group.params.items() if is_differentiated(table)}
                slopes = pulled_back(total, np.ones((1, len(group.samples))), list(tables.values()))
                for name, slope in zip(tables, slopes, strict=True):
                    found[name] += slope.sum(axis=(0, 1))
        return found


def circuits_of(groups: Sequence[Evaluation]) -> int:
    """How many circuits these groups have run, counting one for each measurement basis."""
    return sum(
        len(circuit.measured.means.values) * len(measurement_settings(observables))
        for group in groups
        for observables, circuit in group.circuits.values()
    )
