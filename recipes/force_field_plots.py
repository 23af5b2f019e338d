"""Draw the force-field figures of docs/results.md.

python recipes/force_field_plots.py curves SWEEP OUT.png
python recipes/force_field_plots.py energy TRAJECTORY OUT.png
"""

import csv
from collections import defaultdict
from pathlib import Path

import ase.io
import click
import numpy as np
from matplotlib.figure import Figure

ERRORS = {"test.energy.mae": "test energy MAE, meV", "test.forces.mae": "test force MAE, meV/Å"}


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("sweep", type=click.Path(exists=True, path_type=Path))
@click.argument("out")
def curves(sweep: Path, out: str) -> None:
    """Errors against train.samples: a dot for each seed, and a line and a table of the medians."""
    errors = defaultdict(lambda: defaultdict(list))
    with (sweep / "runs.csv").open(encoding="utf-8-sig", newline="") as file:
        for run in csv.DictReader(file):
            errors[run["spec"]][int(run["train.samples"])].append([1000 * float(run[key]) for key in ERRORS])
    figure = Figure(figsize=(8, 3), layout="constrained")
    panels = figure.subplots(1, 2)
    for colour, (spec, by_size) in enumerate(errors.items()):
        sizes = sorted(by_size)
        found = np.array([by_size[size] for size in sizes])
        medians = np.median(found, axis=1)
        click.echo(f"| `{spec}` | " + " | ".join(f"{e:.3g} / {f:.3g}" for e, f in medians) + " |")
        for k, (panel, label) in enumerate(zip(panels, ERRORS.values(), strict=True)):
            panel.loglog(sizes, medians[:, k], color=f"C{colour}", label=spec)
            panel.loglog(sizes, found[..., k], ".", color=f"C{colour}", alpha=0.6)
            panel.set(xlabel="training structures", ylabel=label)
            panel.set_xticks(sizes, map(str, sizes))
    panels[0].legend(frameon=False)
    figure.savefig(out, dpi=90)


@main.command()
@click.argument("trajectory", type=click.Path(exists=True))
@click.argument("out")
def energy(trajectory: str, out: str) -> None:
    """The potential and total energies of the frames that `eqc md` wrote."""
    frames = ase.io.read(trajectory, ":")
    time = [frame.info["time"] for frame in frames]
    figure = Figure(figsize=(8, 3), layout="constrained")
    panels = figure.subplots(2, 1, sharex=True)
    for panel, kind in zip(panels, ("potential", "total"), strict=True):
        values = np.array([getattr(frame, f"get_{kind}_energy")() for frame in frames])
        panel.plot(time, 1000 * (values - values[0]), linewidth=0.4, antialiased=False)
        panel.set_ylabel(f"Δ {kind}, meV")
    panels[1].set_xlabel("time, ps")
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    main()
