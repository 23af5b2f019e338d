"""From ASE's atoms to a trained model's inputs, and from its results to ASE's units."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators import calculator as ase_calculator

from eqc.chem.contacts import ContactRange
from eqc.chem.elements import element_feature
from eqc.chem.forces import ENERGIES, FORCES, STRESS, cutoff_graph, is_spatial
from eqc.chem.geometry import without_cell
from eqc.chem.layout import AtomLayout
from eqc.chem.trained_range import Excursion
from eqc.chem.units import declared_size, size_of, to_ase
from eqc.data.coverage import trained_range
from eqc.data.dataset import Dataset
from eqc.data.load import load_dataset
from eqc.data.names import means
from eqc.diagnostics import EqcError, did_you_mean
from eqc.dynamics.moving_graph import MovingGraph
from eqc.engine.memory import keep_freed_memory
from eqc.portable.arrays import Array
from eqc.samples.encode import Sample, SampleError
from eqc.samples.invalid import Invalid
from eqc.train.trained import TrainedModel
from eqc.train.uncertainty import SPREAD, UNCERTAINTY, mean_and_spread

_GEOMETRY = ("positions", "cell")
_UNCERTAIN = ("energy", FORCES)
_LENGTHS = {FORCES: 1, FORCES + SPREAD: 1, FORCES + UNCERTAINTY: 1, STRESS: 3}
"""The power of length that divides the unit of energy."""
_VOIGT = [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]


class ForceField(ase_calculator.Calculator):  # type: ignore[misc]
    """Energy and forces, in ASE's units whatever the data's were.

    A model with a cutoff also gives the stress and, if its energy is the sum of an output, `energies`.
    One with a vector output of that name gives the dipole.
    An ensemble gives its members' mean, their spread as `energy_std` and `forces_std`, and the calibrated
    `energy_uncertainty` and `forces_uncertainty`.
    `excursion` says how the last structure left the trained range, or is None.
    """

    def __init__(self, run: TrainedModel, units: Mapping[str, str]) -> None:
        super().__init__()
        self.run = _with_units(run, units)
        spec, program = self.run.spec, self.run.spec.program
        if not is_spatial(program):
            raise EqcError(f"'{program.name}' is not a force field: it has no position input")
        run.require_ideal()
        self._require_units({self.run.energy_output: "eV", "length": "angstrom"})
        self.energy_unit, self.length_unit = to_ase(spec, self.run.energy_output)
        self._layout = AtomLayout(spec)
        self._only_positions = self._layout.slots.keys() == program.inputs.keys()
        vectors = (name for name, out in program.outputs.items() if out.quantity == "vector" and not out.dims)
        self._dipole = next((name for name in vectors if means(name, "dipole")), None)
        self.implemented_properties = ["energy", "free_energy", "forces"]
        if self._dipole:
            self.implemented_properties.append("dipole")
        described = self.run.info.get("coverage") or {}
        self._coverage = trained_range(described, self.length_unit) if "ranges" in described else None
        contacts = described.get("contacts")
        self._contacts = ContactRange(contacts, self.length_unit) if contacts else None
        self._moving: list[MovingGraph] = []
        if graph := cutoff_graph(program):
            keep_freed_memory()
            self._moving = [MovingGraph(member, graph, self._contacts) for member in self.run.each_member]
            self.implemented_properties += [STRESS, ENERGIES] if self._moving[0].has_energies else [STRESS]
            features = (f for f in graph.nodes if f.name != graph.position and not element_feature(f))
            self._only_positions = len(program.inputs) == 1 and not any(features)
        calibrations, outputs = self.run.calibrations, {"energy": self.run.energy_output, FORCES: FORCES}
        self._calibrations = {name: calibrations[own] for name, own in outputs.items() if own in calibrations}
        if self.run.members:
            self.implemented_properties += [name + SPREAD for name in outputs]
            self.implemented_properties += [name + UNCERTAINTY for name in self._calibrations]
        self.results: dict[str, Any] = {}
        self.excursion: Excursion | None = None

    def _require_units(self, examples: Mapping[str, str]) -> None:
        """A wrong guess would scale every force, so there is none."""
        stated = {*self.run.spec.data.units, *self.run.info.get("units", ())}
        if missing := {name: unit for name, unit in examples.items() if name not in stated}:
            options = " ".join(f"--unit {name}={unit}" for name, unit in missing.items())
            raise EqcError(
                f"the training data stated no unit for {' or '.join(map(repr, missing))}",
                help=f"say what it was in, as in `eqc md {options}` or `run.calculator(units={missing})`",
                notes=("the spec's data.units says it once for every run",),
            )

    def _get_name(self) -> str:
        return "eqc"

    def check_state(self, atoms: Atoms, tol: float = 0.0) -> list[str]:
        """What the model reads is compared exactly: ASE's own comparison costs more than a small circuit."""
        if self.atoms is None:
            return list(ase_calculator.all_changes)
        return _differences(self._read_from(atoms), self._read_from(self.atoms))

    def _read_from(self, atoms: Atoms) -> dict[str, Any]:
        box = {"pbc": atoms.pbc} | ({"cell": atoms.cell.array} if self._moving or atoms.pbc.any() else {})
        if self._only_positions:
            return {"positions": atoms.positions, "numbers": atoms.numbers, **box}
        arrays = {name: values for name, values in atoms.arrays.items() if name != "momenta"}
        return {**atoms.info, **arrays, **box}

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = tuple(ase_calculator.all_changes),
    ) -> None:
        if atoms is not None:
            self.atoms = atoms.copy()
            self.atoms.info = deepcopy(atoms.info)
        molecule = self._unboxed(self.atoms)
        if system_changes or "energy" not in self.results:
            self.results = {}
            each = [self._with_cutoff(moving, molecule) for moving in self._moving]
            found = mean_and_spread(each or self._without_cutoff(molecule), self._calibrations, _UNCERTAIN)
            for name, value in found.items():
                self.results[name] = value * (self.energy_unit / self.length_unit ** _LENGTHS.get(name, 0))
            self.results["free_energy"] = self.results["energy"]
        if self._dipole and "dipole" in properties:
            self._require_units({self._dipole: "debye"})
            unit = declared_size(self.run.spec, self._dipole, "dipole")
            sample = self._sample(molecule)[0]
            dipoles = [member.predictor.output(self._dipole, sample) for member in self.run.each_member]
            self.results["dipole"] = np.mean(dipoles, axis=0) * unit

    def _without_cutoff(self, atoms: Atoms) -> list[dict[str, Any]]:
        sample, order = self._sample(atoms)
        each = [member.energy_and_forces(sample) for member in self.run.each_member]
        self._note(self._coverage.excursion(atoms.numbers, atoms.positions) if self._coverage else None)
        return [{"energy": energy, FORCES: self._layout.per_atom(forces, order)} for energy, forces in each]

    def _with_cutoff(self, moving: MovingGraph, atoms: Atoms) -> dict[str, Any]:
        fixed = {name: value for name, value in self._read_from(atoms).items() if name not in _GEOMETRY}
        if _differences(fixed, moving.loaded):
            moving.load(self._dataset(atoms).batch, fixed)
        positions, cell = atoms.positions / self.length_unit, atoms.cell.array / self.length_unit
        try:
            results, too_close = moving.at(positions, cell)
        except SampleError as fault:
            raise EqcError(f"this structure does not fit: {fault.cause}") from None
        scaled = Atoms(atoms.numbers, positions, cell=cell, pbc=atoms.pbc) if too_close else None
        self._note(self._contacts.excursion(scaled) if self._contacts and scaled else None)
        stress = results.pop(STRESS)
        return results | ({STRESS: stress[_VOIGT]} if cell.any(axis=1).all() else {})

    def _note(self, excursion: Excursion | None) -> None:
        self.excursion = excursion

    def _unboxed(self, atoms: Atoms) -> Atoms:
        if not np.isfinite(atoms.positions).all():
            raise EqcError("the positions of these atoms are not all finite")
        if not np.isfinite(atoms.cell.array).all():
            raise EqcError("the cell of these atoms is not finite")
        if not atoms.pbc.any() or (self._moving and not self.run.spec.data.ignore_cell):
            return atoms
        molecule = atoms.copy()
        molecule.positions = without_cell(self.run.spec, atoms.positions, atoms.cell.array, atoms.pbc)
        molecule.pbc = False
        return molecule

    def _sample(self, atoms: Atoms) -> tuple[Sample, Array]:
        """The model's inputs in the data's units, and the atom in each of its slots or nodes."""
        if self._moving or not self._only_positions:
            reading = self._dataset(atoms).inputs.read(0)
            return reading.sample, reading.order
        try:
            order = self._layout.order(atoms.numbers, atoms.positions)
        except Invalid as fault:
            raise EqcError(f"this structure does not fit: {fault.cause}", help=fault.help) from None
        return self._layout.inputs(atoms.positions[order] / self.length_unit), order

    def _dataset(self, atoms: Atoms) -> Dataset:
        # Atoms are always in Å, whatever their `info` says.
        return load_dataset(self.run.spec, [self._read_from(atoms) | {"length_unit": "Å"}], labels=False)


def _differences(now: Mapping[str, Any], before: Mapping[str, Any]) -> list[str]:
    changed = [name for name in now.keys() & before.keys() if not np.array_equal(now[name], before[name])]
    return [*changed, *(now.keys() ^ before.keys())]


def _with_units(run: TrainedModel, units: Mapping[str, str]) -> TrainedModel:
    """They only fill gaps, so that mistaking them for the results' units cannot rescale the forces."""
    if not units:
        return run
    known, stated = ["length", *run.spec.program.outputs], run.info.get("units", {}) | run.spec.data.units
    for name, unit in units.items():
        if name not in known:
            raise EqcError(f"there is no '{name}' to give a unit", help=did_you_mean(name, known))
        if name in stated and size_of(stated[name]) not in (None, size_of(unit)):
            help = "results are always in eV and Å; if the run is wrong, correct data.units in its spec.yaml"
            raise EqcError(f"the training data has '{name}' in {stated[name]}, not {unit}", help=help)
    data = run.spec.data.model_copy(update={"units": run.spec.data.units | dict(units)})
    return replace(run, spec=replace(run.spec, data=data))
