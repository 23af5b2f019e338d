"""`eqc schema`."""

import click

from eqc.frontend.schema import json_schema


@click.command()
def command() -> None:
    """Print the JSON Schema of YAML specs, which gives an editor completion."""
    click.echo(json_schema(), nl=False)
