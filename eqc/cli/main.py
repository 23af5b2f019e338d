"""The `eqc` command."""

import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from eqc.diagnostics import INTERRUPTED, EqcError, did_you_mean, explained

# Each is `command` in the module of that name, imported only when it runs.
COMMANDS = {
    "check": "Check that each claimed symmetry holds.",
    "compile": "Write a model as code for an SDK, or as OpenQASM.",
    "train": "Fit a model to data, and write a run folder.",
    "predict": "Write a run's outputs for the samples of a file.",
    "evaluate": "Score a run on a labelled file.",
    "noise": "Report how far a noisy device breaks each symmetry.",
    "sweep": "Train with every combination of some settings.",
    "md": "Run molecular dynamics with a trained force field.",
    "suggest": "List the operators and states that the symmetries allow.",
    "info": "Count qubits, weights and gates, and give the cost of simulation.",
    "draw": "Draw a circuit, as text or an image.",
    "fmt": "Convert a spec between YAML and .eqc.",
    "gates": "Print the table of gates and named operators.",
    "schema": "Print the JSON Schema of specs, for an editor.",
    "examples": "List the shipped specs, or copy one out to start from.",
}


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        # Diagrams, units and specs do not fit the code page that Windows gives redirected output.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        # Imports, checking and tracing make many small objects that stay, and few cycles.
        gc.set_threshold(10_000)
        return super().main(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # Click would import every command, and cut its docstring short.
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            return import_module(f"eqc.cli.{cmd_name}").command  # type: ignore[no-any-return]
        # Click suggests only among commands that are already loaded.
        if not ctx.resilient_parsing and (help := did_you_mean(cmd_name, COMMANDS)):
            raise EqcError(f"there is no command '{cmd_name}'", help=help)
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (EqcError, OSError, MemoryError) as error:
            failure = explained(error)
        except KeyboardInterrupt:
            # Click would exit with 1, which here means that a symmetry is violated.
            click.echo("\ninterrupted", err=True)
            ctx.exit(INTERRUPTED)
        click.echo(str(failure), err=True)
        raise click.exceptions.Exit(failure.exit_code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="eqc", message="eqc %(version)s")
def main() -> None:
    """Check, compile and train equivariant quantum machine-learning models.

    Exit codes: 0 fine, 1 a symmetry is violated, 2 bad spec, input or usage, 3 undecided.
    """
