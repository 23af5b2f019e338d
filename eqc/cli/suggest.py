"""`eqc suggest`."""

import json

import click

from eqc.analysis.suggest.operators import suggest
from eqc.cli.options import set_option
from eqc.frontend.load import load_spec


@click.command()
@click.argument("spec")
@click.option(
    "-k", "--qubits", type=click.IntRange(1), default=2, show_default=True, help="The most qubits in a term."
)
@click.option("--symmetry", multiple=True, metavar="NAME", help="Only this symmetry; may be repeated.")
@click.option("--circuit", metavar="NAME", help="For this called circuit. [default: the main one, if any]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@set_option
def command(
    spec: str,
    qubits: int,
    symmetry: tuple[str, ...],
    circuit: str | None,
    as_json: bool,
    overrides: dict[str, str],
) -> None:
    """List the generators, observables and states that the symmetries of SPEC allow, ready to paste."""
    found = suggest(load_spec(spec, overrides), qubits, symmetry, circuit)
    click.echo(json.dumps(found.to_json(), indent=2) if as_json else str(found))
