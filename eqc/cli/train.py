"""`eqc train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from eqc.cli.options import (
    executor_option,
    method_option,
    set_option,
    skip_invalid_option,
    target_option,
    unchecked_option,
)
from eqc.cli.tables import table
from eqc.diagnostics import EqcError


@click.command()
@click.argument("spec")
@click.option("--data", metavar="FILE", help="The samples and their labels. [default: the spec's data.file]")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="The run folder. [default: a new one, runs/NAME]"
)
@target_option
@set_option
@click.option("--seed", type=click.IntRange(0), help="Short for --set train.seed=N.")
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint. SPEC may be the run itself.")
@click.option("--force", is_flag=True, help="Replace a run that is already there.")
@unchecked_option
@skip_invalid_option
@executor_option
@method_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress bar.")
def command(
    spec: str,
    data: str | None,
    output: Path | None,
    targets: tuple[str, ...],
    overrides: dict[str, Any],
    seed: int | None,
    resume: bool,
    force: bool,
    executor: str,
    method: str | None,
    quiet: bool,
    **options: bool,
) -> None:
    """Fit SPEC to its data, and write the best weights, metrics and plots to a run folder."""
    from eqc.api.model import load
    from eqc.engine.memory import keep_freed_memory
    from eqc.run_files import SPEC, is_run
    from eqc.train.folder import default_folder

    keep_freed_memory()
    if is_run(spec):
        if not resume or (output and output.resolve() != Path(spec).resolve()):
            help = f"go on with `eqc train {spec} --resume`, or start anew from {Path(spec) / SPEC}"
            raise EqcError(f"{spec} is a run, not a spec", help=help)
        spec, output = str(Path(spec) / SPEC), Path(spec)
    if seed is not None:
        overrides["train.seed"] = seed
    if targets:
        overrides["data.targets"] = targets
    model = load(spec, **overrides).using(executor=executor, method=method)
    output = output or default_folder(Path("runs") / model.name, latest=resume or force)
    try:
        run = model.train(data, output, resume=resume, force=force, progress=not quiet, **options)
    except KeyboardInterrupt:
        if is_run(output):
            click.echo(f"\nto go on: eqc train {output} --resume", err=True, nl=False)
        raise
    click.echo(_summary(run.metrics))
    best, epochs = run.metrics["best_step"], max(row.step for row in run.history if row.stage != "refine")
    origin = f"epoch {best}" if best <= epochs else f"step {best - epochs} of refinement"
    click.echo(f"wrote {output}: {run.metrics['weights']} weights, from {origin}")


def _summary(metrics: Mapping[str, Any]) -> str:
    parts = {part: found for part, found in metrics.items() if isinstance(found, dict) and part != "units"}
    targets = {name: scores for name, scores in parts["train"].items() if isinstance(scores, dict)}
    usual = _force_field_units(targets, metrics["units"])
    rows = [[key, "", *(found[key] for found in parts.values())] for key in ("samples", "loss")]
    for target in targets:
        for score in dict.fromkeys(score for found in parts.values() for score in found[target]):
            error = score.removesuffix("_per_atom")
            if error == "mse" and target in usual:
                continue
            unit, factor = "", 1.0
            if error in ("mse", "rmse", "mae"):
                unit, factor = usual.get(target, (metrics["units"].get(target, ""), 1.0))
                unit = f"({unit})²" if unit and error == "mse" else unit + "/atom" * (error != score)
                error = error.upper()
            values = (found[target].get(score) for found in parts.values())
            rows.append([f"{target} {error}", unit, *(x and x * factor for x in values)])
    return table(["", "", *parts], rows)


def _force_field_units(targets: Mapping[str, Any], units: Mapping[str, str]) -> dict[str, tuple[str, float]]:
    """Errors per atom are shown as papers give them: each target's unit, and the factor to it."""
    from eqc.chem.units import ratio

    energy = next((name for name, scores in targets.items() if "rmse_per_atom" in scores), "")
    mev, angstroms = ratio(units.get(energy, ""), "meV"), ratio(units.get("length", ""), "Å")
    if not (mev and angstroms):
        return {}
    return {
        energy: ("meV", mev),
        "forces": ("meV/Å", mev / angstroms),
        "stress": ("meV/Å³", mev / angstroms**3),
    }
