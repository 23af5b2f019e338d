"""`eqc predict`."""

from pathlib import Path
from typing import Any

import click

from eqc.cli.noise import NOISE_HELP
from eqc.cli.options import executor_option, force_option, method_option, set_option, skip_invalid_option


@click.command()
@click.argument("folder", metavar="RUN", type=click.Path(path_type=Path))
@click.argument("file", required=False)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), required=True, help="A .csv, .tsv, .extxyz or .jsonl."
)
@force_option
@set_option
@skip_invalid_option
@executor_option
@method_option
@click.option("--backend", metavar="SDK", help="Run the emitted circuit in pennylane, cirq or qiskit.")
@click.option("--shots", type=int, help="Shots for each group of commuting terms. Adds standard errors.")
@click.option("--noise", metavar="NAME", help=NOISE_HELP)
@click.option("--seed", type=click.IntRange(0), default=0, help="For the shots.")
def command(
    folder: Path,
    file: str | None,
    output: Path,
    overrides: dict[str, str],
    skip_invalid: bool,
    executor: str,
    method: str | None,
    **options: Any,
) -> None:
    """Write RUN's outputs for each sample of FILE, in its order and in the data's units."""
    from eqc.api.model import load_run
    from eqc.engine.memory import keep_freed_memory

    keep_freed_memory()
    run = load_run(folder, **overrides).using(executor=executor, method=method)
    run.predict(file, output, skip_invalid=skip_invalid, progress=True, **options)
    units, headings = run.spec.data.units, run.spec.headings
    named = [f"{headings.get(k, k)} in {units[k]}" for k in run.model.program.outputs if k in units]
    click.echo(", ".join([f"wrote {output}", *named]))
