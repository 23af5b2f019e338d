"""`eqc info`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import click
from click.core import ParameterSource

from eqc.analysis.inspection import SizeRow, instance_of, variance_by_size
from eqc.analysis.summary import summarise
from eqc.analysis.variance import DRAWS, Variance
from eqc.cli.options import method_option, set_option
from eqc.cli.sample_options import chosen, sample_options
from eqc.diagnostics import EqcError, printable
from eqc.engine.settings import EngineSettings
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
@method_option
@set_option
def command(
    spec: str,
    lie: bool,
    variance: Sizes | None,
    output: str | None,
    draws: int,
    seed: int,
    as_json: bool,
    method: str | None,
    overrides: dict[str, str],
    **sample: Any,
) -> None:
    """Count the qubits, weights, gates and depth of SPEC, and say how it is simulated and at what cost."""
    source, which = click.get_current_context().get_parameter_source, chosen(**sample)
    for name, flag in (("output", "--of"), ("draws", "--draws"), ("seed", "--seed")):
        if not variance and source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"{flag} needs --variance")
    counted = load_spec(spec, overrides)
    if variance and which["sample"] is not None and variance[0] in counted.program.constants:
        # The sample has to fit the sizes asked for, and may not fit the spec's own.
        counted = load_spec(spec, {variance[0]: variance[1][0], **overrides})
    settings = EngineSettings().using(method=method)
    info = summarise(instance_of(counted, **which), lie=lie, settings=settings)
    found, failures = info.to_json(), []
    if not as_json:
        click.echo(str(info))
    if variance:
        options: dict[str, Any] = {"output": output, "draws": draws, "seed": seed}
        rows = variance_by_size(spec, *variance, overrides, which, settings, **options)
        by_size = dict(rows if as_json else _printed(variance[0], rows))
        failures = [row for row in by_size.values() if isinstance(row, EqcError)]
        found["variance"] = [
            {
                "size": size,
                **(asdict(row) if isinstance(row, Variance) else {"refusal": row.diagnostic.title}),
            }
            for size, row in by_size.items()
        ]
    if as_json:
        click.echo(json.dumps(found, indent=2))
    if failures:
        raise failures[0]


def _printed(name: str, rows: Iterable[SizeRow]) -> Iterator[SizeRow]:
    """Each row is printed as soon as it is known."""
    inputs = list[str]()
    for size, row in rows:
        if isinstance(row, Variance):
            if not inputs:
                click.echo(f"\n{name:>8}  qubits  gradient variance of {row.output}")
            click.echo(f"{size:8}  {row.qubits:6}  {row.variance:.3e} ± {row.error:.1e}")
            inputs.append(row.inputs)
        elif inputs:
            click.echo(f"{size:8}  not computed: {printable(row.diagnostic.title)}")
        yield size, row
    for described in dict.fromkeys(inputs):
        click.echo(f"inputs: {printable(described)}")
