"""`eqc fmt`."""

from pathlib import Path

import click

from eqc.cli.options import force_option
from eqc.frontend.format.convert import Spelling, convert, convert_file, spelling_of


@click.command()
@click.argument("spec")
@click.option("--to", type=click.Choice(["yaml", "eqc"]), help="The spelling. [default: the other one]")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="A file to write.")
@force_option
def command(spec: str, to: Spelling | None, output: Path | None, force: bool) -> None:
    """Convert SPEC between YAML and .eqc, keeping its comments.

    The result is printed, unless -o names a file, whose suffix then gives the spelling.
    """
    if output is None:
        click.echo(convert(spec, to), nl=False)
        return
    if to and to != spelling_of(output):
        raise click.UsageError(f"--to {to} does not fit the name {output}")
    for warning in convert_file(spec, output, force=force):
        click.echo(f"warning: {warning}", err=True)
    click.echo(f"wrote {output}")
