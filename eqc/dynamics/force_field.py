"""From ASE's atoms to a trained model's inputs, and from its results to ASE's units."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators import calculator as ase_calculator

from eqc.chem.forces import is_spatial
from eqc.chem.geometry import without_cell
from eqc.chem.layout import AtomLayout
from eqc.chem.trained_range import Excursion
from eqc.chem.units import declared_size, size_of, to_ase
from eqc.data.coverage import trained_range
from eqc.data.load import load_dataset
from eqc.data.names import means
from eqc.diagnostics import EqcError, did_you_mean
from eqc.portable.arrays import Array
from eqc.samples.encode import Sample
from eqc.samples.invalid import Invalid
from eqc.train.trained import TrainedModel


class ForceField(ase_calculator.Calculator):  # type: ignore[misc]
    """Energy, forces and, if the model has one, the dipole, in ASE's units whatever the data's were.

    `excursion` says how the last structure left the trained range, or is None.
    """

    def __init__(self, run: TrainedModel, units: Mapping[str, str]) -> None:
        super().__init__()
        self.run = _with_units(run, units)
        spec, program = self.run.spec, self.run.spec.program
        if not is_spatial(program):
            raise EqcError(f"'{program.name}' is not a force field: it has no position input")
        self._require_units({self.run.energy_output: "eV", "length": "angstrom"})
        self.energy_unit, self.length_unit = to_ase(spec, self.run.energy_output)
        self._layout = AtomLayout(spec)
        self._only_positions = self._layout.slots.keys() == program.inputs.keys()
        vectors = (name for name, out in program.outputs.items() if out.quantity == "vector" and not out.dims)
        self._dipole = next((name for name in vectors if means(name, "dipole")), None)
        self.implemented_properties = ["energy", "free_energy", "forces"]
        if self._dipole:
            self.implemented_properties.append("dipole")
        described = self.run.info.get("coverage")
        self._coverage = trained_range(described, self.length_unit) if described else None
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
        now, before = self._read_from(atoms), self._read_from(self.atoms)
        changed = [name for name in now.keys() & before.keys() if not np.array_equal(now[name], before[name])]
        return [*changed, *(now.keys() ^ before.keys())]

    def _read_from(self, atoms: Atoms) -> dict[str, Any]:
        box = {"pbc": atoms.pbc} | ({"cell": atoms.cell.array} if atoms.pbc.any() else {})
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
        sample, order = self._sample(molecule)
        if system_changes or "energy" not in self.results:
            energy, forces = self.run.energy_and_forces(sample)
            self._check_range(molecule)
            self.results = dict.fromkeys(("energy", "free_energy"), energy * self.energy_unit)
            per_atom = self._layout.per_atom(forces, order)
            self.results["forces"] = per_atom * (self.energy_unit / self.length_unit)
        if self._dipole and "dipole" in properties:
            self._require_units({self._dipole: "debye"})
            unit = declared_size(self.run.spec, self._dipole, "dipole")
            self.results["dipole"] = self.run.predictor.output(self._dipole, sample) * unit

    def _unboxed(self, atoms: Atoms) -> Atoms:
        if not np.isfinite(atoms.positions).all():
            raise EqcError("the positions of these atoms are not all finite")
        if not atoms.pbc.any():
            return atoms
        molecule = atoms.copy()
        molecule.positions = without_cell(self.run.spec, atoms.positions, atoms.cell.array, atoms.pbc)
        molecule.pbc = False
        return molecule

    def _sample(self, atoms: Atoms) -> tuple[Sample, Array]:
        """The model's inputs in the data's units, and the atom in each of its slots or nodes."""
        if not self._only_positions:
            # Atoms are always in Å, whatever their `info` says.
            record = self._read_from(atoms) | {"length_unit": "Å"}
            reading = load_dataset(self.run.spec, [record], labels=False).inputs.read(0)
            return reading.sample, reading.order
        try:
            order = self._layout.order(atoms.numbers, atoms.positions)
        except Invalid as fault:
            raise EqcError(f"this structure does not fit: {fault.cause}", help=fault.help) from None
        return self._layout.inputs(atoms.positions[order] / self.length_unit), order

    def _check_range(self, atoms: Atoms) -> None:
        self.excursion = self._coverage.excursion(atoms.numbers, atoms.positions) if self._coverage else None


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
