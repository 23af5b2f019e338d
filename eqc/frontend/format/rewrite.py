"""Rewriting a spec in either spelling."""

from pathlib import Path

from eqc.diagnostics import EqcError, Source
from eqc.files import Destination
from eqc.frontend.format.convert import Spelling, formatted, require_same, spelling_of
from eqc.frontend.load import SUFFIXES, build_spec, find_spec, read_source, read_tree
from eqc.frontend.sources import spec_files
from eqc.frontend.tree import Scalar


def convert(spec: str | Path, to: Spelling | None = None) -> str:
    """The text of a spec file or a shipped example in a spelling; by default, the other one."""
    source = read_source(find_spec(spec))
    return formatted(source, to or ("yaml" if spelling_of(source.name) == "eqc" else "eqc"))


def convert_file(spec: str | Path, destination: str | Path, *, force: bool = False) -> list[str]:
    """Write a spec in the spelling that the destination's name says. Returns warnings."""
    source, target = read_source(find_spec(spec)), Path(destination)
    if target.suffix not in SUFFIXES:
        raise EqcError(f"{target} does not end in {', '.join(SUFFIXES)}")
    _refuse_hiding_its_base(source, target)
    original = build_spec(source)
    output = Destination(target, force, spec_files(original))
    text = formatted(source, spelling_of(target))
    require_same(original, Source(str(target), text))
    output.write(text.encode())
    file = original.data.file
    if file and original.locate("data", "file").source == source:
        was, now = (path.parent / file for path in (Path(source.name), target))
        if was.exists() and was.resolve() != now.resolve():
            return [f"the data file '{file}' is beside {source.name}, and not beside {target}"]
    return []


def _refuse_hiding_its_base(source: Source, target: Path) -> None:
    base, here = read_tree(source).get("extends"), Path(source.name)
    if isinstance(base, Scalar) and target.resolve() != here.resolve():
        named = (here.parent / base.text).resolve()
        if named in (target.resolve(), target.resolve().with_suffix("")):
            raise EqcError(
                f"{target} would take the place of this base", base.span, help="choose another name"
            )
