"""Options that several commands share."""

import click

SAMPLE_HELP = "JSON, SMILES, or a data file, whose first sample is taken."


def named_values(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [setting.partition("=") for setting in given]
    for name, equals, _ in pairs:
        if not equals:
            raise click.BadParameter(f"expected NAME=VALUE, not '{name}'")
    return {name.strip(): value for name, _, value in pairs}


set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="NAME=VALUE",
    callback=named_values,
    help="Override a constant, or with a dotted name, a setting under data or train.",
)

target_option = click.option(
    "--target", multiple=True, metavar="COLUMN", help="A column to predict. It may be repeated."
)
folds_option = click.option("--folds", type=click.IntRange(2), help="Cross-validate with this many folds.")
jobs_option = click.option(
    "-j", "--jobs", type=click.IntRange(1), help="Local runs at once. [default: one for each core]"
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."
)
force_option = click.option("--force", is_flag=True, help="Replace an output that is already there.")
unchecked_option = click.option(
    "--unchecked",
    is_flag=True,
    help="Go on although `eqc check` would fail: violated, undecided or undefined.",
)
skip_invalid_option = click.option(
    "--skip-invalid", is_flag=True, help="Leave out the samples that cannot be read, and list them."
)
executor_option = click.option(
    "--executor",
    type=click.Choice(["auto", "native", "arrays"]),
    default="auto",
    help="What simulates the circuit. [default: native on a CPU, arrays on a GPU]",
)
method_option = click.option(
    "--method",
    metavar="NAME",
    help="The simulation method: statevector, lightcone, network, sector, symmetric or pauli. "
    "[default: a run's own, or else auto, the cheapest]",
)
