"""Train `property`, its controls or Chemprop on one file, for the tables of docs/results.md.

python recipes/property.py esol.csv target
python recipes/property.py bbbp.csv BBBP --model property --model chemprop --seeds 1

The split is the file's own, or else eqc's default. Chemprop is given that of `property`, and must be on the
PATH. Finished runs are kept, so the command goes on where it stopped.
"""

import csv
import os
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
from rdkit import Chem, RDLogger
from sklearn.metrics import roc_auc_score

CONTROLS = ("property_unentangled", "property_classical")


def read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def timed(name: str, command: list[object]) -> None:
    began = os.times()
    subprocess.run(list(map(str, command)), check=True)
    ended = os.times()
    seconds = ended.children_user + ended.children_system - began.children_user - began.children_system
    click.echo(f"{name}: {seconds:.0f} s of CPU")


def by_eqc(model: str, data: str, targets: tuple[str, ...], seeds: int, run: Path) -> list[Path]:
    """The samples.csv of each seed. Several seeds are the members of an ensemble."""
    if not (run / "samples.csv").exists():
        spec = Path(__file__).with_name(f"{model}.yaml") if model in CONTROLS else model
        options = ["--data", data, *(f"--target={name}" for name in targets), "--skip-invalid", "--resume"]
        options += [f"--ensemble={seeds}"] if seeds > 1 else []
        timed(run.name, [sys.executable, "-m", "eqc", "train", spec, *options, "-o", run])
    return sorted(run.glob("members/*/samples.csv")) or [run / "samples.csv"]


def shared_rows(samples: Path) -> list[dict[str, str]]:
    """Those that were used, and that Chemprop can read: it refuses Tox21's hypervalent aluminium."""
    RDLogger.DisableLog("rdApp.*")
    return [row for row in read(samples) if row["split"] and Chem.MolFromSmiles(row["smiles"])]


def tested_rows(samples: Path) -> list[dict[str, str]]:
    return [row for row in shared_rows(samples) if row["split"] == "test"]


def by_chemprop(like: Path, targets: tuple[str, ...], seed: int, run: Path) -> list[dict[str, str]]:
    """With its default settings, on the samples and the split of the samples.csv `like`."""
    if not (predictions := run / "model_0/test_predictions.csv").exists():
        rows = shared_rows(like)
        run.mkdir(parents=True, exist_ok=True)
        with (run / "data.csv").open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            table.writerow(["smiles", "split", *targets])
            for row in rows:
                part = row["split"].replace("validation", "val")
                table.writerow([row["smiles"], part, *(row[f"{name}_label"] for name in targets)])
        task = "classification" if f"{targets[0]}_class" in rows[0] else "regression"
        options = ["--splits-column", "split", "--target-columns", *targets, "--pytorch-seed", seed]
        timed(run.name, ["chemprop", "train", "-i", run / "data.csv", "-o", run, "-t", task, *options])
    return read(predictions)


def score(tested: list[dict[str, str]], targets: tuple[str, ...], predicted: np.ndarray) -> float:
    """The RMSE, or for classes the ROC-AUC, as a mean over the targets."""
    scores = []
    for name, values in zip(targets, predicted.T, strict=True):
        labels = np.array([float(row[f"{name}_label"] or "nan") for row in tested])
        labels, values = labels[~np.isnan(labels)], values[~np.isnan(labels)]
        is_class = f"{name}_class" in tested[0]
        scores.append(roc_auc_score(labels, values) if is_class else np.sqrt(np.mean((values - labels) ** 2)))
    return float(np.mean(scores))


@click.command(help=__doc__)
@click.argument("data")
@click.argument("targets", nargs=-1, required=True)
@click.option("--model", "models", multiple=True, type=click.Choice(["property", *CONTROLS, "chemprop"]))
@click.option("--seeds", default=3)
@click.option("-o", "--output", type=click.Path(path_type=Path), default="runs")
def main(data: str, targets: tuple[str, ...], models: tuple[str, ...], seeds: int, output: Path) -> None:
    stem = Path(data).name.split(".")[0]
    first = by_eqc("property", data, targets, seeds, output / f"{stem}-property")[0]
    tested = tested_rows(first)
    for model in models or ("property", *CONTROLS):
        run = output / f"{stem}-{model}"
        if model == "chemprop":
            tables = [by_chemprop(first, targets, seed, run / f"seed={seed}") for seed in range(seeds)]
        else:
            tables = list(map(tested_rows, by_eqc(model, data, targets, seeds, run)))
        members = [np.array([[float(row[name]) for name in targets] for row in rows]) for rows in tables]
        scores = [score(tested, targets, predicted) for predicted in members]
        together = score(tested, targets, np.mean(members, axis=0))
        each = ", ".join(f"{value:.3f}" for value in scores)
        click.echo(f"{model}: mean {np.mean(scores):.3f} ({each}); as an ensemble {together:.3f}")


if __name__ == "__main__":
    main()
