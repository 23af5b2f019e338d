"""`eqc examples`."""

from pathlib import Path

import click

from eqc.cli.options import force_option
from eqc.frontend.examples import copy_example, summaries


@click.command()
@click.argument("name", required=False)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A file or folder. [default: here]")
@force_option
def command(name: str | None, output: Path | None, force: bool) -> None:
    """List the shipped specs, or copy the one called NAME out to start from."""
    if name:
        click.echo(f"wrote {copy_example(name, output or Path(), force=force)}")
        return
    listed = summaries()
    for example, summary in listed.items():
        click.echo(f"{example:{max(map(len, listed))}}  {summary}")
