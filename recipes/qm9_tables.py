"""Rebuild Tables 3 to 10 of Ryu et al. beside the paper's figures, with plots.

Usage: python recipes/qm9_tables.py [FOLDER]. Each row is an `eqc sweep` over seeds. Run the command again
to go on after an interruption, or to add seeds.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import click
import jax
import numpy as np
from qm9_paper import BY_AROMATICITY, CLASSICAL, EXPERIMENTS, TABLES
from qm9_plots import MAE_UNIT, MSE_UNIT, plot_curves, plot_encodings, plot_errors

import eqc
from eqc.api.model import Run
from eqc.cli.options import set_option
from eqc.data.dataset import Dataset
from eqc.data.load import load_dataset
from eqc.data.sources import data_path
from eqc.diagnostics import EqcError
from eqc.run_files import METRICS

UNITS = {"mse": MSE_UNIT, "rmse": MAE_UNIT, "mae": MAE_UNIT}
NOT_KNOWN = "–"


def finished_runs(folder: Path) -> list[Run]:
    runs = (eqc.load_run(path.parent) for path in sorted(folder.glob(f"*/{METRICS}")))
    return [run for run in runs if run.info["status"] == "finished"]


def spread(values: Sequence[float]) -> str:
    """The mean, and with several seeds their sample standard deviation."""
    if not len(values):
        return NOT_KNOWN
    return f"{np.mean(values):.2f}" + (f" ± {np.std(values, ddof=1):.2f}" if len(values) > 1 else "")


def markdown(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def tested(runs: Iterable[Run], score: str) -> str:
    return spread([run.metrics["test"]["gap"][score] / UNITS[score] for run in runs])


def error_table(title: str, labels: Mapping[str, str], runs: Mapping[str, list[Run]]) -> str:
    rows = []
    for key, label in labels.items():
        seeds, paper = runs[key], EXPERIMENTS[key].paper
        row = {"Model": label, "Weights": seeds[0].metrics["weights"] if seeds else NOT_KNOWN}
        row["Seeds"] = len(seeds)
        for k, score in enumerate(UNITS):
            row[score.upper()] = tested(seeds, score)
            if title == CLASSICAL and score == "mse":
                # There the paper reports the one run in three that validates best.
                ranked = sorted(seeds, key=lambda run: run.metrics["validation"]["loss"])
                row["Chosen MSE"] = tested(ranked[:1], score)
            if any(EXPERIMENTS[other].paper for other in labels):
                row[f"Paper's {score.upper()}"] = spread(paper[k : k + 1])
        rows.append(row)
    return markdown(title, list(rows[0]), (list(row.values()) for row in rows))


def absolute_errors(run: Run, molecules: Dataset) -> np.ndarray:
    return np.abs(np.asarray(run.model.apply(run.params, molecules.batch)["gap"]) - molecules.targets["gap"])


def aromaticity_table(errors: Mapping[str, list[np.ndarray]], molecules: Dataset) -> str:
    aromatic = molecules.batch["mol"]["nodes"]["aromatic"].any(axis=1)
    rows = []
    for key, (label, paper) in BY_AROMATICITY.items():
        row = [label, len(errors[key])]
        for k, chosen in enumerate((aromatic, ~aromatic)):
            row += [
                spread([seed[chosen].mean() / MAE_UNIT for seed in errors[key]]),
                spread(paper[k : k + 1]),
            ]
        rows.append(row)
    header = [
        "Model",
        "Seeds",
        f"With ({aromatic.sum()})",
        "Paper's",
        f"Without ({(~aromatic).sum()})",
        "Paper's",
    ]
    return markdown("Table 10: MAE with and without aromatic rings", header, rows)


def report(folder: Path) -> str:
    """Write the tables and plots of the runs that have finished."""
    jax.config.update("jax_enable_x64", True)
    runs = {key: finished_runs(folder / "runs" / key) for key in EXPERIMENTS}
    files = {data_path(run.spec).resolve() for seeds in runs.values() for run in seeds}
    if len(files) != 1:
        raise EqcError(f"{folder} has {'runs on different data' if files else 'no finished runs'}")
    # This spec declares every feature that any of the others reads.
    dataset = load_dataset(eqc.load("qm9_encodings").spec, files.pop())
    molecules = dataset.take(dataset.split == "test")
    errors = {key: [absolute_errors(run, molecules) for run in runs[key]] for key in BY_AROMATICITY}
    tables = [error_table(title, labels, runs) for title, labels in TABLES.items()]
    text = "\n".join([*tables, aromaticity_table(errors, molecules)])
    (folder / "tables.md").write_text(text, encoding="utf-8")
    plot_curves(runs, folder / "qm9_curves.png")
    plot_errors(errors, folder / "qm9_errors.png")
    plot_encodings(runs, dataset, folder / "qm9_encodings.png")
    return text


@click.command(help=__doc__.partition("\n")[0])
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="sweeps/qm9")
@click.option("--seeds", type=click.IntRange(0), default=3, help="With 0, only report. [default: 3]")
@click.option("--only", multiple=True, type=click.Choice(EXPERIMENTS), help="Train just these rows.")
@set_option
@click.option("-j", "--jobs", type=click.IntRange(1), help="Runs at once. [default: one for each core]")
def main(folder: Path, seeds: int, only: Sequence[str], overrides: dict[str, str], jobs: int | None) -> None:
    failed = []
    try:
        for key in (only or EXPERIMENTS) if seeds else ():
            click.echo(key, err=True)
            spec, settings = EXPERIMENTS[key].spec, EXPERIMENTS[key].settings | overrides
            done = eqc.sweep(spec, settings, seeds=seeds, output=folder / "runs" / key, jobs=jobs)
            failed += [f"{row['run']}: {row['error']}" for row in done.failed]
        click.echo(report(folder))
    except EqcError as error:
        failed.append(str(error).removeprefix("error: "))
    if failed:
        raise click.ClickException("\n".join(failed))


if __name__ == "__main__":
    main()
