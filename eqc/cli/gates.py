"""`eqc gates`."""

import click

from eqc.analysis.gate_table import gate_reference


@click.command()
def command() -> None:
    """Print the table of gates and named operators, in Markdown."""
    click.echo(gate_reference(), nl=False)
