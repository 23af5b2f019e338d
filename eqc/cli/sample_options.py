"""The options that choose one sample, for `eqc info` and `eqc draw`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from eqc.analysis.instance import NODES
from eqc.cli.options import SAMPLE_HELP
from eqc.diagnostics import EqcError

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = (
    click.option("--sample", help=f"{SAMPLE_HELP} [default: a random one]"),
    click.option("--data", type=click.Path(path_type=Path), help="A data file to take the sample from."),
    click.option("--row", type=click.IntRange(0), help="Which sample of --data, from 0. [default: 0]"),
    click.option("--nodes", type=int, help=f"The size of a random graph. [default: {NODES}]"),
)


def sample_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def chosen(sample: str | None, data: Path | None, row: int | None, nodes: int | None) -> dict[str, Any]:
    """The options as keywords for `instance_of`."""
    if sample is not None and data:
        raise click.UsageError("give --sample or --data, not both")
    if row is not None and not data:
        raise click.UsageError("--row needs --data")
    return {"sample": data if sample is None else parse_sample(sample), "nodes": nodes, "row": row}


def parse_sample(text: str) -> Any:
    """A sample as it is typed on the command line: a JSON object, or else SMILES or the name of a file."""
    try:
        return json.loads(text) if text.lstrip().startswith("{") else text
    except (ValueError, RecursionError) as error:
        raise EqcError(f"the sample is not valid JSON: {error}") from None
