"""`eqc train`."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eqc.backends.targets import SDKS
from eqc.cli.noise import NOISE_HELP
from eqc.cli.options import (
    executor_option,
    folds_option,
    jobs_option,
    method_option,
    scheduler_option,
    set_option,
    skip_invalid_option,
    target_option,
    unchecked_option,
)
from eqc.cli.scores import score_table
from eqc.diagnostics import Diagnostic, EqcError
from eqc.progress import tell

if TYPE_CHECKING:
    from eqc.api.model import Run


@click.command()
@click.argument("spec")
@click.option("--data", metavar="FILE", help="The samples and their labels. [default: the spec's data.file]")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="The run folder. [default: a new one, runs/NAME]"
)
@target_option
@set_option
@click.option("--epochs", type=click.IntRange(0), help="Short for --set train.epochs=N.")
@click.option("--seed", type=click.IntRange(0), help="Short for --set train.seed=N.")
@click.option(
    "--split",
    type=click.Choice(["random", "stratified", "scaffold"]),
    help="How to draw the split. [default: the data's own, or else random]",
)
@click.option("--group", metavar="COLUMN", help="Keep the samples with one value in this column in one part.")
@click.option("--patience", type=click.IntRange(1), help="Stop after this many epochs without improvement.")
@click.option("--init", metavar="RUN", help="Start from the weights of this run.")
@click.option("--backend", type=click.Choice(SDKS), help="Run the circuits in this SDK.")
@click.option("--noise", metavar="NAME", help=NOISE_HELP)
@click.option("--shots", type=click.IntRange(1), help="Short for --set train.shots=N.")
@click.option("--gradient", type=click.Choice(["shift", "spsa"]), help="On a backend. [default: shift]")
@click.option("--ensemble", type=click.IntRange(2), help="Train this many members, for a mean and a spread.")
@folds_option
@jobs_option
@scheduler_option
@click.option(
    "--processes",
    type=click.IntRange(1),
    help="How many processes share each batch. [default: the tasks of srun, or else 1]",
)
@click.option("--process", type=click.IntRange(0), help="Which this one is, from 0.")
@click.option("--coordinator", metavar="HOST:PORT", help="Where process 0 listens.")
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint. SPEC may be the run itself.")
@click.option("--force", is_flag=True, help="Replace a run that is already there.")
@unchecked_option
@skip_invalid_option
@executor_option
@method_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress bar.")
def command(processes: int | None, process: int | None, coordinator: str | None, **options: Any) -> None:
    """Fit SPEC to its data, and write the best weights, metrics and plots to a run folder."""
    from eqc.engine.memory import keep_freed_memory
    from eqc.train.cluster import cluster
    from eqc.train.data_parallel import is_first_process

    keep_freed_memory(synchronous=True)
    with cluster(processes, process, coordinator), ExitStack() as silence:
        if not is_first_process():  # Each still prints its own error, as it leaves the cluster.
            nowhere = silence.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
            silence.enter_context(redirect_stdout(nowhere))
            silence.enter_context(redirect_stderr(nowhere))
        _train(**options)


def _train(
    spec: str,
    data: str | None,
    output: Path | None,
    folds: int | None,
    overrides: dict[str, Any],
    epochs: int | None,
    seed: int | None,
    resume: bool,
    force: bool,
    executor: str,
    method: str | None,
    quiet: bool,
    **options: Any,
) -> None:
    from eqc.api.model import load
    from eqc.frontend.schema import SHIPPED
    from eqc.run_files import SPEC, is_run
    from eqc.train.folder import RunFolder
    from eqc.train.launch import default_folder

    if is_run(spec):
        if not resume or (output and output.resolve() != Path(spec).resolve()):
            help = f"go on with `eqc train {spec} --resume`, or start anew from {Path(spec) / SPEC}"
            raise EqcError(f"{spec} is a run, not a spec", help=help)
        spec, output = str(Path(spec) / SPEC), Path(spec)
    overrides |= {f"train.{name}": n for name, n in (("epochs", epochs), ("seed", seed)) if n is not None}
    model = load(spec, **overrides).using(executor=executor, method=method)
    if folds and options["ensemble"]:
        raise EqcError(
            "give either --folds or --ensemble", help="cross-validate first, then train the ensemble"
        )
    # A spec that infers is meant for any file, so --data may have been forgotten.
    own = model.spec.data
    if data is None and not resume and own.infer and str(own.file).startswith(SHIPPED):
        tell(
            [
                Diagnostic(
                    f"training on the example {own.file}",
                    help="name your own file with --data",
                    severity="note",
                )
            ]
        )
    name = model.name + ("-folds" if folds else "")
    with nullcontext(output) if output else default_folder(name, latest=resume or force) as output:
        if folds:
            del options["ensemble"]
            result = model.cross_validate(
                data, output, folds=folds, force=force, progress=not quiet, **options
            )
            click.echo(_summary([RunFolder(output / row["run"]).read_metrics() for row in result.runs]))
            click.echo(f"wrote {output}: the mean ± standard deviation of {folds} folds")
            return
        try:
            run = model.train(data, output, resume=resume, force=force, progress=not quiet, **options)
        except KeyboardInterrupt:
            if is_run(output):
                click.echo(f"\nto go on: eqc train {output} --resume", err=True, nl=False)
            raise
    click.echo(_summary([run.metrics]))
    click.echo(f"wrote {output}: {run.metrics['weights']} weights, {_origin(run)}")


def _summary(runs: Sequence[Mapping[str, Any]]) -> str:
    parts = {part: [run[part] for run in runs if part in run] for part in ("train", "validation", "test")}
    return score_table({part: found for part, found in parts.items() if found}, runs[0]["units"])


def _origin(run: "Run") -> str:
    if run.members:
        return f"in {len(run.members)} members"
    best, epochs = run.metrics["best_step"], max(row.step for row in run.history if row.stage != "refine")
    return f"from epoch {best}" if best <= epochs else f"from step {best - epochs} of refinement"
