"""Molecular dynamics with a trained force field: the first structure, then ASE's integrators."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.constraints import FixCartesian

from eqc.check.nonfinite import NotFinite
from eqc.chem.forces import ENERGIES, FORCES, STRESS
from eqc.chem.trained_range import Excursion
from eqc.data.sources import inputs_of
from eqc.diagnostics import Diagnostic, EqcError, warning
from eqc.dynamics.force_field import ForceField
from eqc.files import Destination
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.progress import bar, tell

ROOM_TEMPERATURE = 300.0
_PICOSECOND = 1000 * units.fs
_MOST_STEPS = 100_000_000
_LEAST_LOST_ENERGY = 1e-3
_RELAXED_FORCE, _MOST_RELAXING_STEPS, _LONGEST_RELAXING_STEP = 1e-4, 1000, 0.05
_MOST_ATOMS_FOR_A_HESSIAN = 100


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """Arrays with an entry for each step, in ps and eV, and the atoms as they were left."""

    atoms: Atoms
    time: Array
    potential: Array
    kinetic: Array
    outside: Array
    """Whether the structure was outside the trained range."""
    degrees_of_freedom: int

    @property
    def total(self) -> Array:
        return self.potential + self.kinetic

    @property
    def drift(self) -> float:
        """The slope of the straight line that best fits the total energy, in eV/ps."""
        return float(np.polyfit(self.time, self.total - self.total[0], 1)[0])

    @property
    def temperature(self) -> float:
        """The mean, in K."""
        return float(2 * self.kinetic.mean() / (self.degrees_of_freedom * units.kB))


def relax(atoms: Atoms) -> None:
    """Move the atoms to the nearest minimum of their calculator's energy."""
    from ase.optimize import BFGS, LBFGS

    method = BFGS if len(atoms) <= _MOST_ATOMS_FOR_A_HESSIAN else LBFGS
    optimiser = method(atoms, logfile=None, maxstep=_LONGEST_RELAXING_STEP)
    if not optimiser.run(fmax=_RELAXED_FORCE, steps=_MOST_RELAXING_STEPS):
        raise EqcError(f"no minimum was found in {_MOST_RELAXING_STEPS:,} steps")


@dataclass(frozen=True)
class Conditions:
    """The settings of `eqc.api.dynamics.simulate`, which gives their meanings and units."""

    time: float
    timestep: float
    temperature: float | None
    friction: float
    relaxed: bool
    every: int
    seed: int

    def count_steps(self) -> int:
        for name, value in {"time": self.time, "timestep": self.timestep, "every": self.every}.items():
            if not (isfinite(value) and value > 0):
                raise EqcError(f"{name} must be a number above 0, not {value}")
        for name, value in {"temperature": self.temperature or 0.0, "friction": self.friction}.items():
            if not (isfinite(value) and value >= 0):
                raise EqcError(f"{name} must be a number that is 0 or more, not {value}")
        if not 0.5 < (steps := 1000 * self.time / self.timestep) <= _MOST_STEPS:
            title = f"{self.time:g} ps in steps of {self.timestep:g} fs is {steps:.3g} steps"
            raise EqcError(title, help=f"it must be from 1 to {_MOST_STEPS:,}")
        return round(steps)


def integrate(
    field: ForceField,
    start: Atoms,
    conditions: Conditions,
    output: str | Path | None,
    force: bool,
    progress: bool,
) -> Trajectory:
    """The frames go to `output`, an .extxyz or .traj file that only `force` replaces."""
    steps = conditions.count_steps()
    if output and Path(output).suffix.lower() not in (".extxyz", ".xyz", ".traj"):
        raise EqcError(f"cannot write a trajectory as {output}", help="end the name in .extxyz or .traj")
    destination = Destination(Path(output), force, inputs_of(field.run.spec)) if output else None
    atoms = start.copy()
    atoms.calc = field
    integrator, degrees_of_freedom = _set_in_motion(atoms, conditions)
    times = np.arange(steps + 1) * conditions.timestep / 1000
    potential, kinetic, outside = np.zeros(steps + 1), np.zeros(steps + 1), np.zeros(steps + 1, bool)
    has_left = False
    with _writer(destination) as write, bar("md", steps + 1, 0, "step", progress) as line:
        for step in _steps(integrator.irun(steps), times):
            potential[step], kinetic[step] = field.results["energy"], atoms.get_kinetic_energy()
            if not isfinite(potential[step] + kinetic[step]):
                raise EqcError(f"the energy is not finite at {times[step]:g} ps")
            outside[step] = field.excursion is not None
            if field.excursion and not has_left:
                has_left = True
                tell([_leaving(field.excursion, times[step])])
            if step % conditions.every == 0 or step == steps:
                write(_snapshot(atoms, times[step], outside[step]))
            line.update()
    trajectory = Trajectory(atoms, times, potential, kinetic, outside, max(1, degrees_of_freedom))
    deviation = trajectory.total.std()
    if not conditions.friction and deviation > max(_LEAST_LOST_ENERGY, 0.1 * kinetic.mean()):
        title = f"the total energy was not conserved: its deviation is {deviation:.2g} eV"
        tell([warning(title, help=f"take a shorter timestep than {conditions.timestep:g} fs")])
    return trajectory


def _set_in_motion(atoms: Atoms, conditions: Conditions) -> tuple[Any, int]:
    """Relax the atoms and draw velocities, as asked. Gives ASE's integrator and the degrees of freedom."""
    from ase.md.langevin import Langevin
    from ase.md.verlet import VelocityVerlet

    rng, step = np.random.default_rng(conditions.seed), conditions.timestep * units.fs
    kelvin = ROOM_TEMPERATURE if conditions.temperature is None else conditions.temperature
    atoms.get_forces()  # A structure that the model cannot take is refused here.
    if conditions.relaxed:
        relax(atoms)
    rigid = _rigid_motions(atoms)
    count = atoms.get_number_of_degrees_of_freedom() - rigid.shape[1]
    if conditions.temperature is not None or not atoms.get_momenta().any():
        _draw_momenta(atoms, rigid, count * units.kB * kelvin / 2, rng)
    if not conditions.friction:
        return VelocityVerlet(atoms, step), count
    friction = conditions.friction / _PICOSECOND
    bath = Langevin(atoms, step, temperature_K=kelvin, friction=friction, fixcm=False, rng=rng)
    return bath, atoms.get_number_of_degrees_of_freedom()  # A bath also moves and rotates the whole.


def _steps(integration: Iterator[object], times: Array) -> Iterator[int]:
    """The number of each step that has been taken. An error says when it happened."""
    step = 0
    try:
        for _ in integration:
            yield step
            step += 1
    except NotFinite as error:
        error.add(f"this is step {step}, at {times[step]:g} ps")
        raise


def _rigid_motions(atoms: Atoms) -> Array:
    """An orthonormal, mass-weighted basis of the whole's translations and, without a cell, its rotations."""
    from scipy.linalg import orth

    if atoms.constraints:
        return np.zeros((3 * len(atoms), 0))
    arms, roots = atoms.positions - atoms.get_center_of_mass(), np.sqrt(atoms.get_masses())[:, None]
    moves = [*np.eye(3), *(np.cross(axis, arms) for axis in np.eye(3) if not atoms.pbc.any())]
    return np.asarray(orth(np.array([(roots * move).ravel() for move in moves]).T, rcond=1e-6))


def _draw_momenta(atoms: Atoms, rigid: Array, kinetic: float, rng: np.random.Generator) -> None:
    """Rescaled to exactly this kinetic energy: a small molecule's own draw would be far from its mean."""
    drawn = rng.standard_normal(len(rigid))
    drawn = (drawn - rigid @ (drawn @ rigid)).reshape(-1, 3)
    atoms.set_momenta(drawn * np.sqrt(atoms.get_masses())[:, None])
    if energy := atoms.get_kinetic_energy():
        atoms.set_momenta(atoms.get_momenta() * np.sqrt(kinetic / energy))


def _leaving(excursion: Excursion, time: float) -> Diagnostic:
    return Diagnostic(
        f"at {time:g} ps the structure is outside the trained range: {excursion}",
        help="the model is guessing there; lower the temperature, or train on such structures",
        severity="warning",
    )


def _snapshot(atoms: Atoms, time: float, outside: bool) -> Atoms:
    from ase.calculators.singlepoint import SinglePointCalculator

    frame, results = atoms.copy(), atoms.calc.results
    frame.info |= {"time": round(float(time), 12), "outside_range": bool(outside)}
    frame.info |= {"length_unit": "angstrom", "energy_unit": "eV"}
    kept = {name: results[name] for name in ("energy", FORCES, ENERGIES) if name in results}
    kept |= {STRESS: results[STRESS]} if STRESS in results and frame.pbc.any() else {}
    frame.calc = SinglePointCalculator(frame, **kept)
    return frame


@contextmanager
def _writer(destination: Destination | None) -> Iterator[Callable[[Atoms], object]]:
    """Frames are written as they come, so that an interrupted run keeps them."""
    from ase.io.extxyz import write_extxyz
    from ase.io.trajectory import TrajectoryWriter

    if not destination:
        yield lambda frame: None
        return
    destination.require_free()
    path = destination.path
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".traj":
        with TrajectoryWriter(str(path)) as trajectory:
            yield trajectory.write
    else:
        with path.open("w", encoding="utf-8", buffering=1) as file:
            yield lambda frame: write_extxyz(file, frame)


def starting_structure(field: ForceField, file: str | Path | None = None, frame: int = -1) -> Atoms:
    """A frame of a file, read as `eqc predict` reads it, or else the training structure of lowest energy."""
    run = field.run
    if file is None:
        lowest = (run.info.get("coverage") or {}).get("lowest")
        if not lowest:
            raise EqcError("this run keeps no structure to start from", help="name a file that holds one")
        return _atoms(field.length_unit, **lowest)
    dataset = run.read(file)
    if not dataset.inputs.frames:
        raise EqcError(f"{file} holds no structures", help="give them as extxyz, or as arrays 'R' and 'Z'")
    if not -len(dataset) <= frame < len(dataset):
        raise EqcError(f"{file} has no frame {frame}", help=f"its frames are 0 to {len(dataset) - 1}")
    row, columns = int(dataset.rows[frame]), dataset.inputs.columns.records.columns
    found = dataset.inputs.frames.read(row)
    atoms = _atoms(field.length_unit, found.numbers, found.positions, found.cell, found.pbc)
    inputs = [run.spec.data.columns.get(name) or name for name in _input_names(run.spec.program)]
    for name in {"masses", "momenta", "move_mask", *inputs} & columns.keys() - {"positions", "numbers"}:
        if columns[name][row] is not None:
            _carry(atoms, name, columns[name][row])
    if atoms.has("masses") and not (atoms.get_masses() > 0).all():
        raise EqcError(f"{dataset.place(frame)}: the masses must be above 0")
    return atoms


def _atoms(length: float, numbers: Any, positions: Any, cell: Any = (0, 0, 0), pbc: Any = False) -> Atoms:
    """`length` is the ångströms in the unit of the positions and the cell."""
    if not np.all(numbers):
        raise EqcError("dynamics needs masses, and the elements are not known", help="start from extxyz")
    return Atoms(numbers, np.multiply(positions, length), cell=np.multiply(cell, length), pbc=pbc)


def _input_names(program: Program) -> list[str]:
    return [*program.inputs, *(feature.name for graph in program.graphs.values() for feature in graph.nodes)]


def _carry(atoms: Atoms, name: str, value: Any) -> None:
    """Velocities, isotopes, fixed atoms and the model's other inputs stay with the structure."""
    if name == "move_mask":
        moves = np.isin(np.char.lower(np.asarray(value, str)), ("t", "true")).reshape(len(atoms), -1)
        held = ~np.broadcast_to(moves, (len(atoms), 3))
        # ASE goes through its constraints one by one at every step, so like atoms share one.
        kinds = np.unique(held[held.any(axis=1)], axis=0)
        atoms.set_constraint(
            [FixCartesian(np.flatnonzero((held == axes).all(axis=1)), axes) for axes in kinds]
        )
    elif np.shape(value)[:1] == (len(atoms),):
        atoms.set_array(name, np.asarray(value))
    else:
        atoms.info[name] = value
