"""Measure runs of `forcefield` for docs/results.md, which says where the data is published.

python recipes/forcefield.py errors TEST RUN...
python recipes/forcefield.py step START RUN
python recipes/forcefield.py oxygens OUT.png DATA TRAJECTORY

In place of a run, `errors` and `step` take a .model file of MACE, in an environment that has mace-torch.
"""

import time

import ase.io
import click
import numpy as np
from ase import units
from ase.md.verlet import VelocityVerlet
from ase.neighborlist import neighbor_list


def calculator(run: str):
    if run.endswith(".model"):
        from mace.calculators import MACECalculator

        return MACECalculator(run, default_dtype="float32")
    import eqc

    return eqc.load_run(run).calculator()


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("test")
@click.argument("runs", nargs=-1)
def errors(test: str, runs: tuple[str, ...]) -> None:
    """Each run's RMSE of energies and force components, and their means over the runs."""
    frames, found = ase.io.read(test, ":"), []
    for run in runs:
        model = calculator(run)
        energy = [model.get_potential_energy(frame) - frame.get_potential_energy() for frame in frames]
        forces = np.concatenate([model.get_forces(frame) - frame.get_forces() for frame in frames])
        found.append([1000 * np.sqrt(np.mean(np.square(error))) for error in (energy, forces)])
    for name, (energy, forces) in zip((*runs, "mean"), (*found, np.mean(found, axis=0)), strict=True):
        click.echo(f"{name}: {energy:.3g} meV, {forces:.3g} meV/Å")


@main.command()
@click.argument("start")
@click.argument("run")
@click.option("--repeat", default=1, help="Copies of the cell along each of its vectors.")
@click.option("--steps", default=50)
def step(start: str, run: str, repeat: int, steps: int) -> None:
    """The mean time of a step of ASE's velocity Verlet, after five that may compile."""
    atoms = ase.io.read(start).repeat(repeat)
    atoms.calc = calculator(run)
    dynamics = VelocityVerlet(atoms, 0.5 * units.fs)
    dynamics.run(5)
    began = time.perf_counter()
    dynamics.run(steps)
    click.echo(f"{len(atoms)} atoms: {1000 * (time.perf_counter() - began) / steps:.3g} ms")


@main.command()
@click.argument("out")
@click.argument("data")
@click.argument("trajectory")
def oxygens(out: str, data: str, trajectory: str) -> None:
    """The O-O radial distribution of a trajectory beside that of the data."""
    from matplotlib.figure import Figure

    edges = np.linspace(2, 6, 81)
    figure = Figure(figsize=(5, 3), layout="constrained")
    panel = figure.subplots()
    for label, file in (("data", data), ("forcefield", trajectory)):
        frames = [frame[frame.symbols == "O"] for frame in ase.io.read(file, ":")]
        counts = sum(np.histogram(neighbor_list("d", frame, edges[-1]), edges)[0] for frame in frames)
        pairs = sum(len(frame) ** 2 / frame.get_volume() for frame in frames)
        distribution = counts / (pairs * np.diff(4 / 3 * np.pi * edges**3))
        centres = (edges[1:] + edges[:-1]) / 2
        panel.plot(centres, distribution, label=label)
        click.echo(
            f"{label}: the first peak is {distribution.max():.2f} at {centres[distribution.argmax()]:.2f} Å"
        )
    panel.set(xlabel="O-O distance, Å", ylabel="g(r)")
    panel.legend()
    figure.savefig(out, dpi=110)


if __name__ == "__main__":
    main()
