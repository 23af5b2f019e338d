"""Molecular dynamics with a trained force field, on ASE's integrators."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms, units

from eqc.api.calculator import Calculator, OutOfRangeWarning
from eqc.api.sources import inputs_of
from eqc.check.explain.nonfinite import NotFinite
from eqc.chem.coverage import Excursion
from eqc.diagnostics import Diagnostic, EqcError
from eqc.files import Destination
from eqc.interpret.tensor import Array
from eqc.train.progress import bar, tell

ROOM_TEMPERATURE = 300.0
_PICOSECOND = 1000 * units.fs
_MOST_STEPS = 100_000_000
_RELAXED_FORCE, _MOST_RELAXING_STEPS, _LONGEST_RELAXING_STEP = 1e-4, 1000, 0.05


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
    from ase.optimize import BFGS

    optimiser = BFGS(atoms, logfile=None, maxstep=_LONGEST_RELAXING_STEP)
    if not optimiser.run(fmax=_RELAXED_FORCE, steps=_MOST_RELAXING_STEPS):
        raise EqcError(f"no minimum was found in {_MOST_RELAXING_STEPS:,} steps")


def simulate(
    calculator: Calculator,
    start: Atoms,
    output: str | Path | None = None,
    *,
    time: float = 1.0,
    timestep: float = 0.25,
    temperature: float | None = None,
    friction: float = 0.0,
    relaxed: bool = False,
    every: int = 20,
    seed: int = 0,
    force: bool = False,
    progress: bool = False,
) -> Trajectory:
    """Run for `time` ps in steps of `timestep` fs: at constant energy or, with `friction` (1/ps), in a bath.

    Velocities are drawn at `temperature` (K). Without one, atoms that have velocities keep them, and others
    get room temperature. Every so many steps, a frame goes to `output`: .extxyz or .traj.
    """
    steps = _step_count(time, timestep, temperature, friction, every)
    if output and Path(output).suffix.lower() not in (".extxyz", ".xyz", ".traj"):
        raise EqcError(f"cannot write a trajectory as {output}", help="end the name in .extxyz or .traj")
    destination = Destination(Path(output), force, inputs_of(calculator.run.spec)) if output else None
    atoms, rng = start.copy(), np.random.default_rng(seed)
    atoms.calc = calculator
    kelvin = ROOM_TEMPERATURE if temperature is None else temperature
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OutOfRangeWarning)  # reported below, with the time
        atoms.get_forces()
        motions = _free_motions(atoms)
        if relaxed:
            relax(atoms)
            motions = _free_motions(atoms)
        if temperature is not None or not atoms.get_momenta().any():
            _draw_momenta(atoms, motions, kelvin, rng)
        integrator = _integrator(atoms, timestep * units.fs, kelvin, friction / _PICOSECOND, rng)
        times = np.arange(steps + 1) * timestep / 1000
        with _writer(destination) as write, bar("md", steps + 1, 0, "step", progress) as line:
            potential, kinetic, outside = np.zeros(steps + 1), np.zeros(steps + 1), np.zeros(steps + 1, bool)
            left = False
            for step in _steps(integrator.irun(steps), times):
                potential[step], kinetic[step] = calculator.results["energy"], atoms.get_kinetic_energy()
                if not isfinite(potential[step] + kinetic[step]):
                    raise EqcError(f"the energy is not finite at {times[step]:g} ps")
                outside[step] = calculator.excursion is not None
                if calculator.excursion and not left:
                    left = True
                    tell([_leaving(calculator.excursion, times[step])])
                if step % every == 0 or step == steps:
                    write(_snapshot(atoms, times[step], outside[step]))
                line.update()
    moving = atoms.get_number_of_degrees_of_freedom() if friction or atoms.constraints else motions.shape[1]
    return Trajectory(atoms, times, potential, kinetic, outside, max(1, moving))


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


def _step_count(time: float, timestep: float, temperature: float | None, friction: float, every: int) -> int:
    for name, value in {"time": time, "timestep": timestep, "every": every}.items():
        if not (isfinite(value) and value > 0):
            raise EqcError(f"{name} must be a number above 0, not {value}")
    for name, value in {"temperature": temperature or 0.0, "friction": friction}.items():
        if not (isfinite(value) and value >= 0):
            raise EqcError(f"{name} must be a number that is 0 or more, not {value}")
    if not 0.5 < (steps := 1000 * time / timestep) <= _MOST_STEPS:
        title = f"{time:g} ps in steps of {timestep:g} fs is {steps:.3g} steps"
        raise EqcError(title, help=f"it must be from 1 to {_MOST_STEPS:,}")
    return round(steps)


def _free_motions(atoms: Atoms) -> Array:
    """An orthonormal basis of the mass-weighted motions that neither shift nor turn the whole."""
    from scipy.linalg import null_space

    if atoms.constraints:
        return np.eye(3 * len(atoms))
    arms, roots = atoms.positions - atoms.get_center_of_mass(), np.sqrt(atoms.get_masses())[:, None]
    rigid = [(roots * move).ravel() for axis in np.eye(3) for move in (axis, np.cross(axis, arms))]
    return np.asarray(null_space(np.array(rigid), rcond=1e-6))


def _draw_momenta(atoms: Atoms, motions: Array, kelvin: float, rng: np.random.Generator) -> None:
    """Exactly kT/2 for each motion: a small molecule's own draw would be far from the temperature."""
    drawn = (motions @ rng.standard_normal(motions.shape[1])).reshape(-1, 3)
    atoms.set_momenta(drawn * np.sqrt(atoms.get_masses())[:, None])
    count = atoms.get_number_of_degrees_of_freedom() if atoms.constraints else motions.shape[1]
    if energy := atoms.get_kinetic_energy():
        atoms.set_momenta(atoms.get_momenta() * np.sqrt(count * units.kB * kelvin / 2 / energy))


def _integrator(atoms: Atoms, step: float, kelvin: float, friction: float, rng: np.random.Generator) -> Any:
    from ase.md.langevin import Langevin
    from ase.md.verlet import VelocityVerlet

    if friction:
        return Langevin(atoms, step, temperature_K=kelvin, friction=friction, fixcm=False, rng=rng)
    return VelocityVerlet(atoms, step)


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
    frame.calc = SinglePointCalculator(frame, energy=results["energy"], forces=results["forces"])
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
