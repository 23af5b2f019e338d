"""`eqc draw`."""

import shutil
from pathlib import Path
from typing import Any

import click

from eqc.analysis.inspection import draw
from eqc.cli.options import force_option, set_option
from eqc.cli.sample_options import chosen, sample_options
from eqc.frontend.load import load_spec


@click.command()
@click.argument("spec")
@sample_options
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A .png, .svg, .pdf or .txt file.")
@click.option("--angles/--no-angles", default=True, help="Show the angles, at the initial weights.")
@click.option("--width", type=click.IntRange(20), help="Where to fold the text. [default: the terminal's]")
@force_option
@set_option
def command(
    spec: str,
    output: Path | None,
    angles: bool,
    width: int | None,
    force: bool,
    overrides: dict[str, str],
    **sample: Any,
) -> None:
    """Draw the circuit of SPEC for one sample, as text or an image."""
    drawn = draw(
        load_spec(spec, overrides), angles=angles, output=output, force=force, width=width, **chosen(**sample)
    )
    click.echo(
        f"wrote {output}" if output else drawn.text(width or shutil.get_terminal_size((120, 0)).columns)
    )
