"""A force field with a cutoff, evaluated again and again as its atoms move.

The atoms are encoded once, and their neighbour list reaches past the cutoff, so most steps only hand new
positions to one compiled function. It is compiled again for another size class of structure, or if an atom
gets more neighbours than the list has room for.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.check.nonfinite import require_finite
from eqc.chem.contacts import ContactRange
from eqc.chem.forces import ENERGIES, FORCES, STRESS, atom_vectors
from eqc.engine.compiling import outermost_jit
from eqc.engine.structure import STRUCTURE, with_structure
from eqc.interpret.neighbour_tables import EMPTY
from eqc.ir.program import CELL, NEIGHBOURS, PRESENT, Graph, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.neighbours import NeighbourList
from eqc.samples.ragged import padded, stored_inputs
from eqc.samples.size_classes import largest, rounded_up
from eqc.samples.sizes import extents
from eqc.train.forward import outputs_and_forces, x64_mode
from eqc.train.scaling.relations import OutputRelations
from eqc.train.trained import TrainedModel

_SKIN = 0.04
"""As a share of the cutoff. Every listed pair costs the model's time, and a search costs far less."""
_EXACT_SIZES = 2
"""Structures of the first few sizes are not padded, since dynamics has only one."""


class MovingGraph:
    """Everything is in the units of the training data."""

    def __init__(self, run: TrainedModel, graph: Graph, contacts: ContactRange | None) -> None:
        self._run, self._graph, self._contacts = run, graph, contacts
        self._program, self._energy = run.spec.program, run.energy_output
        self._apply = run.settings.apply_function(self._program)
        self._shares = _atomic_shares(self._program, self._energy, graph)
        self._neighbours = NeighbourList(self._program, _SKIN * (graph.cutoff or 0))
        self._compiled = outermost_jit(self._program, self._packed)
        self.loaded: Mapping[str, Any] = {}
        """All that the batch was made of, other than positions and a cell."""
        self._batch: Batch = {}
        self._exact_sizes: set[int] = set()
        self._table: Batch | None = None
        self._on_device: tuple[Batch, Array] = {}, None

    def __reduce__(self) -> tuple[Any, ...]:
        # What has been compiled cannot be sent to another process.
        return MovingGraph, (self._run, self._graph, self._contacts)

    @property
    def has_energies(self) -> bool:
        return bool(self._shares)

    def load(self, batch: Batch, record: Mapping[str, Any]) -> None:
        """Take a batch of one structure. The record that it was made of has ASE's `numbers`."""
        numbers = record["numbers"]
        if len(self._exact_sizes) < _EXACT_SIZES:
            self._exact_sizes.add(len(numbers))
        if len(numbers) not in self._exact_sizes:
            sizes = rounded_up(self._program, largest(extents(self._program, batch), np.arange(1)))
            batch = padded(stored_inputs(self._program, batch), sizes=sizes)
        self._batch, self.loaded, self._table = batch, deepcopy(record), None
        self._numbers = np.resize(numbers, batch[self._graph.name]["nodes"][PRESENT].shape[1])

    def at(self, positions: Array, cell: Array) -> tuple[dict[str, Any], bool]:
        """The results under ASE's names, and whether two atoms are closer than the trained range allows."""
        atoms, slots = len(positions), len(self._numbers)
        geometry = np.concatenate([cell, positions, np.zeros((slots - atoms, 3))])
        batch = self._neighbours.update(self._placed(self._batch, geometry))
        with x64_mode():
            if (table := batch[NEIGHBOURS][self._graph.name]) is not self._table:
                # Asking the methods takes milliseconds, so it is repeated only if they wanted something.
                if self._table is None or STRUCTURE in self._on_device[0]:
                    batch = with_structure(self._program, batch, self._run.settings.method)
                self._table, self._on_device = table, jax.device_put((batch, self._numbers))
            packed = np.array(self._compiled(geometry, *self._on_device))
        energies, forces = packed[11:][:atoms], packed[11 + slots :].reshape(-1, 3)[:atoms]
        if not np.isfinite(packed).all():
            outputs = {self._energy: packed[:1]}
            require_finite(
                self._program,
                self._run.params,
                batch,
                outputs,
                {FORCES: forces[None]},
                lambda _: "this structure",
            )
        results = {"energy": float(packed[0]), FORCES: forces, STRESS: packed[2:11].reshape(3, 3)}
        return results | ({ENERGIES: energies} if self._shares else {}), bool(packed[1])

    def _placed(self, batch: Batch, geometry: Array) -> Batch:
        """`geometry` has the cell's three vectors, and then the positions."""
        arrays = batch[self._graph.name]
        nodes = arrays["nodes"] | {self._graph.position: geometry[None, 3:]}
        return batch | {self._graph.name: arrays | {"nodes": nodes, CELL: geometry[None, :3]}}

    def _packed(self, geometry: Array, batch: Batch, numbers: Array) -> Array:
        """One array, since fetching another costs as much as a small circuit."""
        outputs, forces = outputs_and_forces(
            self._program,
            self._apply,
            self._run.params,
            self._placed(batch, geometry),
            self._energy,
            stress=True,
        )
        energies = sum((share * outputs[name] for name, share in self._shares), jnp.zeros(len(numbers)))
        too_close = self._too_close(geometry, batch[NEIGHBOURS][self._graph.name], numbers)
        parts = (
            outputs[self._energy],
            too_close,
            outputs[STRESS],
            energies,
            atom_vectors(self._program, forces),
        )
        return jnp.concatenate([jnp.ravel(part) for part in parts])

    def _too_close(self, geometry: Array, table: Mapping[str, Array], numbers: Array) -> Array:
        if not self._contacts:
            return False
        cell, positions, target = geometry[:3], geometry[3:], table["target"][0]
        vectors = positions[target] - positions[:, None] + (table["shift"][0][..., None] * cell).sum(axis=-2)
        allowed = jnp.asarray(self._contacts.allowed)[numbers[:, None], numbers[target]]
        return ((target != EMPTY) & ((vectors**2).sum(axis=-1) < allowed**2)).any()


def _atomic_shares(program: Program, energy: str, graph: Graph) -> list[tuple[str, float]]:
    """The outputs over the atoms that the energy is the sum of, each with its coefficient, if it is one."""
    summands, is_whole = OutputRelations(program).summands(energy)
    atoms = GraphSet(graph.name, "nodes")
    if is_whole and all(summand.how == "sum" and summand.items == atoms for summand in summands):
        return [(summand.output, summand.coefficient) for summand in summands]
    return []
