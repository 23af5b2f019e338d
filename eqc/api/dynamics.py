"""Molecular dynamics with a trained force field."""

import warnings
from pathlib import Path

from ase import Atoms

from eqc.api.calculator import Calculator, OutOfRangeWarning
from eqc.dynamics.integration import Conditions, Trajectory, integrate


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
    get room temperature. `relaxed` optimises the geometry first. After `every` steps, a frame goes to
    `output`: .extxyz or .traj.
    """
    conditions = Conditions(time, timestep, temperature, friction, relaxed, every, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OutOfRangeWarning)  # `integrate` reports it, with the time.
        return integrate(calculator, start, conditions, output, force, progress)
