"""`eqc info`."""

import json
from dataclasses import asdict
from typing import Any

import click
from click.core import ParameterSource

from eqc.analysis.inspection import instance_of, variance_by_size
from eqc.analysis.summary import summarise
from eqc.analysis.variance import DRAWS, Variance
from eqc.cli.options import set_option
from eqc.cli.sample_options import chosen, sample_options
from eqc.diagnostics import printable
from eqc.frontend.load import load_spec

Sizes = tuple[str, list[int]]


def _sizes(context: click.Context, option: click.Parameter, given: str | None) -> Sizes | None:
    if given is None:
        return None
    name, _, values = given.partition("=")
    try:
        return name.strip(), [int(value) for value in values.split(",")]
    except ValueError:
        raise click.BadParameter("expected a constant or 'nodes' and its values, as in n=4,6,8") from None


@click.command()
@click.argument("spec")
@sample_options
@click.option("--lie", is_flag=True, help="Find the dimension of the dynamical Lie algebra.")
@click.option(
    "--variance",
    metavar="NAME=N,N,...",
    callback=_sizes,
    help="Estimate the gradient variance for these values of a constant, or of a graph's 'nodes'.",
)
@click.option("--of", "output", metavar="OUTPUT", help="The output for --variance. [default: the first]")
@click.option(
    "--draws", type=click.IntRange(2, 10**6), default=DRAWS, show_default=True, help="For each size."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For those draws.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@set_option
def command(
    spec: str,
    lie: bool,
    variance: Sizes | None,
    output: str | None,
    draws: int,
    seed: int,
    as_json: bool,
    overrides: dict[str, str],
    **sample: Any,
) -> None:
    """Count the qubits, weights, gates and depth of SPEC."""
    source, which = click.get_current_context().get_parameter_source, chosen(**sample)
    for name, flag in (("output", "--of"), ("draws", "--draws"), ("seed", "--seed")):
        if not variance and source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"{flag} needs --variance")
    counted = load_spec(spec, overrides)
    if variance and which["sample"] is not None and variance[0] in counted.program.constants:
        # The sample has to fit the sizes asked for, and may not fit the spec's own.
        counted = load_spec(spec, {variance[0]: variance[1][0], **overrides})
    info = summarise(instance_of(counted, **which), lie=lie)
    found = info.to_json()
    if not as_json:
        click.echo(str(info))
    if variance:
        by_size = variance_by_size(spec, *variance, overrides, which, output=output, draws=draws, seed=seed)
        found["variance"] = [{"size": size, **asdict(row)} for size, row in by_size.items()]
        if not as_json:
            _print_variances(variance[0], by_size)
    if as_json:
        click.echo(json.dumps(found, indent=2))


def _print_variances(name: str, by_size: dict[int, Variance]) -> None:
    click.echo(f"\n{name:>8}  qubits  gradient variance of {next(iter(by_size.values())).output}")
    for size, row in by_size.items():
        click.echo(f"{size:8}  {row.qubits:6}  {row.variance:.3e} ± {row.error:.1e}")
    for inputs in dict.fromkeys(row.inputs for row in by_size.values()):
        click.echo(f"inputs: {printable(inputs)}")
