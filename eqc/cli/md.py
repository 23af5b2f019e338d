"""`eqc md`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eqc.cli.options import force_option, method_option, named_values, set_option
from eqc.cli.tables import table

if TYPE_CHECKING:
    from eqc.dynamics.integration import Trajectory


@click.command(context_settings={"show_default": True})
@click.argument("folder", metavar="RUN", type=click.Path(path_type=Path))
@click.argument("start", required=False)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A .extxyz or .traj file for frames.")
@click.option("--time", default=1.0, metavar="PS", help="How long to run.")
@click.option("--timestep", default=0.25, metavar="FS", help="The length of a step.")
@click.option(
    "--temperature", type=float, metavar="K", help="Draw velocities.  [default: START's own, or else 300]"
)
@click.option("--friction", default=0.0, metavar="1/PS", help="Of a Langevin bath. 0 keeps the energy.")
@click.option("--relax", "relaxed", is_flag=True, help="Optimise the geometry first.")
@click.option("--frame", default=-1, metavar="N", help="Which frame of START, from 0. -1 is the last.")
@click.option("--every", default=20, metavar="N", help="Steps between written frames.")
@click.option("--seed", default=0, type=click.IntRange(0), metavar="N", help="For velocities and the bath.")
@click.option(
    "--unit",
    "units",
    multiple=True,
    metavar="NAME=UNIT",
    callback=named_values,
    help="A unit of the training data that nothing stated, such as energy=kcal/mol.",
)
@set_option
@method_option
@force_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress bar.")
def command(
    folder: Path,
    start: str | None,
    output: Path | None,
    frame: int,
    units: dict[str, str],
    overrides: dict[str, str],
    method: str | None,
    force: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Run molecular dynamics with RUN's force field, from the structure in the file START.

    Without START, it begins at the training structure of lowest energy.
    """
    from eqc.api.model import load_run
    from eqc.check.nonfinite import NotFinite
    from eqc.data.sources import inputs_of
    from eqc.dynamics.force_field import ForceField
    from eqc.dynamics.integration import Conditions, integrate, starting_structure
    from eqc.engine.memory import keep_freed_memory
    from eqc.files import refuse_inputs
    from eqc.progress import tell

    keep_freed_memory()
    run = load_run(folder, **overrides).using(method=method)
    tell(run.warnings())
    field = ForceField(run, units)
    if output:
        refuse_inputs(output, inputs_of(run.spec, start))
    atoms = starting_structure(field, start, frame)
    try:
        trajectory = integrate(field, atoms, Conditions(**settings), output, force, progress=not quiet)
    except NotFinite as error:
        origin = f"{start}, at --frame {frame}" if start else "the training structure of lowest energy"
        error.add(f"dynamics began from {origin}")
        raise
    click.echo(_summary(trajectory, conserved=not settings["friction"]))
    if output:
        click.echo(f"wrote {output}")


def _summary(trajectory: "Trajectory", conserved: bool) -> str:
    rows = [
        ["mean temperature", f"{trajectory.temperature:.0f} K"],
        ["mean potential energy", f"{trajectory.potential.mean():.5f} eV"],
    ]
    if conserved:
        rows += [
            ["total energy, drift", f"{1000 * trajectory.drift:.2g} meV/ps"],
            ["total energy, drift per atom", f"{1000 * trajectory.drift / len(trajectory.atoms):.2g} meV/ps"],
            ["total energy, deviation", f"{1000 * trajectory.total.std():.2g} meV"],
        ]
    rows.append(["steps outside the trained range", f"{trajectory.outside.sum():,}"])
    return table(["time", f"{trajectory.time[-1]:g} ps in {len(trajectory.time) - 1:,} steps"], rows)
