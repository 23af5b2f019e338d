"""A spec rewritten in either spelling, with its comments, and only if it is still the same model."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from eqc.diagnostics import EqcError, Source
from eqc.files import Destination
from eqc.frontend.format.eqc import to_eqc
from eqc.frontend.format.yaml import to_yaml
from eqc.frontend.load import SUFFIXES, Spec, build_spec, find_spec, read_source, read_tree
from eqc.frontend.tree import Scalar

Spelling = Literal["yaml", "eqc"]


def convert(spec: str | Path, to: Spelling | None = None) -> str:
    """The text of a spec file or a shipped example in a spelling; by default, the other one."""
    source = read_source(find_spec(spec))
    return formatted(source, to or ("yaml" if spelling_of(source.name) == "eqc" else "eqc"))


def spelling_of(name: str | Path) -> Spelling:
    return "eqc" if str(name).lower().endswith(".eqc") else "yaml"


def formatted(source: Source, spelling: Spelling) -> str:
    """The file's own text in a spelling. What it extends stays in the other file.

    >>> print(formatted(Source("spec.yaml", "eqc: 1\\nconstants:\\n  n: 4  # sites"), "eqc"), end="")
    eqc 1
    const n = 4  # sites
    """
    original, tree = build_spec(source), read_tree(source)
    text = to_eqc(tree) if spelling == "eqc" else to_yaml(tree)
    # Read beside the original, the result finds the same files.
    require_same(original, Source(str(Path(source.name).with_suffix(f".{spelling}")), text))
    return text


def require_same(original: Spec, rewritten: Source) -> None:
    """Refuse a text that does not load to the same model and settings."""
    title = f"{original.source.name} cannot be written as {rewritten.name} without changing it"
    try:
        result = build_spec(rewritten)
    except EqcError as error:
        raise EqcError(title, label=error.diagnostic.title, help=error.diagnostic.help) from None
    # A model with no name of its own takes its file's.
    parts = {
        "the model": replace(result.program, name=original.program.name) == original.program,
        "'data'": result.data == original.data,
        "'train'": result.train == original.train,
    }
    for part, is_same in parts.items():
        if not is_same:
            raise EqcError(title, label=f"{part} would differ")


def convert_file(spec: str | Path, destination: str | Path, *, force: bool = False) -> list[str]:
    """Write a spec in the spelling that the destination's name says. Returns warnings."""
    source, target = read_source(find_spec(spec)), Path(destination)
    if target.suffix not in SUFFIXES:
        raise EqcError(f"{target} does not end in {', '.join(SUFFIXES)}")
    _refuse_hiding_its_base(source, target)
    original = build_spec(source)
    output = Destination(target, force, original.files)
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
