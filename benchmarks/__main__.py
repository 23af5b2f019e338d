"""`python -m benchmarks [ROW...]` prints a Markdown table."""

import platform
import re
from functools import partial
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks import cluster, emitted, noise, pasted, processes, scaling, steps, torch_loop, wide
from benchmarks.timing import HEADING
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.launch import thread_count

ROWS = {
    "qm9": steps.qm9_native,
    "arrays": steps.arrays,
    "water": steps.water_energies,
    "forces": steps.water_forces,
    "molecule": steps.one_molecule,
    "tictactoe": steps.tictactoe,
    "tsp12": partial(steps.tsp, 12),
    "tsp16": partial(steps.tsp, 16),
    "ising": steps.ising,
    "vertex": steps.three_spin_vertex,
    "pasted": pasted.rows,
    "train": processes.train,
    "predict": processes.predict,
    "check": processes.check,
    "emitted": emitted.batches,
    "noise": noise.water_step,
    "torch": torch_loop.rows,
    "depth": scaling.depth,
    "threads": scaling.threads,
    "cluster": cluster.two_processes,
    "peak": scaling.peak,
    "wide": wide.every,
}
PARTS = {name: partial(wide.one, name) for name in wide.SPECS}
LIBRARIES = ("jax", "numba", "tensorcircuit-ng", "qulacs", "pennylane", "pennylane-lightning", "torch")


def machine():
    described = Path("/proc/cpuinfo")
    named = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    processor = (
        f"{named[1] if named else platform.processor()}, {thread_count()} threads, {WIDTH} doubles wide"
    )
    return f"{processor}. Python {platform.python_version()}, {libraries}."


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice([*ROWS, *PARTS]))
def main(rows):
    """Measure the given rows, or all of them."""
    click.echo(f"{machine()}\n\n{HEADING}")
    for row in rows or ROWS:
        for result in (ROWS | PARTS)[row]():
            click.echo(result.line(row))


if __name__ == "__main__":
    main()
