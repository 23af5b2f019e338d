"""`eqc sweep`."""

from pathlib import Path
from typing import Any

import click

from eqc.cli.options import (
    folds_option,
    jobs_option,
    method_option,
    named_values,
    scheduler_option,
    skip_invalid_option,
    target_option,
    unchecked_option,
)
from eqc.cli.tables import table

_SHOWN = (".mse", ".mae", ".accuracy", ".roc_auc", ".mean")


def _values(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    """A name that is set twice gets all its values."""
    values: dict[str, list[str]] = {}
    for setting in given:
        [(name, text)] = named_values(context, option, (setting,)).items()
        values.setdefault(name, []).extend(_split(text))
    return values


@click.command()
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=A,B,...",
    callback=_values,
    help="Values to try for a constant or a dotted setting. Every combination is run.",
)
@click.option("--seeds", type=click.IntRange(1), default=1, help="Runs of each combination. [default: 1]")
@folds_option
@target_option
@click.option("--data", metavar="FILE", help="The samples and their labels. [default: the spec's data.file]")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A folder. [default: sweeps/NAME]")
@jobs_option
@scheduler_option
@click.option("--resume", is_flag=True, expose_value=False, hidden=True)  # a sweep always resumes
@click.option("--force", is_flag=True, help="Replace tables that you wrote or edited. Runs are kept.")
@unchecked_option
@skip_invalid_option
@method_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress bar.")
def command(specs: tuple[str, ...], settings: dict[str, list[str]], quiet: bool, **options: Any) -> None:
    """Train each SPEC with every combination of settings, and write a row for each run and a summary.

    Run the same command again to go on after an interruption, or to retry the runs that failed.
    """
    from eqc.train.sweep import RUNS, SUMMARY, column_of, sweep

    result = sweep(specs, settings, progress=not quiet, **options)
    means = [c.removesuffix(".mean") for row in result.summary for c in row if c.endswith(".mean")]
    part = next((p for p in ("test.", "validation.") if any(name.startswith(p) for name in means)), "train.")
    scores = [name for name in dict.fromkeys(means) if name.startswith(part) and name.endswith(_SHOWN)]
    keys = ["spec", *map(column_of, settings), "runs", "weights"]
    rows = [
        [*map(row.get, keys), *(_spread(row.get(f"{s}.mean"), row.get(f"{s}.std")) for s in scores)]
        for row in result.summary
    ]
    click.echo(table([*keys, *scores], rows))
    click.echo(f"wrote {result.path / RUNS} and {result.path / SUMMARY}")
    result.require_finished()


def _split(text: str) -> list[str]:
    """At the commas that no bracket encloses."""
    values, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            values.append("")
        else:
            values[-1] += character
    return [value.strip() for value in values]


def _spread(mean: float | None, deviation: float | None) -> str:
    return "" if mean is None else f"{mean:.4g}" + ("" if deviation is None else f" ± {deviation:.2g}")
