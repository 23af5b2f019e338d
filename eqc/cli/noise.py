"""`eqc noise`."""

import json

import click

from eqc.cli.options import SAMPLE_HELP, set_option
from eqc.cli.tables import table

NOISE_HELP = "A two-qubit error rate such as 0.01, heavy_hex, or a fake IBM backend such as fake_manila."


@click.command()
@click.argument("spec")
@click.option("--noise", required=True, metavar="NAME", help=NOISE_HELP)
@click.option("--params", metavar="FILE", help="A params.npz or a run folder. [default: random weights]")
@click.option("--sample", help=f"{SAMPLE_HELP} [default: a random one]")
@click.option("--seed", type=click.IntRange(0), default=0, help="For whatever is drawn at random.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@set_option
def command(
    spec: str,
    noise: str,
    params: str | None,
    sample: str | None,
    seed: int,
    as_json: bool,
    overrides: dict[str, str],
) -> None:
    """Report how far routing and noise break each symmetry of SPEC, which may be a run folder."""
    from eqc.cli.inputs import model_and_weights, read_sample

    model, weights, _ = model_and_weights(spec, params, overrides)
    samples = None if sample is None else [read_sample(model, sample)]
    report = model.noise_report(noise, weights, samples=samples, seed=seed)
    if as_json:
        click.echo(json.dumps(report.to_json(), indent=2))
        return
    found = [
        (name, part, errors[name])
        for name in report.outputs
        for part, errors in (("outputs", report.outputs), ("state", report.states))
        if name in errors
    ]
    rows = [*found, ("(drift from ideal)", "outputs", report.drift)]
    cells = [[name, part, *(f"{error:.1e}" for error in errors.values())] for name, part, errors in rows]
    click.echo(table(["symmetry", "error in", *report.drift], cells))
