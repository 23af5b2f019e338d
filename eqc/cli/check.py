"""`eqc check`."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from eqc.check import formats
from eqc.check.fix.fixer import Fix, fixed
from eqc.check.gate import combined
from eqc.check.report import EXIT_VIOLATED, Report
from eqc.cli.options import force_option, set_option, skip_invalid_option
from eqc.cli.targets import model_and_run, targets
from eqc.diagnostics import Diagnostic, EqcError
from eqc.files import Destination
from eqc.frontend.load import Spec, load_spec
from eqc.run_files import SPEC, is_run
from eqc.train.claims import check_spec, checks_of


@click.command()
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of every random draw.")
@set_option
@click.option("--data", help="Check on the samples in this file, not on random ones.")
@click.option("--samples", type=click.IntRange(1), help="How many of those to try. [default: up to 200]")
@skip_invalid_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Also write JUnit XML here.")
@force_option
@click.option("--github", is_flag=True, help="Also print GitHub Actions annotations.")
@click.option("--specs-only", is_flag=True, help="Pass over named YAML files that are not specs.")
@click.option("--fix", is_flag=True, help="Write each repair that passes the check into its spec.")
@click.option("--diff", is_flag=True, help="Print those repairs as a patch, and write nothing.")
def command(
    specs: tuple[str, ...],
    seed: int,
    overrides: dict[str, str],
    data: str | None,
    samples: int | None,
    skip_invalid: bool,
    as_json: bool,
    junit: Path | None,
    force: bool,
    github: bool,
    specs_only: bool,
    fix: bool,
    diff: bool,
) -> None:
    """Check that each claimed symmetry holds.

    A SPEC is a file, a shipped example, a folder of specs, or a run, which is also checked at its trained
    weights, on its training data.
    """
    if junit and junit.suffix.lower() != ".xml":
        raise EqcError(f"--junit takes the name of an .xml file to write, not {junit}")
    inputs = {Path(name): "the input" for name in (*specs, data) if name}
    destination = Destination(junit, force, inputs) if junit else None
    results: dict[str, Report | Diagnostic] = {}
    fixes: dict[str, dict[str, Any]] = {}
    found = targets(specs, specs_only)
    options = dict[str, Any](seed=seed, samples=samples, skip_invalid=skip_invalid)
    for target in sorted(found, key=_count_of_bases) if fix else found:
        try:
            results[target] = report = _check(target, overrides, data, **options)
            if (fix or diff) and report.exit_code == EXIT_VIOLATED:
                check = partial(check_spec, data=data, target=target, **options)
                repair = fixed(_spec_to_fix(target, overrides), report, check, found)
                if repair.repaired and not diff:
                    repair.write()
                _show_fix(target, repair, not diff, as_json)
                results[target] = report if diff else repair.report
                patch = repair.diff().decode(errors="replace")
                fixes[target] = {
                    "fix": {"repaired": repair.repaired, "diff": patch, "written": bool(patch) and not diff}
                }
        except EqcError as error:
            results[target] = error.diagnostic
        _show(target, results[target], as_json, github, err=diff)
    if as_json:
        each = {name: formats.as_json(result) | fixes.get(name, {}) for name, result in results.items()}
        alone = len(specs) == 1 and specs[0] in each
        whole = each[specs[0]] if alone else {"ok": not formats.exit_code(results), "specs": each}
        click.echo(json.dumps(whole, indent=2))
    elif len(results) > 1:
        passed = sum(isinstance(result, Report) and result.ok for result in results.values())
        click.echo(f"{passed} of {len(results)} specs are ok", err=diff)
    if destination:
        destination.write(formats.as_junit(results))
    raise click.exceptions.Exit(formats.exit_code(results))


def _check(target: str, overrides: dict[str, str], data: str | None, **options: Any) -> Report:
    """A spec or a run, as `compile` checks it. `data` replaces all other inputs."""
    model, run = model_and_run(target, overrides)
    if run and data is None:
        return combined(checks_of(model.spec, run.params, run, target=target, **options))
    check = partial(check_spec, model.spec, data=data, target=target, **options)
    return combined(partial(check, params=member.params) for member in run.each_member) if run else check()


def _count_of_bases(target: str) -> int:
    """A base is repaired before the specs that extend it, which may then need nothing."""
    try:
        return len(load_spec(target).bases)
    except EqcError:
        return 0


def _spec_to_fix(target: str, overrides: dict[str, str]) -> Spec:
    if is_run(target):
        help = f"fix a copy of {Path(target, SPEC)}, and train that"
        raise EqcError(f"{target} is a trained run, whose weights fit its spec as it is", help=help)
    return load_spec(target, overrides)


def _show_fix(target: str, fix: Fix, written: bool, as_json: bool) -> None:
    if not as_json:
        click.echo(fix.diff(), nl=False)
    if fix.repaired:
        click.echo(
            f"{'fixed' if written else 'the patch fixes'} {', '.join(fix.repaired)} in {target}", err=True
        )
    for note in fix.notes:
        click.echo(note, err=True)


def _show(target: str, result: Report | Diagnostic, as_json: bool, github: bool, err: bool) -> None:
    """With `err`, standard output is left to a patch."""
    if isinstance(result, Diagnostic):
        click.echo(f"{result}\n", err=True)
    elif not as_json:
        click.echo(result.summary(), err=err)
        for diagnostic in result.diagnostics:
            click.echo(f"\n{diagnostic}", err=True)
    for annotation in formats.annotations(target, result) if github else ():
        click.echo(annotation, err=as_json or err)
