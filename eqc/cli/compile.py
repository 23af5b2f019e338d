"""`eqc compile`."""

from pathlib import Path

import click

from eqc.backends.targets import BACKENDS
from eqc.cli.options import SAMPLE_HELP, set_option, unchecked_option


@click.command()
@click.argument("spec")
@click.option("--backend", required=True, type=click.Choice(BACKENDS), help="What to write it for.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="[default: build/NAME-BACKEND]")
@click.option("--params", metavar="FILE", help="Trained weights: a params.npz, or a run folder.")
@click.option("--sample", help=f"For qasm3, the sample to bind: {SAMPLE_HELP}")
@click.option("--force", is_flag=True, help="Overwrite files that you have edited.")
@unchecked_option
@set_option
def command(
    spec: str,
    backend: str,
    output: Path | None,
    params: str | None,
    sample: str | None,
    force: bool,
    unchecked: bool,
    overrides: dict[str, str],
) -> None:
    """Check SPEC, and write it as code for a backend. SPEC may be a run folder, to take its weights along."""
    from eqc.cli.inputs import model_and_weights, read_sample
    from eqc.data.sources import inputs_of

    model, weights, run = model_and_weights(spec, params, overrides)
    given = None if sample is None else read_sample(model, sample)
    inputs = inputs_of(model.spec, params, sample)
    build = model.compile(
        backend,
        output,
        params=weights,
        run=run,
        sample=given,
        force=force,
        unchecked=unchecked,
        inputs=inputs,
    )
    click.echo(f"{build.report}\n{build}")
