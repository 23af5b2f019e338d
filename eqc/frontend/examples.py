"""The shipped specs."""

from pathlib import Path

from eqc.diagnostics import EqcError, did_you_mean
from eqc.files import Destination
from eqc.frontend.load import SUFFIXES, examples, read_source


def summaries() -> dict[str, str]:
    """Each example's name, with the first sentence of the comment that opens it."""
    lines = {name: read_source(path).text.partition("\n")[0] for name, path in examples().items()}
    return {name: line.lstrip("# ").partition(". ")[0].rstrip(".") for name, line in lines.items()}


def copy_example(name: str, destination: str | Path = ".", *, force: bool = False) -> Path:
    """Copy an example to a new file, or into a folder. The copy still finds the shipped data and bases."""
    shipped = examples()
    files = shipped | {path.name: path for example in shipped.values() for path in _spellings(example)}
    if name not in files:
        help = did_you_mean(name, shipped) or "`eqc examples` lists them"
        raise EqcError(f"there is no example '{name}'", help=help)
    source, target = files[name], Path(destination)
    if target.suffix not in SUFFIXES:
        target /= source.name
    if (target.suffix == ".eqc") != (source.suffix == ".eqc"):
        raise EqcError(f"'{name}' is a {source.suffix} file", help="copy it, then convert it with `eqc fmt`")
    Destination(target, force, dict.fromkeys(files.values(), "a shipped example")).write(source.read_bytes())
    return target


def _spellings(example: Path) -> list[Path]:
    return [path for suffix in SUFFIXES if (path := example.with_suffix(suffix)).exists()]
