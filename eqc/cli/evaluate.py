"""`eqc evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from eqc.cli.options import executor_option, method_option, set_option, skip_invalid_option
from eqc.cli.scores import score_table


@click.command()
@click.argument("folder", metavar="RUN", type=click.Path(path_type=Path))
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print the metrics as JSON.")
@click.option(
    "--part",
    type=click.Choice(["train", "validation", "test"]),
    help="Only the samples that the file's split column marks so.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A folder for the metrics, predictions and plots. [default: evaluations/RUN-FILE]",
)
@click.option("--force", is_flag=True, help="Replace files in that folder that you wrote or edited.")
@set_option
@skip_invalid_option
@executor_option
@method_option
def command(
    folder: Path,
    file: str,
    as_json: bool,
    output: Path | None,
    overrides: dict[str, str],
    executor: str,
    method: str | None,
    **options: Any,
) -> None:
    """Score RUN on the labelled samples of FILE, beside the trivial baseline."""
    from eqc.api.model import load_run
    from eqc.engine.memory import keep_freed_memory
    from eqc.frontend.schema import SHIPPED

    keep_freed_memory()
    run = load_run(folder, **overrides).using(executor=executor, method=method)
    names = folder.resolve().name, Path(file.removeprefix(SHIPPED)).stem, options["part"]
    output = output or Path("evaluations") / "-".join(filter(None, names))
    metrics = run.evaluate(file, output, progress=True, **options)
    shown = {options["part"] or "model": [metrics]}
    click.echo(json.dumps(metrics, indent=2) if as_json else score_table(shown, metrics["units"]))
    click.echo(f"wrote {output}", err=as_json)
