"""Options that several commands share."""

import click


def _overrides(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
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
    callback=_overrides,
    help="Override a constant, or with a dotted name, a setting under data or train.",
)
